"""What each choice bought, from pairs of trials that differ in that choice alone.

A mean over whichever trials happened to use an option would mostly measure what else those
trials had, so it is never used.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from automl.arrays import Array
from automl.search.history import Record

_CHOICES = ("trees", "dense", "clean.", "feature.", "place.", "found.", "target.")
_ERROR_RATE = 0.05


@dataclass
class Verdict:
    parameter: str
    options: list[Any]
    """Those that any trial has tried."""
    winner: Any = None
    """None where there is no evidence. For a switch, True or False."""
    leader: Any = None
    against: Any = None
    margin: float | None = None
    """By how much the leader's score is better than that option's."""
    low: float | None = None
    high: float | None = None
    pairs: int = 0


def verdicts(records: Sequence[Record], maximise: bool) -> list[Verdict]:
    """Decided choices first. Intervals hold jointly, at 95%, over all the comparisons made."""
    tried: dict[str, dict[Any, None]] = defaultdict(dict)
    for record in records:
        for name, value in record.point.items():
            if name.startswith(_CHOICES):
                tried[name][value] = None
    gaps: dict[str, dict[tuple[Any, Any], list[Array]]] = defaultdict(lambda: defaultdict(list))
    for name, first, second in _pairs([record for record in records if record.fold_scores]):
        gap = (np.array(first.fold_scores) - second.fold_scores) * (1 if maximise else -1)
        gaps[name][first.point[name], second.point[name]].append(gap)
        gaps[name][second.point[name], first.point[name]].append(-gap)
    comparisons = sum(map(len, gaps.values())) // 2
    judged = [_judge(name, [*options], gaps[name], comparisons) for name, options in tried.items()]
    return sorted(judged, key=lambda each: (each.winner is None, -(each.margin or -1)))


def _pairs(records: Sequence[Record]) -> Iterator[tuple[str, Record, Record]]:
    """Trials that agree once one parameter is masked share a bucket; only they are compared."""
    buckets = defaultdict(list)
    for record in records:
        whole = sum(map(hash, record.point.items()))
        for name, value in record.point.items():
            if name.startswith(_CHOICES):
                key = (name, record.share, len(record.fold_scores), whole - hash((name, value)))
                buckets[key].append(record)
    for (name, *_), alike in buckets.items():
        for first, second in combinations(alike, 2):
            if [
                n for n in first.point | second.point if first.point.get(n) != second.point.get(n)
            ] == [name]:
                yield name, first, second


def _judge(
    name: str, options: list[Any], gaps: dict[tuple[Any, Any], list[Array]], comparisons: int
) -> Verdict:
    """The leader is beaten by nothing, and is set against the option that it beats most surely."""
    measured = {pair: _interval(np.mean(each, axis=0), comparisons) for pair, each in gaps.items()}
    beaten = {loser for (_, loser), (margin, _) in measured.items() if margin > 0}
    leading = [pair for pair in measured if pair[0] not in beaten] or [*measured]
    if not leading:
        return Verdict(name, options)
    leader, rival = max(leading, key=lambda pair: measured[pair][0] - measured[pair][1])
    margin, reach = measured[leader, rival]
    low, high = (margin - reach, margin + reach) if np.isfinite(reach) else (None, None)
    winner = leader if margin > reach else None
    return Verdict(
        name, options, winner, leader, rival, margin, low, high, len(gaps[leader, rival])
    )


def _interval(by_fold: Array, comparisons: int) -> tuple[float, float]:
    """A mean gap, and how far its interval reaches: Student's t with Bonferroni's correction."""
    from scipy.special import stdtrit

    by_fold = by_fold[np.isfinite(by_fold)]
    folds = len(by_fold)
    if folds < 2:
        return float(by_fold.sum()), np.inf
    # Folds share most of their training rows; Nadeau and Bengio's second term allows for that.
    error = by_fold.std(ddof=1) * np.sqrt(1 / folds + 1 / (folds - 1))
    return float(by_fold.mean()), float(
        error * stdtrit(folds - 1, 1 - _ERROR_RATE / 2 / comparisons)
    )


def concerns(parameter: str, column: str) -> bool:
    return parameter.removeprefix("clean.").partition(".")[2] == column
