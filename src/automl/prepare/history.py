"""A panel's history: lags, rolling statistics and past means, as known at a forecast's origin.

Each row has an origin, the last period whose values it may read. For new rows that is the end
of the training data. A training row gets one as far back as a forecast would be made from, and
never inside its own fold.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from automl.arrays import Array
from automl.declarations import Panel
from automl.errors import InputError
from automl.features.keys import mix, places_in
from automl.packing import stored
from automl.prepare.periods import Periods, require_room
from automl.prepare.typist import Typist, row_keys, typed_frame
from automl.table.names import Header
from automl.table.schema import Schema

BASELINE, LEVEL = "history_baseline", "history_level"
"""Columns that a trial may measure the target from, and in units of."""

_CHUNK_ROWS = 30_000
_FEWEST_FOLDS, _USUAL_FOLDS = 3, 5
_WINDOWS = {"hour": (3, 24, 168), "day": (7, 28, 91), "week": (4, 13, 52), "month": (3, 6, 12)}

Feature = tuple[str | None, str, Array]
"""The switch that it belongs to, if any; its name; its values."""


@stored
class Series:
    """One quantity by key and period. The last row, all gaps, stands for unseen keys."""

    name: str
    key: Schema
    known: Array
    values: Array

    @classmethod
    def fit(cls, name: str, key: Schema, frame: pd.DataFrame, when: Array, values: Array) -> Series:
        series, known = pd.factorize(row_keys(key, frame), sort=True)
        shape, present = (len(known) + 1, int(when.max()) + 1), ~np.isnan(values)
        require_room(*shape)
        cells = (series * shape[1] + when)[present]
        sums, counts = (np.bincount(cells, w, shape[0] * shape[1]) for w in (values[present], None))
        means = sums / np.where(counts > 0, counts, np.nan)
        return cls(name, key, known, means.reshape(shape).astype(np.float32))

    def rows(self, frame: pd.DataFrame) -> Array:
        codes, keys = pd.factorize(row_keys(self.key, frame))
        return places_in(self.known, keys).take(codes)

    def at(self, rows: Array, periods: Array, origins: Array) -> Array:
        known = (periods >= 0) & (periods <= origins)
        return np.asarray(np.where(known, self.values[rows, np.where(known, periods, 0)], np.nan))

    def mean(self, rows: Array, last: Array, length: Array | int, of: str = "values") -> Array:
        """Over the `length` periods that end with `last`."""
        end, start = np.maximum(last + 1, 0), np.maximum(last + 1 - length, 0)
        end, start = (each * len(self.values) + rows for each in (end, start))
        total, count = (
            self._running[k].take(end) - self._running[k].take(start) for k in (of, "count")
        )
        return np.asarray(total / np.where(count > 0, count, np.nan))

    def last_event(self, rows: Array, origins: Array) -> Array:
        """The latest period with a value other than zero, or -1."""
        return np.asarray(np.where(origins >= 0, self._latest[rows, np.maximum(origins, 0)], -1))

    def first_event(self, rows: Array, origins: Array) -> Array:
        first = self._first[rows]
        return np.where(first <= origins, first, np.nan)

    @cached_property
    def _running(self) -> dict[str, Array]:
        """Sums by (period, series), the order in which rows tend to come."""
        values = np.ascontiguousarray(self.values.T)
        filled = np.nan_to_num(values).astype(np.float64)
        terms: dict[str, Array] = {
            "values": filled,
            "squares": filled**2,
            "count": ~np.isnan(values),
        }
        return {key: np.pad(each.cumsum(axis=0), ((1, 0), (0, 0))) for key, each in terms.items()}

    @cached_property
    def _first(self) -> Array:
        return np.asarray((self._latest < 0).sum(axis=1))

    @cached_property
    def _latest(self) -> Array:
        periods = np.arange(self.values.shape[1], dtype=np.int32)
        return np.maximum.accumulate(np.where(np.nan_to_num(self.values) != 0, periods, -1), axis=1)


@stored
class History:
    periods: Periods
    own: Series
    levels: list[Series]
    others: list[Series]
    lags: list[int]
    windows: list[int]
    last: int
    season: int | None

    @property
    def length(self) -> int:
        return int(self.own.values.shape[1])

    def __call__(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Rows without a time are taken to be for the period after the training data."""
        dated: dict[str, Array] = {}
        if Header(frame.columns).find(self.periods.column):
            when = self.periods(frame)
        else:
            when = np.full(len(frame), self.length)
            dated = {self.periods.column: self.periods.beginnings(when)}
        features = self.features(frame, when, np.minimum(when - 1, self.length - 1))
        return pd.DataFrame(dated | {name: values for _, name, values in features})

    def features(self, frame: pd.DataFrame, when: Array, origins: Array) -> list[Feature]:
        """Worked out in chunks, which stay in the processor's cache."""
        columns = [when, origins, *(each.rows(frame) for each in (self.own, *self.levels))]
        found: list[Feature] = []
        for start in range(0, len(frame), _CHUNK_ROWS):
            chunk = slice(start, start + _CHUNK_ROWS)
            with np.errstate(all="ignore"):
                parts = [*self._of_rows(*(each[chunk] for each in columns))]
            found = found or [
                (switch, name, np.empty(len(frame), np.result_type(part, 1.0)))
                for switch, name, part in parts
            ]
            for (*_, whole), (*_, part) in zip(found, parts, strict=True):
                whole[chunk] = np.where(np.isfinite(part), part, np.nan)
        return found

    def _of_rows(
        self, when: Array, origins: Array, rows: Array, *by_level: Array
    ) -> Iterator[Feature]:
        yield from self._of_own_series(rows, when, origins)
        for level, its_rows in zip(self.levels, by_level, strict=True):
            yield from self._of_level(level, its_rows, when, origins)
        # These have the same key as the target's series, and so the same rows.
        for other in self.others:
            name = other.name
            yield name, f"{name}_last", other.at(rows, other.last_event(rows, origins), origins)
            yield name, f"{name}_mean", other.mean(rows, origins, self.windows[-1])

    def _of_own_series(self, rows: Array, when: Array, origins: Array) -> Iterator[Feature]:
        own, name = self.own, self.own.name
        usual = own.mean(rows, origins, self.windows[-1])
        level = np.sqrt(own.mean(rows, origins, self.windows[-1], "squares"))
        seasonal = own.at(rows, when - self.season, origins) if self.season else usual
        baseline = np.where(np.isnan(seasonal), usual, seasonal)
        yield None, "periods_ahead", when - origins
        yield None, BASELINE, baseline
        yield None, LEVEL, level

        def both_ways(switch: str, label: str, values: Array) -> Iterator[Feature]:
            yield switch, f"{name}_{label}", values
            yield switch, f"{name}_{label}_relative", (values - baseline) / level

        for lag in self.lags:
            yield from both_ways(f"lag_{lag}", f"lag_{lag}", own.at(rows, when - lag, origins))
        for back in range(self.last):
            yield (
                f"last_{back + 1}",
                f"{name}_last_{back + 1}",
                own.at(rows, origins - back, origins),
            )
        for window in self.windows:
            mean, switch = own.mean(rows, origins, window), f"window_{window}"
            yield from both_ways(switch, f"mean_{window}", mean)
            variance = own.mean(rows, origins, window, "squares") - mean**2
            yield switch, f"{name}_spread_{window}", np.sqrt(np.maximum(variance, 0)) / level
            if self.season:
                yield (
                    switch,
                    f"{name}_growth_{window}",
                    self._growth(own, rows, origins, window) / level,
                )
        latest = own.last_event(rows, origins)
        yield "events", f"{name}_since_last", np.where(latest >= 0, when - latest, np.nan)
        yield "events", f"{name}_since_first", when - own.first_event(rows, origins)

    def _growth(self, series: Series, rows: Array, origins: Array, window: int) -> Array:
        """The change on a season before, over as much of the window as both seasons have."""
        season = self.season or 0
        span = np.clip(origins - season + 1, 0, window)
        return series.mean(rows, origins, span) - series.mean(rows, origins - season, span)

    def _of_level(
        self, level: Series, rows: Array, when: Array, origins: Array
    ) -> Iterator[Feature]:
        name, usual = level.name, level.mean(rows, origins, self.windows[-1])
        yield name, f"{name}_last", level.at(rows, origins, origins)
        yield name, f"{name}_mean", usual
        yield name, f"{name}_trend", level.mean(rows, origins, self.windows[0]) / usual
        if self.season:
            yield name, f"{name}_season", level.at(rows, when - self.season, origins) / usual
            yield (
                name,
                f"{name}_growth",
                self._growth(level, rows, origins, self.windows[-1]) / usual,
            )


