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
_SOLVER = {"kernel": "precomputed", "tol": 0.01, "cache_size": 8}
"""A kernel from matrix products is many times quicker than libsvm's own, and needs no cache."""


@stored
class SVMModel(Model):
    flatten: Flattener
    vectors: Array
    gamma: float
    coefficients: Array
    intercept: Array
    is_classifier: bool

    def predict(self, matrix: Matrix) -> Array:
        def scores(points: Array) -> Array:
            return np.asarray(_kernel(points, self.vectors, self.gamma) @ self.coefficients)

        raw = in_chunks(scores, self.flatten(matrix)) + self.intercept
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
        pairs = min(shape.rows, _MOST_ROWS) ** 2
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
            machine = SVR(C=params["C"], epsilon=params["epsilon"], **_SOLVER)
            coefficients, intercept = _solve(machine, _gram(points, gamma), labels, weights)
        used = coefficients.any(axis=1)
        kept = coefficients[used].astype(np.float32)
        return SVMModel(flatten, points[used], gamma, kept, intercept, data.classes > 0)


def _kernel(points: Array, vectors: Array, gamma: float) -> Array:
    kernel = squared_distances(points, vectors)
    kernel *= -gamma
    return np.asarray(np.exp(kernel, out=kernel))


def _gram(points: Array, gamma: float) -> Array:
    """In the float64 that libsvm takes, with no second copy in float32."""
    gram = np.empty((len(points), len(points)))
    for start in range(0, len(points), 256):
        gram[start : start + 256] = _kernel(points[start : start + 256], points, gamma)
    return gram


def _solve(machine: Any, kernel: Array, labels: Array, weights: Array) -> tuple[Array, Array]:
    coefficients = np.zeros((len(labels), 1))
    if np.ptp(labels) == 0:
        return coefficients, labels[:1].astype(np.float64)
    # Without a seed of its own, libsvm draws one from the caller's global generator.
    machine.random_state = 0
    machine.fit(kernel, labels, weights)
    coefficients[machine.support_, 0] = machine.dual_coef_[0]
    return coefficients, machine.intercept_


def _against_rest(kernel: Array, signs: Array, weights: Array, cost: float) -> tuple[Array, Array]:
    from sklearn.svm import SVC

    solved = [_solve(SVC(C=cost, **_SOLVER), kernel, s, weights) for s in signs.T]
    return np.hstack([each[0] for each in solved]), np.concatenate([each[1] for each in solved])


def _calibrated(
    points: Array, gamma: float, labels: Array, weights: Array, data: Training, cost: float
) -> tuple[Array, Array]:
    """Margins scaled into log-odds by a logistic fit on rows that a first machine did not see."""
    signs = 2 * one_hot(labels, data.classes)[:, -data.outputs :] - 1
    held = np.random.default_rng(data.seed).permutation(len(labels)) % 3 == 0
    first, offset = _against_rest(_gram(points[~held], gamma), signs[~held], weights[~held], cost)
    margins = _kernel(points[held], points[~held], gamma) @ first + offset
    slope, shift = fit_pooling(margins[None], labels[held], weights[held], np.ones(1))
    coefficients, intercept = _against_rest(_gram(points, gamma), signs, weights, cost)
    return coefficients * slope, intercept * slope + shift
