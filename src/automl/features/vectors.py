"""Embeddings of texts and images: their principal components, and a cross-fitted linear score."""

import numpy as np

from automl.arrays import Array, spread_rows
from automl.features.fold import Fold
from automl.features.matrix import Block
from automl.features.text import Projected, linear_score
from automl.packing import stored
from automl.table.columns import Table

ENCODINGS = ("embedding", "embedding_score")

_WIDTH = {False: 24, True: 96}


@stored
class Vectors:
    column: str
    centre: Array

    def __call__(self, table: Table) -> Array:
        vectors = table.levels(self.column).vectors
        if vectors is None:
            raise TypeError(f"column {self.column!r} has not been embedded")
        return np.asarray(vectors[table.codes(self.column)] - self.centre)


def vector_blocks(fold: Fold, column: str, encoding: str, dense: bool) -> list[Block]:
    sample = Vectors(column, np.zeros(1, np.float32))(
        fold.train.take(spread_rows(len(fold.train), 5000))
    )
    centred = Vectors(column, sample.mean(axis=0))
    if encoding == "embedding_score":
        return [linear_score(fold, centred, centred(fold.train))]
    variances, directions = np.linalg.eigh(np.cov(sample, rowvar=False))
    directions = directions[:, ::-1][:, : _WIDTH[dense]] / (np.sqrt(variances[-1]) or 1)
    return [fold.block(Projected(centred, directions.astype(np.float32), np.zeros(1, np.float32)))]
