"""Keys: anything category-like as one 64-bit hash a row.

Hashes need no shared dictionary, so new rows are keyed on their own, a cross of two keys is one
more key, and a saved model holds none of the training table's texts.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from xxhash import xxh3_64_intdigest

from automl.arrays import Array
from automl.features.matrix import Node
from automl.packing import stored
from automl.table.columns import Table

_ODD = np.uint64(0x9E3779B97F4A7C15)


def hash_texts(texts: list[str]) -> Array:
    hashes = (xxh3_64_intdigest(text.encode(errors="replace")) for text in texts)
    return np.fromiter(hashes, np.uint64, len(texts))


def mix(first: Array, second: Array) -> Array:
    """One key for each ordered pair of keys."""
    mixed: Array = (first ^ (first >> np.uint64(31))) * _ODD + second
    return mixed


def places_in(known: Array, keys: Array) -> Array:
    """Each key's place in the sorted `known`, or `len(known)` where it is not there."""
    if not len(known):
        return np.zeros(len(keys), np.intp)
    places = known.searchsorted(keys)
    places[known.take(places, mode="clip") != keys] = len(known)
    return places


@stored
class Level:
    column: str

    def __call__(self, table: Table) -> Array:
        return table.levels(self.column).derive(hash_texts).take(table.codes(self.column))


@stored
class Exact:
    """Each distinct value as a level."""

    source: Node

    def __call__(self, table: Table) -> Array:
        values = self.source(table)[:, 0].astype(np.float64)
        # Adding zero turns -0.0 into 0.0; NaN has many bit patterns, and gets one.
        bits = np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)
        return mix(bits, bits >> np.uint64(47))


@stored
class Crossed:
    sources: list[Node]

    def __call__(self, table: Table) -> Array:
        keys: Array = self.sources[0](table)
        for source in self.sources[1:]:
            keys = mix(keys, source(table))
        return keys


@stored
class Lookup:
    """A row of `entries` for each known key, and the last row for every other."""

    source: Node
    known: Array
    entries: Array

    def __call__(self, table: Table) -> Array:
        return self.entries.take(places_in(self.known, self.source(table)), axis=0)


@dataclass
class Grouping:
    """The training rows of a fold, grouped by a key."""

    source: Node
    known: Array
    codes: Array
    counts: Array

    @classmethod
    def of(cls, source: Node, train: Table) -> Grouping:
        # Hashing the rows and sorting only the levels is several times quicker than `np.unique`.
        codes, known = pd.factorize(source(train), sort=True)
        return cls(source, known, codes.astype(np.int32), np.bincount(codes))

    @property
    def nbytes(self) -> int:
        return self.known.nbytes + self.codes.nbytes + self.counts.nbytes

    def lookup(self, entries: Array) -> Lookup:
        return Lookup(self.source, self.known, entries)
