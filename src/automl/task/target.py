"""What is predicted: its task, its classes, and the limits of its predictions."""

import re
from dataclasses import field
from typing import Literal

import numpy as np

from automl.arrays import Array
from automl.errors import InputError
from automl.packing import stored

TaskKind = Literal["binary", "multiclass", "regression"]

_DOUBT = 1e-4
"""Left to the other classes by a rule, so that one exception has a finite log loss."""


@stored
class Target:
    name: str
    kind: TaskKind
    classes: list[str] = field(default_factory=list)
    """Labels as the training file spells them. Of two, the positive one is last."""
    floor: float | None = None
    """Predictions are kept at or above this: 0 when no training value is negative."""
    ceiling: float | None = None

    @property
    def is_regression(self) -> bool:
        return self.kind == "regression"

    def typed_classes(self) -> Array:
        if set(self.classes) == {"False", "True"}:
            return np.array([label == "True" for label in self.classes])
        if all(re.fullmatch(r"-?(0|[1-9]\d{0,17})", label) for label in self.classes):
            return np.array([int(label) for label in self.classes])
        if all(re.fullmatch(r"-?(0|[1-9]\d*)\.\d+", label) for label in self.classes):
            return np.array([float(label) for label in self.classes])
        return np.array(self.classes, object)

    def clip_to(self, low: float, high: float) -> None:
        if not self.is_regression or low >= high:
            raise InputError(
                "`clip` needs a target of amounts, and the lower limit first. Mend or remove it."
            )
        self.floor, self.ceiling = low, high

    def final(self, outputs: Array, overrides: Array | None = None) -> Array:
        """Amounts within their limits, or probabilities; then the rules, where any holds."""
        if self.is_regression:
            outputs = np.clip(outputs, self.floor, self.ceiling)
        if overrides is None:
            return outputs
        ruled = overrides[:, None]
        if not self.is_regression:
            others = _DOUBT / (len(self.classes) - 1)
            ruled = np.where(ruled == np.arange(len(self.classes)), 1 - _DOUBT, others)
        return np.where(np.isnan(overrides)[:, None], outputs, ruled).astype(outputs.dtype)
