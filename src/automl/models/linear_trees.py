"""Boosted trees with a linear model in each leaf, by LightGBM.

They follow a smooth slope in a few splits, where other trees need a staircase.
"""

from dataclasses import replace
from typing import ClassVar, Self

import numpy as np

from automl.arrays import Array, spread_rows
from automl.features.matrix import Matrix
from automl.models.family import Model, Params, Range, Shape, Training
from automl.models.lightgbm import LightGBM
from automl.models.stages import Stages
from automl.packing import stored

_SAMPLED_ROWS = 20_000
_TAIL = 0.001


@stored
class Bounds:
    """A leaf's slope must not carry an outlier far, and one penalty has to suit every column."""

    low: Array
    high: Array
    centre: Array
    spread: Array

    @classmethod
    def fit(cls, numbers: Array) -> Bounds:
        sample = numbers[spread_rows(len(numbers), _SAMPLED_ROWS)].astype(np.float64)
        present = ~np.isnan(sample)
        means = np.nansum(sample, axis=0) / np.maximum(present.sum(axis=0), 1)
        sample = np.where(present, sample, means)
        low, high = np.quantile(sample, [_TAIL, 1 - _TAIL], axis=0)
        # A column that is nearly constant keeps its few other values.
        low, high = np.where(low == high, [sample.min(axis=0), sample.max(axis=0)], [low, high])
        within = sample.clip(low, high)
        spread = within.std(axis=0)
        limits = (low, high, within.mean(axis=0), np.where(spread > 1e-20, spread, 1))
        return cls(*(each.astype(np.float32) for each in limits))

    def __call__(self, matrix: Matrix) -> Matrix:
        numbers = matrix.numbers.clip(self.low, self.high)
        numbers -= self.centre
        numbers /= self.spread
        return replace(matrix, numbers=numbers)


@stored
class LinearTreesModel(Model):
    bounds: Bounds
    trees: Model

    def predict(self, matrix: Matrix) -> Array:
        return self.trees.predict(self.bounds(matrix))

    def cut(self, rounds: int) -> Self:
        return replace(self, trees=self.trees.cut(rounds))


class LinearTrees(LightGBM):
    name = "linear_trees"
    losses = ("l2", "huber")
    promise = 0.5
    prefers: ClassVar = {"categories": "target"}
    space = {
        "learning_rate": Range(0.005, 0.5, 0.1, log=True),
        "num_leaves": Range(2, 128, 6, log=True),
        "min_data_in_leaf": Range(5, 500, 100, log=True),
        "feature_fraction": Range(0.1, 1.0, 0.6),
        "bagging_fraction": Range(0.5, 1.0, 1.0),
        "extra_trees": LightGBM.space["extra_trees"],
        "linear_lambda": Range(0.1, 1000.0, 100.0, log=True),
        "lambda_l2": Range(0.01, 100.0, 1.0, log=True),
    }

    def seconds(self, shape: Shape, params: Params, rounds: float) -> float:
        return super().seconds(shape, params, rounds) + rounds * shape.outputs * shape.rows * 4e-8

    def fit(self, data: Training, params: Params, stages: Stages) -> Model:
        bounds = Bounds.fit(data.matrix.numbers)
        stages.valid, scaled = bounds(stages.valid), replace(data, matrix=bounds(data.matrix))
        trees = super().fit(scaled, {**params, "linear_tree": True}, stages)
        return LinearTreesModel(bounds, trees)
