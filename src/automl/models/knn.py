"""k nearest neighbours. The model is its encoded training rows."""

from typing import ClassVar

import numpy as np

from automl.arrays import Array, one_hot, spread_rows, squared_distances
from automl.features.matrix import Matrix
from automl.models.family import Family, Model, Params, Range, Shape, Training
from automl.models.inputs import Flattener, in_chunks
from automl.models.stages import Stages
from automl.packing import stored

_MOST_ROWS = 30_000


@stored
class NeighboursModel(Model):
    flatten: Flattener
    points: Array
    labels: Array
    weights: Array
    count: int
    power: float

    def predict(self, matrix: Matrix) -> Array:
        return in_chunks(self._vote, _on_grid(self.flatten(matrix)))

    def _vote(self, points: Array) -> Array:
        distances = squared_distances(points, self.points)
        nearest = np.argpartition(distances, self.count - 1, axis=1)[:, : self.count]
        near = np.take_along_axis(distances, nearest, axis=1)
        votes = self.weights[nearest] * (near + 0.1 * near.mean(axis=1, keepdims=True) + 1e-3) ** (
            -self.power / 2
        )
        votes /= votes.sum(axis=1, keepdims=True)
        # Half a neighbour's worth of the overall mean keeps probabilities off zero.
        share = 0.5 / (self.count + 0.5)
        voted = np.einsum("ij,ijk->ik", votes, self.labels[nearest])
        return np.asarray((1 - share) * voted + share * self.labels.mean(axis=0))


class NearestNeighbours(Family):
    name = "knn"
    dense = True
    promise = 0.2
    prefers: ClassVar = {
        "numbers": "rank",
        "categories": "target",
        "large_categories": "target",
        "codes": "target",
        "phrases": "target",
    }
    space = {"neighbours": Range(1, 150, 20, log=True), "distance_power": Range(0.0, 4.0, 1.0)}

    def suits(self, shape: Shape) -> bool:
        return shape.rows <= _MOST_ROWS

    def seconds(self, shape: Shape, params: Params, rounds: float) -> float:
        return 0.003 + shape.rows / 4 * min(shape.rows, _MOST_ROWS) * (6e-9 + 4e-11 * shape.width)

    def fit(self, data: Training, params: Params, stages: Stages) -> Model:
        rows = spread_rows(len(data.labels), _MOST_ROWS)
        flatten = Flattener.fit(data.matrix, most_levels=30, most_sparse=200)
        labels = data.labels[rows]
        return NeighboursModel(
            flatten,
            _on_grid(flatten(data.matrix.take(rows))),
            one_hot(labels, data.classes) if data.classes else labels[:, None].astype(np.float32),
            data.weights[rows].astype(np.float32),
            min(params["neighbours"], len(rows)),
            params["distance_power"],
        )


def _on_grid(points: Array) -> Array:
    """Distances between such points are exact, so that ties fall alike in any batch."""
    return np.asarray(np.round(np.clip(points, -8, 8) * 16) / 16, np.float32)
