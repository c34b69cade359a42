"""Dates: parts, cycles, time elapsed, and differences from other date columns."""

from collections.abc import Callable

import numpy as np

from automl.arrays import Array
from automl.features import number
from automl.features.fold import Fold
from automl.features.keys import Exact, Grouping
from automl.features.levels import encode_levels
from automl.features.matrix import Block
from automl.packing import stored
from automl.table.columns import Table

DAY = 86_400.0
YEAR = 365.25
"""Days."""
_MOST_DIFFERENCES = 4


def _calendar(days: Array, unit: str, within: str | None = None) -> Array:
    """Whole `unit`s since the start of the `within` that each day lies in, or since 1970."""
    dates = np.floor(np.nan_to_num(days)).astype(np.int64).astype("datetime64[D]")
    start = dates.astype(f"datetime64[{within}]") if within else np.datetime64("1970")
    elapsed = dates.astype(f"datetime64[{unit}]") - start
    return np.asarray(np.where(np.isnan(days), np.nan, elapsed.astype(np.float64)))


PARTS: dict[str, Callable[[Array], Array]] = {
    "elapsed": lambda days: days,
    "date": np.floor,
    "year": lambda days: _calendar(days, "Y"),
    "month": lambda days: _calendar(days, "M", "Y"),
    "day": lambda days: _calendar(days, "D", "M"),
    "day_of_year": lambda days: _calendar(days, "D", "Y"),
    "weekday": lambda days: (np.floor(days) + 3) % 7,
    "hour": lambda days: np.round(days * DAY) % DAY // 3600,
    "minute_of_day": lambda days: np.round(days * DAY) % DAY // 60,
}
_LEVELLED_PARTS = ("year", "month", "weekday", "hour")
_PERIODS = {"day_of_year": YEAR, "weekday": 7, "hour": 24}


@stored
class DateParts:
    column: str
    parts: list[str]

    def __call__(self, table: Table) -> Array:
        days = table.values(self.column) / DAY
        return np.array([PARTS[part](days) for part in self.parts]).T


@stored
class Cycles:
    column: str
    parts: list[str]

    def __call__(self, table: Table) -> Array:
        turns = DateParts(self.column, self.parts)(table) / [_PERIODS[p] for p in self.parts]
        angles = 2 * np.pi * np.hstack([turns, 2 * turns])
        return np.asarray(np.nan_to_num(np.hstack([np.sin(angles), np.cos(angles)])))


@stored
class DaysBetween:
    column: str
    others: list[str]

    def __call__(self, table: Table) -> Array:
        others = number.Values(self.others)(table)
        return np.asarray((table.values(self.column)[:, None] - others) / DAY)


def varying_parts(fold: Fold, column: str) -> list[str]:
    names = ["year", "month", "day", "day_of_year", "weekday", "hour", "minute_of_day"]
    days = np.unique(fold.train.values(column)) / DAY
    values = {name: PARTS[name](days) for name in names}
    levels = {name: len(np.unique(each[~np.isnan(each)])) for name, each in values.items()}
    if levels["minute_of_day"] == levels["hour"]:
        del levels["minute_of_day"]
    return [name for name, count in levels.items() if count > 1]


def levelled_parts(fold: Fold, column: str) -> list[str]:
    return [part for part in fold.cached(varying_parts, column) if part in _LEVELLED_PARTS]


def date_blocks(fold: Fold, column: str, encoding: str, dense: bool) -> list[Block]:
    varying = fold.cached(varying_parts, column)
    if encoding == "elapsed":
        return [fold.block(number.encoded(fold, DateParts(column, ["elapsed"]), "standard", dense))]
    if encoding == "differences":
        others = [n for n, p in fold.profiles.items() if p.group == "dates" and n != column]
        between = DaysBetween(column, others[:_MOST_DIFFERENCES])
        return [fold.block(number.encoded(fold, between, "robust", dense))] if others else []
    if encoding == "cycles":
        periodic = [part for part in _PERIODS if part in varying]
        return [fold.block(Cycles(column, periodic))] if periodic else []
    if encoding == "target":
        return _as_levels(fold, column, ["date"], ("target", "count"), dense)
    # "weekly" keeps only what repeats within a week: a short history has not seen every season.
    parts = [p for p in varying if encoding == "parts" or p in ("weekday", "hour", "minute_of_day")]
    if dense:
        return _as_levels(
            fold, column, [p for p in parts if p in _LEVELLED_PARTS], ("native",), dense
        )
    return [fold.block(DateParts(column, parts))] if parts else []


def _as_levels(
    fold: Fold, column: str, parts: list[str], encodings: tuple[str, ...], dense: bool
) -> list[Block]:
    groups = [Grouping.of(Exact(DateParts(column, [part])), fold.train) for part in parts]
    return [block for each in groups for block in encode_levels(fold, each, encodings, dense)]
