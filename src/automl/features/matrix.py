"""Blocks, and the matrix that a model sees when blocks are set side by side."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from automl.arrays import Array
from automl.packing import pack
from automl.table.columns import Table

Sparse = Any

Node = Callable[[Table], Any]
"""Gives floats (numbers), int32 (category codes), a sparse matrix, or uint64 (keys)."""


def size_of(piece: Any) -> int:
    if sparse.issparse(piece):
        return int(piece.data.nbytes + piece.indices.nbytes + piece.indptr.nbytes)
    return int(getattr(piece, "nbytes", 0))


def with_values(matrix: Sparse, values: Array) -> Sparse:
    """SciPy's own elementwise operations first sort and copy the indices."""
    return sparse.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)


def column_energy(matrix: Sparse) -> Array:
    """Each column's sum of squares."""
    return np.asarray(np.ones(matrix.shape[0], np.float32) @ with_values(matrix, matrix.data**2))


def compact(piece: Any) -> Any:
    return piece.astype(np.float32) if piece.dtype == np.float64 else piece


def encode(encoder: Node, table: Table) -> Any:
    """Encoders work in float64 and copy at each step, so many rows go through them in chunks."""
    pieces = [compact(encoder(rows)) for rows in table.chunks()]
    if len(pieces) == 1:
        return pieces[0]
    return sparse.vstack(pieces, "csr") if sparse.issparse(pieces[0]) else np.vstack(pieces)


@dataclass
class Block:
    """One feature under one choice on one fold."""

    encoder: Node
    train: Any
    """Cross-fitted where the encoder learned from labels, so not always `encoder(rows)`."""
    valid: Any
    """None for the fit on all rows."""

    @cached_property
    def packed(self) -> bytes:
        return pack(self.encoder)

    @property
    def nbytes(self) -> int:
        return size_of(self.train) + size_of(self.valid) + 2 * len(self.packed)


@dataclass
class Matrix:
    numbers: Array
    codes: Array
    """Category codes from 1, the commonest level first. 0 is a level not seen in training."""
    sparse: Sparse | None = None

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: Array | slice) -> Matrix:
        wide = None if self.sparse is None else self.sparse[rows]
        return Matrix(self.numbers[rows], self.codes[rows], wide)

    @classmethod
    def of(cls, pieces: Iterable[Any], rows: int) -> Matrix:
        numbers: list[Array] = [np.empty((rows, 0), np.float32)]
        codes: list[Array] = [np.empty((rows, 0), np.int32)]
        wide = []
        for piece in pieces:
            if not isinstance(piece, np.ndarray):
                wide.append(piece)
            else:
                (codes if piece.dtype == np.int32 else numbers).append(piece)
        joined = sparse.hstack(wide, format="csr", dtype=np.float32) if wide else None
        return cls(np.hstack(numbers, dtype=np.float32), np.hstack(codes), joined)
