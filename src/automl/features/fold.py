"""All that features may see of one fold. The labels of its validation rows are not here."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any

import numpy as np

from automl.arrays import Array
from automl.features.cache import BlockCache
from automl.features.matrix import Block, Node, compact, encode
from automl.task.task import Task

_MOST_SIGNALS = 8
_LEADING_SIGNALS = 3


class Fold:
    def __init__(self, task: Task, number: int, cache: BlockCache, share: float = 1.0) -> None:
        """It has `share` of the fold's training rows."""
        rows, weights = task.sample_of_train_rows(number, share)
        self._key, self.cache = (number, share), cache
        self.profiles, self.seed, self.loss = task.profiles, task.seed, task.loss
        self.places = task.places
        self.classes = len(task.target.classes)
        self.train = task.table.take(rows)
        self.valid = task.table.take(task.folds.valid_rows(number))
        self.truth, self.weights = task.truth[rows], weights
        self.strata = task.strata[rows]
        self.inner = task.folds.inner(rows, task.seed)
        """Each training row's inner fold, for cross-fitting."""
        self.forward = task.folds.forward
        """Whether a row may learn only from the inner folds before its own."""
        self.population = task.population or self.train
        """The rows that counts and ranks are learned from."""

    @property
    def nbytes(self) -> int:
        return 64 * len(self.train)

    def cached[T](self, compute: Callable[..., T], *choices: Hashable) -> T:
        """`compute(self, *choices)`, worked out once for this fold while memory lasts."""
        return self.cache.get((self._key, compute, choices), lambda: compute(self, *choices))

    def block(self, encoder: Node, train: Any = None) -> Block:
        train = encode(encoder, self.train) if train is None else compact(train)
        return Block(encoder, train, encode(encoder, self.valid) if len(self.valid) else None)

    def lenders(self) -> Array:
        """(inner folds, inner folds): whether the row's fold may learn from the column's."""
        count = int(self.inner.max()) + 1
        return np.tri(count, k=-1) if self.forward else 1 - np.eye(count)

    @cached_property
    def signal(self) -> Array:
        """The labels as a few columns of numbers, for encodings and screening to average."""
        if self.classes == 2:
            return self.truth[:, None].astype(np.float64)
        if self.classes > _MOST_SIGNALS:
            # Too many for a column each: a fixed random projection still tells them apart.
            projection = np.random.default_rng(0).normal(size=(self.classes, _MOST_SIGNALS))
            return np.asarray(projection[self.truth])
        if self.classes:
            return np.asarray(np.eye(self.classes)[self.truth])
        values = self.loss.link(self.truth)
        if self.loss.objective == "l1":
            values = np.clip(values, *np.quantile(values, [0.005, 0.995]))
        return np.asarray((values[:, None] - values.mean()) / (values.std() or 1))

    @cached_property
    def _signals_by_variance(self) -> Array:
        return np.argsort(-self.signal.var(axis=0), kind="stable")

    def leading_signals(self, rows: Array) -> Array:
        """For these training rows, the few that vary most, in that order."""
        return np.asarray(self.signal[np.ix_(rows, self._signals_by_variance[:_LEADING_SIGNALS])])
