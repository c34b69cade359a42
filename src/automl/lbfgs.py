"""L-BFGS as an endless series of points.

SciPy's works in float64 and spends longer on its own bookkeeping than on a sparse gradient once
there are 100,000 coefficients. It also cannot be paused between steps.
"""

from collections import deque
from collections.abc import Callable, Iterator

import numpy as np

from automl.arrays import Array

Objective = Callable[[Array], tuple[float, Array]]

_HISTORY = 6
_MOST_BACKTRACKS = 12


def minimise(objective: Objective, point: Array) -> Iterator[Array]:
    """Yields the point after each step, and the last one for ever once no step helps."""
    value, gradient = objective(point)
    history: deque[tuple[Array, Array, float]] = deque(maxlen=_HISTORY)
    while found := _search_line(objective, point, value, gradient, _direction(gradient, history)):
        moved, lower, slope = found
        step, change = moved - point, slope - gradient
        if (curvature := float(step @ change)) > 0:
            history.append((step, change, curvature))
        settled = value - lower < 1e-7 * abs(value)
        point, value, gradient = found
        yield point
        if settled:
            break
    while True:
        yield point


def _direction(gradient: Array, history: deque[tuple[Array, Array, float]]) -> Array:
    if not history:
        return -gradient / (float(np.linalg.norm(gradient)) or 1.0)
    direction, shares = -gradient, []
    for step, change, curvature in reversed(history):
        shares.append(float(step @ direction) / curvature)
        direction -= shares[-1] * change
    direction *= history[-1][2] / float(history[-1][1] @ history[-1][1])
    for (step, change, curvature), share in zip(history, reversed(shares), strict=True):
        direction += (share - float(change @ direction) / curvature) * step
    return direction


def _search_line(
    objective: Objective, point: Array, value: float, gradient: Array, direction: Array
) -> tuple[Array, float, Array] | None:
    descent, length = float(gradient @ direction), 1.0
    for _ in range(_MOST_BACKTRACKS if descent < 0 else 0):
        moved = point + length * direction
        lower, slope = objective(moved)
        if lower <= value + 1e-4 * length * descent:
            return moved, lower, slope
        length /= 3
    return None
