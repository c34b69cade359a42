"""What the final model makes of each column, from rows in which that column alone is varied."""

from typing import Any

import numpy as np
import pandas as pd

from automl.arrays import Array
from automl.table.variations import Variations
from automl.task.target import Target


def describe_effects(
    variations: Variations, outputs: Array, frame: pd.DataFrame, target: Target
) -> list[dict[str, Any]]:
    """For each column, the most important first: its importance, and mean predictions by value.

    Importance is how far predictions move, on average, as the column takes its typical values.
    It needs no labels, so it is not flattered by the rows that the model was fitted on.
    """
    shown = [-1] if target.kind != "multiclass" else np.argsort(-outputs.mean(axis=0))[:4].tolist()
    effects: list[dict[str, Any]] = []
    for grid, by_value in zip(variations.grids, variations.split(outputs), strict=True):
        moved = np.abs(by_value - np.tensordot(grid.shares, by_value, 1)).sum(axis=2).mean(axis=1)
        cells = frame[grid.column].iloc[grid.donors]
        effects.append(
            {
                "column": grid.column,
                "importance": float(grid.shares @ moved),
                "ordered": grid.ordered,
                "values": [cell_label(cell) for cell in cells.tolist()],
                "curves": [
                    {
                        "name": (target.classes or [target.name])[k],
                        "means": by_value[:, :, k].mean(axis=1).tolist(),
                    }
                    for k in shown
                ],
            }
        )
    total = sum(each["importance"] for each in effects) or 1
    shares = [each | {"importance": each["importance"] / total} for each in effects]
    return sorted(shares, key=lambda each: -each["importance"])


def cell_label(cell: Any) -> str:
    if pd.isna(cell) is True or cell == "":
        return "(missing)"
    return f"{cell:.5g}" if isinstance(cell, float) else str(cell)[:60]
