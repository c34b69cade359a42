"""Raw rows to a typed table: every declared step in order, then the schema."""

from collections.abc import Callable
from dataclasses import field

import numpy as np
import pandas as pd

from automl.arrays import Array
from automl.packing import stored
from automl.prepare import history, sides  # noqa: F401  (registers their stored steps)
from automl.prepare.embed import Embedder, EmbeddingLimits
from automl.prepare.sql import Expression
from automl.table.columns import Table
from automl.table.schema import Schema

Step = Callable[[pd.DataFrame], pd.DataFrame]
"""Gives new columns, with a row for each of the frame's, in order."""


@stored
class Derived:
    name: str
    expression: Expression

    def __call__(self, frame: pd.DataFrame) -> pd.DataFrame:
        return self.expression(frame).to_frame(self.name)


@stored
class Override:
    when: Expression
    value: Expression | int
    """An amount, or a class number."""


@stored
class Preparation:
    steps: list[Step] = field(default_factory=list)
    schema: Schema = field(default_factory=lambda: Schema([]))
    embedders: list[Embedder] = field(default_factory=list)
    overrides: list[Override] = field(default_factory=list)

    def extended(self, frame: pd.DataFrame) -> pd.DataFrame:
        for step in self.steps:
            frame = beside(frame, step(frame))
        return frame

    def table(
        self,
        extended: pd.DataFrame,
        source: str = "The table",
        limits: EmbeddingLimits | None = None,
    ) -> Table:
        table = self.schema.apply(extended, source)
        for embedder in self.embedders:
            levels = table.levels(embedder.column)
            levels.vectors = embedder(levels.texts, limits or EmbeddingLimits())
        return table

    def overridden(self, extended: pd.DataFrame) -> Array | None:
        """Each row's prediction by the first rule that holds for it, or NaN."""
        if not self.overrides:
            return None
        values = np.full(len(extended), np.nan)
        for rule in reversed(self.overrides):
            given = rule.value if isinstance(rule.value, int) else rule.value.amounts(extended)
            values = np.where(rule.when.holds(extended) & np.isfinite(given), given, values)
        return values


def beside(frame: pd.DataFrame, added: pd.DataFrame) -> pd.DataFrame:
    """`frame` with the added columns, which replace any of the same name."""
    kept = frame.drop(columns=frame.columns.intersection(added.columns))
    return pd.concat([kept, added.set_axis(frame.index)], axis=1)
