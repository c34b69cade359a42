"""The decisions about each column, and their replay on any frame."""

import warnings
from dataclasses import field
from typing import Literal

import numpy as np
import pandas as pd

from automl.arrays import Array, finite
from automl.errors import InputError, listing
from automl.packing import stored
from automl.table import cells, dates
from automl.table.columns import Column, Levels, Table
from automl.table.read import Header

Kind = Literal[
    "number", "category", "ordinal", "boolean", "text", "date", "id", "image", "constant"
]

_FEW_FAILURES = 3


class DataWarning(UserWarning):
    """Some cells could not be used as they stand."""


@stored
class ColumnSpec:
    name: str
    kind: Kind
    layout: str | None = None
    """A date's format."""
    order: list[str] = field(default_factory=list)
    """An ordinal's levels, lowest first."""
    numeric_codes: bool = False
    """A category whose levels are whole numbers, so that their order can be used too."""
    ignores_case: bool = False
    missing: list[str] = field(default_factory=list)
    """The user's own markers of a gap."""
    caps: list[float | None] = field(default_factory=lambda: [None, None])

    def convert(self, column: pd.Series, decimal: str) -> Column:
        column = cells.without_markers(column, self.missing)
        if self.kind == "number" and (plain := cells.plain_numbers(column, decimal)) is not None:
            return Column(self._usable(plain))
        if self.kind == "date" and column.dtype.kind == "M":
            return Column(dates.seconds(column))
        codes, texts = cells.distinct_texts(column)
        if self.kind in ("number", "boolean", "date"):
            parsed = self._parse(texts, decimal)
            self._report_failures(texts, np.isnan(parsed) & ~cells.are_gaps(texts), codes)
            return Column(self._usable(parsed[codes]))
        return self._levelled(codes, texts, decimal)

    def typed(self, column: pd.Series, decimal: str) -> pd.Series:
        """The column as SQL and side tables hold it: numbers, timestamps, booleans or text."""
        if self.kind not in ("number", "boolean", "date") and not self.numeric_codes:
            levels = cells.row_levels(cells.without_markers(column, self.missing))
            return pd.Series(levels, dtype="str").mask(levels == "")
        values = pd.Series(self.convert(column, decimal).values)
        if self.kind == "date":
            return pd.to_datetime((values * 1e6).round(), unit="us")
        return values.astype("boolean") if self.kind == "boolean" else values

    def _parse(self, texts: list[str], decimal: str) -> Array:
        if self.kind == "date":
            return self._parse_dates(pd.Series([cells.as_level(t) for t in texts], dtype="str"))
        truth = cells.parse_booleans(texts)
        if self.kind == "boolean" or not np.isnan(truth[~cells.are_gaps(texts)]).any():
            return truth
        return cells.parse_numbers(texts, decimal)

    def _parse_dates(self, texts: pd.Series) -> Array:
        layout = self.layout or dates.ISO
        parsed = dates.parse_dates(texts, layout)
        filled = ~cells.are_gaps(texts.tolist())
        if np.isnan(parsed[filled]).any():
            # This file may spell its dates in another way than the training file did.
            own = dates.find_layout(self.name, texts[filled], dates.order_of(layout))
            if (
                own is None
                and pd.to_numeric(texts[filled], errors="coerce").between(*dates.SERIALS).all()
            ):
                own = dates.SERIAL
            return dates.parse_dates(texts, own) if own else parsed
        return parsed

    def _levelled(self, codes: Array, texts: list[str], decimal: str) -> Column:
        texts = [cells.as_level(text.lower() if self.ignores_case else text) for text in texts]
        values = None
        if self.numeric_codes:
            values = finite(cells.parse_numbers(texts, decimal))
            # 007 and 7 are one code: spreadsheets and data frames drop the zeros.
            texts = [
                str(int(value)) if abs(value) < 2**53 and value.is_integer() else text
                for text, value in zip(texts, values.tolist(), strict=True)
            ]
        elif self.order:
            ranks = {level: rank for rank, level in enumerate(self.order)}
            values = np.array([ranks.get(text, np.nan) for text in texts], np.float64)
        places: dict[str, int] = {}
        merged = np.array([places.setdefault(text, len(places)) for text in texts], np.int32)
        return Column(None if values is None else values[codes], merged[codes], Levels([*places]))

    def _usable(self, values: Array) -> Array:
        usable = finite(values)
        oversized = int(np.isnan(usable).sum() - np.isnan(values).sum())
        if oversized:
            _warn(f"Column {self.name!r}: {oversized:,} infinite or huge values count as missing.")
        return usable if self.caps == [None, None] else np.clip(usable, self.caps[0], self.caps[1])

    def _report_failures(self, texts: list[str], failed: Array, codes: Array) -> None:
        if not failed.any():
            return
        count, filled = int(failed[codes].sum()), int((~cells.are_gaps(texts))[codes].sum())
        found = (
            f"Column {self.name!r} holds {self.kind}s, but {count:,} of its {filled:,} values "
            f"are not, such as {texts[int(failed.argmax())][:40]!r}."
        )
        if count > filled / 2 and (count >= _FEW_FAILURES or count == len(codes)):
            raise InputError(f"{found} Write them as the training file does.")
        _warn(f"{found} They count as missing.")


@stored
class Schema:
    columns: list[ColumnSpec]
    decimal: str = "."

    def apply(self, frame: pd.DataFrame, source: str = "The table") -> Table:
        """The typed columns of `frame`, whatever its column order and extra columns."""
        names, decimal = self.locate(frame, source), cells.decimal_mark(frame) or self.decimal
        columns = {
            spec.name: spec.convert(frame[names[spec.name]], decimal) for spec in self.columns
        }
        return Table(columns, np.arange(len(frame)))

    def locate(self, frame: pd.DataFrame, source: str = "The table") -> dict[str, str]:
        """The name under which `frame` has each column."""
        header = Header(frame.columns)
        if absent := [spec.name for spec in self.columns if header.find(spec.name) is None]:
            raise InputError(
                f"{source} lacks columns that the model needs: {listing(absent)}. Add them."
            )
        return {spec.name: header.require(spec.name, source) for spec in self.columns}


def _warn(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=2)
