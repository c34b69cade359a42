"""What is to be predicted and how it is scored: the target, the metric and the rows' weights."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from automl.arrays import Array
from automl.errors import InputError, listing
from automl.prepare.typist import Typist
from automl.settings import Settings
from automl.table import cells
from automl.task.labels import read_target, reorder_classes
from automl.task.metrics import ANY_TASK, METRICS, Metric, find_metric
from automl.task.notes import Notes
from automl.task.submission import Sample
from automl.task.target import Target, TaskKind

FEWEST_ROWS = 10

_DEFAULT_METRICS = {"binary": "roc_auc", "multiclass": "log_loss", "regression": "rmse"}


@dataclass
class Goal:
    target: Target
    metric: Metric
    truth: Array
    weights: Array

    def of_rows(self, rows: Array) -> Goal:
        return replace(self, truth=self.truth[rows], weights=self.weights[rows])


def read_goal(
    train: pd.DataFrame,
    roles: dict[str, str],
    settings: Settings,
    typist: Typist,
    sample: Sample | None,
    notes: Notes,
) -> tuple[Goal, Array]:
    """The goal for the rows that have a target and a weight, and which rows those are."""
    asked = find_metric(settings.metric) if settings.metric else None
    target, truth = _target(
        train[roles["target"]], _allowed_kinds(asked, settings), settings, typist
    )
    metric = asked or _default_metric(target, sample)
    if sample and len(sample.values) > 1:
        sample.class_columns(target)
    _note_choices(target, metric, notes)
    weights = _weights(train, roles.get("weight"), ~np.isnan(truth), typist)
    usable = _usable_rows(truth, weights, notes)
    truth = truth[usable] if target.is_regression else truth[usable].astype(np.int64)
    _check_metric_fits(metric, target, truth)
    return Goal(target, metric, truth, weights[usable]), usable


def note_rare_classes(goal: Goal, folds: int, notes: Notes) -> None:
    if goal.target.is_regression:
        return
    sizes = np.bincount(goal.truth, minlength=len(goal.target.classes))
    if rare := [goal.target.classes[place] for place in np.flatnonzero(sizes < folds)]:
        notes.append(
            f"Warning: classes with fewer rows than folds are barely learned: {listing(rare)}"
        )


def _allowed_kinds(metric: Metric | None, settings: Settings) -> tuple[TaskKind, ...]:
    if metric and settings.task and settings.task not in metric.kinds:
        raise InputError(
            f"The metric {metric.name} does not suit --task {settings.task}. Change one."
        )
    return (settings.task,) if settings.task else metric.kinds if metric else ANY_TASK


def _target(
    column: pd.Series, kinds: tuple[TaskKind, ...], settings: Settings, typist: Typist
) -> tuple[Target, Array]:
    options = typist.declared(str(column.name))
    column = cells.without_markers(column, [*options.missing] if options else [])
    target, truth = read_target(column, typist.decimal, kinds, settings.positive)
    if options and options.order and settings.positive is None:
        truth = reorder_classes(target, options.order, truth)
    if settings.predictions and settings.predictions.clip:
        target.clip_to(*settings.predictions.clip)
    return target, truth


def _default_metric(target: Target, sample: Sample | None) -> Metric:
    wants_labels = sample is not None and sample.holds_labels(target)
    return METRICS["accuracy" if wants_labels else _DEFAULT_METRICS[target.kind]]


def _note_choices(target: Target, metric: Metric, notes: Notes) -> None:
    notes.choice("Target", repr(target.name), "target")
    classes = f", {len(target.classes)} classes" if target.kind == "multiclass" else ""
    notes.choice("Task", target.kind + classes, "task")
    if target.kind == "binary":
        notes.choice("Positive class", repr(target.classes[1]), "positive")
    notes.choice("Metric", metric.name, "metric")
    if metric.ordered:
        order = listing(target.classes, 20)
        notes.append(f"Order of the classes: {order} (`order` under [columns] sets it)")


def _weights(train: pd.DataFrame, name: str | None, labelled: Array, typist: Typist) -> Array:
    if name is None:
        return np.ones(len(train))
    weights = typist.numbers([name]).apply(train[[name]]).values(name)
    wrong = labelled & ~(weights >= 0)
    if wrong.any():
        raise InputError(
            f"Weights must be numbers of 0 or more, but row {wrong.argmax() + 1} of {name!r} "
            f"has {train[name].iloc[int(wrong.argmax())]!r}. Mend it, or check --weight."
        )
    return weights


def _usable_rows(truth: Array, weights: Array, notes: Notes) -> Array:
    unlabelled = np.isnan(truth)
    weightless = ~unlabelled & (weights == 0)
    if unlabelled.any():
        notes.append(f"Warning: {unlabelled.sum():,} rows without a target are left out")
    if weightless.any():
        notes.append(f"Left out: {weightless.sum():,} rows of weight 0")
    usable: Array = ~(unlabelled | weightless)
    if usable.any() and np.ptp(truth[usable]) == 0:
        raise InputError(
            "The rows with a weight above zero have one class or value. Check --weight."
        )
    if usable.sum() < FEWEST_ROWS:
        raise InputError(
            f"Only {usable.sum()} rows have a target and a weight above zero. "
            f"At least {FEWEST_ROWS} are needed."
        )
    return usable


def _check_metric_fits(metric: Metric, target: Target, truth: Array) -> None:
    if metric.name == "rmsle" and truth.min() < 0:
        raise InputError(
            f"rmsle needs values of 0 or more, but {target.name!r} has {truth.min():g}. Use rmse."
        )
    if metric.name == "mape" and (truth == 0).any():
        raise InputError(f"mape divides by the target, but {target.name!r} has zeros. Use mae.")
