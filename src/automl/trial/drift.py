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
_SLOPE_STIFFNESS = 0.001
"""The same for a steady rise, which is cheap so that the season does not take a share of it."""
_WEEKS = 52
_WEEK_STIFFNESS = 0.003
"""The same for a week's departure from the waves. Cheap, so that Christmas is not a step."""
_STEP_TERMS, _SLOPE_TERM = slice(_STEPS), _STEPS
_WEEK_TERMS = slice(_STEPS + 1, _STEPS + 1 + _WEEKS)
_FEWEST_DAYS = 400
_SETTLING_DAYS = 30
"""A step more recent than this may yet be undone, and is left to the learner."""
_REWEIGHTINGS = 9
_MOMENTS = 2000
_OUTLYING = 0.005


def is_long_enough(times: Array) -> bool:
    """Only last year's same weeks can tell whether the latest level is a season or here to stay."""
    return bool(np.ptp(times) >= _FEWEST_DAYS * DAY)


@stored
class Drift:
    column: str
    times: list[float]
    levels: list[float]
    """Against the latest. Later rows stay at that: carrying a slope on did more harm than good."""

    @classmethod
    def fit(cls, column: str, rows: Table, values: Array, weights: Array) -> Drift:
        """A slope and a random walk, by least squares beside the season."""
        times = rows.values(column)
        first, span = times.min(), np.ptp(times)
        # Rows are pooled into moments, so that the design stays small however many there are.
        moments = np.round((times - first) / span * _MOMENTS).astype(np.intp)
        values = np.clip(values, *np.quantile(values, [_OUTLYING, 1 - _OUTLYING]))
        sizes, sums = np.bincount(moments, weights), np.bincount(moments, weights * values)
        design = _design(np.arange(len(sizes)) / _MOMENTS, span / (YEAR * DAY))
        shares, centred = sizes / sizes.sum(), sums - sizes * sums.sum() / sizes.sum()
        steps, rise = _fit_steps(design.T * shares @ design, design.T @ centred / sizes.sum())
        knots = np.linspace(first, first + span, _STEPS + 1)
        settled = np.clip((knots[-1] - _SETTLING_DAYS * DAY - knots[:-1]) * _STEPS / span, 0, 1)
        levels = np.append(0, np.cumsum(settled * steps + rise / _STEPS))
        return cls(column, knots.tolist(), (levels - levels[-1]).tolist())

    def __call__(self, rows: Table) -> Array:
        return np.nan_to_num(np.interp(rows.values(self.column), self.times, self.levels))


def _design(progress: Array, years: float) -> Array:
    """The steps, the slope, the weeks, two waves and a constant. `progress` runs from 0 to 1."""
    ramps = np.clip(_STEPS * progress[:, None] - np.arange(_STEPS), 0, 1)
    angles = 2 * np.pi * years * np.outer(progress, [1, 2])
    since = (_WEEKS * years * progress[:, None] - np.arange(_WEEKS)) % _WEEKS
    weeks = np.maximum(1 - np.minimum(since, _WEEKS - since), 0)
    waves = [np.sin(angles), np.cos(angles)]
    return np.column_stack([ramps, progress, weeks, *waves, np.ones(len(ramps))])


def _fit_steps(products: Array, overlaps: Array) -> tuple[Array, float]:
    """The steps, and the steady rise over the whole span."""
    costs = np.full(len(overlaps), 1e-6)
    costs[_STEP_TERMS], costs[_WEEK_TERMS] = _STIFFNESS, _WEEK_STIFFNESS
    costs[_SLOPE_TERM] = _SLOPE_STIFFNESS
    for _ in range(_REWEIGHTINGS):
        solution = np.linalg.solve(products + np.diag(costs), overlaps)
        costs[_STEP_TERMS] = _STIFFNESS * _discounts(solution[_STEP_TERMS])
        costs[_WEEK_TERMS] = _WEEK_STIFFNESS * _discounts(solution[_WEEK_TERMS])
    return solution[_STEP_TERMS], float(solution[_SLOPE_TERM])


def _discounts(terms: Array) -> Array:
    """Large terms are charged less each time, so that a sudden change is not smeared out."""
    return np.asarray(1.25 / (np.abs(terms) / (np.abs(terms).mean() or 1) + 0.25))
