"""A penalised linear model over numbers, one-hot levels and sparse text."""

from dataclasses import replace
from functools import partial
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from automl.arrays import Array, one_hot
from automl.features.levels import sparse_indicators
from automl.features.matrix import Matrix, Sparse, column_energy
from automl.lbfgs import minimise
from automl.models import inputs
from automl.models.family import Family, Model, Params, Range, Shape, Training
from automl.models.stages import Stages
from automl.packing import stored

_MOST_COEFFICIENTS = 1_000_000
_HUBER_WIDTH = {"huber": 0.5, "l1": 0.05}


@stored
class LinearModel(Model):
    limits: Array
    loss: str
    text_weight: float
    rounds: list[int]
    coefficients: list[Array]
    """For each of `rounds`: a row for the intercept, then the numbers, then the sparse columns."""

    def predict(self, matrix: Matrix) -> Array:
        design = _Design(matrix, self.limits, self.text_weight)
        return design.predict(self.coefficients[-1], self.loss)

    def cut(self, rounds: int) -> Self:
        place = self.rounds.index(rounds)
        return replace(self, rounds=[rounds], coefficients=[self.coefficients[place]])


class Linear(Family):
    """Stopping L-BFGS early shrinks as a penalty does, so the rounds make up for a poor `alpha`."""

    name = "linear"
    dense = True
    losses = ("l2", "l1", "huber", "poisson", "tweedie")
    promise = 1.0
    keeps_every_stage = True
    prefers: ClassVar = {
        "numbers": "robust+binned",
        "large_categories": "native",
        "phrases": "native+words",
        "codes": "native",
        "texts": "lengths+words",
    }
    space = {
        "alpha": Range(0.01, 1000.0, 4.0, log=True),
        "text_weight": Range(0.3, 8.0, 2.0, log=True),
        "min_level_rows": Range(1, 20, 1, log=True),
    }

    def pace(self, params: Params) -> float:
        return 10

    def seconds(self, shape: Shape, params: Params, rounds: float) -> float:
        entries = 0.3 * shape.numbers + 4 * (shape.codes + shape.sparse) + 15
        return 1e-7 * shape.rows * shape.codes + rounds * (
            3e-4 + 1e-9 * shape.rows * entries * shape.outputs
        )

    def fit(self, data: Training, params: Params, stages: Stages) -> Model:
        most = _MOST_COEFFICIENTS // (data.outputs * max(1, data.matrix.codes.shape[1]))
        limits = inputs.frequent_levels(data.matrix.codes, params["min_level_rows"], most)
        model = LinearModel(limits, data.loss, params["text_weight"], [], [])
        valid = _Design(stages.valid, limits, model.text_weight)
        objective = _Objective(
            data, _Design(data.matrix, limits, model.text_weight), params["alpha"]
        )
        for rounds, point in enumerate(minimise(objective, objective.start()), 1):
            coefficients = objective.coefficients(point)
            goes_on = stages.after(rounds, partial(valid.predict, coefficients, data.loss))
            if rounds in stages.predictions or not goes_on:
                model.rounds.append(rounds)
                model.coefficients.append(coefficients)
            if not goes_on:
                break
        return model


class _Design:
    def __init__(self, matrix: Matrix, limits: Array, text_weight: float) -> None:
        self.numbers = np.hstack([np.ones((len(matrix), 1), np.float32), matrix.numbers])
        self.wide: Sparse = sparse_indicators(matrix.codes, limits)
        if matrix.sparse is not None:
            self.wide = sparse.hstack([self.wide, matrix.sparse * np.float32(text_weight)], "csr")

    def scores(self, coefficients: Array) -> Array:
        split = self.numbers.shape[1]
        return np.asarray(self.numbers @ coefficients[:split] + self.wide @ coefficients[split:])

    def predict(self, coefficients: Array, loss: str) -> Array:
        return inputs.from_scores(self.scores(coefficients), loss)

    def back(self, slopes: Array) -> Array:
        return np.vstack([self.numbers.T @ slopes, self.wide.T @ slopes])

    def energy(self) -> Array:
        dense = np.einsum("ij,ij->j", self.numbers, self.numbers)
        return np.concatenate([dense, column_energy(self.wide)])


class _Objective:
    """The penalised loss, in coordinates that even out common and rare columns part of the way."""

    def __init__(self, data: Training, design: _Design, alpha: float) -> None:
        self._data, self._design = data, design
        self._weights = data.weights[:, None].astype(np.float32)
        self._truth = (
            one_hot(data.labels, data.classes)
            if data.classes
            else data.labels[:, None].astype(np.float32)
        )
        energy = design.energy()[:, None]
        self._scale = ((energy + 10 * alpha + 30) ** -0.35).astype(np.float32)
        self._penalty = np.full_like(self._scale, alpha if data.classes else 3 * alpha)
        self._penalty[0] = 0

    def start(self) -> Array:
        data = self._data
        point = np.zeros((len(self._scale), data.outputs), np.float32)
        point[0] = (
            inputs.starting_scores(data.labels, data.weights, data.classes, data.loss)
            / self._scale[0]
        )
        return point.ravel()

    def coefficients(self, point: Array) -> Array:
        return np.asarray(point.reshape(len(self._scale), -1) * self._scale)

    def __call__(self, point: Array) -> tuple[float, Array]:
        coefficients = self.coefficients(point)
        losses, slopes = self._losses(self._design.scores(coefficients))
        shrinking = self._penalty * coefficients
        value = (losses * self._weights).sum(dtype=float) + np.vdot(shrinking, coefficients) / 2
        gradient = (self._design.back(slopes * self._weights) + shrinking) * self._scale
        return float(value), gradient.ravel()

    def _losses(self, scores: Array) -> tuple[Array, Array]:
        """Each row's loss, and its slope in the row's scores."""
        loss, truth = self._data.loss, self._truth
        fitted = inputs.from_scores(scores, loss)
        if loss == "log_loss":
            likelihood = np.einsum("ij,ij->i", fitted, truth)[:, None]
            return -np.log(likelihood + 1e-12), (fitted - truth)[:, -scores.shape[1] :]
        if loss == "poisson":
            return fitted - truth * scores, fitted - truth
        if loss == "tweedie":
            power = inputs.TWEEDIE_POWER
            damped = (fitted + 1e-12) ** (1 - power)
            return damped * (fitted / (2 - power) - truth / (1 - power)), damped * (fitted - truth)
        errors = fitted - truth
        if loss == "l2":
            return errors**2 / 2, errors
        softened = np.sqrt(errors**2 + _HUBER_WIDTH[loss] ** 2)
        return softened / 2, errors / softened / 2
