"""A first look at some columns of a large table. A column's type or unit depends on all of its cells."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from cohortdb.readers import values
from cohortdb.readers.chunks import Chunk

MOST_DISTINCT_TEXTS = 200_000
_ROWS_SAMPLED = 3000


@dataclass
class Tally:
    """The cells of one column, as they stand in the file."""

    n_rows_of_text: Counter[str] = field(default_factory=Counter)
    """It stops growing once the column has too many distinct texts."""
    sample: list[str] = field(default_factory=list)
    """The cells of some thousand rows."""

    @property
    def is_complete(self) -> bool:
        """Whether it has every text of the column."""
        return len(self.n_rows_of_text) <= MOST_DISTINCT_TEXTS

    def add(self, texts: pa.Array) -> None:
        """Count some more cells."""
        if not self.sample and len(texts):
            rows = np.linspace(0, len(texts) - 1, min(len(texts), _ROWS_SAMPLED)).astype(int)
            self.sample = texts.take(rows).to_pylist()
        if self.is_complete:
            encoded = texts.dictionary_encode()
            n_rows = np.bincount(np.asarray(encoded.indices), minlength=len(encoded.dictionary))
            self.n_rows_of_text.update(dict(zip(encoded.dictionary.to_pylist(), n_rows.tolist(), strict=True)))

    def cleaned(self) -> Counter[str]:
        """Count the rows of each text, without its padding."""
        counts: Counter[str] = Counter()
        for text, n_rows in self.n_rows_of_text.items():
            counts[values.clean(text)] += n_rows
        return counts


def tally_columns(chunks: Iterable[Chunk], positions: Sequence[int]) -> dict[int, Tally]:
    """Tally the chunks' columns, which are those at these positions of the table."""
    tallies = {position: Tally() for position in positions}
    for chunk in chunks:
        for tally, texts in zip(tallies.values(), chunk.columns, strict=True):
            tally.add(texts)
    return tallies
