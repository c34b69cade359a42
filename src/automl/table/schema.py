"""The decisions about each column, and their replay on any frame."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import field
from typing import Literal

import numpy as np
import pandas as pd

from automl.arrays import Array, finite
from automl.errors import InputError, listing
from automl.packing import stored
from automl.table import cells, dates
from automl.table.columns import Column, Levels, Table
from automl.table.names import Header

Kind = Literal[
    "number", "category", "ordinal", "boolean", "text", "date", "id", "image", "constant"
]

_FEW_FAILURES = 3


class DataWarning(UserWarning):
    """Some cells or rows could not be used as they stand, or a result is in doubt."""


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
    decimal: str | None = None
    """Its decimal mark, where that is not the one of the rest of its file."""
    date_order: str | None = None

    def convert(self, column: pd.Series, decimal: str) -> Column:
        column, decimal = cells.without_markers(column, self.missing), self.decimal or decimal
        if self.kind == "number" and (plain := cells.plain_numbers(column, decimal)) is not None:
            return Column(self._usable(plain))
        if self.kind == "date" and column.dtype.kind == "M":
            return Column(dates.seconds(column))
        if self.kind == "number" and column.dtype == object:
            # Cells that are numbers already must not be read again by the rules for text.
            column = column.map(
                lambda c: f"{c:.17e}".replace(".", decimal) if isinstance(c, float) else c
            )
        codes, texts = cells.distinct_texts(column)
        if self.kind in ("number", "boolean", "date"):
            parsed = self._parse(texts, decimal)
            self._report_failures(texts, np.isnan(parsed) & ~cells.are_gaps(texts), codes)
            return Column(self._usable(parsed[codes]))
        return self._levelled(codes, texts, decimal)

    def typed(self, column: pd.Series, decimal: str) -> pd.Series:
        """The column as SQL and side tables hold it: numbers, timestamps, booleans or text."""
        if self.kind not in ("number", "boolean", "date"):
            levels = cells.row_levels(cells.without_markers(column, self.missing))
            return pd.Series(levels, dtype="str").mask(levels == "")
        values = pd.Series(self.convert(column, decimal).values)
        if self.kind == "date":
            return pd.to_datetime((values * 1e6).round(), unit="us")
        return values.astype("boolean") if self.kind == "boolean" else values

    def _parse(self, texts: list[str], decimal: str) -> Array:
        if self.kind == "boolean":
            return cells.parse_booleans(texts)
        if self.kind == "date":
            written = pd.Series([cells.as_level(text) for text in texts], dtype="str")
            filled = ~cells.are_gaps(texts)
            return dates.replay(
                self.name, written, filled, self.layout or dates.ISO, self.date_order
            )
        truth = {"true": "1", "false": "0"}
        return cells.parse_numbers([truth.get(text.lower(), text) for text in texts], decimal)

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
            warn(f"Column {self.name!r}: {oversized:,} infinite or huge values count as missing.")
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
        warn(f"{found} They count as missing.")


@stored
class Schema:
    columns: list[ColumnSpec]
    decimal: str = "."

    def apply(self, frame: pd.DataFrame, source: str = "The table") -> Table:
        """The typed columns of `frame`, whatever its column order and extra columns."""
        names = self.locate(frame, source)
        decimal = self.mark_in(frame, names)
        columns = {
            spec.name: spec.convert(frame[names[spec.name]], decimal) for spec in self.columns
        }
        return Table(columns, np.arange(len(frame)))

    def mark_in(self, frame: pd.DataFrame, names: dict[str, str]) -> str:
        """The decimal mark of `frame`, which may have been saved in another way than ours."""
        dtypes = dict(zip(frame.columns, frame.dtypes, strict=True))
        numbers = [names[s.name] for s in self.columns if s.kind == "number" and not s.decimal]
        written = [name for name in numbers if dtypes[name].kind not in "iufb"]
        return (cells.decimal_mark(frame[written]) if written else None) or self.decimal

    def locate(self, frame: pd.DataFrame, source: str = "The table") -> dict[str, str]:
        """The name under which `frame` has each column."""
        header = Header(frame.columns)
        if absent := [spec.name for spec in self.columns if header.find(spec.name) is None]:
            raise InputError(
                f"{source} lacks columns that the model needs: {listing(absent)}. Add them."
            )
        return {spec.name: header.require(spec.name, source) for spec in self.columns}


def warn(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=1)


@contextmanager
def warnings_added_to(messages: list[str]) -> Iterator[None]:
    """In place of being shown."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DataWarning)
        yield
    messages += [str(each.message) for each in caught if each.category is DataWarning]
