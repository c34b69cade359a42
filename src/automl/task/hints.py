"""What the test file shows about how it was split from the training rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from automl.features.keys import Level
from automl.table import cells
from automl.table.columns import Table
from automl.table.names import Header
from automl.table.schema import ColumnSpec, Schema

_FEWEST_TEST_ROWS = 30
_FEWEST_TIMES = 10
_FEWEST_GROUPS = 10
_MOST_NUMBERS = 200
"""Keys and times stand near the front of a wide table."""


@dataclass
class Hint:
    role: str
    column: str
    message: str


def split_hint(
    train: pd.DataFrame, test: pd.DataFrame, specs: dict[str, ColumnSpec], decimal: str
) -> Hint | None:
    """Time, if the test rows are later; else an entity that repeats but is new in the test rows."""
    if len(test) < _FEWEST_TEST_ROWS:
        return None

    def both(spec: ColumnSpec) -> tuple[Table, Table]:
        own = Header(test.columns).require(spec.name, "the test file")
        schema = Schema([spec], decimal)
        return schema.apply(train[[spec.name]]), schema.apply(test[[own]])

    numbers = [each for each in specs.values() if each.kind == "number"][:_MOST_NUMBERS]
    counts = [each for each in numbers if _may_name_entities(train[each.name])]
    for spec in [*(each for each in specs.values() if each.kind == "date"), *counts]:
        if _is_later(spec.name, *both(spec), strictly=spec.kind == "number"):
            message = f"The test rows are later than the training rows in {spec.name!r}."
            return Hint("time", spec.name, message)
    entities = {}
    for spec in [*(each for each in specs.values() if each.kind == "category"), *counts]:
        numeric = spec.kind == "number" or spec.numeric_codes
        as_levels = ColumnSpec(spec.name, "category", numeric_codes=numeric, ignores_case=True)
        if count := _new_entities(spec.name, *both(as_levels)):
            entities[spec.name] = count
    if not entities:
        return None
    # The coarsest key keeps the finer ones together too.
    name = min(entities, key=lambda each: entities[each])
    return Hint(
        "group",
        name,
        f"Values of {name!r} repeat in the training rows, but are new in the test rows.",
    )


def _is_later(name: str, train: Table, test: Table, strictly: bool) -> bool:
    """Plain numbers pass only `strictly`: a cap can pile them up, and row numbers are no time."""
    before, after = train.values(name), test.values(name)
    most = len(before) / 2 if strictly else len(before)
    if np.isnan(before).any() or not _FEWEST_TIMES <= len(np.unique(before)) <= most:
        return False
    return bool(np.mean(after > before.max() if strictly else after >= before.max()) > 0.95)


def _may_name_entities(column: pd.Series) -> bool:
    """Whole numbers of some variety, judged on a few rows since most columns are not."""
    values = cells.plain_numbers(column.iloc[:: max(1, len(column) // 300)], ".")
    return (
        values is not None
        and bool((values % 1 == 0).all())
        and len(np.unique(values)) >= _FEWEST_GROUPS
    )


def _new_entities(name: str, train: Table, test: Table) -> int:
    """How many entities the training rows have, if a shuffled split cannot explain the overlap."""
    known, counts = np.unique(Level(name)(train), return_counts=True)
    expected = counts[counts > 1].sum() / counts.sum()
    seen = np.isin(Level(name)(test), known).mean()
    plain = len(known) >= _FEWEST_GROUPS and expected > 0.2 and seen < 0.02 * expected
    return len(known) if plain else 0
