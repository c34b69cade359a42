"""Which rows each fold trains on and is scored on."""

import heapq
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from automl.arrays import Array
from automl.errors import InputError

ALL_ROWS = -1
"""The "fold" that trains on every row and is scored on none."""

_MANY_ROWS, _MANY_CELLS, _FEW_ROWS = 1_000_000, 5_000_000, 100_000
_SCORED_ROWS, _SCORED_CELLS = 200_000, 3_000_000
_SCORED_MINORITY = 2000
_INNER_FOLDS = 5
_INNER_PERIODS = 20


@dataclass
class Folds:
    description: str
    assignment: Array
    """The fold that scores each row, or -1 for a row that is only trained on."""
    groups: Array | None = None
    times: Array | None = None
    """Each row's rank among the distinct times, for folds that run forward."""
    trainable: Array | None = None
    """The rows that pass the user's filter. The others are only scored."""

    @property
    def count(self) -> int:
        return int(self.assignment.max()) + 1

    @property
    def forward(self) -> bool:
        return self.times is not None

    @property
    def is_one_sample(self) -> bool:
        """Whether the one fold's model has seen nearly all that a refit would."""
        return (
            self.count == 1 and not self.forward and len(self.scored) < 0.35 * len(self.assignment)
        )

    @cached_property
    def scored(self) -> Array:
        """The rows that have an out-of-fold prediction."""
        return np.flatnonzero(self.assignment >= 0)

    def valid_rows(self, fold: int) -> Array:
        return np.flatnonzero((self.assignment == fold) & (fold != ALL_ROWS))

    def train_rows(self, fold: int) -> Array:
        usable = np.ones(len(self.assignment), bool) if self.trainable is None else self.trainable
        if fold != ALL_ROWS:
            usable = usable & (self.assignment < fold if self.forward else self.assignment != fold)
            if self.groups is not None:
                usable &= ~np.isin(self.groups, self.groups[self.assignment == fold])
        return np.flatnonzero(usable)

    def last_alone(self) -> Folds:
        """These folds with only the last one scored."""
        is_last = self.assignment == self.count - 1
        description = f"{is_last.sum():,} rows, one of {self.description}"
        return replace(self, description=description, assignment=is_last.astype(np.int64) - 1)

    def train_only_on(self, trainable: Array | None) -> None:
        self.trainable = trainable
        if any(len(self.train_rows(fold)) < 2 for fold in range(self.count)):
            raise InputError(
                "A fold has no rows left to train on. Loosen train_filter if there is one. A fold "
                "never trains on a group that it is scored on: for series that go on, use --time "
                "without --group."
            )

    def inner(self, rows: Array, seed: int) -> Array:
        """Folds within `rows` for cross-fitting: by time or group where these folds are.

        They never depend on a label, so a row's label cannot reach its own encoding.
        """
        if self.times is not None:
            return _equal_periods(self.times[rows], _INNER_PERIODS)
        units = rows if self.groups is None else self.groups[rows]
        distinct, unit = np.unique(units, return_inverse=True)
        return (np.random.default_rng(seed).permutation(len(distinct)) % _INNER_FOLDS)[unit]

    def resampling_units(self, most: int) -> Array:
        """For each scored row, one of at most `most` blocks that are roughly independent."""
        # A single period has no blocks of time, and can be resampled only by its rows.
        if self.times is not None and np.ptp(self.times[self.scored]):
            return _equal_periods(self.times[self.scored], min(most, 30))
        units = self.scored if self.groups is None else self.groups[self.scored]
        distinct, unit = np.unique(units, return_inverse=True)
        return (np.random.default_rng(0).permutation(len(distinct)) % most)[unit]


