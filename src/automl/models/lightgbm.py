"""LightGBM."""

import re
from dataclasses import replace
from functools import cached_property
from threading import Lock
from typing import Any, ClassVar, Self

import numpy as np

from automl.arrays import Array
from automl.features.matrix import Matrix
from automl.models import inputs
from automl.models.family import Choice, Family, Model, Params, Range, Shape, Training
from automl.models.stages import Stages
from automl.packing import stored

_MOST_LEVELS = 250
_TREES_AT_ONCE = 96
_DIAGNOSTICS = re.compile(
    rb"\n(?:tree_sizes|split_gain|leaf_weight|leaf_count|internal_\w+)=[^\n]*"
)


@stored
class LightGBMModel(Model):
    text: bytes
    limits: Array
    loss: str
    outputs: int

    @cached_property
    def _guarded_booster(self) -> tuple[Any, Lock]:
        """A booster notes in itself which trees to use, so two callers would mix their slices."""
        import lightgbm

        return lightgbm.Booster(model_str=self.text.decode()), Lock()

    def predict(self, matrix: Matrix) -> Array:
        features = _features(matrix, self.limits)
        booster, lock = self._guarded_booster
        rounds = booster.current_iteration()
        # Many rows go faster through a slice of the trees that stays in the processor's cache.
        step = max(1, _TREES_AT_ONCE // self.outputs) if len(features) > 200 else rounds
        with lock:
            slices = [_scores(booster, features, start, step) for start in range(0, rounds, step)]
        return inputs.from_scores(np.sum(slices, axis=0), self.loss)

    def cut(self, rounds: int) -> Self:
        end = self.text.find(b"\nTree=%d\n" % (rounds * self.outputs))
        return self if end < 0 else replace(self, text=self.text[:end] + b"\nend of trees\n")


class LightGBM(Family):
    name = "lightgbm"
    rate = "learning_rate"
    losses: ClassVar[tuple[str, ...]] = ("l2", "l1", "huber", "poisson", "tweedie")
    promise = 3.0
    space = {
        "learning_rate": Range(0.005, 0.5, 0.05, log=True),
        "num_leaves": Range(2, 512, 31, log=True),
        "min_data_in_leaf": Range(1, 200, 15, log=True),
        "feature_fraction": Range(0.1, 1.0, 0.5),
        "bagging_fraction": Range(0.5, 1.0, 1.0),
        "extra_trees": Choice((False, True)),
        "lambda_l1": Range(0.001, 10.0, 0.001, log=True),
        "lambda_l2": Range(0.01, 100.0, 1.0, log=True),
        "cat_smooth": Range(0.1, 100.0, 10.0, log=True),
    }

    def seconds(self, shape: Shape, params: Params, rounds: float) -> float:
        width, leaves = shape.width * params["feature_fraction"], params["num_leaves"]
        scanning = shape.rows * (0.45e-9 * width + 6e-9) * np.log2(leaves + 2)
        splitting = min(leaves, shape.rows / params["min_data_in_leaf"]) * (5e-6 + 0.8e-6 * width)
        tree = scanning + splitting + 2e-8 * shape.rows + 3e-5
        return float(5e-8 * shape.rows * shape.width + rounds * shape.outputs * tree)

    def fit(self, data: Training, params: Params, stages: Stages) -> Model:
        import lightgbm

        limits = inputs.frequent_levels(data.matrix.codes, 3, _MOST_LEVELS)
        features, valid = _features(data.matrix, limits), _features(stages.valid, limits)
        settings = _settings(data, params)
        dataset = lightgbm.Dataset(
            features,
            data.labels,
            weight=data.weights if np.ptp(data.weights) else None,
            categorical_feature=list(range(data.matrix.numbers.shape[1], features.shape[1])),
            params=settings,
        )
        booster = lightgbm.Booster(settings, dataset)
        scores, scored, stages.adds_up = np.zeros((len(valid), data.outputs)), 0, True

        def predict() -> Array:
            nonlocal scores, scored
            if booster.current_iteration() > scored:
                scores += _scores(booster, valid, scored, booster.current_iteration() - scored)
                scored = booster.current_iteration()
            return inputs.from_scores(scores, data.loss)

        exhausted = False
        for rounds in range(1, stages.last + 1):
            # Once a round finds no split it adds no tree, and rounds would stop matching trees.
            exhausted = exhausted or booster.update()
            if not stages.after(rounds, predict):
                break
        text = booster.model_to_string().partition("end of trees")[0].encode()
        return LightGBMModel(
            _DIAGNOSTICS.sub(b"", text) + b"end of trees\n", limits, data.loss, data.outputs
        )


def _features(matrix: Matrix, limits: Array) -> Array:
    return inputs.side_by_side(matrix.numbers, inputs.capped(matrix.codes, limits))


def _scores(booster: Any, features: Array, start: int, rounds: int) -> Array:
    scores = booster.predict(features, start, rounds, raw_score=True, num_threads=1)
    return np.asarray(scores).reshape(len(features), -1)


def _settings(data: Training, params: Params) -> dict[str, Any]:
    rows = len(data.labels)
    classifier = "binary" if data.classes == 2 else "multiclass"
    return {
        **params,
        "objective": classifier if data.classes else data.loss,
        "num_class": data.outputs,
        "tweedie_variance_power": inputs.TWEEDIE_POWER,
        "alpha": 0.5,
        "min_data_in_leaf": min(params["min_data_in_leaf"], max(1, rows // 8)),
        "bagging_freq": int(params["bagging_fraction"] < 0.95 and rows >= 20),
        "min_data_per_group": int(np.clip(rows // 100, 5, 100)),
        "min_data_in_bin": 3 if rows > 100 else 1,
        "max_cat_to_onehot": 8,
        "max_bin": 255 if rows > 5000 and not params["extra_trees"] else 63,
        "enable_bundle": False,
        # Without a cap, leaves of a rare class take huge Newton steps.
        "max_delta_step": 8.0 if data.classes else 0.0,
        "bin_construct_sample_cnt": 6000,
        "metric": "None",
        "force_col_wise": True,
        "deterministic": True,
        "seed": data.seed,
        "num_threads": 1,
        "verbosity": -1,
    }
