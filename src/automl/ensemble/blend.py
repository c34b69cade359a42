"""Greedy weights: start from the best candidate and keep adding whichever helps most."""

from collections.abc import Sequence
from functools import reduce
from itertools import compress
from typing import Protocol

import numpy as np

from automl.arrays import Array, spread_rows
from automl.task.losses import TINY, Loss
from automl.task.task import Judge

MOST_MEMBERS = 10
_LEAST_WEIGHT = 0.02
_RIDGE = 1e-4
_WILD = 10
_STEPS = 40
_MIXING_STEPS = 12
_REWEIGHTINGS = 4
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
    terms = (float(w) * loss.link(p) for p, w in zip(predictions, weights, strict=True) if w)
    return loss.unlink(reduce(np.add, terms))


def thinned(judge: Judge, predictions: Sequence[Array], weights: Array) -> Array:
    """Weights on a few members whose blend comes closest to this one.

    Slight members cost as much to predict as any, but together they steady the blend. So the
    weight of one that goes passes to those that are most like it.
    """
    used = np.flatnonzero(weights)
    if _is_thin(weights[used]):
        return weights
    members = compress(predictions, weights)
    residuals = np.array([judge.loss.residuals(judge.truth, each) for each in members])
    # A slight member that is wild on a few rows is not one for the others to imitate.
    errors = np.square(residuals) @ judge.weights
    is_sound = (weights[used] >= _LEAST_WEIGHT) | (errors <= _WILD * np.median(errors))
    used, residuals = used[is_sound], residuals[is_sound]
    products = _gap_products(judge, residuals, weights[used] / weights[used].sum())
    while True:
        shares, worth = _closest(products)
        if _is_thin(shares):
            return np.bincount(used, shares, len(weights))
        is_crowded = len(used) > MOST_MEMBERS and shares.min() > 0
        kept = np.arange(len(used)) != np.argmin(worth if is_crowded else shares)
        used, products = used[kept], products[np.ix_(kept, kept)]


def _gap_products(judge: Judge, residuals: Array, weights: Array) -> Array:
    """The matrix P for which w P w is how far another blend w lies from this one."""
    terms = _linearised(judge, residuals, weights @ residuals)
    gaps = terms - weights @ terms
    products = gaps @ gaps.T
    # Members that are alike then share in proportion to their weights.
    return np.asarray(products / (weights @ products.diagonal() or 1) + np.diag(_RIDGE / weights))


def _is_thin(shares: Array) -> bool:
    return len(shares) <= MOST_MEMBERS and shares.min() >= _LEAST_WEIGHT


def _closest(products: Array) -> tuple[Array, Array]:
    """The weights w with a sum of 1 that make w P w least, and what it would rise without each."""
    inverse = np.linalg.inv(products)
    sums = inverse.sum(axis=1)
    shares = sums / sums.sum()
    return shares, shares**2 / np.maximum(inverse.diagonal() - sums * shares, TINY)


class _ByQuadratic:
    """Near a good blend the loss is quadratic in the weights, so a step costs no pass over rows."""

    def __init__(self, judge: Judge, predictions: Sequence[Array]) -> None:
        residuals = np.array([judge.loss.residuals(judge.truth, each) for each in predictions])
        self._terms = _linearised(judge, residuals, _near_best(judge, residuals))

    def weights(self) -> Array:
        return _least_squares(self._terms)

    def resampled(self, units: Array, draws: Array) -> Array:
        order = np.argsort(units, kind="stable")
        ends = np.bincount(units, minlength=draws.shape[1]).cumsum()[:-1]
        products = np.array(
            [part @ part.T for part in np.split(self._terms[:, order], ends, axis=1)]
        )
        return _greedy(np.tensordot(draws, products, 1))


def _near_best(judge: Judge, residuals: Array) -> Array:
    """The residuals of a blend so good that the loss is quadratic from there to the best one."""
    if judge.loss.objective == "log_loss":
        return 1 - _likeliest(1 - residuals, judge.weights)
    if judge.loss.objective == "l1":
        return _least_absolute(judge, residuals)
    return np.asarray(_least_squares(residuals * judge.weights**0.5) @ residuals)


def _least_absolute(judge: Judge, residuals: Array) -> Array:
    """By reweighted least squares, from the best single candidate.

    Each step stays near the last, so a start that outliers had chosen would not be left behind.
    """
    around = residuals[np.argmin(np.abs(residuals) @ judge.weights)]
    for _ in range(_REWEIGHTINGS):
        around = _least_squares(_linearised(judge, residuals, around)) @ residuals
    return np.asarray(around)


def _likeliest(chances: Array, weights: Array) -> Array:
    """A mixture of each candidate's chances of the true classes, by expectation maximisation.

    It leaves every candidate some weight. Around a blend that gave a row almost no chance, the
    quadratic would punish just those candidates that give it more.
    """
    shares = np.full(len(chances), 1 / len(chances))
    for _ in range(_MIXING_STEPS):
        shares *= chances @ (weights / (shares @ chances + TINY)) + TINY
        shares /= shares.sum()
    return np.asarray(shares @ chances)


def _linearised(judge: Judge, residuals: Array, around: Array) -> Array:
    return np.asarray(judge.loss.linearised(residuals, around) * judge.weights**0.5)


def _least_squares(terms: Array) -> Array:
    return np.asarray(_greedy((terms @ terms.T)[None])[0])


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
