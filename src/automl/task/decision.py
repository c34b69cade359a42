"""From probabilities to labels: the threshold, class weights or cut points that a metric wants."""

from collections.abc import Callable

import numpy as np

from automl.arrays import Array, spread_rows
from automl.packing import stored
from automl.task.metrics import Metric

_MOST_CELLS = 300_000
_MOST_TUNED_CLASSES = 12


@stored
class ClassWeights:
    """Picks the class with the highest weighted probability. For two classes, a threshold."""

    weights: list[float]

    def __call__(self, probabilities: Array) -> Array:
        labels: Array = (probabilities * np.array(self.weights, np.float32)).argmax(axis=1)
        return labels


@stored
class CutPoints:
    """Cuts the expected class number into ordered classes."""

    cuts: list[float]

    def __call__(self, probabilities: Array) -> Array:
        return np.searchsorted(self.cuts, probabilities @ np.arange(probabilities.shape[1]))


Decision = ClassWeights | CutPoints


def untuned(metric: Metric, shares: Array) -> Decision:
    """The decision that follows from the metric and the classes' shares alone."""
    if metric.ordered:
        return CutPoints((np.arange(len(shares) - 1) + 0.5).tolist())
    return ClassWeights((np.maximum(shares, 1e-9) ** -metric.balance).tolist())


def tuned(
    metric: Metric, start: Decision, truth: Array, probabilities: Array, weights: Array
) -> Decision:
    """`start`, with each weight or cut moved in turn to where these rows score best."""
    rows = spread_rows(len(truth), _MOST_CELLS // probabilities.shape[1])
    truth, probabilities, weights = truth[rows], probabilities[rows], weights[rows]

    def error(decision: Decision) -> float:
        return metric.error(metric.score(truth, decision(probabilities), weights))

    if isinstance(start, CutPoints):
        cuts = _descend(np.array(start.cuts), 0.5, lambda at: error(CutPoints(sorted(at))))
        return CutPoints(sorted(cuts.tolist()))
    logs = _descend(np.log(start.weights), 1.5, lambda at: error(ClassWeights(np.exp(at).tolist())))
    return ClassWeights(np.exp(logs).tolist())


def _descend(point: Array, reach: float, error: Callable[[Array], float]) -> Array:
    for span in (reach, reach / 3):
        steps = np.linspace(-span, span, 11)
        for axis in np.eye(len(point))[:_MOST_TUNED_CLASSES]:
            errors = np.array([error(point + step * axis) for step in steps])
            # Smoothing prefers a broad optimum to a lucky spike; ties stay where they are.
            smoothed = np.convolve(np.pad(errors, 1, mode="edge"), [0.25, 0.5, 0.25], "valid")
            point = point + steps[np.argmin(np.nan_to_num(smoothed) + 1e-12 * np.abs(steps))] * axis
    return point
