"""Time as numbered periods, and an event log rolled up to them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from automl.arrays import Array
from automl.declarations import Panel
from automl.errors import InputError
from automl.features.date import DAY
from automl.packing import stored
from automl.prepare import sql
from automl.prepare.typist import Typist, row_keys, row_times, typed_frame
from automl.table.names import Header
from automl.table.schema import Schema

MOST_CELLS = 100_000_000

_SECONDS = {"hour": 3600.0, "day": DAY, "week": 7 * DAY}
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_SEASONS = {"hour": 168, "day": 364, "week": 52, "month": 12, "quarter": 4}
_MONDAY = 4 * DAY


@stored
class Periods:
    time: Schema
    name: str
    """The calendar's name for the period, or "" for one of `length` units."""
    length: float
    start: float = 0.0
    """The number of the training rows' first period, which becomes 0."""

    @classmethod
    def fit(
        cls, frame: pd.DataFrame, time: str, period: str | float | None, typist: Typist
    ) -> Periods:
        schema = typist.time_schema(frame, time)
        times, is_date = row_times(schema, frame), schema.columns[0].kind == "date"
        if isinstance(period, str) and not is_date:
            raise InputError(
                f"A period of one {period} needs dates in {time!r}. Give a number instead."
            )
        steps = np.diff(np.unique(times[~np.isnan(times)]))
        if not len(steps):
            raise InputError(f"A panel needs several times, but {time!r} has one. Check --time.")
        if period is None and is_date:
            lengths = _SECONDS | {name: months * 30.4 * DAY for name, months in _MONTHS.items()}
            period = next(
                (n for n, each in lengths.items() if abs(np.median(steps) / each - 1) < 0.08), None
            )
        if isinstance(period, str):
            periods = cls(schema, period, _SECONDS.get(period) or _MONTHS[period])
        else:
            periods = cls(
                schema, "", period * (DAY if is_date else 1) if period else float(np.median(steps))
            )
        periods.start = float(periods(frame).min())
        return periods

    @property
    def column(self) -> str:
        return self.time.columns[0].name

    @property
    def season(self) -> int | None:
        return _SEASONS.get(self.name)

    def __call__(self, frame: pd.DataFrame) -> Array:
        times = row_times(self.time, frame)
        if np.isnan(times).any():
            raise InputError(
                f"Row {np.isnan(times).argmax() + 1} has no time in {self.column!r}. Fill it in."
            )
        if self.name in _MONTHS:
            times = times.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64)
        return np.asarray(
            np.floor((times - self._offset) / self.length + 1e-9) - self.start, np.int64
        )

    def beginnings(self, periods: Array) -> Array:
        times: Array = (periods + self.start) * self.length + self._offset
        if self.name in _MONTHS:
            return times.astype(np.int64).astype("datetime64[M]").astype("datetime64[s]")
        return times.astype("datetime64[s]") if self.time.columns[0].kind == "date" else times

    @property
    def _offset(self) -> float:
        return _MONDAY if self.name == "week" else 0.0


def require_room(series: int, periods: int) -> None:
    if series * periods > MOST_CELLS:
        raise InputError(
            f"{series:,} series over {periods:,} periods are more than {MOST_CELLS:,} cells. "
            "Choose a longer `period`, or fewer `entity` columns."
        )


def roll_up(
    log: pd.DataFrame, panel: Panel, periods: Periods, target: str, typist: Typist
) -> pd.DataFrame:
    """A row for each entity and period from its first event on. The target is 0 where none was."""
    header = Header(log.columns)
    entity = [header.require(name, "the panel's entity") for name in panel.entity]
    keys, when = row_keys(typist.key_schema(log, entity), log), periods(log)
    _, firsts, series = np.unique(keys, return_index=True, return_inverse=True)
    count = int(when.max()) + 1
    require_room(len(firsts), count)
    totals = _aggregate(log, series * count + when, panel.rollup, typist)
    born = np.full(len(firsts), count)
    np.minimum.at(born, series, when)
    period, of_series = np.nonzero(np.arange(count)[:, None] >= born)
    rolled = log[entity].iloc[firsts[of_series]].reset_index(drop=True)
    rolled[periods.column] = periods.beginnings(period)
    rolled[list(panel.rollup)] = totals.reindex(of_series * count + period).to_numpy(
        float, na_value=np.nan
    )
    return rolled.fillna({target: 0})


def _aggregate(
    log: pd.DataFrame, cells: Array, rollup: Mapping[str, str], typist: Typist
) -> pd.DataFrame:
    header, what = Header(log.columns), "the panel's rollup"
    names = {
        header.require(n, f"read by {what}")
        for each in rollup.values()
        for n in sql.names_read(each, what)
    }
    rows = typed_frame(typist.schema(log, sorted(names)), log).assign(**{sql.ROW: cells})
    selected = ", ".join(f"({each}\n)::DOUBLE" for each in rollup.values())
    totals = sql.query(rows, f"SELECT {sql.ROW}, {selected} FROM t GROUP BY 1", what)
    return totals.set_index(sql.ROW).set_axis(list(rollup), axis="columns")
