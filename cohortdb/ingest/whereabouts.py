"""Where known content is now: a file that was moved must not be taken for one that was corrected or deleted."""

import os
from collections.abc import Mapping
from pathlib import Path

from cohortdb.ingest.contents import digest_in
from cohortdb.ingest.ledger import Ledger
from cohortdb.ingest.withheld import ALIAS_PREFIX
from cohortdb.readers.source import FRAME_PREFIX
from cohortdb.store.models import Reading


class Whereabouts:
    """What an ingest found at each path. Any other path is looked up on the disk."""

    def __init__(self, digest_at_path: Mapping[str, str | None]) -> None:
        """The digest is None for a file whose content the database does not know."""
        self._digest_at_path = digest_at_path
        self._digests = set(digest_at_path.values())

    def is_gone(self, path: str) -> bool:
        """Tell whether nothing is at a path any more."""
        if path in self._digest_at_path or path.startswith((ALIAS_PREFIX, FRAME_PREFIX)) or os.path.lexists(path):
            return False
        # A member of a zip is there for as long as the zip is, unless this ingest looked into that zip.
        archives = (folder for folder in Path(path).parents if os.path.isfile(folder))
        return all(str(archive) in self._digest_at_path for archive in archives)

    def was_found(self, reading: Reading) -> bool:
        """Tell whether a reading's content is among the files of this ingest."""
        return digest_in(reading.content_id) in self._digests

    def is_nowhere(self, ledger: Ledger, reading: Reading) -> bool:
        """Tell whether no known path holds a reading's content any more."""
        if self.was_found(reading):
            return False
        paths = ledger.paths_of(digest_in(reading.content_id))
        return all(path in self._digest_at_path or self.is_gone(path) for path in paths)

    def is_restored(self, ledger: Ledger, path: str, reading: Reading) -> bool:
        """Tell whether a replaced content was written back over its own correction.

        If the correction was found too, then the two have only swapped their names.
        """
        correction = reading
        while correction.replaced_by is not None:
            correction = ledger.readings[correction.replaced_by]
        was_here = ledger.digests_at(path)[-1:] == [digest_in(correction.content_id)]
        return was_here and not self.was_found(correction)
