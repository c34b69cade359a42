"""Found features: crosses, ratios, differences and group statistics that explain residuals.

Candidates are screened inside each fold, on the scout's residuals. A trial only chooses how
many of each sort to take.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from automl.arrays import Array, finite, spread_rows
from automl.features import number
from automl.features.fold import Fold
from automl.features.keys import Crossed, Grouping
from automl.features.levels import encode_levels
from automl.features.matrix import Block, Node
from automl.features.scout import Atom, survey
from automl.packing import stored
from automl.table.columns import Table

_CROSSED_ATOMS = 14
_EXTENDED_PAIRS = 8
_NUMERIC_ATOMS = 10
_GROUP_ATOMS = 6
_NUMERIC_ROWS = 12_000
_BINS = 16
_MOST_CELLS = 1 << 17
_PRIOR_ROWS = 10

_OPERATIONS = {"/": np.divide, "-": np.subtract, "*": np.multiply, "+": np.add}


@stored
class Arithmetic:
    left: Node
    operation: str
    right: Node

    def __call__(self, table: Table) -> Array:
        with np.errstate(all="ignore"):
            return finite(_OPERATIONS[self.operation](self.left(table), self.right(table)))


@dataclass
class Found:
    columns: set[str]
    node: Node
    score: float


def best_ranks(fold: Fold, sort: str, count: int, dropped: frozenset[str]) -> list[int]:
    """The ranks of the best `count` finds of this sort that use no dropped column."""
    found = fold.cached(_FINDERS[sort]) if count else []
    return [rank for rank, each in enumerate(found) if not dropped & each.columns][:count]


def cross_blocks(fold: Fold, rank: int, encodings: tuple[str, ...], dense: bool) -> list[Block]:
    return encode_levels(fold, fold.cached(_cross_grouping, rank), encodings, dense)


def numeric_blocks(fold: Fold, sort: str, rank: int, dense: bool) -> list[Block]:
    return [fold.block(number.encoded(fold, fold.cached(_FINDERS[sort])[rank].node, "rank", dense))]


def _cross_grouping(fold: Fold, rank: int) -> Grouping:
    return Grouping.of(fold.cached(find_crosses)[rank].node, fold.train)


def _atom_groupings(fold: Fold) -> list[Grouping]:
    return [Grouping.of(atom.keys(fold), fold.train) for atom in _leading(fold)[:_CROSSED_ATOMS]]


def _leading(fold: Fold) -> list[Atom]:
    return [atom for atom in fold.cached(survey).atoms if atom.combines]


def find_crosses(fold: Fold) -> list[Found]:
    """Pairs of the leading atoms, and triples grown from the best pairs, the best first."""
    scouted, atoms, groupings = fold.cached(survey), _leading(fold), fold.cached(_atom_groupings)
    codes = [each.codes[scouted.rows].astype(np.int64) for each in groupings]
    residuals = _Residuals(scouted.residuals)
    scores: dict[tuple[int, ...], float] = {}
    sizes: dict[tuple[int, ...], int] = {
        (place,): len(np.unique(each)) for place, each in enumerate(codes)
    }

    def screen(candidates: Iterable[tuple[int, ...]]) -> None:
        for members in candidates:
            cells = codes[members[0]]
            for member in members[1:]:
                cells = cells * (len(groupings[member].known) | 1) + codes[member]
            score, sizes[members] = residuals.explained(cells % (_MOST_CELLS - 1))
            # A cross that splits nothing further is one of its own members again.
            parents = combinations(members, len(members) - 1)
            if sizes[members] > 1.02 * max(sizes[parent] for parent in parents):
                scores[members] = score

    places = range(len(codes))
    screen(combinations(places, 2))
    best = sorted(scores, key=lambda pair: -scores[pair])[:_EXTENDED_PAIRS]
    screen(sorted({tuple(sorted((*pair, i))) for pair in best for i in places if i not in pair}))
    return [
        Found(
            {atoms[place].column for place in members},
            Crossed([groupings[place].source for place in members]),
            scores[members],
        )
        for members in _varied(scores)
    ]


def _varied(scores: dict[tuple[int, ...], float]) -> list[tuple[int, ...]]:
    """By score, discounted for each use of a member so that one atom does not fill the list."""
    candidates = list(scores)
    if not candidates:
        return []
    values = np.array([scores[each] for each in candidates])
    values = values - min(values.min(), 0) + 1e-9
    holds = np.array([[place in each for place in range(_CROSSED_ATOMS)] for each in candidates])
    order = []
    for _ in candidates:
        pick = int(values.argmax())
        order.append(candidates[pick])
        values *= 0.9 ** (holds[:, holds[pick]].sum(axis=1) ** 2)
        values[pick] = -1
    return order


def _numeric_atoms(fold: Fold) -> dict[Atom, Node]:
    atoms = [a for a in _leading(fold) if fold.profiles[a.column].group != "flags"]
    return dict([(atom, atom.values) for atom in atoms if atom.values][:_NUMERIC_ATOMS])


def _numeric_sample(fold: Fold) -> tuple[Table, _Residuals]:
    scouted = fold.cached(survey)
    kept = spread_rows(len(scouted.rows), _NUMERIC_ROWS)
    return fold.train.take(scouted.rows[kept]), _Residuals(scouted.residuals[kept])


def find_arithmetic(fold: Fold) -> list[Found]:
    """The best ratio, difference, product or sum of each pair of the leading numbers."""
    (sample, residuals), nodes = _numeric_sample(fold), _numeric_atoms(fold)
    values = {amount: node(sample)[:, 0] for amount, node in nodes.items()}
    found = []
    for left, right in combinations(nodes, 2):
        with np.errstate(all="ignore"):
            scores = {
                sign: residuals.explained_by(finite(operation(values[left], values[right])))
                for sign, operation in _OPERATIONS.items()
            }
        sign = max(scores, key=lambda each: scores[each])
        node = Arithmetic(nodes[left], sign, nodes[right])
        found.append(Found({left.column, right.column}, node, scores[sign]))
    return sorted(found, key=lambda each: -each.score)


def find_group_statistics(fold: Fold) -> list[Found]:
    """A number's mean within each level of a category, or its distance from that mean."""
    (sample, residuals), nodes = _numeric_sample(fold), _numeric_atoms(fold)
    pairs = zip(_leading(fold), fold.cached(_atom_groupings), strict=False)
    keys = [(atom, groups) for atom, groups in pairs if atom.levels and len(groups.known) > 4]
    values = {amount: node(fold.train)[:, 0] for amount, node in list(nodes.items())[:_GROUP_ATOMS]}
    rows = fold.train.rows.searchsorted(sample.rows)
    found = []
    for (atom, groups), amount in product(keys[:_GROUP_ATOMS], values):
        means = _group_means(groups, values[amount])
        mean, of_rows = groups.lookup(means[:, None]), means[groups.codes[rows]]
        columns = {amount.column, atom.column}
        found.append(Found(columns, mean, residuals.explained_by(of_rows)))
        score = residuals.explained_by(values[amount][rows] - of_rows)
        found.append(Found(columns, Arithmetic(nodes[amount], "-", mean), score))
    return sorted(found, key=lambda each: -each.score)


