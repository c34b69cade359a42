"""Typed views of a raw frame's columns, for the steps that compute with them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd

from automl.arrays import Array
from automl.declarations import ColumnOptions
from automl.features.keys import Exact, Level, mix
from automl.features.number import Values
from automl.table import cells
from automl.table.kinds import decide_kind, declared_kind
from automl.table.names import Header
from automl.table.schema import ColumnSpec, Schema


@dataclass
class Typist:
    """Decides the kinds of one frame's columns, heeding what the user declared of them."""

    decimal: str
    date_order: str | None
    options: Mapping[str, ColumnOptions]

    def of(self, frame: pd.DataFrame) -> Typist:
        """The same, for a file that may have another decimal mark."""
        return Typist(cells.decimal_mark(frame) or ".", self.date_order, self.options)

    def declared(self, name: str) -> ColumnOptions | None:
        key = Header(self.options).find(name)
        return None if key is None else self.options[key]

    def spec(self, frame: pd.DataFrame, name: str) -> ColumnSpec:
        options = self.declared(name)
        if options is None:
            return decide_kind(name, frame[name], self.decimal, self.date_order)
        return declared_kind(name, frame[name], options, self.decimal, self.date_order)

    def schema(self, frame: pd.DataFrame, names: Iterable[str]) -> Schema:
        """For `typed_frame`. Codes, ids and constants that are plain numbers are computed with."""
        specs = [self.spec(frame, name) for name in names]
        for spec in specs:
            if spec.kind in ("id", "constant") or spec.numeric_codes:
                plain = cells.plain_numbers(frame[spec.name], ".", codes_too=False)
                if plain is not None and not (np.abs(plain) > 2**53).any():
                    spec.kind = "number"
        return Schema(specs, self.decimal)

    def numbers(self, names: Iterable[str]) -> Schema:
        return Schema([ColumnSpec(name, "number") for name in names], self.decimal)

    def time_schema(self, frame: pd.DataFrame, name: str) -> Schema:
        """For `row_times`."""
        spec = self.spec(frame, name)
        return (
            Schema([spec], self.decimal)
            if spec.kind in ("date", "ordinal")
            else self.numbers([name])
        )

    def key_schema(self, frame: pd.DataFrame, names: Iterable[str]) -> Schema:
        """For `row_keys`. A date matches in any spelling, and a number as 7, 7.0 or 007."""
        specs = [self.spec(frame, name) for name in names]
        return Schema(
            [
                s if s.kind == "date" else ColumnSpec(s.name, "category", numeric_codes=True)
                for s in specs
            ],
            self.decimal,
        )


def typed_frame(schema: Schema, frame: pd.DataFrame) -> pd.DataFrame:
    names = schema.locate(frame)
    decimal = schema.mark_in(frame, names)
    typed = {spec.name: spec.typed(frame[names[spec.name]], decimal) for spec in schema.columns}
    return pd.DataFrame(typed, index=pd.RangeIndex(len(frame)))


def row_keys(schema: Schema, frame: pd.DataFrame) -> Array:
    """One hash a row of the schema's columns."""
    table = schema.apply(frame)
    nodes = [Exact(Values([s.name])) if s.kind == "date" else Level(s.name) for s in schema.columns]
    return reduce(mix, (node(table) for node in nodes))


def lacks_key(schema: Schema, frame: pd.DataFrame) -> Array:
    """The rows with a gap in any of the schema's columns."""
    return np.asarray(
        np.any([cells.row_levels(frame[n]) == "" for n in schema.locate(frame).values()], axis=0)
    )


def row_times(schema: Schema, frame: pd.DataFrame) -> Array:
    """The schema's one column, as seconds or as the numbers that it holds."""
    return schema.apply(frame).values(schema.columns[0].name)
