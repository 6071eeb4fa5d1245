"""Recognising a forgotten patient's ID, files and paths from keyed hashes alone."""

import os
import re
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import PurePath

from cohortdb.store import Connection

SHORTEST_ID_IN_PATH = 4
"""A shorter ID, such as 12, turns up in paths by chance."""


class Withheld:
    """What must not be stored again in one dataset."""

    def __init__(self, connection: Connection, dataset: str) -> None:
        self._connection, self._dataset = connection, dataset
        self._digests = set(connection.column("SELECT digest FROM forgotten"))
        self._names_patient = cache(self._has_id_among_words)

    def add(self, patient_id: str, content_ids: Iterable[str], paths: Iterable[str]) -> None:
        facts = [("id", patient_id), ("number", _number(patient_id))]
        facts += [*(("content", each) for each in content_ids), *(("path", each) for each in paths)]
        digests = {self._digest(*fact) for fact in facts} - self._digests
        self._connection.insert("forgotten", [{"digest": digest} for digest in sorted(digests)])
        self._digests |= digests

    def has(self, kind: str, text: str) -> bool:
        return bool(self._digests) and self._digest(kind, text) in self._digests

    def has_row_of(self, patient_id: str, present: Collection[str]) -> bool:
        """Whether a table's row is theirs, even if the ID has lost its leading zeros."""
        return self.has("id", patient_id) or (patient_id not in present and self.has("number", _number(patient_id)))

    def has_path(self, path: str) -> bool:
        return self.has("path", path) or self.is_named_in(path)

    def is_named_in(self, path: str) -> bool:
        return bool(self._digests) and any(map(self._names_patient, path.split(os.sep)))

    def has_folder_of(self, path: str) -> bool:
        return any(len(name) >= SHORTEST_ID_IN_PATH and self.has("id", name) for name in path.split(os.sep)[:-1])

    def alias(self, path: str) -> str:
        """The path to store for a table, which may be named after them and yet hold other patients."""
        return f"withheld-{self._digest('alias', path).hex()[:12]}" if self.is_named_in(path) else path

    def own_folders(self, theirs: Iterable[str], others: Iterable[str]) -> tuple[str, ...]:
        """The prefixes of paths in the folders that hold one of their files and none of the others.

        Where such a folder is named after them, it is theirs, and those above it are not.
        """
        shared, own = {folder for path in others for folder in PurePath(path).parents}, set()
        for path in theirs:
            folders = [str(folder) for folder in PurePath(path).parents if folder not in shared]
            own.update([folder for folder in folders if self.is_named_in(folder)] or folders)
        return tuple(folder + os.sep for folder in own)

    def _has_id_among_words(self, part: str) -> bool:
        words = [word.span() for word in re.finditer(r"[^\W_]+", part)]
        runs = (part[start:end] for index, (start, _) in enumerate(words) for _, end in words[index : index + 5])
        return any(len(run) >= SHORTEST_ID_IN_PATH and self.has("id", run) for run in runs)

    def _digest(self, kind: str, text: str) -> bytes:
        return self._connection.digest("forgotten", self._dataset, kind, text)


def _number(patient_id: str) -> str:
    return patient_id.lstrip("0") if patient_id.isdigit() else patient_id
