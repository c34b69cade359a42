"""XGBoost."""

from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from automl.arrays import Array
from automl.features.matrix import Matrix
from automl.gpu import CPU
from automl.models import inputs
from automl.models.family import Family, Model, Params, Range, Shape, Training
from automl.models.stages import Stages
from automl.packing import stored

_MOST_LEVELS = 100
_OBJECTIVES = {
    "l2": "reg:squarederror",
    "l1": "reg:absoluteerror",
    "huber": "reg:pseudohubererror",
    "poisson": "count:poisson",
    "tweedie": "reg:tweedie",
}


@stored
class XGBoostModel(Model):
    ubjson: bytes
    limits: Array
    loss: str

    @cached_property
    def _booster(self) -> Any:
        import xgboost

        booster = xgboost.Booster(model_file=bytearray(self.ubjson))
        booster.set_param({"nthread": 1, "device": CPU})
        return booster

    def predict(self, matrix: Matrix) -> Array:
        scores = self._booster.inplace_predict(
            _features(matrix, self.limits), predict_type="margin"
        )
        return inputs.from_scores(scores, self.loss)

    def cut(self, rounds: int) -> Self:
        if rounds >= self._booster.num_boosted_rounds():
            return self
        return replace(self, ubjson=bytes(self._booster[:rounds].save_raw("ubj")))


class XGBoost(Family):
    name = "xgboost"
    rate = "learning_rate"
    losses = tuple(_OBJECTIVES)
    promise = 1.2
    prefers: ClassVar = {"categories": "ordinal+target"}
    space = {
        "learning_rate": Range(0.005, 0.5, 0.05, log=True),
        "max_depth": Range(2, 12, 6),
        "min_child_weight": Range(0.01, 50.0, 2.0, log=True),
        "subsample": Range(0.5, 1.0, 0.8),
        "colsample_bytree": Range(0.1, 1.0, 0.5),
        "reg_alpha": Range(0.001, 10.0, 0.01, log=True),
        "reg_lambda": Range(0.01, 100.0, 2.0, log=True),
    }

    def runs_on_gpu(self) -> bool:
        import xgboost

        return bool(xgboost.build_info()["USE_CUDA"])

    def seconds(self, shape: Shape, params: Params, rounds: float) -> float:
        depth = params["max_depth"]
        nodes = min(1.7**depth, shape.rows / 20)
        tree = shape.rows * (depth * (0.35e-9 * shape.width + 4e-9) + 3e-8)
        tree += nodes * shape.width * 0.7e-6 + 2e-4
        return float(1e-7 * shape.rows * shape.width + rounds * shape.outputs * tree)

    def fit(self, data: Training, params: Params, stages: Stages) -> Model:
        import xgboost

        limits = inputs.frequent_levels(data.matrix.codes, 3, _MOST_LEVELS)
        types = ["q"] * data.matrix.numbers.shape[1] + ["c"] * len(limits)
        common: dict[str, Any] = {"feature_types": types, "enable_categorical": True, "nthread": 1}
        settings = _settings(data, params)
        train = xgboost.QuantileDMatrix(
            _features(data.matrix, limits),
            data.labels,
            weight=data.weights if np.ptp(data.weights) else None,
            max_bin=settings["max_bin"],
            **common,
        )
        valid = xgboost.DMatrix(_features(stages.valid, limits), **common)
        booster = xgboost.Booster(settings, [train, valid])
        stages.adds_up = True

        def predict() -> Array:
            return inputs.from_scores(booster.predict(valid, output_margin=True), data.loss)

        for rounds in range(1, stages.last + 1):
            booster.update(train, rounds - 1)
            if not stages.after(rounds, predict):
                break
        return XGBoostModel(bytes(booster.save_raw("ubj")), limits, data.loss)


def _features(matrix: Matrix, limits: Array) -> Array:
    return inputs.side_by_side(matrix.numbers, inputs.capped(matrix.codes, limits))


def _settings(data: Training, params: Params) -> dict[str, Any]:
    settings = {
        **params,
        "objective": _OBJECTIVES.get(data.loss, "binary:logistic"),
        "max_bin": 128 if len(data.labels) > 5000 else 64,
        "max_cat_to_onehot": 8,
        "tweedie_variance_power": inputs.TWEEDIE_POWER,
        "seed": data.seed,
        "device": data.device,
        "nthread": 1,
        "verbosity": 0,
    }
    if data.classes > 2:
        return settings | {"objective": "multi:softprob", "num_class": data.classes}
    if data.loss != "l1":
        # XGBoost's own start is a Newton step, which is far off for Huber and for one class.
        start = inputs.starting_scores(data.labels, data.weights, data.classes, data.loss)
        settings["base_score"] = float(inputs.from_scores(start, data.loss)[0, -1])
    return settings
