"""CatBoost."""

import tempfile
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from automl.arrays import Array
from automl.features.matrix import Matrix
from automl.gpu import CUDA
from automl.models import inputs
from automl.models.family import Choice, Family, Model, Params, Range, Shape, Training
from automl.models.stages import Stages
from automl.packing import stored

_OBJECTIVES = {
    "l2": "RMSE",
    "l1": "MAE",
    "huber": "Huber:delta=1",
    "poisson": "Poisson",
    "tweedie": f"Tweedie:variance_power={inputs.TWEEDIE_POWER}",
}


@stored
class CatBoostModel(Model):
    cbm: bytes
    loss: str
    rounds: int

    @cached_property
    def _booster(self) -> Any:
        import catboost

        return catboost.CatBoost().load_model(blob=self.cbm)

    def predict(self, matrix: Matrix) -> Array:
        return _predict(self._booster, _pool(matrix), self.rounds, self.loss)

    def cut(self, rounds: int) -> Self:
        return replace(self, rounds=min(rounds, self.rounds))


class CatBoost(Family):
    name = "catboost"
    rate = "learning_rate"
    losses = tuple(_OBJECTIVES)
    promise = 1.5
    watches_time_on_gpu = False
    prefers: ClassVar = {"categories": "target"}
    space = {
        "learning_rate": Range(0.005, 0.5, 0.06, log=True),
        "depth": Range(3, 10, 6),
        "l2_leaf_reg": Range(0.1, 30.0, 3.0, log=True),
        "random_strength": Range(0.05, 10.0, 1.0, log=True),
        "rsm": Range(0.1, 1.0, 0.5),
        "one_hot_max_size": Range(2, 100, 10, log=True),
        "max_ctr_complexity": Range(1, 4, 1),
        "grow_policy": Choice(("SymmetricTree", "Depthwise")),
    }

    def runs_on_gpu(self) -> bool:
        from catboost.utils import get_gpu_device_count

        return bool(get_gpu_device_count())

    def seconds(self, shape: Shape, params: Params, rounds: float) -> float:
        width = params["rsm"] * (
            shape.numbers + 4 * shape.codes * params["max_ctr_complexity"] ** 2
        )
        tree = shape.rows * (params["depth"] * (0.5e-9 * width + 4e-9) + 4e-8)
        tree += 2 ** params["depth"] * width * 0.35e-6 + 2e-4
        outputs = 1 + 0.7 * (shape.outputs - 1) + 0.01 * shape.outputs**2
        return float(0.03 + 1.5e-7 * shape.rows * shape.width + rounds * outputs * tree)

    def fit(self, data: Training, params: Params, stages: Stages) -> Model:
        import catboost

        booster = catboost.CatBoost(_settings(data, params) | {"iterations": stages.last})
        watched = _pool(stages.valid, stages.probe.labels) if stages.probe else None
        train = _pool(data.matrix, data.labels, data.weights)
        if data.device == CUDA:
            fit_unwatched(booster, train, watched, stages)
        else:
            booster.fit(train, eval_set=watched, callbacks=[_Watcher(stages)])
        stages.check_deadline()
        valid = _pool(stages.valid) if len(stages.valid) else None
        for rounds in stages.checkpoints:
            if rounds <= booster.tree_count_ and stages.wants(rounds):
                stages.keep(rounds, partial(_predict, booster, valid, rounds, data.loss))
        with tempfile.TemporaryDirectory() as folder:
            booster.save_model(str(Path(folder, "model")))
            cbm = Path(folder, "model").read_bytes()
        return CatBoostModel(cbm, data.loss, booster.tree_count_)


class _Watcher:
    """CatBoost cannot predict while it trains, so a probe reads the loss that it reports."""

    def __init__(self, stages: Stages) -> None:
        self._stages, self._checkpoints = stages, set(stages.checkpoints)

    def after_iteration(self, info: Any) -> bool:
        probe = self._stages.probe
        if probe and info.iteration in self._checkpoints:
            losses = next(iter(info.metrics["validation"].values()))
            return probe.goes_on(info.iteration, losses[-1])
        return not self._stages.is_late()


def fit_unwatched(booster: Any, train: Any, watched: Any, stages: Stages) -> None:
    """On a GPU CatBoost calls nothing back, so it stops itself, and the probe is told after."""
    probe = stages.probe
    booster.fit(train, eval_set=watched, early_stopping_rounds=probe and round(3 * probe.pace))
    if probe:
        losses = next(iter(booster.get_evals_result()["validation"].values()))
        for rounds in (each for each in stages.checkpoints if each <= len(losses)):
            if not probe.goes_on(rounds, losses[rounds - 1]):
                break
        stages.checkpoints = [*probe.losses]


def _pool(matrix: Matrix, labels: Array | None = None, weights: Array | None = None) -> Any:
    import catboost
    import pandas as pd

    weights = weights if weights is not None and np.ptp(weights) else None
    if not matrix.codes.shape[1]:
        return catboost.Pool(
            np.asfortranarray(matrix.numbers), labels, weight=weights, thread_count=1
        )
    first = matrix.numbers.shape[1]
    places = range(first, first + matrix.codes.shape[1])
    frame = pd.concat(
        [pd.DataFrame(matrix.numbers), pd.DataFrame(matrix.codes, columns=places)], axis=1
    )
    return catboost.Pool(frame, labels, cat_features=list(places), weight=weights, thread_count=1)


def _predict(booster: Any, pool: Any, rounds: int, loss: str) -> Array:
    scores = booster.predict(pool, "RawFormulaVal", ntree_end=rounds, thread_count=1)
    return inputs.from_scores(scores, loss)


def _settings(data: Training, params: Params) -> dict[str, Any]:
    settings = {
        **params,
        "loss_function": _OBJECTIVES.get(data.loss, "Logloss"),
        "boosting_type": "Plain",
        "bootstrap_type": "Bernoulli",
        "subsample": 0.8,
        # Its histograms have a cell for each border, leaf and class, and it never frees them.
        "border_count": 128 if len(data.labels) > 5000 * data.outputs else 48,
        "leaf_estimation_iterations": 1,
        "counter_calc_method": "SkipTest",
        "use_best_model": False,
        "allow_const_label": True,
        "allow_writing_files": False,
        "logging_level": "Silent",
        "random_seed": data.seed,
        "thread_count": 1,
    }
    if data.device == CUDA:
        # There it samples no columns, reports some losses only every fifth round unless told, and
        # would take nearly all the memory that the other workers share.
        del settings["rsm"]
        settings |= {"task_type": "GPU", "metric_period": 1, "gpu_ram_part": 0.2}
    if data.classes > 2:
        settings |= {"loss_function": "MultiClass", "classes_count": data.classes}
    return settings
