"""Encodings of a grouping. Categories, binned numbers, date parts and crosses all use them."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from automl.arrays import Array
from automl.features.fold import Fold
from automl.features.keys import Grouping
from automl.features.matrix import Block, Node, Sparse
from automl.packing import stored
from automl.table.columns import Table

ENCODINGS = ("native", "onehot", "ordinal", "count", "target")

MOST_TREE_INDICATORS = 24


@stored
class Indicators:
    """One column for each of the codes 1 to `width`."""

    source: Node
    width: int
    is_sparse: bool

    def __call__(self, table: Table) -> Array | Sparse:
        codes = self.source(table)
        if self.is_sparse:
            return sparse_indicators(codes, [self.width])
        return (codes == np.arange(1, self.width + 1)).astype(np.float32)


def sparse_indicators(codes: Array, widths: Sequence[int] | Array) -> Sparse:
    """Columns of codes as one-hot columns, with no column for 0 or for a code past its width."""
    present = (codes > 0) & (codes <= widths)
    columns = (codes + (np.cumsum(widths) - widths - 1))[present].astype(np.int32)
    starts = np.concatenate([[0], present.sum(axis=1).cumsum()]).astype(np.int32)
    ones = np.ones(len(columns), np.float32)
    return sparse.csr_array((ones, columns, starts), (len(codes), int(np.sum(widths))))


def encode_levels(
    fold: Fold, groups: Grouping, encodings: Sequence[str], dense: bool
) -> list[Block]:
    """The blocks for those of `encodings` that are in `ENCODINGS`."""
    blocks = []
    if "native" in encodings or "onehot" in encodings:
        entries: Array = _by_frequency(groups).astype(np.int32)
        codes = groups.lookup(entries)
        if "native" in encodings:
            blocks.append(fold.block(codes, entries[groups.codes]))
        if "onehot" in encodings:
            width = len(groups.known) if dense else min(len(groups.known), MOST_TREE_INDICATORS)
            blocks.append(fold.block(Indicators(codes, width, dense)))
    if "count" in encodings and fold.population is not fold.train:
        wider = Grouping.of(groups.source, fold.population)
        entries, counts = _count(fold, wider)
        blocks.append(fold.block(wider.lookup(standardised(entries, counts))))
        encodings = [name for name in encodings if name != "count"]
    numeric = [_NUMERIC[name](fold, groups) for name in encodings if name in _NUMERIC]
    if numeric:
        entries, train = (np.hstack(part, dtype=np.float32) for part in zip(*numeric, strict=True))
        if dense:
            entries, train = standardised(entries, train), standardised(train, train)
        blocks.append(fold.block(groups.lookup(entries), train))
    return blocks


def standardised(values: Array, like: Array) -> Array:
    """Within the range of `like`. Among even counts, a new level's is hundreds of spreads away."""
    spread, within = like.std(axis=0), np.clip(values, like.min(axis=0), like.max(axis=0))
    scaled: Array = (within - like.mean(axis=0)) / np.where(spread > 1e-6, spread, np.inf)
    return scaled.astype(np.float32)


def target_means(fold: Fold, groups: Grouping) -> tuple[Array, Array]:
    """How far each level's mean label lies from the overall mean, shrunk where rows are few.

    Returns the entries for new rows, and the training rows' own values. Those are made from the
    other inner folds alone, the overall mean and the shrinkage included.
    """
    lenders = np.vstack([fold.lenders(), np.ones(int(fold.inner.max()) + 1)])
    levels, cells = len(groups.known) + 1, fold.inner * (len(groups.known) + 1) + groups.codes

    def lent(values: Array) -> Array:
        sums = np.bincount(cells, values, lenders.shape[1] * levels).reshape(-1, levels)
        return np.asarray(lenders @ sums)

    sizes = lent(fold.weights)
    means = []
    for signal in fold.signal.T:
        weighted = fold.weights * signal
        squares = lenders @ np.bincount(fold.inner, weighted * signal)
        means.append(_shrunk_means(sizes, lent(weighted), squares[:, None]))
    entries = np.column_stack([each[-1] for each in means])
    return entries, np.column_stack([each.take(cells) for each in means])


def _shrunk_means(sizes: Array, sums: Array, squares: Array) -> Array:
    """Each row is its own problem. Shrinkage is the variance within levels over that between."""
    total = np.maximum(sizes.sum(axis=1, keepdims=True), 1e-9)
    overall = sums.sum(axis=1, keepdims=True) / total
    excess = sums - overall * sizes
    present = sizes > 1e-9
    levels = present.sum(axis=1, keepdims=True)
    between = (excess * excess / np.maximum(sizes, 1e-9)).sum(axis=1, keepdims=True)
    within = np.maximum(squares - total * overall**2 - between, 0) / np.maximum(total - levels, 1)
    spread = np.maximum(between - (levels - 1) * within, 1e-9) / total
    return np.asarray(excess * present / (sizes + np.clip(within / spread, 0.5, 20)))


def _by_frequency(groups: Grouping) -> Array:
    """Codes from 1 for the commonest level, with 0 in the entry for unseen ones."""
    entries = np.zeros((len(groups.known) + 1, 1))
    entries[np.argsort(-groups.counts, kind="stable"), 0] = np.arange(1, len(groups.known) + 1)
    return entries


def _ordinal(fold: Fold, groups: Grouping) -> tuple[Array, Array]:
    entries = _by_frequency(groups)
    entries[-1] = len(entries)
    return entries, entries[groups.codes]


def _count(fold: Fold, groups: Grouping) -> tuple[Array, Array]:
    # A training row counts itself, so a row of an unseen level counts as one too.
    entries = np.log(np.append(groups.counts, 1))[:, None]
    return entries, entries[groups.codes]


_NUMERIC = {"ordinal": _ordinal, "count": _count, "target": target_means}
