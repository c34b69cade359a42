"""Metrics, with their usual names and signs. All take weights."""

import inspect
import runpy
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from automl.arrays import Array
from automl.errors import InputError, suggest
from automl.task.losses import AbsoluteLoss, LogLoss, Loss
from automl.task.target import TaskKind

Scorer = Callable[[Array, Array, Array], float]
"""Takes the truth, predictions (or class numbers, for a label metric) and weights."""

BINARY: tuple[TaskKind, ...] = ("binary",)
CLASSES: tuple[TaskKind, ...] = ("binary", "multiclass")
REGRESSION: tuple[TaskKind, ...] = ("regression",)
ANY_TASK = CLASSES + REGRESSION


@dataclass(frozen=True)
class Metric:
    name: str
    score: Scorer
    maximise: bool
    kinds: tuple[TaskKind, ...]
    regression_loss: Loss = field(default_factory=Loss)
    needs_labels: bool = False
    balance: float = 0.0
    """Before tuning, classes are weighted by their frequency to the power of minus this."""
    ordered: bool = False
    """The distance between classes counts."""
    custom: bool = False

    @property
    def bounds(self) -> tuple[float, float]:
        if self.custom:
            return -np.inf, np.inf
        return (-np.inf, 1.0) if self.maximise else (0.0, np.inf)

    def loss(self, kind: TaskKind) -> Loss:
        return self.regression_loss if kind == "regression" else LogLoss()

    def error(self, score: float) -> float:
        """The score with its sign turned so that lower is better."""
        return -score if self.maximise else score


def find_metric(name: str) -> Metric:
    if ".py:" in name:
        return _custom_metric(name)
    if name in METRICS:
        return METRICS[name]
    if name.lower() not in METRICS:
        raise InputError(f"There is no metric {name!r}. {suggest(name, METRICS)}")
    return METRICS[name.lower()]


def _weights_by_score(positive: Array, scores: Array, weights: Array) -> tuple[Array, Array]:
    """The weight of the positive and of the negative rows at each score, highest first."""
    _, rank = np.unique(-scores, return_inverse=True)
    return np.bincount(rank, weights * positive), np.bincount(rank, weights * ~positive)


def _roc_auc(truth: Array, predictions: Array, weights: Array) -> float:
    """For several classes, the mean over those present of each against the rest."""
    areas = []
    for label in [1] if predictions.shape[1] == 2 else range(predictions.shape[1]):
        hits, misses = _weights_by_score(truth == label, predictions[:, label], weights)
        if hits.any() and misses.any():
            areas.append(misses @ (hits.cumsum() - hits / 2) / (hits.sum() * misses.sum()))
    return float(np.mean(areas)) if areas else np.nan


def _average_precision(truth: Array, predictions: Array, weights: Array) -> float:
    hits, misses = _weights_by_score(truth == 1, predictions[:, 1], weights)
    precision = _ratio(hits.cumsum(), (hits + misses).cumsum())
    return float(hits @ precision / hits.sum()) if hits.any() else np.nan


def _mean(loss: Loss, truth: Array, predictions: Array, weights: Array) -> float:
    return float(np.average(loss.rows(truth, predictions), weights=weights))


def _root_mean(loss: Loss, truth: Array, predictions: Array, weights: Array) -> float:
    return float(np.sqrt(_mean(loss, truth, predictions, weights)))


def _r2(truth: Array, predictions: Array, weights: Array) -> float:
    variance = np.average((truth - np.average(truth, weights=weights)) ** 2, weights=weights)
    return float(1 - _mean(Loss(), truth, predictions, weights) / variance) if variance else np.nan


def _ratio(top: Array, bottom: Array) -> Array:
    ratio: Array = top / np.where(bottom > 0, bottom, np.inf)
    return ratio


def _of_confusion(
    measure: Callable[[Array], float], truth: Array, labels: Array, weights: Array
) -> float:
    size = max(int(truth.max()), int(labels.max()), 1) + 1
    confusion = np.bincount(truth * size + labels, weights, size * size).reshape(size, size)
    return measure(confusion / confusion.sum())


def _accuracy(confusion: Array) -> float:
    return float(confusion.trace())


def _balanced_accuracy(confusion: Array) -> float:
    actual = confusion.sum(axis=1)
    return float(_ratio(confusion.diagonal(), actual)[actual > 0].mean())


