"""Fits the user's declarations to the training rows, one step after another."""

from collections import defaultdict
from typing import Any

import pandas as pd

from automl.arrays import Array
from automl.errors import InputError, listing, suggest
from automl.prepare import history, sides
from automl.prepare.periods import Periods, roll_up
from automl.prepare.preparation import Derived, Override, Preparation, Step, beside
from automl.prepare.sql import Expression, names_read
from automl.prepare.typist import Typist
from automl.settings import Settings
from automl.table.cells import fractions
from automl.table.names import Header
from automl.task.labels import class_numbers
from automl.task.target import Target
from automl.task.task import Switch

_MANY_CELLS = 1_000_000


class Preparer:
    """`train` and the unseen rows grow a few columns with each step."""

    def __init__(
        self, train: pd.DataFrame, test: pd.DataFrame | None, settings: Settings, typist: Typist
    ) -> None:
        self.train = train
        self.unseen = {} if test is None else {"test": test}
        self._settings, self._typist = settings, typist
        self.preparation = Preparation()
        self.switches: list[Switch] = []
        self.periods: Periods | None = None
        self._waiting = self._declare_features()

    @property
    def test(self) -> pd.DataFrame | None:
        return self.unseen.get("test")

    def keep(self, rows: Array) -> None:
        self.train = self.train if rows.all() else self.train.loc[rows]

    def hold_out(self, rows: Array) -> None:
        self.unseen["holdout"] = self.train.loc[rows]
        self.keep(~rows)

    def parse_fractions(self, besides: list[str]) -> None:
        """In a large table, so that they are parsed once, and their text can be let go of."""
        if self.train.size < _MANY_CELLS:
            return
        spared, columns = Header(besides), dict[Any, Any](self.train.items())
        for name, column in columns.items():
            if (
                not spared.find(name)
                and (values := fractions(column, self._typist.decimal)) is not None
            ):
                columns[name] = values
        self.train = pd.DataFrame(columns, self.train.index, copy=False)

    def roll_up(self) -> None:
        """Comes first, since it decides what a row is."""
        panel, settings = self._settings.panel, self._settings
        if panel is None:
            return
        if settings.time is None:
            raise InputError("A [panel] needs its time column. Name it with `time` or --time.")
        time = Header(self.train.columns).require(settings.time, "--time")
        self.periods = Periods.fit(self.train, time, panel.period, self._typist)
        if panel.rollup:
            target = settings.target or next(iter(panel.rollup))
            if target not in panel.rollup:
                raise InputError(
                    f"The target {target!r} is not in the rollup. {suggest(target, panel.rollup)}"
                )
            self.train = roll_up(self.train, panel, self.periods, target, self._typist)

    def add_side_tables(self, target: str) -> None:
        for join in self._settings.joins:
            self._add(sides.fit_join(join, self.train, self._typist, target))
        for each in self._settings.aggregates:
            self._add(
                sides.fit_aggregate(each, self.train, self._typist, target, self._settings.time)
            )

    def add_features(self, target: str, all_of_them: bool) -> None:
        """Those whose columns are there. The others may be waiting for a panel's history."""
        for name, sql in list(self._waiting.items()):
            what, header = f"the feature {name!r}", Header(self.train.columns)
            if all_of_them or all(map(header.find, names_read(sql, what))):
                self._refuse_past_only(names_read(sql, what), what)
                self._add(
                    Derived(name, Expression.fit(sql, what, self.train, self._typist, target))
                )
                del self._waiting[name]

    def add_history(self, target: Target, truth: Array) -> history.Validation | None:
        panel = self._settings.panel
        if panel is None or self.periods is None:
            return None
        if target.kind == "multiclass":
            raise InputError(
                "A [panel] needs an amount or two classes as its target. Add --task regression."
            )
        fitted = history.fit_history(
            self.train, panel, self.periods, target.name, truth, self._typist
        )
        horizon = panel.horizon or self._test_horizon(fitted)
        validation = history.plan_validation(
            fitted, self.train, horizon, self._settings.folds, bool(panel.rollup)
        )
        self.keep(validation.usable)
        origins = validation.origins[validation.usable]
        features = fitted.features(self.train, self.periods(self.train), origins)
        self._add(fitted, pd.DataFrame({name: values for _, name, values in features}, copy=False))
        switched = defaultdict(list)
        for switch, name, _ in features:
            switched[switch].append(name)
        self.switches += [
            Switch(name, {True: columns, False: []}) for name, columns in switched.items() if name
        ]
        return validation

    def add_rules(self, target: Target) -> None:
        declared = self._settings.predictions
        for place, rule in enumerate(declared.rules if declared else (), 1):
            what = f"rule {place}"
            self._refuse_past_only(names_read(rule.when, what), what)
            when = Expression.fit(rule.when, what, self.train, self._typist, target.name)
            value: Expression | int
            if target.is_regression:
                self._refuse_past_only(names_read(rule.value, what), what)
                value = Expression.fit(rule.value, what, self.train, self._typist, target.name)
            elif (value := int(class_numbers(target, pd.Series([rule.value]))[0])) < 0:
                raise InputError(
                    f"The value of {what} is no label. {suggest(rule.value, target.classes)}"
                )
            self.preparation.overrides.append(Override(when, value))

    def trainable(self) -> Array | None:
        """The rows that pass the filter, which may read the target."""
        if self._settings.train_filter is None:
            return None
        condition = Expression.fit(
            self._settings.train_filter, "train_filter", self.train, self._typist, None
        )
        return condition.holds(self.train)

    def _declare_features(self) -> dict[str, str]:
        expressions = {}
        for name, declared in self._settings.features.items():
            if isinstance(declared, str):
                expressions[name] = declared
                self.switches.append(Switch(name, {True: [name], False: []}, own_treatment=True))
            else:
                expressions |= {f"{name}_{option}": sql for option, sql in declared.items()}
                options = {option: [f"{name}_{option}"] for option in declared}
                self.switches.append(Switch(name, {**options, "off": []}, own_treatment=True))
        return expressions

    def _refuse_past_only(self, names: list[str], what: str) -> None:
        unknown = Header(history.past_only(self._settings.panel) if self._settings.panel else ())
        if read := [name for name in names if unknown.find(name)]:
            raise InputError(
                f"Cannot use {what}: it reads {listing(read)}, known only for past periods. "
                f"Use its history, such as {read[0]}_last."
            )

    def _test_horizon(self, fitted: history.History) -> int:
        if self.test is None or not Header(self.test.columns).find(fitted.periods.column):
            return 1
        return max(1, int(fitted.periods(self.test).max()) + 1 - fitted.length)

    def _add(self, step: Step, for_train: pd.DataFrame | None = None) -> None:
        added = step(self.train) if for_train is None else for_train
        header = Header(self.train.columns)
        if taken := [name for name in added.columns if header.find(name)]:
            raise InputError(
                f"The table already has {listing(taken)}. Give the new column another name."
            )
        self.train = beside(self.train, added)
        self.unseen = {name: beside(rows, step(rows)) for name, rows in self.unseen.items()}
        self.preparation.steps.append(step)
