"""A regression target on the scale that a learner sees, and predictions brought back from it."""

from collections.abc import Callable

import numpy as np

from automl.arrays import Array
from automl.models.inputs import LOG_LINKED
from automl.packing import stored

_FLOOR = 1e-6

TRANSFORMS: dict[str, tuple[Callable[[Array], Array], Callable[[Array], Array]]] = {
    "none": (lambda values: values, lambda values: values),
    "log": (np.log1p, np.expm1),
    "sqrt": (np.sqrt, lambda values: np.maximum(values, 0) ** 2),
}


@stored
class Amounts:
    transform: str
    centre: float
    scale: float
    low: float
    high: float

    @classmethod
    def fit(cls, truth: Array, transform: str, loss: str) -> "Amounts":
        values = TRANSFORMS[transform][0](truth)
        # A wild prediction may go past the training range by this much, and no further.
        margin = np.ptp(values) * (2 if transform == "none" else 0.3)
        low, high = float(values.min() - margin), float(values.max() + margin)
        if loss in LOG_LINKED:
            return cls(transform, 0.0, float(values.mean()) or 1.0, low, high)
        spread = values.std() if loss == "l2" else 1.25 * np.abs(values - np.median(values)).mean()
        return cls(transform, float(values.mean()), float(spread) or 1.0, low, high)

    def labels(self, truth: Array) -> Array:
        return (TRANSFORMS[self.transform][0](truth) - self.centre) / self.scale

    def predictions(self, outputs: Array) -> Array:
        values = outputs.astype(np.float64) * self.scale + self.centre
        return TRANSFORMS[self.transform][1](np.clip(values, self.low, self.high))


@stored
class Classes:
    def labels(self, truth: Array) -> Array:
        return truth

    def predictions(self, outputs: Array) -> Array:
        """Kept off zero: a class that a fold never saw must still have a finite log loss."""
        floored = np.maximum(outputs, _FLOOR).astype(np.float32)
        return np.asarray(floored / floored.sum(axis=1, keepdims=True))