@dataclass
class Validation:
    folds: Array
    """For each training row; -1 before the first fold."""
    origins: Array
    note: str
    usable: Array
    """False for a rolled-up series' first row, whose very presence tells that it is not zero."""


def fit_history(
    frame: pd.DataFrame, panel: Panel, periods: Periods, target: str, truth: Array, typist: Typist
) -> History:
    header, when = Header(frame.columns), periods(frame)

    def series(name: str, columns: tuple[str, ...], values: Array) -> Series:
        key = typist.key_schema(
            frame, [header.require(each, "a key of the panel") for each in columns]
        )
        return Series.fit(name, key, frame, when, values.astype(np.float64))

    levels = (
        [(each,) for each in panel.entity if len(panel.entity) > 1]
        if panel.levels is None
        else panel.levels
    )
    lagged = [
        header.require(name, "lagged by the panel") for name in past_only(panel) if name != target
    ]
    others = typed_frame(typist.numbers(lagged), frame)
    season = periods.season if periods.season and periods.season < when.max() else None
    return History(
        periods,
        series(target, panel.entity, truth),
        [series(f"{target}_by_{'_'.join(key)}", key, truth) for key in levels],
        [series(name, panel.entity, others[name].to_numpy()) for name in lagged],
        [
            *(
                panel.lags
                if panel.lags is not None
                else range(season - 1, season + 2)
                if season
                else ()
            )
        ],
        sorted(panel.windows or _WINDOWS.get(periods.name, (3, 6, 12))),
        panel.last,
        season,
    )


