"""What every worker is given once, and the file through which those on one machine share it."""

from dataclasses import dataclass
from pathlib import Path

import joblib

from automl import gpu
from automl.table.columns import Table
from automl.task.task import Task
from automl.workers.resources import Needs

_LARGE_BYTES = 50_000_000
_BYTES_A_CELL = 24
"""A table's cell, as encoded and copied in the course of one fit."""
_FOUND_COLUMNS = 20
_CACHED_BYTES_A_CELL = 60


@dataclass
class Supplies:
    task: Task
    unseen: dict[str, Table]
    plugin_source: str | None = None
    device: str = gpu.CPU
    share: float = 1.0
    """Of each fold's training rows that most fits will use."""

    @classmethod
    def mapped(cls, file: Path) -> Supplies:
        """As saved. The arrays are read-only, and every process that maps them shares them."""
        supplies: Supplies = joblib.load(file, mmap_mode="r")
        return supplies

    def save(self, file: Path) -> None:
        """A large table then reads its own columns from the file too, and so is held once."""
        joblib.dump(self, file)
        if self.table_bytes > _LARGE_BYTES:
            for own, saved in zip(self._tables, self.mapped(file)._tables, strict=True):
                for name, column in own.columns.items():
                    column.values = saved.columns[name].values
                    column.codes = saved.columns[name].codes

    @property
    def _tables(self) -> list[Table]:
        return [self.task.table, *self.unseen.values()]

    @property
    def table_bytes(self) -> int:
        return sum(table.nbytes for table in self._tables)

    @property
    def needs(self) -> Needs:
        rows, width = self.share * len(self.task.table), self.task.usual_width
        fitting = _BYTES_A_CELL * rows * (width + _FOUND_COLUMNS + 2 * self.task.outputs)
        return Needs(round(fitting), round(_CACHED_BYTES_A_CELL * rows * width))
