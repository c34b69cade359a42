"""A support vector machine with an RBF kernel, kept as its support vectors."""

from typing import Any, ClassVar

import numpy as np

from automl.arrays import Array, one_hot, softmax, spread_rows, squared_distances
from automl.features.matrix import Matrix
from automl.models.family import Family, Model, Params, Range, Shape, Training
from automl.models.inputs import Flattener, in_chunks
from automl.models.pooling import fit_pooling
from automl.models.stages import Stages
from automl.packing import stored

_MOST_ROWS = 6000
_MOST_WHOLE_KERNEL = 2500
"""Rows. Matrix products are several times quicker than libsvm's own kernel, but hold every pair."""
_CACHE_MB = 8 * _MOST_WHOLE_KERNEL**2 / 2**20


@stored
class SVMModel(Model):
    flatten: Flattener
    vectors: Array
    gamma: float
    coefficients: Array
    intercept: Array
    is_classifier: bool

    def predict(self, matrix: Matrix) -> Array:
        points = self.flatten(matrix)
        raw = _margins(points, self.vectors, self.gamma, self.coefficients) + self.intercept
        return softmax(raw) if self.is_classifier else raw


class SVM(Family):
    name = "svm"
    dense = True
    losses = ("l2", "l1")
    promise = 0.7
    prefers: ClassVar = {
        "large_categories": "target+count",
        "phrases": "target+count+words_svd",
        "codes": "target+count",
    }
    space = {
        "C": Range(0.05, 100.0, 1.5, log=True),
        "gamma": Range(0.02, 5.0, 0.4, log=True),
        "epsilon": Range(0.01, 0.5, 0.1, log=True),
    }

    def suits(self, shape: Shape) -> bool:
        return shape.rows <= 2 * _MOST_ROWS and shape.classes <= 20

    def seconds(self, shape: Shape, params: Params, rounds: float) -> float:
        pairs = min(shape.rows, _MOST_ROWS) ** 2 * (3 if shape.rows > _MOST_WHOLE_KERNEL else 1)
        return 0.005 + pairs * (1e-8 + 5e-11 * shape.width + 2.5e-8 * shape.outputs)

    def fit(self, data: Training, params: Params, stages: Stages) -> Model:
        from sklearn.svm import SVR

        rows = spread_rows(len(data.labels), _MOST_ROWS)
        flatten = Flattener.fit(data.matrix, most_levels=30, most_sparse=300)
        points = flatten(data.matrix.take(rows))
        labels = data.labels[rows]
        weights = data.weights[rows]
        # In units of the points' spread, so that one range of gamma suits every table.
        gamma = params["gamma"] / (float(points.var(axis=0).sum()) or 1)
        if data.classes:
            coefficients, intercept = _calibrated(points, gamma, labels, weights, data, params["C"])
        else:
            machine = SVR(C=params["C"], epsilon=params["epsilon"])
            coefficients, intercept = _solve(machine, points, gamma, labels[:, None], weights)
        used = coefficients.any(axis=1)
        kept = coefficients[used].astype(np.float32)
        return SVMModel(flatten, points[used], gamma, kept, intercept, data.classes > 0)


def _kernel(points: Array, vectors: Array, gamma: float) -> Array:
    kernel = squared_distances(points, vectors)
    kernel *= -gamma
    return np.asarray(np.exp(kernel, out=kernel))


def _margins(points: Array, vectors: Array, gamma: float, coefficients: Array) -> Array:
    return in_chunks(lambda some: _kernel(some, vectors, gamma) @ coefficients, points)


def _gram(points: Array, gamma: float) -> Array:
    """In the float64 that libsvm takes, with no second copy in float32."""
    gram = np.empty((len(points), len(points)))
    for start in range(0, len(points), 256):
        gram[start : start + 256] = _kernel(points[start : start + 256], points, gamma)
    return gram


def _solve(
    machine: Any, points: Array, gamma: float, labels: Array, weights: Array
) -> tuple[Array, Array]:
    """The coefficients and the intercept for each column of `labels`."""
    is_whole = len(points) <= _MOST_WHOLE_KERNEL
    given = _gram(points, gamma) if is_whole else points
    machine.set_params(kernel="precomputed" if is_whole else "rbf", gamma=gamma, tol=0.01)
    machine.set_params(cache_size=8 if is_whole else _CACHE_MB)
    # Without a seed of its own, libsvm draws one from the caller's global generator.
    machine.random_state = 0
    coefficients, intercepts = np.zeros(labels.shape), labels[0].astype(np.float64)
    for column in np.flatnonzero(np.ptp(labels, axis=0)):
        machine.fit(given, labels[:, column], weights)
        coefficients[machine.support_, column] = machine.dual_coef_[0]
        intercepts[column] = machine.intercept_[0]
    return coefficients, intercepts


def _calibrated(
    points: Array, gamma: float, labels: Array, weights: Array, data: Training, cost: float
) -> tuple[Array, Array]:
    """Margins scaled into log-odds by a logistic fit on rows that a first machine did not see."""
    from sklearn.svm import SVC

    signs = 2 * one_hot(labels, data.classes)[:, -data.outputs :] - 1
    held = np.random.default_rng(data.seed).permutation(len(labels)) % 3 == 0
    first, offset = _solve(SVC(C=cost), points[~held], gamma, signs[~held], weights[~held])
    margins = _margins(points[held], points[~held], gamma, first) + offset
    slope, shift = fit_pooling(margins[None], labels[held], weights[held], np.ones(1))
    coefficients, intercept = _solve(SVC(C=cost), points, gamma, signs, weights)
    return coefficients * slope, intercept * slope + shift
