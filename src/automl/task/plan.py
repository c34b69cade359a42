"""From frames and settings to a task: every guess is made here, and noted for the user."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from automl.arrays import Array
from automl.errors import InputError, listing
from automl.prepare import history
from automl.prepare.preparation import Preparation
from automl.prepare.preparer import Preparer
from automl.prepare.sides import join_labels
from automl.prepare.typist import Typist
from automl.settings import Settings, flag
from automl.table import cells
from automl.table.columns import Table
from automl.table.read import Header
from automl.table.schema import ColumnSpec, DataWarning
from automl.task.columns import EmbeddingLimits, type_features
from automl.task.files import Frames
from automl.task.hints import Hint, split_hint
from automl.task.metrics import ANY_TASK, METRICS, Metric, find_metric
from automl.task.splits import Splitter
from automl.task.submission import Sample, read_sample
from automl.task.target import Target, read_target
from automl.task.task import Task

FEWEST_ROWS = 10

_DEFAULT_METRICS = {"binary": "roc_auc", "multiclass": "log_loss", "regression": "rmse"}
_ROLES = ("id", "group", "time", "weight", "fold_column")


@dataclass
class Rows:
    """Rows that the search never sees, and that the final model predicts."""

    frame: pd.DataFrame
    table: Table
    overrides: Array | None
    truth: Array | None = None
    weights: Array | None = None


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

    @property
    def row_names(self) -> pd.Series:
        """The id, or the row number, of each training row."""
        if self.roles.get("id") in self.train:
            return self.train[self.roles["id"]]
        return pd.Series(self.train.index + 1, name="row")


def make_plan(frames: Frames, settings: Settings, limits: EmbeddingLimits | None = None) -> Plan:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DataWarning)
        plan = _Planner(frames, settings).plan(limits or EmbeddingLimits())
    about_data = dict.fromkeys(str(each.message) for each in caught if each.category is DataWarning)
    plan.notes += [f"Warning: {message}" for message in about_data]
    return plan


class _Planner:
    def __init__(self, frames: Frames, settings: Settings) -> None:
        self.settings, self.notes = settings, list[str]()
        self.typist = Typist(".", settings.date_order, settings.columns).of(frames.train)
        train = frames.train
        if settings.labels:
            train = join_labels(train, settings.labels, self.typist)
        self.rows = Preparer(train, frames.test, settings, self.typist)
        self.rows.roll_up()
        self.read_columns = list(self.rows.train.columns)
        self.hint: Hint | None = None
        self.sample, self.roles = None, dict[str, str]()
        if frames.sample is not None and frames.test is not None:
            self.sample = read_sample(frames.sample, frames.test, settings.target)

    def plan(self, limits: EmbeddingLimits) -> Plan:
        rows, settings = self.rows, self.settings
        self._assign_roles()
        target, truth, metric = self._target_and_metric()
        truth, weights = self._keep_usable_rows(target, truth)
        _check_metric_fits(metric, target, truth)
        specs = self._column_specs({})
        self._choose_id(specs)
        self._take_split_hint(specs)
        held, first_later_step = self._hold_out(), len(rows.preparation.steps)
        holdout = rows.train.loc[held]
        rows.train = rows.train.loc[~held] if held.any() else rows.train
        used = np.flatnonzero(~held)
        validation = rows.add_history(target, truth[used])
        used = used[validation.usable] if validation else used
        rows.add_features(target.name, all_of_them=True)
        rows.add_rules(target)
        specs = self._column_specs(specs)
        frames = {} if rows.test is None else {"test": rows.test}
        if held.any():
            frames["holdout"] = rows.preparation.extended(holdout, first_later_step)
        task = self._task(
            target,
            truth[used],
            weights[used],
            metric,
            specs,
            [*frames.values()],
            validation,
            limits,
        )
        unseen = {
            name: self._unseen(frame, f"The {name} file", limits) for name, frame in frames.items()
        }
        if held.any():
            unseen["holdout"].truth, unseen["holdout"].weights = truth[held], weights[held]
        if settings.use_test_rows:
            if "test" not in unseen:
                raise InputError("--use-test-rows needs a test file. Name one with --test.")
            task.population = task.table.joined(unseen["test"].table)
        kinds: dict[str, str] = {name: spec.kind for name, spec in specs.items()}
        return Plan(
            task,
            metric,
            rows.preparation,
            kinds,
            self.roles,
            rows.train,
            unseen,
            self.sample,
            self.notes,
            self.hint,
            self.read_columns,
        )

    def _note(self, what: str, value: str, role: str) -> None:
        guessed = getattr(self.settings, role) is None
        self.notes.append(f"{what}: {value}" + (f" (guessed; {flag(role)})" if guessed else ""))

    def _assign_roles(self) -> None:
        """Side tables and features come second: they need the target, and may fill a role."""
        rows, settings = self.rows, self.settings
        asked_by = f"--target, in {settings.train or 'the training table'}"
        named = settings.target and Header(rows.train.columns).require(settings.target, asked_by)
        target = self.roles["target"] = named or self._guess_target()
        rows.add_side_tables(target)
        rows.add_features(target, all_of_them=settings.panel is None)
        for role in _ROLES:
            if (name := getattr(settings, role)) is not None:
                # A rolled-up log has no id, but the rows to predict may.
                also = rows.test.columns if role == "id" and rows.test is not None else ()
                self.roles[role] = Header([*also, *rows.train.columns]).require(name, flag(role))
                if self.roles[role] == target:
                    raise InputError(f"{target!r} is the target, so it cannot be {flag(role)} too.")

    def _absent_from_test(self) -> list[str]:
        if self.rows.test is None:
            return []
        test = Header(self.rows.test.columns)
        return [name for name in self.rows.train.columns if test.find(name) is None]

    def _guess_target(self) -> str:
        settings, header = self.settings, Header(self.rows.train.columns)
        if settings.panel and settings.panel.rollup:
            return next(iter(settings.panel.rollup))
        if (
            self.sample
            and len(self.sample.values) == 1
            and (named := header.find(self.sample.values[0]))
        ):
            return named
        taken = Header(
            [*settings.ignore, *filter(None, (getattr(settings, role) for role in _ROLES))]
        )
        absent = [name for name in self._absent_from_test() if not taken.find(name)]
        if len(absent) != 1:
            choices = listing(absent or self.rows.train.columns, most=12)
            raise InputError(
                f"Which column is to be predicted? Name one of {choices} with --target."
            )
        return absent[0]

    def _target_and_metric(self) -> tuple[Target, Array, Metric]:
        settings, name = self.settings, self.roles["target"]
        metric = find_metric(settings.metric) if settings.metric else None
        kinds = metric.kinds if metric else ANY_TASK
        if metric and settings.task and settings.task not in kinds:
            raise InputError(
                f"The metric {metric.name} does not suit --task {settings.task}. Change one."
            )
        kinds = (settings.task,) if settings.task else kinds
        options = self.typist.declared(name)
        column = cells.without_markers(self.rows.train[name], [*options.missing] if options else [])
        target, truth = read_target(column, self.typist.decimal, kinds, settings.positive)
        if options and options.order and settings.positive is None:
            truth = target.reorder(options.order, truth)
        if settings.predictions and settings.predictions.clip:
            target.clip_to(*settings.predictions.clip)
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
        if metric.ordered:
            order = listing(target.classes, 20)
            self.notes.append(f"Order of the classes: {order} (`order` under [columns] sets it)")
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
        if keep.any() and np.ptp(truth[keep]) == 0:
            raise InputError(
                "The rows with a weight above zero all have one class or value. Check --weight."
            )
        if keep.sum() < FEWEST_ROWS:
            raise InputError(
                f"Only {keep.sum()} rows have a target and a weight above zero. "
                f"At least {FEWEST_ROWS} are needed."
            )
        if not keep.all():
            self.rows.train = self.rows.train.loc[keep]
        return truth[keep] if target.is_regression else truth[keep].astype(np.int64), weights[keep]

    def _weights(self, labelled: Array) -> Array:
        name, train = self.roles.get("weight"), self.rows.train
        if name is None:
            return np.ones(len(labelled))
        weights = self.typist.numbers([name]).apply(train[[name]]).values(name)
        wrong = labelled & ~(weights >= 0)
        if wrong.any():
            raise InputError(
                f"Weights must be numbers of 0 or more, but row {wrong.argmax() + 1} of {name!r} "
                f"has {train[name].iloc[int(wrong.argmax())]!r}. Mend it, or check --weight."
            )
        return weights

    def _unused_columns(self) -> set[str]:
        settings, header = self.settings, Header(self.rows.train.columns)
        ignored = [
            *settings.ignore,
            *(name for name, each in settings.columns.items() if each.ignore),
        ]
        ignored += history.past_only(settings.panel) if settings.panel else []
        # A group is new in every validation fold, so its name can teach nothing.
        unused = {name for role, name in self.roles.items() if role not in ("id", "time")}
        return unused | set(filter(None, map(header.find, ignored)))

    def _column_specs(self, decided: dict[str, ColumnSpec]) -> dict[str, ColumnSpec]:
        """The kinds of the columns that may be features, keeping those already `decided`."""
        train, panel = self.rows.train, self.settings.panel
        unused = self._unused_columns() | set(self._absent_from_test())
        specs = {
            n: decided.get(n) or self.typist.spec(train, n)
            for n in train.columns
            if n not in unused
        }
        for name in map(Header(specs).find, panel.entity if panel else ()):
            if name and specs[name].kind == "number":
                specs[name] = replace(specs[name], kind="category", numeric_codes=True)
        return specs

    def _choose_id(self, specs: dict[str, ColumnSpec]) -> None:
        keys = self.sample.keys if self.sample and len(self.sample.keys) == 1 else []
        guesses = [Header(self.rows.train.columns).find(key) for key in keys]
        guesses += [name for name, spec in specs.items() if spec.kind == "id"]
        if (test := self.rows.test) is not None and self.settings.panel:
            own = [name for name in test.columns if name not in self.rows.train]
            guesses += [name for name in own if self.typist.spec(test, name).kind == "id"]
        name = self.roles.get("id") or next(filter(None, guesses), None)
        if name is None:
            return
        self.roles["id"] = name
        self._note("Id", repr(name), "id")
        if name not in specs or specs[name].kind == "date" or name == self.roles.get("time"):
            return
        # A sample's key that repeats in training, such as a store, is still a feature.
        if self.settings.id or self.rows.train[name].nunique() > 0.9 * len(self.rows.train):
            specs[name] = ColumnSpec(name, "id")

    def _take_split_hint(self, specs: dict[str, ColumnSpec]) -> None:
        chosen = self.settings.folds or {"fold_column", "time", "group"} & set(self.roles)
        if chosen or self.rows.test is None:
            return
        # Only columns as read count, so that declaring a feature never changes the folds.
        read = {name: specs[name] for name in self.read_columns if name in specs}
        if hint := split_hint(self.rows.train, self.rows.test, read, self.typist.decimal):
            self.hint, self.roles[hint.role] = hint, hint.column
            self.notes.append(
                f"{hint.message} Taken as {flag(hint.role)}; --folds K gives shuffled folds."
            )

    def _hold_out(self) -> Array:
        if self.settings.holdout is None:
            return np.zeros(len(self.rows.train), bool)
        held = self._splitter().held_out(self.settings.holdout)
        self.notes.append(f"Holdout: {held.sum():,} rows, kept from the search and the model")
        return held

    def _splitter(self) -> Splitter:
        return Splitter(self.rows.train, self.roles, self.settings, self.typist)

    def _task(
        self,
        target: Target,
        truth: Array,
        weights: Array,
        metric: Metric,
        specs: dict[str, ColumnSpec],
        unseen: list[pd.DataFrame],
        validation: history.Validation | None,
        limits: EmbeddingLimits,
    ) -> Task:
        rows, settings = self.rows, self.settings
        rows.preparation.schema.decimal = self.typist.decimal
        features = type_features(
            [rows.train, *unseen], specs, rows.preparation, settings, limits, self.notes
        )
        self._note_left_out([name for name in specs if name not in features.profiles])
        folds = self._splitter().folds(
            truth, validation.folds[validation.usable] if validation else None
        )
        folds.train_only_on(rows.trainable())
        self.notes += [validation.note] if validation else []
        chosen = settings.folds or {"fold_column", "time", "group"} & set(self.roles)
        overrides = "" if chosen else " (default; --folds, --group, --time, --fold-column)"
        self.notes.append(f"Validation: {folds.description}{overrides}")
        self._note_rare_classes(target, truth, folds.count)
        baseline = [history.BASELINE, history.LEVEL]
        return Task(
            features.table,
            features.profiles,
            target,
            truth,
            weights / weights.mean(),
            folds,
            metric.loss(target.kind),
            settings.seed,
            features.places,
            switches=[each for each in rows.switches if set(each.columns) & set(features.profiles)],
            baseline=baseline if validation and set(baseline) <= set(features.profiles) else [],
            overrides=rows.preparation.overridden(rows.train),
        )

    def _unseen(self, frame: pd.DataFrame, source: str, limits: EmbeddingLimits) -> Rows:
        preparation = self.rows.preparation
        return Rows(
            frame, preparation.table(frame, source, limits.cache), preparation.overridden(frame)
        )

    def _note_left_out(self, featureless: list[str]) -> None:
        header = Header(self.rows.train.columns)
        for name in self.settings.ignore:
            header.require(name, "--ignore")
        for name in self.settings.columns:
            header.require(name, "under [columns]")
        unused = self._unused_columns()
        if absent := [name for name in self._absent_from_test() if name not in unused]:
            self.notes.append(
                f"Warning: left out, because the test file lacks them: {listing(absent, 20)}"
            )
        if featureless := [name for name in featureless if name != self.roles.get("id")]:
            self.notes.append(f"Left out as constants or ids: {listing(featureless)}")

    def _note_rare_classes(self, target: Target, truth: Array, count: int) -> None:
        if target.is_regression:
            return
        sizes = np.bincount(truth, minlength=len(target.classes))
        if rare := [
            label for label, size in zip(target.classes, sizes, strict=True) if size < count
        ]:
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