def _f1(confusion: Array) -> float:
    return float(_ratio(2 * confusion[1, 1], confusion[1].sum() + confusion[:, 1].sum()))


def _f1_macro(confusion: Array) -> float:
    seen = confusion.sum(axis=0) + confusion.sum(axis=1)
    return float(_ratio(2 * confusion.diagonal(), seen)[seen > 0].mean())


def _mcc(confusion: Array) -> float:
    actual, predicted = confusion.sum(axis=1), confusion.sum(axis=0)
    spread = (1 - actual @ actual) * (1 - predicted @ predicted)
    return float((confusion.trace() - actual @ predicted) / spread**0.5) if spread > 1e-12 else 0.0


def _quadratic_kappa(confusion: Array) -> float:
    places = np.arange(len(confusion))
    cost = (places[:, None] - places) ** 2
    by_chance = confusion.sum(axis=1) @ cost @ confusion.sum(axis=0)
    return float(1 - (cost * confusion).sum() / by_chance) if by_chance else np.nan


def _label_metric(
    measure: Callable[[Array], float], balance: float, kinds: tuple[TaskKind, ...] = CLASSES
) -> Metric:
    name, ordered = measure.__name__.lstrip("_"), measure is _quadratic_kappa
    score = partial(_of_confusion, measure)
    return Metric(name, score, True, kinds, needs_labels=True, balance=balance, ordered=ordered)


def _error_metric(name: str, average: Callable[..., float], loss: Loss) -> Metric:
    return Metric(name, partial(average, loss), False, REGRESSION, loss)


METRICS = {
    metric.name: metric
    for metric in (
        Metric("roc_auc", _roc_auc, True, CLASSES),
        Metric("log_loss", partial(_mean, LogLoss()), False, CLASSES),
        Metric("average_precision", _average_precision, True, BINARY),
        _label_metric(_accuracy, balance=0),
        _label_metric(_balanced_accuracy, balance=1),
        _label_metric(_f1, balance=0.5, kinds=BINARY),
        _label_metric(_f1_macro, balance=0.5),
        _label_metric(_mcc, balance=0.3),
        _label_metric(_quadratic_kappa, balance=0),
        _error_metric("rmse", _root_mean, Loss()),
        _error_metric("rmsle", _root_mean, Loss(logarithmic=True)),
        _error_metric("mae", _mean, AbsoluteLoss()),
        _error_metric("mape", _mean, AbsoluteLoss(relative=True)),
        Metric("r2", _r2, True, REGRESSION),
    )
}


def _custom_metric(name: str) -> Metric:
    file, _, rest = name.rpartition(".py:")
    function_name, *options = rest.split(":")
    if options not in (["max"], ["min"], ["max", "labels"], ["min", "labels"]):
        raise InputError(
            f"Give the direction of your metric: {file}.py:{function_name}:max if higher is "
            "better, or :min. Add :labels if it scores classes rather than probabilities."
        )
    try:
        defined = runpy.run_path(f"{file}.py")
    except Exception as error:
        raise InputError(f"Cannot load the metric from {file}.py: {error!r}") from error
    if not callable(defined.get(function_name)):
        functions = [key for key, value in defined.items() if callable(value)]
        raise InputError(
            f"{file}.py has no function {function_name!r}. {suggest(function_name, functions)}"
        )
    return custom_metric(name, defined[function_name], options[0] == "max", "labels" in options)


def custom_metric(
    name: str, function: Callable[..., float], maximise: bool, labels: bool
) -> Metric:
    score, kinds = partial(_call_custom, function, name), CLASSES if labels else ANY_TASK
    return Metric(name, score, maximise, kinds, needs_labels=labels, custom=True)


def _call_custom(
    function: Callable[..., float], name: str, truth: Array, predictions: Array, weights: Array
) -> float:
    if predictions.ndim == 2 and predictions.shape[1] <= 2:
        predictions = predictions[:, -1]
    keywords = {}
    if (weights != weights[0]).any():
        if "sample_weight" not in inspect.signature(function).parameters:
            raise InputError(f"With --weight, the metric {name} needs a sample_weight parameter.")
        keywords["sample_weight"] = weights
    try:
        return float(function(truth, predictions, **keywords))
    except Exception as error:
        raise InputError(
            f"The metric {name} failed on (y_true, y_pred): {error!r}. If it scores classes "
            "rather than probabilities, mark it with :labels, or labels=True."
        ) from error
