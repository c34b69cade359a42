"""Greedy weights: start from the best candidate and keep adding whichever helps most."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from automl.arrays import Array, spread_rows
from automl.task.losses import Loss
from automl.task.task import Judge

MOST_MEMBERS = 12
_LEAST_WEIGHT = 0.02
_STEPS = 40
_METRIC_STEPS = 8
METRIC_ROWS = 8000
"""A user's metric is asked hundreds of times, so it is shown no more rows than this."""


class Blender(Protocol):
    def weights(self) -> Array:
        """One weight for each candidate. They sum to 1."""

    def resampled(self, units: Array, draws: Array) -> Array:
        """Weights for each row of `draws`, which says how often each unit of rows is drawn."""


def blender(judge: Judge, predictions: Sequence[Array]) -> Blender:
    return (_ByMetric if judge.metric.custom else _ByQuadratic)(judge, predictions)


def average(loss: Loss, predictions: Sequence[Array], weights: Sequence[float] | Array) -> Array:
    terms = [float(w) * loss.link(p) for p, w in zip(predictions, weights, strict=True) if w]
    return loss.unlink(sum(terms[1:], terms[0]))


def trimmed(weights: Array) -> Array:
    """Without the slightest members, which cost as much to predict as any."""
    kept = np.argsort(-weights, kind="stable")[:MOST_MEMBERS]
    trimmed = np.zeros_like(weights)
    trimmed[kept] = np.where(weights[kept] >= min(_LEAST_WEIGHT, weights.max()), weights[kept], 0)
    return np.asarray(trimmed / trimmed.sum())


class _ByQuadratic:
    """Near a good blend the loss is quadratic in the weights, so a step costs no pass over rows."""

    def __init__(self, judge: Judge, predictions: Sequence[Array]) -> None:
        residuals = np.array([judge.loss.residuals(judge.truth, each) for each in predictions])
        weights = _greedy(((residuals * judge.weights) @ residuals.T)[None])[0]
        for _ in range(1 if judge.loss.objective == "l2" else 2):
            self._terms = judge.loss.linearised(residuals, weights @ residuals) * judge.weights**0.5
            weights = _greedy((self._terms @ self._terms.T)[None])[0]
        self._weights: Array = weights

    def weights(self) -> Array:
        return self._weights

    def resampled(self, units: Array, draws: Array) -> Array:
        order = np.argsort(units, kind="stable")
        ends = np.bincount(units, minlength=draws.shape[1]).cumsum()[:-1]
        products = np.array(
            [part @ part.T for part in np.split(self._terms[:, order], ends, axis=1)]
        )
        return _greedy(np.tensordot(draws, products, 1))


def _greedy(products: Array) -> Array:
    """For each (candidates, candidates) matrix P, weights w that make w P w small."""
    problems, own = np.arange(len(products)), np.einsum("bii->bi", products)
    counts, overlap, total = np.zeros_like(own), np.zeros_like(own), np.zeros(len(own))
    best, lowest = np.zeros_like(own), np.full(len(own), np.inf)
    for step in range(1, _STEPS + 1):
        totals = total[:, None] + 2 * overlap + own
        picks = totals.argmin(axis=1)
        total = totals[problems, picks]
        counts[problems, picks] += 1
        overlap += products[problems, picks]
        better = total / step**2 < lowest
        best[better], lowest[better] = counts[better] / step, total[better] / step**2
    return np.asarray(best)


class _ByMetric:
    """A user's metric may reward anything, so it is asked at every step."""

    def __init__(self, judge: Judge, predictions: Sequence[Array]) -> None:
        self._judge, self._predictions = judge, predictions

    def weights(self) -> Array:
        return self._on_rows(np.arange(len(self._judge.truth)))

    def resampled(self, units: Array, draws: Array) -> Array:
        return np.array([self._on_rows(np.repeat(np.arange(len(units)), d[units])) for d in draws])

    def _on_rows(self, rows: Array) -> Array:
        rows = rows[spread_rows(len(rows), METRIC_ROWS)]
        predictions = [each[rows] for each in self._predictions]

        def error(counts: Array) -> float:
            blend = average(self._judge.loss, predictions, counts / counts.sum())
            return float(np.nan_to_num(self._judge.mean_loss(blend, rows), nan=np.inf))

        singles = sorted(np.eye(len(predictions)), key=error)[:_METRIC_STEPS]
        path = [singles[0]]
        for _ in range(_METRIC_STEPS):
            path.append(min((path[-1] + single for single in singles), key=error))
        best = min(path, key=error)
        return np.asarray(best / best.sum())
