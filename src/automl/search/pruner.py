"""Stops a trial that trails its family's best on the same rows and adds nothing to the blend."""

import numpy as np
from optuna import Study
from optuna.pruners import BasePruner
from optuna.trial import FrozenTrial

from automl.arrays import Array
from automl.ensemble.blend import average
from automl.search.standings import Standings
from automl.task.task import Judge

_TRIAL_WEIGHT = 0.1
_FAR_BEHIND, _CLEAR_GAIN = 0.4, 0.02
"""Shares of the blend's loss."""


class PairedPruner(BasePruner):
    """Optuna's own pruners see one number a fold. Pairing rows decides after the first."""

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._hopeless: set[int] = set()

    def prune(self, study: Study, trial: FrozenTrial) -> bool:
        return trial.number in self._hopeless

    def weigh(
        self,
        number: int,
        family: str,
        rows: Array,
        predictions: Array,
        standings: Standings,
        is_dear: bool,
    ) -> bool:
        """Take the evidence of a trial's folds so far, and return whether it is hopeless.

        A family's first trial is spared unless it `is_dear`: later moves need it as a parent.
        """
        if standings.predictions is None:
            return False
        blend = standings.predictions[rows]
        mixed = average(self._judge.loss, [blend, predictions], [1 - _TRIAL_WEIGHT, _TRIAL_WEIGHT])
        alone, with_it, without = (self._losses(each, rows) for each in (predictions, mixed, blend))
        harm = _excess(with_it, without)
        champion, done = standings.champions.get(family), len(rows) / len(self._judge.truth)
        if is_dear and _is_out_of_the_running(alone.mean(), with_it.mean(), without.mean()):
            hopeless = True
        elif champion is None:
            hopeless = is_dear and harm > 1
        else:
            deficit = _excess(alone, self._losses(champion.predictions[rows], rows))
            hopeless = deficit > 1 - 1.5 * done and harm > (-0.5 if is_dear else 0)
        if hopeless:
            self._hopeless.add(number)
        return hopeless

    def _losses(self, predictions: Array, rows: Array) -> Array:
        """Each row's, weighted. A user's metric has only one for all the rows."""
        judge = self._judge
        if judge.metric.custom:
            return np.array([judge.mean_loss(predictions, rows)])
        return np.asarray(judge.loss.rows(judge.truth[rows], predictions) * judge.weights[rows])


def _is_out_of_the_running(alone: float, with_it: float, without: float) -> bool:
    """Far behind the blend, and of little help to it, even if it should lead its family."""
    is_far_behind = alone - without > _FAR_BEHIND * abs(without)
    return is_far_behind and without - with_it < _CLEAR_GAIN * abs(without)


def _excess(losses: Array, rivals: Array) -> float:
    """By how many standard errors `losses` are worse. A single gap counts as a small one."""
    gaps = losses - rivals
    if len(gaps) == 1:
        return 0.5 * float(np.sign(gaps[0]))
    return float(gaps.mean() / (gaps.std() / len(gaps) ** 0.5 + 1e-300))