def default_count(rows: int) -> int:
    """Small tables are cheap to fit, and gain most from a larger training share."""
    return min(8 if rows < 3000 else 5 if rows < _FEW_ROWS else 3, rows // 2)


def count_for_one(truth: Array) -> int | None:
    """Where predicting every row would take longer than the fits, one fold of this many is scored.

    It has rows enough to score on, and enough of them outside the largest class.
    """
    rows, is_class = len(truth), np.issubdtype(truth.dtype, np.integer)
    sizes = np.bincount(truth) if is_class else np.zeros(1, int)
    if rows < _MANY_ROWS and (rows < _FEW_ROWS or rows * len(sizes) < _MANY_CELLS):
        return None
    scored = min(_SCORED_ROWS, _SCORED_CELLS // len(sizes))
    return max(3, min(rows // scored, int(rows - sizes.max()) // _SCORED_MINORITY))


def stratified(strata: Array, count: int, seed: int) -> Folds:
    """Deals rows out in order of their class or value, so that every fold gets its share."""
    _require(len(strata), count, "rows")
    random = np.random.default_rng(seed)
    order = np.lexsort((random.random(len(strata)), strata))
    deals = random.permuted(np.tile(np.arange(count), (-(-len(strata) // count), 1)), axis=1)
    # A fixed cycle splits even the rarest class; amounts need no such care, and shuffle.
    is_class = np.issubdtype(strata.dtype, np.integer)
    assignment = np.empty(len(strata), np.int64)
    assignment[order] = np.arange(len(strata)) % count if is_class else deals.ravel()[: len(strata)]
    return Folds(f"{count} stratified folds", assignment)


def grouped(groups: Array, strata: Array, count: int, seed: int, name: str) -> Folds:
    """Gives each group, largest first, to the fold with the fewest rows."""
    sizes = np.bincount(groups)
    _require(len(sizes), count, f"groups in {name!r}")
    luck = np.random.default_rng(seed).random(len(sizes))
    loads = [(0, fold) for fold in range(count)]
    fold_of = np.empty(len(sizes), np.int64)
    for group in np.lexsort((luck, np.bincount(groups, strata) / sizes, -sizes)).tolist():
        load, fold = loads[0]
        fold_of[group] = fold
        heapq.heapreplace(loads, (load + int(sizes[group]), fold))
    return Folds(f"{count} folds grouped by {name!r}", fold_of[groups], groups)


def forward(
    times: Array, groups: Array | None, count: int, name: str, by_period: Array | None
) -> Folds:
    """Scores the later half of the rows in periods, each trained on all that came before.

    A panel brings its own periods, `by_period`.
    """
    ranks = np.unique(times, return_inverse=True)[1]
    if by_period is None:
        _require(int(ranks.max()) + 1, count + 1, f"distinct times in {name!r}")
        later = ranks >= np.clip(np.median(ranks), 1, ranks.max() + 1 - count)
        periods = _equal_periods(ranks[later], count)
    else:
        later = by_period >= 0
        periods = np.unique(by_period[later], return_inverse=True)[1]
    assignment = np.full(len(ranks), -1)
    assignment[later] = periods
    return Folds(f"{assignment.max() + 1} folds forward in {name!r}", assignment, groups, ranks)


def given(labels: Array, groups: Array | None, name: str) -> Folds:
    """The user's own folds. `labels` are numbers, with -1 for rows that are never scored."""
    scored = labels >= 0
    assignment = np.full(len(labels), -1)
    assignment[scored] = np.unique(labels[scored], return_inverse=True)[1]
    if not scored.any() or len(np.unique(assignment)) < 2 or assignment.max() >= 100:
        raise InputError(
            f"The fold column {name!r} must hold from 2 to 100 different values, "
            f"but has {len(np.unique(assignment)):,}. Check --fold-column."
        )
    return Folds(f"{assignment.max() + 1} folds from {name!r}", assignment, groups)


def _equal_periods(ranks: Array, count: int) -> Array:
    """Consecutive periods of about equal size, numbered from 0. Equal times stay together."""
    before = np.searchsorted(np.sort(ranks), ranks)
    return np.unique(before * count // len(ranks), return_inverse=True)[1]


def _require(available: int, needed: int, what: str) -> None:
    if available < needed:
        raise InputError(
            f"These folds need {needed} {what}, but there are {available}. Lower --folds."
        )
