"""Small array helpers that several stages share."""

from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

LARGEST = 1e37
"""Learners work in float32, so anything larger is read as missing."""

_ENOUGH_OF_A_CLASS = 2000
_FEW_COLUMNS = 16


def finite(values: Array) -> Array:
    """`values` with infinities and oversized numbers as NaN. Not a copy, if it has none."""
    oversized = np.abs(values) > LARGEST
    return np.where(oversized, np.nan, values) if oversized.any() else values


def softmax(scores: Array) -> Array:
    """Class probabilities from (rows, classes) scores. One column is a binary log-odds."""
    if scores.shape[1] == 1:
        scores = np.hstack([np.zeros_like(scores), scores])
    raised: Array = np.exp(scores - _across(np.maximum, scores))
    raised /= _across(np.add, raised)
    return raised


def _across(operation: np.ufunc, values: Array) -> Array:
    """(rows, 1): each row reduced. NumPy's own way takes many times as long on short rows."""
    is_short = values.shape[1] <= _FEW_COLUMNS
    reduced: Array = reduce(operation, values.T) if is_short else operation.reduce(values, 1)
    return reduced[:, None]


def one_hot(labels: Array, classes: int) -> Array:
    matrix = np.zeros((len(labels), classes), np.float32)
    matrix[np.arange(len(labels)), labels] = 1
    return matrix


def spread_rows(rows: int, most: int) -> Array:
    """At most `most` row numbers in order, the same on every call."""
    if rows <= most:
        return np.arange(rows)
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def spread_by_class(classes: Array, most: int) -> tuple[Array, Array]:
    """As `spread_rows`, but a rare class keeps more than its share; and weights that undo that."""
    if len(classes) <= most:
        return np.arange(len(classes)), np.ones(len(classes))
    sizes, share = np.maximum(np.bincount(classes), 1), most / len(classes)
    chances = np.maximum(min(_ENOUGH_OF_A_CLASS, most / (4 * len(sizes))) / sizes, share)
    luck = np.random.default_rng(0).random(len(classes)) / chances[classes]
    rows = np.sort(np.argpartition(luck, most)[:most])
    kept = np.maximum(np.bincount(classes[rows], minlength=len(sizes)), 1)
    # Learners are quicker without weights.
    weights = share * sizes / kept if (chances > share).any() else np.ones(len(sizes))
    return rows, weights[classes[rows]]


def squared_distances(points: Array, centres: Array) -> Array:
    """(points, centres) squared Euclidean distances, by one matrix product."""
    distances: Array = points @ (-2 * centres.T)
    distances += np.einsum("ij,ij->i", points, points)[:, None]
    distances += np.einsum("ij,ij->i", centres, centres)
    np.maximum(distances, 0, out=distances)
    return distances
