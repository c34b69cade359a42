"""The target on the scale that a learner sees, and predictions brought back from it."""

from collections.abc import Callable

import numpy as np

from automl.arrays import Array
from automl.features.fold import Fold
from automl.models.inputs import LOG_LINKED
from automl.packing import stored
from automl.table.columns import Table
from automl.trial.drift import Drift, is_long_enough
from automl.trial.recipe import Recipe

_FLOOR = 1e-6


def _odd(curve: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """Mirrored below zero, so that a few refunds do not rule a transform out."""
    return lambda values: np.sign(values) * curve(np.abs(values))


_CURVES = {"log": (_odd(np.log1p), _odd(np.expm1)), "sqrt": (_odd(np.sqrt), _odd(np.square))}
_SAME = (np.asarray, np.asarray)


@stored
class Amounts:
    transform: str
    """none, log or sqrt. For a panel also: residual (from its naive forecast), log_residual,
    and relative (the residual in units of the series' size)."""
    baseline: list[str]
    typical_size: float = 1.0
    centre: float = 0.0
    scale: float = 1.0
    low: float = -np.inf
    high: float = np.inf
    drift: Drift | None = None

    @classmethod
    def fit(cls, fold: Fold, recipe: Recipe, baseline: list[str]) -> Amounts:
        truth, rows, transform, loss = fold.truth, fold.train, recipe.target, recipe.loss
        target = cls(transform, baseline, float(np.abs(truth).mean()) or 1.0)
        if recipe.drift and is_long_enough(rows.values(recipe.drift)):
            target.drift = Drift.fit(recipe.drift, rows, target.labels(truth, rows), fold.weights)
        values = target.labels(truth, rows)
        # A wild prediction may go past the training range by this much, and no further.
        margin = np.ptp(values) * (2 if transform == "none" else 0.3)
        target.low, target.high = float(values.min() - margin), float(values.max() + margin)
        if loss in LOG_LINKED:
            target.scale = float(values.mean()) or 1.0
        else:
            spread = (
                values.std() if loss == "l2" else 1.25 * np.abs(values - np.median(values)).mean()
            )
            target.centre, target.scale = float(values.mean()), float(spread) or 1.0
        return target

    def labels(self, truth: Array, rows: Table) -> Array:
        values = (self._curve[0](truth) - self._offset(rows)) / self._unit(rows)
        return np.asarray((values - self.centre) / self.scale)

    def emphasis(self, rows: Table, loss: str) -> Array | float:
        """Weights that undo the division by each series' size, so that large ones still count."""
        return self._unit(rows) ** (2 if loss == "l2" else 1)

    def predictions(self, outputs: Array, rows: Table) -> Array:
        values = np.clip(
            outputs[:, 0].astype(np.float64) * self.scale + self.centre, self.low, self.high
        )
        return self._curve[1](values * self._unit(rows) + self._offset(rows))[:, None]

    @property
    def _curve(self) -> tuple[Callable[[Array], Array], Callable[[Array], Array]]:
        return _CURVES.get(self.transform.removesuffix("_residual"), _SAME)

    def _offset(self, rows: Table) -> Array | float:
        if self.drift:
            return self.drift(rows)
        if not self.transform.endswith(("residual", "relative")):
            return 0.0
        return self._curve[0](np.nan_to_num(rows.values(self.baseline[0])))

    def _unit(self, rows: Table) -> Array | float:
        if self.transform != "relative":
            return 1.0
        size = np.nan_to_num(rows.values(self.baseline[1]), nan=self.typical_size)
        return np.asarray(size / self.typical_size + 0.1)


@stored
class Classes:
    def labels(self, truth: Array, rows: Table) -> Array:
        return truth

    def emphasis(self, rows: Table, loss: str) -> float:
        return 1.0

    def predictions(self, outputs: Array, rows: Table) -> Array:
        """Kept off zero: a class that a fold never saw must still have a finite log loss."""
        floored = np.maximum(outputs, _FLOOR).astype(np.float32)
        return np.asarray(floored / floored.sum(axis=1, keepdims=True))
