"""A multilayer perceptron with periodic embeddings of numbers and learned ones of levels.

Its functions take NumPy or torch as their `library`. Only training on a GPU needs torch.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np

from automl.arrays import Array
from automl.features.matrix import Matrix
from automl.gpu import CUDA, torch_has_cuda
from automl.models import inputs
from automl.models.family import Choice, Family, Model, Params, Range, Shape, Training
from automl.models.stages import Stages
from automl.packing import stored

_MOST_LEVELS = 5000
_MOST_PERIODIC = 48
_FREQUENCIES = 6
_TREND = 0.8

Weights = dict[str, Any]


@stored
class MLPModel(Model):
    flatten: inputs.Flattener
    periodic: Array
    """The numbers that get a periodic embedding."""
    loss: str
    rounds: list[int]
    weights: list[Weights]
    """For each of `rounds`."""

    def predict(self, matrix: Matrix) -> Array:
        return self.predict_with(self.weights[-1], *self.arrays(matrix))

    def predict_with(self, weights: Weights, numbers: Array, waves: Array, levels: Array) -> Array:
        def scores(rows: Array) -> Array:
            _, first = embed(weights, numbers[rows], waves[rows], levels[rows], np)
            return np.asarray(through_layers(weights, first, _silu))

        return inputs.from_scores(inputs.in_chunks(scores, np.arange(len(numbers))), self.loss)

    def arrays(self, matrix: Matrix) -> tuple[Array, Array, Array]:
        """All the numbers, the periodic ones, and each level's row in the table of embeddings."""
        numbers, limits = self.flatten.numbers(matrix), self.flatten.limits
        starts = np.cumsum(limits + 1) - limits - 1
        levels = inputs.capped(matrix.codes, limits) + starts
        return numbers, numbers.take(self.periodic, axis=1), levels

    def cut(self, rounds: int) -> Self:
        return replace(self, rounds=[rounds], weights=[self.weights[self.rounds.index(rounds)]])


class MLP(Family):
    """A constant rate with averaged weights, so that any round can be the last."""

    name = "mlp"
    dense = True
    losses = ("l2", "l1", "huber", "poisson")
    promise = 1.5
    most_paces = 40
    keeps_every_stage = True
    prefers: ClassVar = {"ordinals": "ordinal+native"}
    space = {
        "width": Range(32, 512, 128, log=True),
        "layers": Range(1, 4, 3),
        "learning_rate": Range(0.0005, 0.02, 0.004, log=True),
        "weight_decay": Range(0.001, 1.0, 0.05, log=True),
        "dropout": Choice((0.1, 0.0, 0.25, 0.4)),
        "frequency": Range(0.05, 12.0, 2.0, log=True),
        "embedding": Range(2, 16, 6, log=True),
        "min_level_rows": Range(2, 100, 10, log=True),
    }

    def runs_on_gpu(self) -> bool:
        return torch_has_cuda()

    def pace(self, params: Params) -> float:
        return 8

    def seconds(self, shape: Shape, params: Params, rounds: float) -> float:
        width = shape.numbers + _FREQUENCIES * min(shape.numbers, _MOST_PERIODIC)
        width += params["embedding"] * shape.codes + 3 * shape.sparse
        size = params["width"] * (width + params["width"] * (params["layers"] - 1))
        step = 6e-4 + batch_size(shape.rows) * (1.3e-10 * size + 4e-9 * width)
        return float(0.02 + rounds * steps_a_round(shape.rows) * step)

    def fit(self, data: Training, params: Params, stages: Stages) -> Model:
        from automl.models.mlp_training import Trainer

        flatten = inputs.Flattener.fit(data.matrix, _MOST_LEVELS, most_sparse=500)
        flatten.limits = inputs.frequent_levels(
            data.matrix.codes, params["min_level_rows"], _MOST_LEVELS
        )
        model = MLPModel(flatten, _periodic_columns(data), data.loss, [], [])
        train, valid = model.arrays(data.matrix), model.arrays(stages.valid)
        library = import_module("torch") if data.device == CUDA else np
        start = _initial_weights(model, train, data, params)
        trainer = Trainer(start, train, data, params, library)
        for rounds in range(1, stages.last + 1):
            weights = trainer.train(steps_a_round(len(data.labels)), batch_size(len(data.labels)))
            goes_on = stages.after(rounds, partial(model.predict_with, weights, *valid))
            if rounds in stages.predictions or not goes_on:
                model.rounds.append(rounds)
                model.weights.append({name: each.copy() for name, each in weights.items()})
            if not goes_on:
                break
        return model


def _periodic_columns(data: Training) -> Array:
    """The varied ones, but none that moves with time: a wave would go on at random past its end."""
    numbers = data.matrix.numbers
    columns = [i for i, each in enumerate(numbers[:500].T) if len(np.unique(each)) > 4]
    if data.times is not None and np.ptp(data.times):
        columns = [i for i in columns if abs(np.corrcoef(numbers[:, i], data.times)[0, 1]) < _TREND]
    return np.array(columns[:_MOST_PERIODIC], np.int64)


def batch_size(rows: int) -> int:
    return min(rows, 128 if rows < 4000 else 256 if rows < 60_000 else 512)


def steps_a_round(rows: int) -> int:
    return int(np.clip(rows / batch_size(rows) / 4, 5, 100))


def embed(weights: Weights, numbers: Any, waves: Any, levels: Any, library: Any) -> tuple[Any, Any]:
    """The angles of the periodic embeddings, and the first layer's input."""
    rows = len(numbers)
    angles = waves[:, None, :] * weights["frequencies"] + weights["phases"]
    parts = [
        numbers * weights["scales"],
        library.cos(angles).reshape(rows, -1) * 0.5,
        weights["levels"][levels].reshape(rows, -1),
    ]
    return angles, library.concatenate(parts, 1)


def through_layers(weights: Weights, hidden: Any, activate: Callable[[Any], Any]) -> Any:
    """The network's raw scores."""
    layer = 0
    while f"matrix{layer + 1}" in weights:
        hidden = activate(hidden @ weights[f"matrix{layer}"] + weights[f"bias{layer}"])
        layer += 1
    return hidden @ weights[f"matrix{layer}"] + weights[f"bias{layer}"]


def _silu(values: Array) -> Array:
    half = values * np.float32(0.5)
    return np.asarray(half + half * np.tanh(half))


def _initial_weights(
    model: MLPModel, train: tuple[Array, Array, Array], data: Training, params: Params
) -> Weights:
    numbers, waves, levels = (each.shape[1] for each in train)
    random = np.random.default_rng(data.seed)
    weights = {
        "scales": np.ones(numbers),
        "frequencies": random.normal(0, params["frequency"], (_FREQUENCIES, waves)),
        "phases": random.uniform(-np.pi, np.pi, (_FREQUENCIES, waves)),
        "levels": random.normal(
            0, 0.1, (int((model.flatten.limits + 1).sum()), params["embedding"])
        ),
    }
    first = numbers + _FREQUENCIES * waves + params["embedding"] * levels
    sizes = [first, *[params["width"]] * params["layers"], data.outputs]
    for layer, (before, after) in enumerate(pairwise(sizes)):
        weights[f"matrix{layer}"] = random.normal(0, before**-0.5, (before, after))
        weights[f"bias{layer}"] = np.zeros(after)
    weights[f"matrix{layer}"] *= 0.1
    weights[f"bias{layer}"] = inputs.starting_scores(
        data.labels, data.weights, data.classes, data.loss
    )
    return {name: each.astype(np.float32) for name, each in weights.items()}
