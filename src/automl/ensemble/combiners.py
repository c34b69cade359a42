"""The two ways that members' predictions become one: a blend, and a stack."""

from collections.abc import Sequence

import numpy as np

from automl.arrays import Array, softmax, spread_rows
from automl.ensemble.blend import average
from automl.models.pooling import fit_pooling
from automl.packing import stored
from automl.task.losses import Loss
from automl.task.task import Judge

_MOST_CELLS = 100_000
_FLOOR = 1e-3
_PULL = 10.0


@stored
class Blend:
    weights: list[float]
    logarithmic: bool = False

    def __call__(self, predictions: Sequence[Array]) -> Array:
        return average(Loss(logarithmic=self.logarithmic), predictions, self.weights)


@stored
class ClassStack:
    """Logistic regression on the members' log-probabilities, which also calibrates them."""

    weights: list[float]
    shifts: list[float]

    def __call__(self, predictions: Sequence[Array]) -> Array:
        terms = (np.float64(w) * _scores(p) for w, p in zip(self.weights, predictions, strict=True))
        return softmax(sum(terms, np.array(self.shifts)))


@stored
class AmountStack:
    """Ridge regression on the members' predictions, free to scale and to shift them."""

    weights: list[float]
    shift: float
    logarithmic: bool

    def __call__(self, predictions: Sequence[Array]) -> Array:
        loss = Loss(logarithmic=self.logarithmic)
        return loss.unlink(
            np.tensordot(self.weights, loss.link(np.array(predictions)), 1) + self.shift
        )


Combiner = Blend | ClassStack | AmountStack


def fit_stack(judge: Judge, predictions: Sequence[Array], blend: Blend, rows: Array) -> Combiner:
    """A stack fitted on `rows`, and drawn towards the blend where they say little."""
    rows = rows[spread_rows(len(rows), _MOST_CELLS // predictions[0].shape[1])]
    members, start = [each[rows] for each in predictions], np.array(blend.weights)
    truth, weights = judge.truth[rows], judge.weights[rows]
    if not judge.task.target.is_regression:
        pooled, shifts = fit_pooling(
            np.array([*map(_scores, members)]), truth, weights, start, _PULL
        )
        return ClassStack(pooled.tolist(), shifts.tolist())
    loss = judge.loss
    linked, truth = loss.link(np.hstack(members)), loss.link(truth)
    centre = linked.mean(axis=0)
    design = np.column_stack([linked - centre, np.full(len(rows), linked.std())])
    errors, change = truth - linked @ start, np.zeros(design.shape[1])
    relative = loss.emphasis(judge.truth[rows])
    for _ in range(3 if loss.objective == "l2" else 6):
        left = errors - design @ change
        scale = weights * (relative * loss.linearised(np.ones(1), relative * left)) ** 2
        ridge = _PULL * np.mean(scale * left**2) + 1e-9 * scale.sum() * linked.var() + 1e-30
        weighted = design.T * scale
        change = np.linalg.solve(weighted @ design + ridge * np.eye(len(change)), weighted @ errors)
    shift = float(change[-1] * linked.std() - centre @ change[:-1])
    return AmountStack((start + change[:-1]).tolist(), shift, loss.logarithmic)


def _scores(chances: Array) -> Array:
    """Log-probabilities, or log-odds for two classes. The floor tames a forest's zeros."""
    logs = np.log(chances.astype(np.float32) + np.float32(_FLOOR / chances.shape[1]))
    return np.asarray(logs[:, 1:] - logs[:, :1] if logs.shape[1] == 2 else logs)
