"""Naive Bayes: Gaussian for numbers, and counts for levels and tokens."""

from typing import ClassVar

import numpy as np
from scipy import sparse

from automl.arrays import Array, one_hot, softmax
from automl.features.levels import sparse_indicators
from automl.features.matrix import Matrix, Sparse
from automl.models import inputs
from automl.models.family import Family, Model, Params, Range, Shape, Training
from automl.models.stages import Stages
from automl.packing import stored

_TARGET_BINS = 10


@stored
class BayesModel(Model):
    limits: Array
    prior: Array
    linear: Array
    quadratic: Array
    counted: Array
    amounts: Array | None
    """For regression, the mean label of each bin that served as a class."""

    def predict(self, matrix: Matrix) -> Array:
        numbers = matrix.numbers.astype(np.float64)
        scores = self.prior + numbers @ self.linear + numbers**2 @ self.quadratic
        shares = softmax(scores + _counts(matrix, self.limits) @ self.counted)
        return shares if self.amounts is None else shares @ self.amounts


class NaiveBayes(Family):
    name = "naive_bayes"
    dense = True
    promise = 0.1
    prefers: ClassVar = {
        "numbers": "rank",
        "large_categories": "native",
        "codes": "native",
        "texts": "lengths+words_counts",
    }
    space = {
        "smoothing": Range(0.3, 100.0, 10.0, log=True),
        # Columns are never as independent as it assumes, so their evidence is discounted.
        "trust": Range(0.03, 1.0, 0.35, log=True),
    }

    def suits(self, shape: Shape) -> bool:
        return shape.classes > 0

    def seconds(self, shape: Shape, params: Params, rounds: float) -> float:
        return 0.002 + 3e-8 * shape.rows * (shape.width + shape.sparse)

    def fit(self, data: Training, params: Params, stages: Stages) -> Model:
        labels = data.labels if data.classes else _bins(data.labels)
        members = one_hot(labels, data.classes or _TARGET_BINS) * data.weights[:, None]
        sizes, smoothing, trust = members.sum(axis=0), params["smoothing"], params["trust"]
        numbers = data.matrix.numbers.astype(np.float64)
        means = (numbers.T @ members + numbers.mean(axis=0)[:, None]) / (sizes + 1)
        spread = (numbers - means.T[labels]).T ** 2 @ members
        # Each class's variance leans on the column's, or a rare class would have next to none.
        variances = (spread / (sizes + 1) + numbers.var(axis=0)[:, None]) / 2 + 1e-6
        limits = inputs.frequent_levels(data.matrix.codes, 1, 100_000)
        counts = _counts(data.matrix, limits).T @ members
        shares = (sizes + 0.1) / (sizes + 0.1).sum()
        counted = np.log(
            (counts + smoothing * shares)
            / ((counts.sum(axis=1, keepdims=True) + smoothing) * shares)
        )
        offsets = -(means**2 / variances + np.log(variances)).sum(axis=0) / 2
        amounts = None if data.classes else (data.labels @ members / (sizes + 1e-9))[:, None]
        prior = np.log(shares) + trust * offsets
        return BayesModel(
            limits,
            prior,
            trust * means / variances,
            -trust / 2 / variances,
            trust * counted,
            amounts,
        )


def _bins(amounts: Array) -> Array:
    return np.searchsorted(np.quantile(amounts, np.arange(1, _TARGET_BINS) / _TARGET_BINS), amounts)


def _counts(matrix: Matrix, limits: Array) -> Sparse:
    levels = sparse_indicators(matrix.codes, limits)
    return levels if matrix.sparse is None else sparse.hstack([levels, matrix.sparse], "csr")
