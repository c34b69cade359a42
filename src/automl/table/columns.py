"""Typed columns: the one encoding of the data that every feature is made from."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from automl.arrays import Array

_CHUNK_ROWS = 50_000
_CHUNK_CELLS = 5_000_000


class Levels:
    """The distinct texts of a column. "" is the missing value."""

    def __init__(self, texts: list[str]) -> None:
        self.texts = texts
        self.vectors: Array | None = None
        """An embedding of each text, where the user asked for one."""
        self._derived: dict[Hashable, Any] = {}

    def derive[T](self, compute: Callable[..., T], *arguments: Hashable) -> T:
        """`compute(texts, *arguments)`, worked out once. It must treat each text on its own."""
        key = (compute, arguments)
        if key not in self._derived:
            self._derived[key] = compute(self.texts, *arguments)
        result: T = self._derived[key]
        return result


@dataclass
class Column:
    """Numbers and dates have `values`; texts have `codes` into `levels`; ordinals have both."""

    values: Array | None = None
    codes: Array | None = None
    levels: Levels = field(default_factory=lambda: Levels([]))

    def only(self, row: int) -> Column:
        single = Column(None if self.values is None else self.values[[row]])
        if self.codes is not None:
            code, vectors = self.codes[row], self.levels.vectors
            single.codes, single.levels = np.zeros(1, np.int32), Levels([self.levels.texts[code]])
            single.levels.vectors = None if vectors is None else vectors[[code]]
        return single

    def joined(self, other: Column) -> Column:
        joined = Column(levels=Levels(self.levels.texts + other.levels.texts))
        if self.values is not None and other.values is not None:
            joined.values = np.concatenate([self.values, other.values])
        if self.codes is not None and other.codes is not None:
            joined.codes = np.concatenate([self.codes, other.codes + len(self.levels.texts)])
        return joined


@dataclass
class Table:
    """Some rows of typed columns. Taking rows copies no column."""

    columns: Mapping[str, Column]
    rows: Array
    swapped: Mapping[str, Array] = field(default_factory=dict)
    """Columns that are read from other rows, to see what a model makes of the change."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def nbytes(self) -> int:
        arrays = (
            each for column in self.columns.values() for each in (column.values, column.codes)
        )
        return sum(each.nbytes for each in arrays if each is not None)

    def take(self, rows: Array | slice) -> Table:
        swapped = {name: own[rows] for name, own in self.swapped.items()}
        return Table(self.columns, self.rows[rows], swapped)

    def chunks(self) -> Iterator[Table]:
        """A few rows at a time, so that encoding or predicting many takes little memory."""
        size = max(1000, min(_CHUNK_ROWS, _CHUNK_CELLS // len(self.columns)))
        return (self.take(slice(start, start + size)) for start in range(0, len(self), size))

    def fresh_row(self) -> Table:
        """The first row as if it had just been read, with nothing derived from its texts yet."""
        columns = {name: each.only(self.rows[0]) for name, each in self.columns.items()}
        return Table(columns, np.arange(1))

    def joined(self, other: Table) -> Table:
        """Two whole tables, one under the other."""
        columns = {name: own.joined(other.columns[name]) for name, own in self.columns.items()}
        return Table(columns, np.arange(len(self) + len(other)))

    def values(self, name: str) -> Array:
        return self._of_rows(self.columns[name].values, name)

    def codes(self, name: str) -> Array:
        return self._of_rows(self.columns[name].codes, name)

    def levels(self, name: str) -> Levels:
        return self.columns[name].levels

    def _of_rows(self, whole: Array | None, name: str) -> Array:
        if whole is None:
            raise TypeError(f"column {name!r} is of another kind")
        return whole.take(self.swapped.get(name, self.rows))
