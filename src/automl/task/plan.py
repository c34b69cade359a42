"""From frames and settings to a task: every guess is made here, and noted for the user."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from automl.arrays import Array
from automl.errors import InputError, listing
from automl.settings import Settings, flag
from automl.table import cells
from automl.table.columns import Table
from automl.table.kinds import decide_kind
from automl.table.places import find_places
from automl.table.profile import Profile, profile_column
from automl.table.read import Header
from automl.table.schema import ColumnSpec, Schema
from automl.task import folds
from automl.task.files import Frames
from automl.task.metrics import ANY_TASK, METRICS, Metric, find_metric
from automl.task.submission import Sample, read_sample
from automl.task.target import Target, read_target
from automl.task.task import Task

FEWEST_ROWS = 10

_DEFAULT_METRICS = {"binary": "roc_auc", "multiclass": "log_loss", "regression": "rmse"}
_ROLES = ("target", "id", "group", "time", "weight", "fold_column")


@dataclass
class Plan:
    task: Task
    metric: Metric
    schema: Schema
    kinds: dict[str, str]
    """The kind of every column that was considered as a feature."""
    id_column: str | None
    row_names: pd.Series
    """The id, or the row number, of each training row that is used."""
    frames: Frames
    test: Table | None
    sample: Sample | None
    notes: list[str]


def make_plan(frames: Frames, settings: Settings) -> Plan:
    return _Planner(frames, settings).plan()


class _Planner:
    def __init__(self, frames: Frames, settings: Settings) -> None:
        self.frames, self.settings = frames, settings
        self.train, self.header = frames.train, Header(frames.train.columns)
        self.decimal = cells.decimal_mark(frames.train) or "."
        self.notes: list[str] = []
        self.roles = {
            role: self.header.require(name, flag(role))
            for role in _ROLES
            if (name := getattr(settings, role)) is not None
        }
        self.ignored = {self.header.require(name, "--ignore") for name in settings.ignore}
        self.sample = None
        if frames.sample is not None and frames.test is not None:
            self.sample = read_sample(frames.sample, frames.test, self.roles.get("target"))

    def plan(self) -> Plan:
        target, truth, metric = self._target_and_metric()
        truth, weights = self._keep_usable_rows(target, truth)
        _check_metric_fits(metric, target, truth)
        specs = self._column_specs()
        id_column = self._id_column(specs)
        schema, table, profiles = self._features(specs, id_column)
        splits = self._folds(truth, specs)
        self._note_rare_classes(target, truth, splits.count)
        loss, seed = metric.loss(target.kind), self.settings.seed
        places = find_places(table, [n for n, p in profiles.items() if p.group == "numbers"])
        self.notes += [f"Coordinates: {place.y!r} and {place.x!r}" for place in places]
        task = Task(table, profiles, target, truth, weights, splits, loss, seed, places)
        test = None if self.frames.test is None else schema.apply(self.frames.test, "The test file")
        if self.settings.use_test_rows:
            if test is None:
                raise InputError("--use-test-rows needs a test file. Name one with --test.")
            task.population = table.joined(test)
        names = self.train[id_column] if id_column else pd.Series(self.train.index + 1, name="row")
        kinds: dict[str, str] = {name: spec.kind for name, spec in specs.items()}
        return Plan(
            task,
            metric,
            schema,
            kinds,
            id_column,
            names,
            self.frames,
            test,
            self.sample,
            self.notes,
        )

    def _note(self, what: str, value: str, role: str) -> None:
        guessed = getattr(self.settings, role) is None
        self.notes.append(f"{what}: {value}" + (f" (guessed; {flag(role)})" if guessed else ""))

    def _absent_from_test(self) -> list[str]:
        if self.frames.test is None:
            return []
        test = Header(self.frames.test.columns)
        return [name for name in self.train.columns if test.find(name) is None]

    def _guess_target(self) -> str:
        if self.sample and len(self.sample.values) == 1:
            named = self.header.find(self.sample.values[0])
            if named is not None:
                return named
        taken = self.ignored | set(self.roles.values())
        absent = [name for name in self._absent_from_test() if name not in taken]
        if len(absent) != 1:
            choices = listing(absent or self.train.columns, most=12)
            raise InputError(
                f"Which column is to be predicted? Name one of {choices} with --target."
            )
        return absent[0]

    def _target_and_metric(self) -> tuple[Target, Array, Metric]:
        settings = self.settings
        name = self.roles["target"] = self.roles.get("target") or self._guess_target()
        for role, column in self.roles.items():
            if column == name and role != "target":
                raise InputError(f"{name!r} is the target, so it cannot be {flag(role)} too.")
        metric = find_metric(settings.metric) if settings.metric else None
        kinds = metric.kinds if metric else ANY_TASK
        if metric and settings.task and settings.task not in kinds:
            raise InputError(
                f"The metric {metric.name} does not suit --task {settings.task}. Change one."
            )
        kinds = (settings.task,) if settings.task else kinds
        target, truth = read_target(self.train[name], self.decimal, kinds, settings.positive)
        if self.sample and len(self.sample.values) > 1:
            self.sample.class_columns(target)
        if metric is None:
            labels = self.sample is not None and self.sample.holds_labels(target)
            metric = METRICS["accuracy" if labels else _DEFAULT_METRICS[target.kind]]
        self._note("Target", repr(name), "target")
        classes = f", {len(target.classes)} classes" if target.kind == "multiclass" else ""
        self._note("Task", target.kind + classes, "task")
        if target.kind == "binary":
            self._note("Positive class", repr(target.classes[1]), "positive")
        self._note("Metric", metric.name, "metric")
        return target, truth, metric

    def _keep_usable_rows(self, target: Target, truth: Array) -> tuple[Array, Array]:
        labelled = ~np.isnan(truth)
        weights = self._weights(labelled)
        for unusable, why in (
            (~labelled, "without a target"),
            (labelled & (weights == 0), "of weight 0"),
        ):
            if unusable.any():
                self.notes.append(f"Left out: {unusable.sum():,} rows {why}")
        keep = labelled & (weights > 0)
        if keep.sum() < FEWEST_ROWS:
            raise InputError(
                f"Only {keep.sum()} rows have a target. At least {FEWEST_ROWS} are needed."
            )
        self.train = self.train if keep.all() else self.train.loc[keep]
        truth = truth[keep] if target.is_regression else truth[keep].astype(np.int64)
        return truth, weights[keep] / weights[keep].mean()

    def _weights(self, labelled: Array) -> Array:
        name = self.roles.get("weight")
        if name is None:
            return np.ones(len(labelled))
        weights = self._values(ColumnSpec(name, "number"))
        wrong = labelled & ~(weights >= 0)
        if wrong.any():
            raise InputError(
                f"Weights must be numbers of 0 or more, but row {wrong.argmax() + 1} of {name!r} "
                f"has {self.train[name].iloc[int(wrong.argmax())]!r}. Mend it, or check --weight."
            )
        return weights

    def _values(self, spec: ColumnSpec) -> Array:
        return Schema([spec], self.decimal).apply(self.train[[spec.name]]).values(spec.name)

    def _decide(self, name: str) -> ColumnSpec:
        return decide_kind(name, self.train[name], self.decimal, self.settings.date_order)

    def _column_specs(self) -> dict[str, ColumnSpec]:
        # A group is new in every validation fold, so its name can teach nothing.
        unused = self.ignored | {n for role, n in self.roles.items() if role not in ("id", "time")}
        absent = [name for name in self._absent_from_test() if name not in unused]
        if absent:
            self.notes.append(f"Left out, because the test file lacks them: {listing(absent, 20)}")
        unused.update(absent)
        return {name: self._decide(name) for name in self.train.columns if name not in unused}

    def _id_column(self, specs: dict[str, ColumnSpec]) -> str | None:
        keys = self.sample.keys if self.sample and len(self.sample.keys) == 1 else []
        guesses = [self.header.find(key) for key in keys]
        guesses += [name for name, spec in specs.items() if spec.kind == "id"]
        name = self.roles.get("id") or next(filter(None, guesses), None)
        if name is None:
            return None
        self._note("Id", repr(name), "id")
        if name in specs and specs[name].kind != "date" and name != self.roles.get("time"):
            specs[name] = ColumnSpec(name, "id")
        return name

    def _features(
        self, specs: dict[str, ColumnSpec], id_column: str | None
    ) -> tuple[Schema, Table, dict[str, Profile]]:
        varied = [spec for spec in specs.values() if spec.kind != "constant"]
        table = Schema(varied, self.decimal).apply(self.train)
        profiles = {spec.name: p for spec in varied if (p := profile_column(spec, table))}
        if not profiles:
            raise InputError(
                "No column is left to learn from: the others are ids, constants, ignored, or "
                "absent from the test file. Check the files and --ignore."
            )
        counts = Counter(spec.kind for spec in specs.values())
        described = ", ".join(f"{count:,} {kind}" for kind, count in counts.most_common())
        self.notes.append(f"Table: {len(table):,} rows; columns: {described}")
        unused = [name for name in specs if name not in profiles and name != id_column]
        if unused:
            self.notes.append(f"Left out as constants or ids: {listing(unused)}")
        schema = Schema([specs[name] for name in profiles], self.decimal)
        return schema, replace(table, columns={n: table.columns[n] for n in profiles}), profiles

    def _folds(self, truth: Array, specs: dict[str, ColumnSpec]) -> folds.Folds:
        roles, seed = self.roles, self.settings.seed
        groups = self._groups(roles["group"]) if "group" in roles else None
        count = self.settings.folds or folds.default_count(len(truth))
        if "fold_column" in roles:
            made = folds.given(
                self._fold_labels(roles["fold_column"]), groups, roles["fold_column"]
            )
        elif "time" in roles:
            times = self._times(specs.get(roles["time"]) or self._decide(roles["time"]))
            count = self.settings.folds or max(1, min(5, len(np.unique(times)) - 1))
            made = folds.forward(times, groups, count, roles["time"])
        elif groups is not None:
            count = self.settings.folds or max(2, min(count, int(groups.max()) + 1))
            made = folds.grouped(groups, truth, count, seed, roles["group"])
        else:
            made = folds.stratified(truth, count, seed)
        chosen = self.settings.folds or {"fold_column", "time", "group"} & set(roles)
        overrides = "" if chosen else " (default; --folds, --group, --time, --fold-column)"
        self.notes.append(f"Validation: {made.description}{overrides}")
        return made

    def _groups(self, name: str) -> Array:
        """Rows without a group are each a group of their own."""
        levels = cells.row_levels(self.train[name])
        codes = np.where(levels == "", -1 - np.arange(len(levels)), pd.factorize(levels)[0])
        return pd.factorize(codes)[0]

    def _fold_labels(self, name: str) -> Array:
        levels = cells.row_levels(self.train[name])
        return np.where(np.isin(levels, ["", "-1"]), -1, pd.factorize(levels, sort=True)[0])

    def _times(self, spec: ColumnSpec) -> Array:
        ordered = spec.kind in ("date", "ordinal")
        times = self._values(spec if ordered else ColumnSpec(spec.name, "number"))
        if np.isnan(times).any():
            raise InputError(
                f"--time needs a date or a number in every row, but row "
                f"{self.train.index[int(np.isnan(times).argmax())] + 1} of {spec.name!r} has none. "
                "Fill it in or remove the row."
            )
        return times

    def _note_rare_classes(self, target: Target, truth: Array, count: int) -> None:
        if target.is_regression:
            return
        sizes = np.bincount(truth, minlength=len(target.classes))
        rare = [label for label, size in zip(target.classes, sizes, strict=True) if size < count]
        if rare:
            self.notes.append(
                f"Warning: classes with fewer rows than folds are barely learned: {listing(rare)}"
            )


def _check_metric_fits(metric: Metric, target: Target, truth: Array) -> None:
    if metric.name == "rmsle" and truth.min() < 0:
        raise InputError(
            f"rmsle needs values of 0 or more, but {target.name!r} has {truth.min():g}. Use rmse."
        )
    if metric.name == "mape" and (truth == 0).any():
        raise InputError(f"mape divides by the target, but {target.name!r} has zeros. Use mae.")
