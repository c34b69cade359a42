"""Choosing the folds and the holdout from the columns that the user named for them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from automl.arrays import Array
from automl.errors import InputError
from automl.prepare.typist import Typist, row_times
from automl.settings import Settings
from automl.table import cells
from automl.task import folds

_PERIODS = 5


@dataclass
class Splitter:
    frame: pd.DataFrame
    roles: dict[str, str]
    settings: Settings
    typist: Typist

    def make_folds(self, truth: Array, by_period: Array | None) -> folds.Folds:
        """`by_period` are a panel's folds."""
        settings = self.settings
        wants_all = settings.all_folds or settings.folds or "fold_column" in self.roles
        if wants_all or not (count := folds.count_for_one(truth)):
            usual = _PERIODS if "time" in self.roles else folds.default_count(len(truth))
            return self._split(truth, by_period, usual)
        # Forward folds cover only the later half of the rows.
        count //= 2 if "time" in self.roles else 1
        return self._split(truth, by_period, max(3, count)).last_alone()

    def _split(self, truth: Array, by_period: Array | None, usual: int) -> folds.Folds:
        roles, asked, groups = self.roles, self.settings.folds, self._groups()
        count = asked or usual
        if "fold_column" in roles:
            levels = cells.row_levels(self.frame[roles["fold_column"]])
            labels = np.where(np.isin(levels, ["", "-1"]), -1, pd.factorize(levels, sort=True)[0])
            return folds.given(labels, groups, roles["fold_column"])
        if "time" in roles:
            times = self._times()
            count = asked or max(1, min(count, len(np.unique(times)) - 1))
            return folds.forward(times, groups, count, roles["time"], by_period)
        if groups is not None:
            count = asked or max(2, min(count, int(groups.max()) + 1))
            return folds.grouped(groups, truth, count, self.settings.seed, roles["group"])
        return folds.stratified(truth, count, self.settings.seed)

    def held_out(self, share: float) -> Array:
        """The latest rows, whole groups, or random rows: as the folds are made."""
        if "time" in self.roles:
            order = self._times()
        else:
            groups = self._groups()
            units = np.arange(len(self.frame)) if groups is None else groups
            order = np.random.default_rng([self.settings.seed, 1]).permutation(units.max() + 1)[
                units
            ]
        held = order > np.quantile(order, 1 - share)
        if held.sum() < 2:
            raise InputError(f"--holdout {share} leaves under two rows to score. Raise it.")
        return np.asarray(held)

    def _groups(self) -> Array | None:
        """Rows without a group are each a group of their own."""
        if "group" not in self.roles:
            return None
        levels = cells.row_levels(self.frame[self.roles["group"]])
        codes = np.where(levels == "", -1 - np.arange(len(levels)), pd.factorize(levels)[0])
        return pd.factorize(codes)[0]

    def _times(self) -> Array:
        name = self.roles["time"]
        times = row_times(self.typist.time_schema(self.frame, name), self.frame)
        if np.isnan(times).any():
            row = self.frame.index[int(np.isnan(times).argmax())] + 1
            raise InputError(
                f"--time needs a date or a number in every row, but row {row} of {name!r} has "
                "none. Fill it in or remove the row."
            )
        return times
