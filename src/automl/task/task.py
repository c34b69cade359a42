"""The learning problem as the workers and the search see it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from automl.arrays import Array, spread_by_class
from automl.errors import InputError
from automl.table.columns import Table
from automl.table.places import Place
from automl.table.profile import Profile
from automl.task import decision
from automl.task.folds import Folds
from automl.task.losses import Loss
from automl.task.metrics import Metric
from automl.task.target import Target

FEWEST_KEPT_COLUMNS = 200

_PARTS = 5


@dataclass
class Switch:
    """Declared features that the search turns on and off, or chooses among."""

    name: str
    options: Mapping[Any, list[str]]
    """The columns that each option turns on. The first is the default."""
    own_treatment: bool = False

    @property
    def columns(self) -> list[str]:
        return [column for columns in self.options.values() for column in columns]


@dataclass
class Task:
    """Everything a worker needs. It holds no code of the user's."""

    table: Table
    profiles: dict[str, Profile]
    target: Target
    truth: Array
    """Class numbers or amounts, one for each row of `table`."""
    weights: Array
    """Scaled to a mean of 1."""
    folds: Folds
    loss: Loss
    seed: int
    places: list[Place]
    switches: list[Switch] = field(default_factory=list)
    baseline: list[str] = field(default_factory=list)
    """For a panel, the columns of a naive forecast and of the series' size."""
    calendar: str | None = None
    """The date column that the folds run forward in, where it is also a feature."""
    overrides: Array | None = None
    """The prediction that the user's rules give each row, or NaN."""
    population: Table | None = None
    """The training and test rows together, when counts and ranks are to come from both."""
    kept_columns: int = FEWEST_KEPT_COLUMNS
    """Trials on a wide table start from at least this many of its most important columns."""

    @property
    def outputs(self) -> int:
        return len(self.target.classes) or 1

    @property
    def usual_width(self) -> int:
        """About how many columns a trial has."""
        return min(len(self.profiles), round(1.5 * self.kept_columns))

    @property
    def strata(self) -> Array:
        """Each row's class. Amounts are all of one."""
        return np.zeros(len(self.truth), np.int8) if self.target.is_regression else self.truth

    def sample_of_train_rows(self, fold: int, share: float) -> tuple[Array, Array]:
        """Rows and their weights: the latest where folds run forward, else the same random ones."""
        rows, times = self.folds.train_rows(fold), self.folds.times
        wanted = max(2, round(share * len(rows)))
        if times is not None and wanted < len(rows):
            rows = np.sort(rows[np.argsort(times[rows], kind="stable")[-wanted:]])
            return rows, self.weights[rows]
        kept, weights = spread_by_class(self.strata[rows], wanted)
        return rows[kept], self.weights[rows[kept]] * weights

    def final(self, predictions: Array, rows: Array) -> Array:
        """Predictions for these rows as they are scored: clipped, and with the rules applied."""
        return self.target.final(
            predictions, None if self.overrides is None else self.overrides[rows]
        )


class Judge:
    """Scores out-of-fold predictions. Its arrays cover the scored rows only, in table order."""

    def __init__(self, task: Task, metric: Metric) -> None:
        self.task, self.metric, self.loss = task, metric, task.loss
        scored = task.folds.scored
        self.truth, self.weights = task.truth[scored], task.weights[scored]
        self.fold_of = task.folds.assignment[scored]
        self.fold_rows = [np.flatnonzero(self.fold_of == fold) for fold in range(task.folds.count)]

    @cached_property
    def part_of(self) -> Array:
        """Each row's fold or, where there is only one, its block within it."""
        return self.fold_of if len(self.fold_rows) > 1 else self.task.folds.resampling_units(_PARTS)

    @cached_property
    def parts(self) -> list[Array]:
        """The rows of each, for whatever compares or cross-validates over scored rows."""
        return [np.flatnonzero(self.part_of == part) for part in range(self.part_of.max() + 1)]

    @cached_property
    def class_shares(self) -> Array:
        shares: Array = np.bincount(self.task.truth, self.task.weights, self.task.outputs)
        return shares / float(self.task.weights.sum())

    @cached_property
    def plain_decision(self) -> decision.Decision:
        return decision.untuned(self.metric, self.class_shares)

    def tuned_decision(
        self, predictions: Array, rows: Array | slice = slice(None)
    ) -> decision.Decision:
        """`predictions` belong to `rows`, here and in the methods below."""
        truth, weights = self.truth[rows], self.weights[rows]
        return decision.tuned(self.metric, self.plain_decision, truth, predictions, weights)

    def score(self, predictions: Array, rows: Array | slice = slice(None)) -> float:
        """The metric of probabilities, amounts, or class numbers that are already decided."""
        if self.metric.needs_labels and predictions.ndim == 2:
            predictions = self.plain_decision(predictions)
        try:
            return self.metric.score(self.truth[rows], predictions, self.weights[rows])
        except InputError:
            if isinstance(rows, slice):
                raise
            # A user's metric may be undefined on some rows, as when a rare class is absent.
            return np.nan

    def mean_loss(self, predictions: Array, rows: Array | slice = slice(None)) -> float:
        """What the search steers by. A user's metric has no smooth stand-in, so it serves."""
        if self.metric.custom:
            return self.metric.error(self.score(predictions, rows))
        losses = self.loss.rows(self.truth[rows], predictions)
        return float(np.average(losses, weights=self.weights[rows]))

    def constant_score(self) -> float:
        """What the best prediction that ignores every feature would score."""
        rows = len(self.truth)
        if not self.task.target.is_regression:
            if not self.metric.needs_labels:
                return self.score(np.tile(self.class_shares, (rows, 1)))
            commonest = np.argsort(-self.class_shares)[:2]
            return min((self.score(np.full(rows, c)) for c in commonest), key=self.metric.error)
        mean = self.loss.unlink(np.average(self.loss.link(self.truth), weights=self.weights))
        guesses = [mean, *np.quantile(self.truth, np.linspace(0.05, 0.95, 19))]
        return min(
            (self.score(np.full((rows, 1), each)) for each in guesses), key=self.metric.error
        )
