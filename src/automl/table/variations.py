"""Rows in which one column at a time is varied, to see what a model makes of each."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from automl.arrays import Array, spread_rows
from automl.table.columns import Table

_GRID = 8


@dataclass
class Grid:
    column: str
    donors: Array
    """Rows that hold typical values of the column, in order."""
    shares: Array
    """How much of the table each of those values stands for."""
    ordered: bool


@dataclass
class Variations:
    """Each base row under each grid value of each column, with the base row changing fastest."""

    base: Array
    grids: list[Grid]

    @classmethod
    def of(cls, table: Table, columns: list[str], most_rows: int) -> Variations:
        grids = [_grid(table, name) for name in columns]
        values = sum(len(grid.donors) for grid in grids)
        return cls(spread_rows(len(table), max(4, most_rows // values)), grids)

    def __len__(self) -> int:
        return len(self.base) * sum(len(grid.donors) for grid in self.grids)

    def of_table(self, table: Table) -> Table:
        rows, swapped = self._rows()
        return Table(
            table.columns, table.rows[rows], {n: table.rows[r] for n, r in swapped.items()}
        )

    def of_frame(self, frame: pd.DataFrame) -> pd.DataFrame:
        rows, swapped = self._rows()
        columns = {name: frame[name].array.take(swapped.get(name, rows)) for name in frame.columns}
        return pd.DataFrame(columns)

    def split(self, predictions: Array) -> list[Array]:
        """For each grid, (values, base rows, outputs)."""
        by_value = predictions.reshape(-1, len(self.base), predictions.shape[1])
        return np.split(by_value, np.cumsum([len(grid.donors) for grid in self.grids])[:-1])

    def _rows(self) -> tuple[Array, dict[str, Array]]:
        rows, swapped, start = np.resize(self.base, len(self)), {}, 0
        for grid in self.grids:
            donors = np.repeat(grid.donors, len(self.base))
            swapped[grid.column] = np.concatenate(
                [rows[:start], donors, rows[start + len(donors) :]]
            )
            start += len(donors)
        return rows, swapped


def _grid(table: Table, name: str) -> Grid:
    """Evenly spaced quantiles of values; or the commonest levels."""
    rows = spread_rows(len(table), 5000)
    sample, column = table.take(rows), table.columns[name]
    cells = sample.values(name) if column.codes is None else sample.codes(name)
    _, firsts, counts = np.unique(cells, return_index=True, return_counts=True)
    if column.codes is None and len(firsts) > _GRID:
        quantiles = np.searchsorted(counts.cumsum(), (np.arange(_GRID) + 0.5) * len(rows) / _GRID)
        kept, counts = np.unique(quantiles, return_counts=True)
    else:
        kept = np.argsort(-counts, kind="stable")[:_GRID]
        if column.values is not None:
            kept = kept[np.argsort(sample.values(name)[firsts[kept]], kind="stable")]
        counts = counts[kept]
    return Grid(name, rows[firsts[kept]], counts / counts.sum(), column.codes is None)
