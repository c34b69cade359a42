"""The final ensemble: its members, blend or stack, labels' decision, and honest estimate."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from timeit import timeit

import numpy as np

from automl.arrays import Array, spread_rows
from automl.ensemble.blend import METRIC_ROWS, average, blender, thinned
from automl.ensemble.combiners import Blend, Combiner, fit_stack
from automl.task.decision import Decision
from automl.task.task import Judge
from automl.trial.candidate import Candidate

_UNITS = 400
_RESAMPLED_CELLS = 1_500_000
_CUSTOM_RESAMPLES = 24
_CUSTOM_CHOICES = 4
"""Choosing a blend asks a user's metric about a hundred times, so few resamples do."""
_Z95 = 1.96
_MOST_WIDENING = 1.15


@dataclass
class Estimate:
    value: float
    low: float
    high: float


@dataclass
class Ensemble:
    members: list[Candidate]
    blend: Blend
    combiner: Combiner
    decision: Decision | None
    predictions: Array
    """Out of fold; a stack's are cross-validated again."""
    score: float
    """Of those predictions, before the correction for choosing among trials."""
    estimate: Estimate
    warnings: list[str]


class Selection:
    """Blend weights averaged over bootstrap resamples of the rows.

    Averaging steadies the weights on small tables, and the rows that each resample leaves out
    show how much of the blend's score is owed to having chosen it on the same rows.
    """

    def __init__(
        self, judge: Judge, candidates: Sequence[Candidate], row_seconds: float | None = None
    ) -> None:
        """With `row_seconds`, the members together predict one row within that time."""
        candidates = candidates if row_seconds is None else _quick_enough(candidates, row_seconds)
        self._judge, self._candidates = judge, candidates
        self._ensemble: Ensemble | None = None
        self._units = judge.task.folds.resampling_units(_UNITS)
        self._draws = _draw_units(judge, int(self._units.max()) + 1, candidates[0].predictions.size)
        chosen_on = self._draws[:_CUSTOM_CHOICES] if judge.metric.custom else self._draws
        predictions = [each.predictions for each in candidates]
        self._resampled = blender(judge, predictions).resampled(self._units, chosen_on)
        weights = thinned(judge, predictions, self._resampled.mean(axis=0))
        order = [place for place in np.argsort(-weights, kind="stable") if weights[place]]
        self.members = [candidates[place] for place in order]
        self.weights: list[float] = weights[order].tolist()
        while row_seconds and self.members[1:] and self._row_seconds() > row_seconds:
            self.drop_dearest()

    def _row_seconds(self) -> float:
        return sum(member.row_seconds for member in self.members)

    @staticmethod
    def seconds(judge: Judge, predictions: Array) -> float:
        """How long choosing and estimating will take."""
        if not judge.metric.custom:
            return 0.1 + 4e-7 * predictions.size + 4e-6 * len(predictions)
        few = spread_rows(len(predictions), METRIC_ROWS)
        on_few = timeit(lambda: judge.score(predictions[few], few), number=2) / 2
        return 450 * on_few + 80 * timeit(lambda: judge.score(predictions), number=1)

    def restore(self, members: list[Candidate], weights: list[float], estimate: Estimate) -> None:
        """Go back to an earlier run's choice, with the estimate that it had."""
        self.members, self.weights = members, weights
        self._ensemble = replace(self._combine(), estimate=estimate)

    def drop_dearest(self) -> None:
        """Drop the member that gives least for the time that it takes to predict."""
        worth = [
            w / (m.row_seconds + 1e-4) for m, w in zip(self.members, self.weights, strict=True)
        ]
        self.keep({m.number for m in self.members} - {self.members[int(np.argmin(worth))].number})

    def keep(self, numbers: set[int]) -> None:
        """Narrow the members to those trials."""
        kept = [
            (m, w) for m, w in zip(self.members, self.weights, strict=True) if m.number in numbers
        ]
        self._ensemble = None
        self.members = [member for member, _ in kept]
        self.weights = [weight / sum(w for _, w in kept) for _, weight in kept]

    def ensemble(self) -> Ensemble:
        self._ensemble = self._ensemble or self._combine()
        return self._ensemble

    def _combine(self) -> Ensemble:
        judge = self._judge
        blend = Blend(self.weights, judge.loss.logarithmic)
        predictions = [member.predictions for member in self.members]
        blended, warnings = blend(predictions), []
        try:
            combiner, combined = _stack_if_better(judge, predictions, blend, blended)
        except Exception as error:
            combiner, combined = blend, blended
            warnings.append(f"the stack failed ({error!r}), so the blend is used")
        decision, decided = (
            _decide(judge, combined) if judge.metric.needs_labels else (None, combined)
        )
        score = judge.score(decided)
        estimate = self._estimate(score, self._optimism(blended), decided)
        return Ensemble(
            self.members, blend, combiner, decision, combined, score, estimate, warnings
        )

    def _optimism(self, blended: Array) -> float:
        """What the blend scores on left-out rows, beyond a blend chosen without them."""
        judge, gaps = self._judge, []
        for draw, weights in zip(self._draws, self._resampled, strict=False):
            rows = np.flatnonzero(draw[self._units] == 0)
            if len(rows) > 1:
                used = np.flatnonzero(weights).tolist()
                unseen = average(
                    judge.loss, [self._candidates[i].predictions[rows] for i in used], weights[used]
                )
                gaps.append(judge.score(blended[rows], rows) - judge.score(unseen, rows))
        gaps = [gap for gap in gaps if np.isfinite(gap)]
        optimism = float(np.mean(gaps)) if gaps else 0.0
        return optimism if judge.metric.error(optimism) < 0 else 0.0

    def _estimate(self, score: float, optimism: float, decided: Array) -> Estimate:
        everyone = np.arange(len(self._units))
        resamples = (np.repeat(everyone, draw[self._units]) for draw in self._draws)
        scores = [self._judge.score(decided[rows], rows) for rows in resamples]
        scores = [score for score in scores if np.isfinite(score)]
        margin = _Z95 * float(np.std(scores, ddof=1)) if len(scores) > 1 else 0.0
        # The correction is itself uncertain, by about its own size.
        margin = min(float(np.hypot(margin, optimism)), _MOST_WIDENING * margin)
        value, (low, high) = score - optimism, self._judge.metric.bounds
        return Estimate(value, max(low, value - margin), min(high, value + margin))


