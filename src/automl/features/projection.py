"""Principal components and cluster distances of the leading numeric columns."""

import numpy as np

from automl.arrays import Array, spread_rows, squared_distances
from automl.features import number
from automl.features.fold import Fold
from automl.features.matrix import Block, Node
from automl.features.scout import survey
from automl.features.text import Projected
from automl.packing import stored
from automl.table.columns import Table

_PCA_COLUMNS = 300
_CLUSTER_COLUMNS = 8


@stored
class Distances:
    source: Node
    centres: Array

    def __call__(self, table: Table) -> Array:
        return np.asarray(np.sqrt(squared_distances(self.source(table), self.centres)))


def _leading_numbers(fold: Fold, most: int, dropped: frozenset[str]) -> tuple[Node, Array] | None:
    """The most important numeric columns on one scale, and a sample of their training rows."""
    ranked = fold.cached(survey).column_importance()
    names = [
        name
        for name in ranked
        if fold.profiles[name].group in ("numbers", "flags") and name not in dropped
    ]
    if len(names) < 2:
        return None
    scaled = number.encoded(fold, number.Values(names[:most]), "robust", dense=True)
    return scaled, scaled(fold.train.take(spread_rows(len(fold.train), 5000)))


def pca_blocks(fold: Fold, count: int, dropped: frozenset[str]) -> list[Block]:
    if (leading := _leading_numbers(fold, _PCA_COLUMNS, dropped)) is None:
        return []
    scaled, sample = leading
    variances, directions = np.linalg.eigh(np.cov(sample, rowvar=False))
    directions = directions[:, ::-1][:, :count] / (np.sqrt(variances[-1]) or 1)
    return [fold.block(Projected(scaled, directions, -sample.mean(axis=0) @ directions))]


def cluster_blocks(fold: Fold, count: int, dropped: frozenset[str], dense: bool) -> list[Block]:
    if (leading := _leading_numbers(fold, _CLUSTER_COLUMNS, dropped)) is None:
        return []
    scaled, sample = leading
    distances = Distances(scaled, cluster_centres(sample, count))
    return [fold.block(number.encoded(fold, distances, "standard", dense))]


def cluster_centres(sample: Array, count: int) -> Array:
    from sklearn.cluster import KMeans

    count = min(count, len(np.unique(sample, axis=0)))
    return np.asarray(
        KMeans(count, n_init=1, max_iter=15, random_state=0).fit(sample).cluster_centers_
    )
