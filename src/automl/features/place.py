"""Places: what a pair of coordinates says about a row, and two pairs about a journey."""

from functools import cached_property
from typing import Any

import numpy as np

from automl.arrays import Array, spread_rows
from automl.features import number
from automl.features.fold import Fold
from automl.features.matrix import Block, Node
from automl.features.projection import Distances, cluster_centres
from automl.packing import stored
from automl.table.columns import Table
from automl.table.places import Place

ENCODINGS = ("rotations", "clusters", "density", "neighbours", "distances")

EARTH_KM = 6371.0
_NEIGHBOURS = (3, 10, 32)
_MOST_POINTS = 100_000
_CLUSTERS = 12
_GRID_ANGLES = np.radians([0, 30, 60])
_ANGLES = np.radians([22.5, 45, 67.5, 112.5, 135, 157.5])


@stored
class Plane:
    """East and north, in kilometres for a place on the globe. Gaps lie at the centre."""

    place: Place
    centre: Array

    def __call__(self, table: Table) -> Array:
        offsets = np.nan_to_num(number.Values([self.place.x, self.place.y])(table) - self.centre)
        if not self.place.on_globe:
            return np.asarray(offsets)
        return np.asarray(np.radians(offsets) * EARTH_KM * [np.cos(np.radians(self.centre[1])), 1])


@stored
class Rotated:
    """Trees split along axes; these give them six more."""

    plane: Node

    def __call__(self, table: Table) -> Array:
        return np.asarray(self.plane(table) @ np.array([np.cos(_ANGLES), np.sin(_ANGLES)]))


@stored
class Neighbours:
    """The mean label of the nearest training rows, and how far away they are."""

    plane: Node
    points: Array
    signal: Array

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.points, balanced_tree=False)

    def __call__(self, table: Table) -> Array:
        return self.around(self.plane(table))

    def around(self, points: Array) -> Array:
        most = min(_NEIGHBOURS[-1], len(self.points))
        distances, nearest = self._tree.query(points, np.arange(1, most + 1))
        counts = np.minimum(_NEIGHBOURS, most)
        averaging = ((np.arange(most) < counts[:, None]) / counts[:, None]).astype(np.float32)
        means = [signal.take(nearest) @ averaging.T for signal in self.signal.T]
        return np.hstack([*means, np.log(distances[:, counts[1:] - 1] + 1e-3)])


@stored
class Journey:
    """From one place to another: straight and Manhattan distance, the offsets and the bearing."""

    start: Place
    end: Place

    def __call__(self, table: Table) -> Array:
        x, y, to_x, to_y = number.Values([self.start.x, self.start.y, self.end.x, self.end.y])(
            table
        ).T
        return _between(x, y, to_x, to_y, self.start.on_globe)


@stored
class ToLandmarks:
    place: Place

    def __call__(self, table: Table) -> Array:
        x, y = table.values(self.place.x), table.values(self.place.y)
        on_globe = self.place.on_globe
        return np.column_stack(
            [_between(x, y, a, b, on_globe)[:, 0] for a, b in self.place.landmarks]
        )


def _between(x: Array, y: Array, to_x: Any, to_y: Any, on_globe: bool) -> Array:
    east, north = to_x - x, to_y - y
    direct = np.hypot(east, north)
    if on_globe:
        narrowing = np.cos(np.radians(y)) * np.cos(np.radians(to_y))
        east, north = np.radians((east + 180) % 360 - 180), np.radians(north)
        haversine = np.sin(north / 2) ** 2 + narrowing * np.sin(east / 2) ** 2
        direct = 2 * EARTH_KM * np.arcsin(np.sqrt(np.clip(haversine, 0, 1)))
        east, north = EARTH_KM * east * np.sqrt(np.abs(narrowing)), EARTH_KM * north
    # Streets seldom run due north, so the distance along a grid is given at several angles.
    cosines, sines = np.cos(_GRID_ANGLES), np.sin(_GRID_ANGLES)
    along = np.outer(east, cosines) + np.outer(north, sines)
    across = np.outer(north, cosines) - np.outer(east, sines)
    manhattan = np.abs(along) + np.abs(across)
    return np.column_stack(
        [direct, manhattan[:, 0], east, north, np.arctan2(east, north), manhattan[:, 1:]]
    )


def place_blocks(fold: Fold, index: int, encoding: str, dense: bool) -> list[Block]:
    place = fold.places[index]
    both = number.Values([place.x, place.y])(fold.train)
    located = both[~np.isnan(both).any(axis=1)]
    plane = Plane(place, np.median(located, axis=0) if len(located) else np.zeros(2))
    nodes: list[Node] = []
    if encoding == "neighbours":
        return [_neighbours_block(fold, index, plane, dense)]
    if encoding == "rotations":
        nodes = [Rotated(plane)]
    elif encoding == "clusters":
        sample = plane(fold.train.take(spread_rows(len(fold.train), 5000)))
        nodes = [Distances(plane, cluster_centres(sample, _CLUSTERS))]
    elif encoding == "density":
        sample = plane(fold.train.take(spread_rows(len(fold.train), 20_000)))
        nodes = [
            Neighbours(plane, sample.astype(np.float32), np.empty((len(sample), 0), np.float32))
        ]
    elif encoding == "distances":
        earlier = [other for other in fold.places[:index] if other.on_globe == place.on_globe]
        nodes = [Journey(other, place) for other in earlier]
        nodes += [ToLandmarks(place)] if place.landmarks else []
    return [fold.block(number.encoded(fold, node, "robust", dense)) for node in nodes]


def _neighbours_block(fold: Fold, index: int, plane: Plane, dense: bool) -> Block:
    block = fold.cached(_cross_fitted_neighbours, index, tuple(plane.centre))
    if not dense:
        return block
    centre, scale = block.train.mean(axis=0), block.train.std(axis=0) + 1e-6
    scaled = number.Scaled(block.encoder, centre, scale, centre - 9 * scale, centre + 9 * scale)
    return Block(
        scaled, scaled.of(block.train), None if block.valid is None else scaled.of(block.valid)
    )


def _cross_fitted_neighbours(fold: Fold, index: int, centre: tuple[float, float]) -> Block:
    plane = Plane(fold.places[index], np.array(centre))
    points, signal = plane(fold.train).astype(np.float32), fold.signal.astype(np.float32)

    def among(rows: Array) -> Neighbours:
        rows = rows[spread_rows(len(rows), _MOST_POINTS)]
        return Neighbours(plane, points[rows], signal[rows])

    encoder = among(np.arange(len(points)))
    train = np.zeros((len(points), encoder.around(points[:1]).shape[1]), np.float32)
    for inner, lends in enumerate(fold.lenders()):
        if lends.any():
            own = fold.inner == inner
            train[own] = among(np.flatnonzero(lends[fold.inner])).around(points[own])
    return fold.block(encoder, train)
