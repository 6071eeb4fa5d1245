"""A structure's contours on their slices, and the compact form in which they are stored."""

import io
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cohortdb.geometry.outline import STEPS_PER_MM, Floats, Ints, Outline
from cohortdb.geometry.planes import Planes
from cohortdb.geometry.spacing import Slabs

_HEADER_BYTES = 8
_MOVE_TYPE = np.dtype("<i4")
"""A move is the change in one coordinate from a point to the next, in micrometres."""


@dataclass(frozen=True, eq=False)
class Stack:
    """All that is needed to measure or draw a structure without the rest of its file.

    The rows of `basis` are two unit vectors within the planes, then their normal.
    """

    outline: Outline
    basis: Floats
    planes: Planes
    slabs: Slabs
    piece_of_contour: Ints | None = None
    """Only outlines that were traced from voxels have this. Their pieces follow the voxels."""

    def pack(self) -> bytes:
        """Compress the stack, with its points rounded to the micrometre.

        The bytes are a header with the uncompressed length, then seven or eight .npy arrays compressed together.
        Databases store them, so a change to this form needs a migration.
        """
        buffer = io.BytesIO()
        np.save(buffer, _encode_steps(self.outline.steps))
        np.save(buffer, self.outline.counts)
        np.save(buffer, self.basis)
        np.save(buffer, self.planes.heights_mm)
        np.save(buffer, self.planes.of_contour)
        np.save(buffer, self.slabs.thickness_mm)
        np.save(buffer, self.slabs.joined)
        if self.piece_of_contour is not None:
            np.save(buffer, self.piece_of_contour)
        header = buffer.tell().to_bytes(_HEADER_BYTES, "little")
        compressed: bytes = pa.compress(buffer.getbuffer(), "zstd", asbytes=True)
        return header + compressed

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        """Restore a stack from the bytes that `pack` gave."""
        n_bytes = int.from_bytes(packed[:_HEADER_BYTES], "little")
        buffer = io.BytesIO(pa.decompress(packed[_HEADER_BYTES:], n_bytes, "zstd", asbytes=True))
        steps = _decode_steps(np.load(buffer))
        counts = np.load(buffer)
        basis = np.load(buffer)
        heights_mm = np.load(buffer)
        plane_of_contour = np.load(buffer)
        thickness_mm = np.load(buffer)
        joined = np.load(buffer)
        return cls(
            outline=Outline(steps.T / STEPS_PER_MM, counts),
            basis=basis,
            planes=Planes(heights_mm, plane_of_contour),
            slabs=Slabs(thickness_mm, joined),
            piece_of_contour=np.load(buffer) if buffer.tell() < n_bytes else None,
        )


def _encode_steps(steps: Ints) -> NDArray[np.uint8]:
    """Turn (3, n) coordinates into moves, and put byte k of every move in row k.

    Moves are small, so the rows of their high bytes hardly vary, and compress well.
    """
    moves = np.diff(steps, prepend=0).astype(_MOVE_TYPE)
    bytes_by_move = moves.view(np.uint8).reshape(-1, _MOVE_TYPE.itemsize)
    return np.ascontiguousarray(bytes_by_move.T)


def _decode_steps(encoded: NDArray[np.uint8]) -> Ints:
    bytes_by_move = np.ascontiguousarray(encoded.T)
    moves = bytes_by_move.view(_MOVE_TYPE).reshape(3, -1)
    return moves.cumsum(axis=1, dtype=np.int64)
