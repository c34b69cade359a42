"""Row-wise losses that steer stopping, pruning and blending.

Ranks and labels move in jumps, so choices made on them chase noise. Each metric therefore names
the smooth loss that serves it, and only the reported scores use the metric itself.
"""

from dataclasses import dataclass

import numpy as np

from automl.arrays import Array

TINY = 1e-7


@dataclass(frozen=True)
class Loss:
    """Squared error. Predictions are (rows, outputs); blends average them after `link`."""

    objective: str = "l2"
    """The learners' loss that matches this one."""
    logarithmic: bool = False

    def link(self, values: Array) -> Array:
        return np.log1p(np.maximum(values, 0)) if self.logarithmic else values

    def unlink(self, values: Array) -> Array:
        return np.expm1(values) if self.logarithmic else values

    def emphasis(self, truth: Array) -> Array | float:
        """Weights under which the learners' objective becomes this loss."""
        return 1.0

    def rows(self, truth: Array, predictions: Array) -> Array:
        return np.square(self.residuals(truth, predictions))

    def residuals(self, truth: Array, predictions: Array) -> Array:
        """One number a row. A blend's residual is the same blend of its members' residuals."""
        residuals: Array = self.link(predictions[:, 0].astype(np.float64)) - self.link(truth)
        return residuals

    def linearised(self, residuals: Array, around: Array) -> Array:
        """Terms whose mean square, once blended, follows this loss near the blend `around`."""
        return residuals


@dataclass(frozen=True)
class AbsoluteLoss(Loss):
    objective: str = "l1"
    relative: bool = False

    def emphasis(self, truth: Array) -> Array | float:
        return 1 / np.abs(truth) if self.relative else 1.0

    def rows(self, truth: Array, predictions: Array) -> Array:
        errors: Array = np.abs(self.residuals(truth, predictions))
        return errors

    def residuals(self, truth: Array, predictions: Array) -> Array:
        return super().residuals(truth, predictions) / (np.abs(truth) if self.relative else 1)

    def linearised(self, residuals: Array, around: Array) -> Array:
        size = np.abs(around)
        terms: Array = residuals / np.sqrt(size + 0.2 * np.median(size) + TINY * size.max() + 1e-30)
        return terms


@dataclass(frozen=True)
class LogLoss(Loss):
    objective: str = "log_loss"

    def rows(self, truth: Array, predictions: Array) -> Array:
        losses: Array = -np.log(np.maximum(1 - self.residuals(truth, predictions), TINY))
        return losses

    def residuals(self, truth: Array, predictions: Array) -> Array:
        missed: Array = 1 - predictions[np.arange(len(truth)), truth].astype(np.float64)
        return missed

    def linearised(self, residuals: Array, around: Array) -> Array:
        # To second order, -log(p) around q is (p / q - 2) ** 2 / 2 plus a constant.
        terms: Array = (1 - residuals + TINY) / (1 - around + TINY) - 2
        return terms
