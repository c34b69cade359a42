"""Side tables: many-to-one joins, and one-to-many aggregates as of each row's time."""

import io
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from automl import declarations
from automl.arrays import Array
from automl.errors import InputError, listing
from automl.features.date import DAY
from automl.features.keys import places_in
from automl.packing import stored
from automl.prepare.typist import Typist, lacks_key, row_keys, row_times, typed_frame
from automl.table.names import Header
from automl.table.read import read_table
from automl.table.schema import Schema


@stored
class Joined:
    key: Schema
    known: Array
    parquet: bytes
    """The side table's columns under their final names, in the order of `known`."""

    @cached_property
    def _side(self) -> pd.DataFrame:
        return pd.read_parquet(io.BytesIO(self.parquet))

    def __call__(self, frame: pd.DataFrame) -> pd.DataFrame:
        return self._side.reindex(places_in(self.known, row_keys(self.key, frame)))


def fit_join(
    declared: declarations.Join, frame: pd.DataFrame, typist: Typist, target: str | None
) -> Joined:
    side = _Side(declared.file, declared.on, frame, typist)
    values = side.values(declared.columns, target)
    clashes = {
        name: f"{side.stem}_{name}" for name in values.columns if Header(frame.columns).find(name)
    }
    return side.joined(values.rename(columns=clashes))


def join_labels(frame: pd.DataFrame, path: Path, typist: Typist) -> pd.DataFrame:
    """The training rows with the columns of a file of labels, matched by the columns they share."""
    labels, header = read_table(path), Header(frame.columns)
    on = tuple(name for name in labels.columns if header.find(name))
    if not on and len(labels) != len(frame):
        raise InputError(
            f"{path} shares no column with the training file, and has {len(labels):,} rows to its "
            f"{len(frame):,}. Give both an id column."
        )
    if on:
        side = _Side(path, on, frame, typist, labels)
        labels = side.joined(side.frame.drop(columns=list(on)))(frame)
    return pd.concat([frame, labels.set_axis(frame.index)], axis=1)


class _Side:
    def __init__(
        self,
        path: Path,
        on: tuple[str, ...],
        frame: pd.DataFrame,
        typist: Typist,
        read: pd.DataFrame | None = None,
    ) -> None:
        self.path, self.stem = path, path.name.split(".")[0]
        self.frame = read_table(path) if read is None else read
        self.header, self.typist = Header(self.frame.columns), typist.of(self.frame)
        self.on = [self.header.require(name, f"a key of {path}") for name in on]
        names = [Header(frame.columns).require(name, f"the key to {path}") for name in on]
        self.key = typist.key_schema(frame, names)
        # A missing key matches nothing, not every other missing key.
        self.frame = self.frame.loc[~lacks_key(self.key, self.frame)].reset_index(drop=True)
        self.keys = row_keys(self.key, self.frame)
        if not np.isin(row_keys(self.key, frame), self.keys).any():
            raise InputError(
                f"No training row has a match in {path} on {listing(on)}. Check the keys."
            )

    def values(
        self, wanted: tuple[str, ...], target: str | None, besides: str | None = None
    ) -> pd.DataFrame:
        names = [self.header.require(name, f"asked of {self.path}") for name in wanted]
        names = names or [name for name in self.frame.columns if name not in (*self.on, besides)]
        if target and Header(names).find(target):
            raise InputError(
                f"{self.path} has the target {target!r}, which would leak. Leave it out with "
                "`columns`. For a file of labels use --labels, and for past values a [panel]."
            )
        return typed_frame(self.typist.schema(self.frame, names), self.frame)

    def joined(self, values: pd.DataFrame) -> Joined:
        known, firsts, counts = np.unique(self.keys, return_index=True, return_counts=True)
        if counts.max() > 1:
            example = self.frame[self.on].iloc[firsts[counts.argmax()]].to_dict()
            raise InputError(
                f"{self.path} has {counts.max()} rows with the key {example}. A join needs one "
                "row for each key: remove the others, or declare it under [[aggregates]]."
            )
        return Joined(self.key, known, values.iloc[firsts].to_parquet(index=False))


