"""A structure's contours on their slices, and the compact form in which it is stored."""

import io
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from cohortdb.geometry.outline import STEPS_PER_MM, Floats, Outline
from cohortdb.geometry.planes import Planes
from cohortdb.geometry.spacing import Slabs


@dataclass(frozen=True, eq=False)
class Stack:
    """All that is needed to measure or draw a structure without the rest of its file."""

    outline: Outline
    basis: Floats
    planes: Planes
    slabs: Slabs

    def pack(self) -> bytes:
        """The length, then compressed .npy arrays. Stored in databases: changing it takes a migration."""
        # Neighbouring points are close, so their differences are small; byte by byte they compress well.
        moves = np.diff(self.outline.steps, prepend=0).astype("<i4")
        buffer = io.BytesIO()
        for array in (
            np.ascontiguousarray(moves.view(np.uint8).reshape(-1, 4).T),
            self.outline.counts,
            self.basis,
            self.planes.heights_mm,
            self.planes.of_contour,
            self.slabs.thickness_mm,
            self.slabs.joined,
        ):
            np.save(buffer, array)
        compressed: bytes = pa.compress(buffer.getbuffer(), "zstd", asbytes=True)
        return buffer.tell().to_bytes(8, "little") + compressed

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        length = int.from_bytes(packed[:8], "little")
        buffer = io.BytesIO(pa.decompress(packed[8:], length, "zstd", asbytes=True))
        moves, counts, basis, heights, of_contour, thickness, joined = (np.load(buffer) for _ in range(7))
        steps = np.ascontiguousarray(moves.T).view("<i4").reshape(3, -1).cumsum(axis=1, dtype=np.int64)
        outline = Outline(steps.T / STEPS_PER_MM, counts)
        return cls(outline, basis, Planes(heights, of_contour), Slabs(thickness, joined))
