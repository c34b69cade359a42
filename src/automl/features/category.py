"""Categories: the cleaning steps that decide which rows share a level."""

import re
import unicodedata

import numpy as np

from automl.arrays import Array, finite, spread_rows
from automl.features import number
from automl.features.fold import Fold
from automl.features.keys import Grouping, Level, hash_texts, places_in
from automl.features.levels import encode_levels
from automl.features.matrix import Block, Node
from automl.features.tokens import fit_terms
from automl.packing import stored
from automl.table.columns import Table
from automl.table.profile import split_parts

_PARTS = 3
_FEWEST_ROWS = 5
_MOST_CLUSTERS = 100
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")


@stored
class Normalised:
    """Levels that differ only in case, accents, spacing or punctuation become one."""

    column: str

    def __call__(self, table: Table) -> Array:
        return table.levels(self.column).derive(_normalised).take(table.codes(self.column))


def _normalised(texts: list[str]) -> Array:
    bare = (unicodedata.normalize("NFKD", text.casefold()) for text in texts)
    return hash_texts([_NOT_ALPHANUMERIC.sub("", text) or text for text in bare])


@stored
class Part:
    """One run of letters or digits of each level, as a key or as a number."""

    column: str
    place: int
    as_number: bool = False

    def __call__(self, table: Table) -> Array:
        keys, numbers = table.levels(self.column).derive(_parts)
        wanted = numbers[:, [self.place]] if self.as_number else keys[:, self.place]
        return np.asarray(wanted[table.codes(self.column)])


def _parts(texts: list[str]) -> tuple[Array, Array]:
    padded = ([*split_parts(text[:200].lower()), *[""] * _PARTS][:_PARTS] for text in texts)
    parts = [part for each in padded for part in each]
    numbers = finite(np.array([float(part) if part.isdecimal() else np.nan for part in parts]))
    return hash_texts(parts).reshape(-1, _PARTS), numbers.reshape(-1, _PARTS)


@stored
class Pooled:
    """Every level but the `frequent` ones shares a key."""

    source: Node
    frequent: Array

    def __call__(self, table: Table) -> Array:
        keys = self.source(table)
        return np.where(places_in(self.frequent, keys) < len(self.frequent), keys, np.uint64(0))


@stored
class Clustered:
    """The nearest of some typical spellings."""

    terms: Node
    centres: Array

    def __call__(self, table: Table) -> Array:
        nearness = self.terms(table) @ self.centres - (self.centres**2).sum(axis=0) / 2
        return np.asarray(nearness.argmax(axis=1), np.uint64)


def category_blocks(
    fold: Fold, column: str, cleaning: str, encodings: tuple[str, ...], dense: bool
) -> list[Block]:
    blocks = []
    if "ordinal" in encodings and fold.train.columns[column].values is not None:
        blocks.append(fold.block(number.encoded(fold, number.Values([column]), "rank", dense)))
        encodings = tuple(name for name in encodings if name != "ordinal")
    if encodings:
        blocks += encode_levels(fold, fold.cached(grouping, column, cleaning), encodings, dense)
    return blocks


def part_blocks(fold: Fold, column: str, encodings: tuple[str, ...], dense: bool) -> list[Block]:
    blocks = []
    for place in range(_PARTS):
        groups, numbers = fold.cached(part_grouping, column, place), Part(column, place, True)
        if len(groups.known) == 1:
            continue
        if len(groups.known) < 0.9 * len(fold.train):
            blocks += encode_levels(fold, groups, encodings, dense)
        if np.isnan(numbers(fold.train)).mean() < 0.5:
            blocks.append(fold.block(number.encoded(fold, numbers, "rank", dense)))
    return blocks


def part_grouping(fold: Fold, column: str, place: int) -> Grouping:
    return Grouping.of(Part(column, place), fold.train)


def grouping(fold: Fold, column: str, cleaning: str) -> Grouping:
    source: Node = Normalised(column) if cleaning == "normalised" else Level(column)
    if cleaning == "pooled":
        plain = fold.cached(grouping, column, "none")
        source = Pooled(source, plain.known[plain.counts >= _FEWEST_ROWS])
    elif cleaning == "clustered":
        source = _clustered(fold, column) or source
    return Grouping.of(source, fold.train)


def _clustered(fold: Fold, column: str) -> Node | None:
    from sklearn.cluster import KMeans

    firsts = np.sort(np.unique(fold.train.codes(column), return_index=True)[1])
    spellings = fold.train.take(firsts[spread_rows(len(firsts), 5000)])
    terms = fit_terms(spellings, column, "chars", most=1500)
    if len(spellings) < 6 or len(terms.known) < 2:
        return None
    count = min(_MOST_CLUSTERS, len(spellings) // 3)
    fitted = KMeans(count, init="random", n_init=1, max_iter=8, random_state=0).fit(
        terms(spellings)
    )
    return Clustered(terms, np.ascontiguousarray(fitted.cluster_centers_.T))