def _quick_enough(candidates: Sequence[Candidate], row_seconds: float) -> list[Candidate]:
    """Those within the time, or else the quickest. Runs without a limit did not time theirs."""
    timed = [each for each in candidates if each.row_seconds] or candidates
    most = max(row_seconds, min(each.row_seconds for each in timed))
    return [each for each in timed if each.row_seconds <= most]


def _draw_units(judge: Judge, units: int, cells: int) -> Array:
    """(resamples, units): how often each is drawn. Large tables get fewer resamples."""
    most = _CUSTOM_RESAMPLES if judge.metric.custom else 150
    resamples = int(np.clip(_RESAMPLED_CELLS // cells, 12, most))
    return np.random.default_rng(judge.task.seed).multinomial(units, [1 / units] * units, resamples)


def _nested_splits(judge: Judge) -> Iterator[tuple[Array, Array]]:
    """Rows to learn from and rows to apply to. Forward folds learn only from the past."""
    for part, rows in enumerate(judge.parts):
        others = judge.part_of < part if judge.task.folds.forward else judge.part_of != part
        if others.any():
            yield np.flatnonzero(others), rows


def _nested(judge: Judge, start: Array, learned: Callable[[Array, Array], Array]) -> Array:
    result = start.copy()
    for train, rows in _nested_splits(judge):
        result[rows] = learned(train, rows)
    return result


def _wins(
    judge: Judge, challenger: Array, holder: Array, error: Callable[[Array, Array], float]
) -> bool:
    """Whether it is better by a standard error, judged on blocks of independent rows."""
    units = judge.task.folds.resampling_units(20)
    blocks = [np.flatnonzero(units != unit) for unit in range(int(units.max()) + 1)]
    if len(blocks) < 2:
        return False
    # The jackknife: each gain leaves one block out.
    gains = np.array([error(holder[rows], rows) - error(challenger[rows], rows) for rows in blocks])
    return bool(gains.mean() > gains.std() * (len(gains) - 1) ** 0.5)


def _stack_if_better(
    judge: Judge, predictions: list[Array], blend: Blend, blended: Array
) -> tuple[Combiner, Array]:
    def stacked(train: Array, rows: Array) -> Array:
        stack = fit_stack(judge, predictions, blend, train)
        return judge.task.final(
            stack([each[rows] for each in predictions]), judge.task.folds.scored[rows]
        )

    nested = _nested(judge, blended, stacked)
    if not _wins(judge, nested, blended, judge.mean_loss):
        return blend, blended
    return fit_stack(judge, predictions, blend, np.arange(len(blended))), nested


def _decide(judge: Judge, probabilities: Array) -> tuple[Decision, Array]:
    """The decision to use, and the labels that it gives to rows it was not tuned on."""

    def decided(train: Array, rows: Array) -> Array:
        return judge.tuned_decision(probabilities[train], train)(probabilities[rows])

    plain = judge.plain_decision(probabilities)
    nested = _nested(judge, plain, decided)
    if judge.metric.error(judge.score(nested)) < judge.metric.error(judge.score(plain)):
        return judge.tuned_decision(probabilities), nested
    return judge.plain_decision, plain
