"""The slow change in an amount's level, told apart from its yearly season.

Trees cannot tell the two apart. Asked about June, they look up last June, and answer at last
year's level. So they learn from labels that are all brought to the latest level.
"""

import numpy as np

from automl.arrays import Array
from automl.features.date import DAY, YEAR
from automl.packing import stored
from automl.table.columns import Table

_STEPS = 30
_STIFFNESS = 0.1
"""What a usual step's square costs, against the mean squared error."""
_SLOPE_STIFFNESS = 0.004
"""The same for a steady rise, which is cheap so that the waves do not take a share of it."""
_REWEIGHTINGS = 9
_MOMENTS = 2000
_OUTLYING = 0.005


@stored
class Drift:
    column: str
    times: list[float]
    levels: list[float]
    """Against the latest. Later rows stay at that: carrying a slope on did more harm than good."""

    @classmethod
    def fit(cls, column: str, rows: Table, values: Array, weights: Array) -> "Drift":
        """A slope, a random walk and two yearly waves, by least squares. The waves are free."""
        times = rows.values(column)
        first, span = times.min(), np.ptp(times) or 1
        # Rows are pooled into moments, so that the design stays small however many there are.
        moments = np.round((times - first) / span * _MOMENTS).astype(np.intp)
        values = np.clip(values, *np.quantile(values, [_OUTLYING, 1 - _OUTLYING]))
        sizes, sums = np.bincount(moments, weights), np.bincount(moments, weights * values)
        design = _design(np.arange(len(sizes)) / _MOMENTS, span / (YEAR * DAY))
        shares, centred = sizes / sizes.sum(), sums - sizes * sums.sum() / sizes.sum()
        steps = _steps(design.T * shares @ design, design.T @ centred / sizes.sum())
        levels = np.append(0, steps.cumsum())
        knots = np.linspace(first, first + span, _STEPS + 1)
        return cls(column, knots.tolist(), (levels - levels[-1]).tolist())

    def __call__(self, rows: Table) -> Array:
        return np.nan_to_num(np.interp(rows.values(self.column), self.times, self.levels))


def _design(progress: Array, years: float) -> Array:
    """A ramp for each step, the slope, the waves and a constant. `progress` runs from 0 to 1."""
    ramps = np.clip(_STEPS * progress[:, None] - np.arange(_STEPS), 0, 1)
    angles = 2 * np.pi * years * np.outer(progress, [1, 2])
    return np.column_stack([ramps, progress, np.sin(angles), np.cos(angles), np.ones(len(ramps))])


def _steps(products: Array, overlaps: Array) -> Array:
    """Large steps are charged less each time, so that a sudden change is not smeared out."""
    costs = np.where(np.arange(len(overlaps)) < _STEPS, _STIFFNESS, 1e-6)
    costs[_STEPS] = _SLOPE_STIFFNESS
    for _ in range(_REWEIGHTINGS):
        solution = np.linalg.solve(products + np.diag(costs), overlaps)
        steps, rise = solution[:_STEPS], solution[_STEPS]
        relative = np.abs(steps) / (np.abs(steps).mean() or 1)
        costs[:_STEPS] = _STIFFNESS * 1.25 / (relative + 0.25)
    return np.asarray(steps + rise / _STEPS)
