"""A `Matrix` in the forms that learners take, and their scores as predictions."""

from collections.abc import Callable

import numpy as np

from automl.arrays import Array, softmax
from automl.features.levels import sparse_indicators
from automl.features.matrix import Matrix
from automl.packing import stored

LOG_LINKED = ("poisson", "tweedie")
TWEEDIE_POWER = 1.3


def from_scores(scores: Array, loss: str) -> Array:
    """Probabilities or amounts from a model's raw scores."""
    scores = scores[:, None] if scores.ndim == 1 else scores
    if loss == "log_loss":
        return softmax(scores)
    return np.exp(np.minimum(scores, 30)) if loss in LOG_LINKED else scores.copy()


def starting_scores(labels: Array, weights: Array, classes: int, loss: str) -> Array:
    """The raw scores of the best constant."""
    if classes:
        logs = np.log(np.bincount(labels, weights, classes) + 0.1)
        return np.asarray(logs[1:] - logs[0] if classes == 2 else logs - logs.mean())
    mean = np.median(labels) if loss == "l1" else np.average(labels, weights=weights)
    return np.array([np.log(mean + 1e-9) if loss in LOG_LINKED else mean])


def frequent_levels(codes: Array, fewest_rows: int, most: int) -> Array:
    """For each column of codes, the highest code that is still common enough to learn from."""
    counts = (np.bincount(column)[1 : most + 1] for column in codes.T)
    return np.array(
        [np.flatnonzero(each >= fewest_rows).max(initial=0) + 1 for each in counts], np.int32
    )


def capped(codes: Array, limits: Array) -> Array:
    """Codes past their column's limit join the unseen levels at 0."""
    return np.where(codes <= limits, codes, np.int32(0))


def side_by_side(numbers: Array, codes: Array) -> Array:
    return np.hstack([numbers, codes], dtype=np.float32) if codes.shape[1] else numbers


@stored
class Flattener:
    """One dense array: the numbers, common levels one-hot, and the commonest sparse columns."""

    limits: Array
    sparse_columns: Array

    @classmethod
    def fit(cls, matrix: Matrix, most_levels: int, most_sparse: int) -> Flattener:
        used = np.bincount(matrix.sparse.indices) if matrix.sparse is not None else np.zeros(0)
        kept = np.sort(np.argsort(-used, kind="stable")[:most_sparse])
        return cls(frequent_levels(matrix.codes, 3, most_levels), kept)

    def numbers(self, matrix: Matrix) -> Array:
        if matrix.sparse is None:
            return matrix.numbers
        return np.hstack([matrix.numbers, matrix.sparse[:, self.sparse_columns].toarray()])

    def __call__(self, matrix: Matrix) -> Array:
        if not len(self.limits):
            return self.numbers(matrix)
        return np.hstack(
            [self.numbers(matrix), sparse_indicators(matrix.codes, self.limits).toarray()]
        )


def in_chunks(compute: Callable[[Array], Array], points: Array) -> Array:
    """`compute` on a few rows at a time, for work that is wide in every row."""
    return np.vstack([compute(points[start : start + 512]) for start in range(0, len(points), 512)])