def past_only(panel: Panel) -> list[str]:
    """Columns whose value in a row's own period is not known when it is predicted."""
    return [*panel.rollup, *panel.lagged]


def plan_validation(
    history: History, frame: pd.DataFrame, horizon: int, folds: int | None, rolled_up: bool
) -> Validation:
    """Folds as long as the horizon, at the end of the training data and within its later half."""
    when, room = history.periods(frame), history.length // 2
    # A fold that trained on no row with a last season would say little about the final model.
    seasoned = (history.length - (history.season or 0)) * 3 // 4
    room = min(room, seasoned) if seasoned >= 2 * (folds or _FEWEST_FOLDS) else room
    if room < (folds or _FEWEST_FOLDS):
        raise InputError(
            f"A panel needs twice as many periods as folds, but this one has {history.length}. "
            "Choose a shorter `period`, or lower --folds."
        )
    span = min(horizon, room // (folds or _FEWEST_FOLDS))
    count = folds or min(_USUAL_FOLDS, room // span)
    fold, offset = np.divmod(when - (history.length - count * span), span)
    luck = mix(
        mix(row_keys(history.own.key, frame), when.astype(np.uint64)), np.zeros(1, np.uint64)
    )
    ahead = 1 + ((luck >> np.uint64(33)) % np.uint64(horizon)).astype(np.int64)
    unit = history.periods.name or "period"
    note = f"Horizon: {horizon} {unit}s ahead" if horizon > 1 else f"Horizon: 1 {unit} ahead"
    if span < horizon:
        note += f"; folds are {span} long, the most that leaves {count}"
        note += f", and their history is held back by up to {horizon}"
    origins = when - np.where(fold >= 0, np.maximum(ahead, offset + 1), ahead)
    first = pd.Series(when).groupby(history.own.rows(frame)).transform("min").to_numpy()
    return Validation(np.maximum(fold, -1), origins, note, (when > first) | (not rolled_up))
