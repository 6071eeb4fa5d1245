"""Going through a listing's text twice, while parsing it only once."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace

from cohortdb.readers.chunks import Chunk
from cohortdb.readers.limits import MEGABYTE
from cohortdb.readers.seer.layout import Layout

_MOST_BYTES_HELD = 500 * MEGABYTE
"""A label takes a byte or two in memory, so this holds about ten million rows of twenty columns."""


class ListingText:
    """The cells of a case listing. They come from the file, unless they are held in memory."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._held_positions: Sequence[int] = ()
        self._held: deque[Chunk] = deque()

    def hold_if_small(self, positions: Sequence[int]) -> None:
        """Parse the columns at these positions into memory. Give up as soon as it seems that they will not fit."""
        held: deque[Chunk] = deque()
        n_bytes = 0
        for chunk in self._layout.chunks(positions):
            held.append(chunk)
            n_bytes += chunk.lines.nbytes + sum(column.nbytes for column in chunk.columns)
            if n_bytes > _MOST_BYTES_HELD * chunk.share_read:
                return
        self._held_positions = positions
        self._held = held

    def look(self, positions: Sequence[int]) -> Iterator[Chunk]:
        """Give the columns at these positions, a chunk at a time."""
        if not self._held:
            yield from self._layout.chunks(positions)
        for chunk in self._held:
            yield self._selected(chunk, positions)

    def take(self, positions: Sequence[int]) -> Iterator[Chunk]:
        """Give the columns as `look` does, and free the memory of each chunk."""
        if not self._held:
            yield from self._layout.chunks(positions)
        while self._held:
            yield self._selected(self._held.popleft(), positions)

    def _selected(self, chunk: Chunk, positions: Sequence[int]) -> Chunk:
        column_at = dict(zip(self._held_positions, chunk.columns, strict=True))
        return replace(chunk, columns=[column_at[position] for position in positions])