@stored
class Aggregated:
    """The side table is sorted by key and time, so that each row's past is one slice of it."""

    stem: str
    key: Schema
    time: Schema | None
    """Of the main table. Without one, a row sees all the rows of its key."""
    known: Array
    codes: Array
    times: Array
    parquet: bytes
    statistics: list[str]
    windows: list[float]
    last: int

    @cached_property
    def _side(self) -> pd.DataFrame:
        return pd.read_parquet(io.BytesIO(self.parquet))

    @cached_property
    def _index(self) -> tuple[Array, Array]:
        """The distinct times, and one rising number for each pair of key and time."""
        distinct, ranks = np.unique(self.times, return_inverse=True)
        return distinct, self.codes * (len(distinct) + 1) + ranks

    @cached_property
    def _running(self) -> dict[str, dict[str, Array]]:
        """For each number, running totals and extremes that start again at each key."""
        running = {}
        for name, column in self._side.select_dtypes(["number", "boolean"]).astype(float).items():
            # Squares are taken about the key's first value, which keeps their sums precise.
            shifted = (column - column.groupby(self.codes).transform("first")).fillna(0)
            terms = {
                "count": column.notna(),
                "sum": column.fillna(0),
                "shifted": shifted,
                "squares": shifted**2,
            }
            totals = {key: each.groupby(self.codes).cumsum() for key, each in terms.items()}
            totals["min"] = column.fillna(np.inf).groupby(self.codes).cummin()
            totals["max"] = column.fillna(-np.inf).groupby(self.codes).cummax()
            running[str(name)] = {key: each.to_numpy(float) for key, each in totals.items()}
        return running

    def __call__(self, frame: pd.DataFrame) -> pd.DataFrame:
        codes = places_in(self.known, row_keys(self.key, frame))
        # A row whose own time is missing sees nothing, rather than everything.
        now = (
            np.nan_to_num(row_times(self.time, frame), nan=-np.inf)
            if self.time
            else np.full(len(frame), np.inf)
        )
        with np.errstate(all="ignore"):
            return pd.DataFrame(
                {f"{self.stem}_{name}": values for name, values in self._columns(codes, now)}
            )

    def _first_at(self, codes: Array, times: Array | float) -> Array:
        distinct, order = self._index
        return np.asarray(
            order.searchsorted(codes * (len(distinct) + 1) + distinct.searchsorted(times))
        )

    def _columns(self, codes: Array, now: Array) -> Iterator[tuple[str, Any]]:
        start, end = self._first_at(codes, -np.inf), self._first_at(codes, now)

        def before(stop: Array, running: Array) -> Array:
            return np.asarray(np.where(stop > start, running[stop - 1], 0))

        yield "count", end - start
        for name, running in self._running.items():
            totals = {key: before(end, each) for key, each in running.items()}
            count = np.where(totals["count"] > 0, totals["count"], np.nan)
            variance = totals["squares"] / count - (totals["shifted"] / count) ** 2
            totals |= {"mean": totals["sum"] / count, "std": np.sqrt(np.maximum(variance, 0))}
            for statistic in self.statistics:
                known = statistic == "sum" or count > 0
                yield f"{name}_{statistic}", np.where(known, totals[statistic], np.nan)
        unit = DAY if self.time and self.time.columns[0].kind == "date" else 1
        if self.time:
            yield "since_last", np.where(end > start, (now - self.times[end - 1]) / unit, np.nan)
        for window in self.windows:
            begin = self._first_at(codes, now - window * unit)
            yield f"count_{window:g}", end - begin
            for name, running in self._running.items():
                total, count = (
                    before(end, running[k]) - before(begin, running[k]) for k in ("sum", "count")
                )
                yield f"{name}_sum_{window:g}", total
                yield f"{name}_mean_{window:g}", np.where(count > 0, total / count, np.nan)
        for back in range(1, self.last + 1):
            rows = self._side.reindex(np.where(end - back >= start, end - back, -1))
            yield from ((f"{name}_last_{back}", column.array) for name, column in rows.items())


def fit_aggregate(
    declared: declarations.Aggregate,
    frame: pd.DataFrame,
    typist: Typist,
    target: str | None,
    time: str | None,
) -> Aggregated:
    side = _Side(declared.file, declared.on, frame, typist)
    own_time = declared.time and side.header.require(declared.time, f"the time of {declared.file}")
    values = side.values(declared.columns, target, besides=own_time)
    side_is_dated = any(dtype.kind == "M" for dtype in values.dtypes)
    if (own_time or side_is_dated) and not time:
        _require_undated(frame, typist, declared.file)
    if time and not own_time and side_is_dated:
        raise InputError(
            f"{declared.file} has dates, so some of its rows may lie in a training row's future. "
            "Name its `time` column, or leave its dates out with `columns`."
        )
    if declared.windows and not (time and own_time):
        raise InputError(
            f"Windows over {declared.file} need its `time`, and --time for the main table."
        )
    times = (
        row_times(side.typist.time_schema(side.frame, own_time), side.frame)
        if own_time
        else np.zeros(len(values))
    )
    known, codes = np.unique(side.keys, return_inverse=True)
    order = np.lexsort((times, codes))
    order = order[~np.isnan(times[order])]
    main_time = (
        typist.time_schema(frame, Header(frame.columns).require(time, "--time"))
        if time and own_time
        else None
    )
    return Aggregated(
        side.stem,
        side.key,
        main_time,
        known,
        codes[order],
        times[order],
        values.iloc[order].to_parquet(index=False),
        [*declared.statistics],
        [*declared.windows],
        declared.last,
    )


def _require_undated(frame: pd.DataFrame, typist: Typist, side: Path) -> None:
    if dated := [name for name in frame.columns if typist.spec(frame, name).kind == "date"]:
        raise InputError(
            f"Both the training rows and {side} have times, so a row could be shown its own "
            f"future. Say when each row is predicted with --time ({listing(dated)}), or leave "
            "the side table's times out with `columns` and no `time`."
        )
