"""From frames and settings to a task: every guess is made here, and noted for the user."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from automl.arrays import Array
from automl.errors import InputError
from automl.prepare import history
from automl.prepare.embed import EmbeddingLimits
from automl.prepare.preparation import Preparation
from automl.prepare.preparer import Preparer
from automl.prepare.sides import join_labels
from automl.prepare.typist import Typist
from automl.settings import Settings, flag
from automl.table.columns import Table
from automl.table.schema import ColumnSpec, warnings_added_to
from automl.task.columns import type_features
from automl.task.files import Frames
from automl.task.folds import Folds
from automl.task.goal import Goal, note_rare_classes, read_goal
from automl.task.hints import Hint, split_hint
from automl.task.metrics import Metric
from automl.task.notes import Notes
from automl.task.roles import Roles
from automl.task.splits import Splitter
from automl.task.submission import Sample, read_sample
from automl.task.task import Task


@dataclass
class Rows:
    """Rows that the search never sees, and that the final model predicts."""

    frame: pd.DataFrame
    table: Table
    overrides: Array | None
    goal: Goal | None
    """For the holdout, whose labels are known."""


@dataclass
class Plan:
    task: Task
    metric: Metric
    preparation: Preparation
    kinds: dict[str, str]
    """The kind of every column that was considered as a feature."""
    roles: dict[str, str]
    """The columns that serve as the target, the id, the group and so on."""
    train: pd.DataFrame
    """The rows of `task.table`, as read and prepared."""
    unseen: dict[str, Rows]
    """The "test" rows and the "holdout", where there are any."""
    sample: Sample | None
    notes: list[str]
    hint: Hint | None
    read_columns: list[str]
    """Those of `train` that no step of the preparation made."""

    def share_mapped_numbers(self) -> None:
        """Where a table has moved its numbers to a file, its frame lets go of its own too."""
        numbers = {name for name, kind in self.kinds.items() if kind == "number"}
        numbers -= set(self.roles.values())
        self.train = _with_mapped(self.train, self.task.table, numbers)
        for rows in self.unseen.values():
            rows.frame = _with_mapped(rows.frame, rows.table, numbers)

    @property
    def row_names(self) -> pd.Series:
        """The id, or the row number, of each training row."""
        if self.roles.get("id") in self.train:
            return self.train[self.roles["id"]]
        return pd.Series(self.train.index + 1, name="row")


def _with_mapped(frame: pd.DataFrame, table: Table, names: set[str]) -> pd.DataFrame:
    mapped = {
        name: np.asarray(column.values)
        for name, column in table.columns.items()
        if name in names and name in frame and isinstance(column.values, np.memmap)
    }
    if not mapped:
        return frame
    return pd.DataFrame(dict[Any, Any](frame.items()) | mapped, frame.index, copy=False)


def make_plan(frames: Frames, settings: Settings, limits: EmbeddingLimits | None = None) -> Plan:
    messages = [*frames.warnings]
    with warnings_added_to(messages):
        plan = _Planner(frames, settings, limits or EmbeddingLimits()).plan()
    plan.notes += [f"Warning: {message}" for message in dict.fromkeys(messages)]
    return plan


class _Planner:
    """The order matters: each step may use only what the ones before it have made."""

    def __init__(self, frames: Frames, settings: Settings, limits: EmbeddingLimits) -> None:
        self.settings, self.limits, self.notes = settings, limits, Notes(settings)
        self.typist = Typist(".", settings.date_order, settings.columns).of(frames.train)
        train, test = frames.train, frames.test
        if settings.labels:
            train = join_labels(train, settings.labels, self.typist)
        self.rows = Preparer(train, test, settings, self.typist)
        self.rows.roll_up()
        self.read_columns = list(self.rows.train.columns)
        self.sample = None
        if frames.sample is not None and test is not None:
            self.sample = read_sample(frames.sample, test, settings.target)
        self.roles = Roles(self.rows, settings, self.typist, self.sample)

    def plan(self) -> Plan:
        rows, roles, notes = self.rows, self.roles, self.notes
        # These come before the other roles, since a derived column may be the weight or group.
        rows.add_side_tables(roles.columns["target"])
        rows.add_features(roles.columns["target"], all_of_them=self.settings.panel is None)
        roles.assign_named()
        goal, usable = read_goal(
            rows.train, roles.columns, self.settings, self.typist, self.sample, notes
        )
        rows.keep(usable)
        rows.parse_fractions(roles.as_typed)
        specs = roles.feature_specs({})
        roles.choose_id(specs, notes)
        hint = self._take_split_hint(specs)
        goal, held_goal = self._hold_out(goal)

        # The holdout is now among the unseen rows, so its labels cannot reach a panel's history.
        validation = rows.add_history(goal.target, goal.truth)
        goal = goal.of_rows(validation.usable) if validation else goal
        rows.add_features(goal.target.name, all_of_them=True)
        rows.add_rules(goal.target)
        specs = roles.feature_specs(specs)
        task = self._task(goal, specs, validation)
        unseen = self._unseen(held_goal)
        task.population = self._population(task.table, unseen)
        kinds: dict[str, str] = {name: spec.kind for name, spec in specs.items()}
        return Plan(
            task=task,
            metric=goal.metric,
            preparation=rows.preparation,
            kinds=kinds,
            roles=roles.columns,
            train=rows.train,
            unseen=unseen,
            sample=self.sample,
            notes=list(notes),
            hint=hint,
            read_columns=self.read_columns,
        )

    def _take_split_hint(self, specs: dict[str, ColumnSpec]) -> Hint | None:
        if self.roles.folds_are_chosen or self.rows.test is None:
            return None
        # Only columns as read count, so that declaring a feature never changes the folds.
        read = {name: specs[name] for name in self.read_columns if name in specs}
        if hint := split_hint(self.rows.train, self.rows.test, read, self.typist.decimal):
            self.roles.columns[hint.role] = hint.column
            self.notes.append(
                f"{hint.message} Taken as {flag(hint.role)}; --folds K gives shuffled folds."
            )
        return hint

    def _hold_out(self, goal: Goal) -> tuple[Goal, Goal | None]:
        if self.settings.holdout is None:
            return goal, None
        held = self._splitter().held_out(self.settings.holdout)
        self.rows.hold_out(held)
        self.notes.append(f"Holdout: {held.sum():,} rows, kept from the search and the model")
        return goal.of_rows(~held), goal.of_rows(held)

    def _splitter(self) -> Splitter:
        return Splitter(self.rows.train, self.roles.columns, self.settings, self.typist)

    def _task(
        self, goal: Goal, specs: dict[str, ColumnSpec], validation: history.Validation | None
    ) -> Task:
        rows, frames = self.rows, [self.rows.train, *self.rows.unseen.values()]
        rows.preparation.schema.decimal = self.typist.decimal
        features = type_features(
            frames, specs, rows.preparation, self.settings, self.limits, self.notes
        )
        used, baseline = set(features.profiles), [history.BASELINE, history.LEVEL]
        time = self.roles.columns.get("time")
        self.roles.note_left_out([name for name in specs if name not in used], self.notes)
        return Task(
            features.table,
            features.profiles,
            goal.target,
            goal.truth,
            goal.weights / goal.weights.mean(),
            self._folds(goal, validation),
            goal.metric.loss(goal.target.kind),
            self.settings.seed,
            features.places,
            switches=[each for each in rows.switches if used & set(each.columns)],
            baseline=baseline if validation and used >= set(baseline) else [],
            calendar=time if time in used and features.profiles[time].group == "dates" else None,
            overrides=rows.preparation.overridden(rows.train),
        )

    def _folds(self, goal: Goal, validation: history.Validation | None) -> Folds:
        by_period = validation.folds[validation.usable] if validation else None
        folds = self._splitter().make_folds(goal.truth, by_period)
        folds.train_only_on(self.rows.trainable())
        self.notes += [validation.note] if validation else []
        others = (
            ""
            if self.roles.folds_are_chosen
            else " (default; --folds, --group, --time, --fold-column)"
        )
        self.notes.append(f"Validation: {folds.description}{others}")
        note_rare_classes(goal, folds.count, self.notes)
        return folds

    def _unseen(self, held_goal: Goal | None) -> dict[str, Rows]:
        preparation, unseen = self.rows.preparation, {}
        limits = replace(self.limits, deadline=math.inf)
        for name, frame in self.rows.unseen.items():
            table = preparation.table(frame, f"The {name} file", limits)
            goal = held_goal if name == "holdout" else None
            unseen[name] = Rows(frame, table, preparation.overridden(frame), goal)
        return unseen

    def _population(self, train: Table, unseen: dict[str, Rows]) -> Table | None:
        if not self.settings.use_test_rows:
            return None
        if "test" not in unseen:
            raise InputError("--use-test-rows needs a test file. Name one with --test.")
        return train.joined(unseen["test"].table)