def _group_means(groups: Grouping, values: Array) -> Array:
    """Missing for levels of under three rows, which would only repeat a row's own value."""
    present = ~np.isnan(values)
    size = len(groups.known) + 1
    counts = np.bincount(groups.codes[present], minlength=size)
    sums = np.bincount(groups.codes[present], values[present], size)
    return np.where(counts >= 3, sums / np.maximum(counts, 1), np.nan)


_FINDERS = {
    "crosses": find_crosses,
    "arithmetic": find_arithmetic,
    "group_statistics": find_group_statistics,
}


class _Residuals:
    def __init__(self, residuals: Array) -> None:
        centred = residuals - residuals.mean(axis=0)
        limit = 4 * centred.std(axis=0)
        self._columns = np.ascontiguousarray(np.clip(centred, -limit, limit).T)
        self._squares = (self._columns**2).sum(axis=0)

    def explained(self, cells: Array) -> tuple[float, int]:
        """How much the residuals of a cell agree with each other, and the number of cells.

        A row's product with itself is left out, so noise scores zero however fine the cells.
        """
        counts = np.bincount(cells)
        used = np.flatnonzero(counts)
        agreement = -np.bincount(cells, self._squares)[used]
        for column in self._columns:
            agreement += np.bincount(cells, column)[used] ** 2
        return float((agreement / (counts[used] + _PRIOR_ROWS)).sum()), len(used)

    def explained_by(self, values: Array) -> float:
        sample = np.sort(values[:: max(1, len(values) // 500)])
        edges = sample[np.arange(1, _BINS) * len(sample) // _BINS]
        return self.explained(edges.searchsorted(values))[0]
