"""Logistic pooling: one weight for each source of scores, and one shift for each class."""

from itertools import islice

import numpy as np

from automl.arrays import Array, one_hot, softmax
from automl.lbfgs import minimise

_STEPS = 25


def fit_pooling(
    scores: Array, labels: Array, weights: Array, start: Array, pull: float = 1.0
) -> tuple[Array, Array]:
    """Weights and shifts for (sources, rows, outputs) `scores`, drawn to `start` by `pull`."""
    sources, rows, outputs = scores.shape
    truth = one_hot(labels, max(outputs, 2))
    flat, origin = scores.reshape(sources, -1), np.concatenate([start, np.zeros(outputs)])

    def objective(point: Array) -> tuple[float, Array]:
        pooled = (point[:sources].astype(flat.dtype) @ flat).reshape(rows, outputs)
        fitted = softmax(pooled + point[sources:].astype(flat.dtype))
        slopes = ((fitted - truth)[:, -outputs:] * weights[:, None]).astype(flat.dtype)
        moved = point - origin
        loss = -weights @ np.log(fitted[np.arange(rows), labels] + 1e-12) + pull * moved @ moved / 2
        return float(loss), np.concatenate(
            [flat @ slopes.ravel(), slopes.sum(axis=0)]
        ) + pull * moved

    point = next(islice(minimise(objective, origin), _STEPS, None))
    return point[:sources], point[sources:]
