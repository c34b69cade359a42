"""Random forests, extra trees and decision trees: grown by scikit-learn, kept as arrays."""

from typing import Any, ClassVar

import numpy as np

from automl.arrays import Array
from automl.features.matrix import Matrix
from automl.models import inputs
from automl.models.family import Family, Model, Params, Range, Shape, Training
from automl.models.stages import Stages
from automl.packing import stored

_GAP = np.float32(-3e37)
"""Gaps sort below every value; scikit-learn's own handling of them is twice as slow."""
_WALKS_AT_ONCE = 30_000
_MOST_LEAF_VALUES = 40_000
_TREES = 50


@stored
class ForestModel(Model):
    roots: Array
    features: Array
    thresholds: Array
    children: Array
    """(splits, 2). A negative child c, or root, is the leaf ~c."""
    leaves: Array

    def predict(self, matrix: Matrix) -> Array:
        features = _features(matrix)
        total = np.zeros((len(features), self.leaves.shape[1]))
        step = max(1, _WALKS_AT_ONCE // len(features))
        for start in range(0, len(self.roots), step):
            total += self.leaves[self._walk(features, self.roots[start : start + step])].sum(
                axis=0, dtype=float
            )
        return total / len(self.roots)

    def _walk(self, features: Array, roots: Array) -> Array:
        """(trees, rows): the leaf that each row reaches. All walks take each step together."""
        rows, width = features.shape
        reached = np.repeat(roots, rows)
        walking = np.flatnonzero(reached >= 0)
        nodes, offsets = reached[walking], walking % rows * width
        flat, children = features.ravel(), self.children.ravel()
        while len(walking):
            right = flat.take(offsets + self.features.take(nodes)) > self.thresholds.take(nodes)
            nodes = children.take(2 * nodes + right)
            if (ended := nodes < 0).any():
                reached[walking[ended]] = nodes[ended]
                going = np.flatnonzero(~ended)
                walking = walking.take(going)
                nodes = nodes.take(going)
                offsets = offsets.take(going)
        return np.asarray(~reached.reshape(len(roots), rows))


class RandomForest(Family):
    name = "random_forest"
    promise = 0.4
    prefers: ClassVar = {"categories": "target", "ordinals": "ordinal"}
    space = {
        "max_features": Range(0.03, 1.0, 0.25, log=True),
        "min_samples_leaf": Range(1, 64, 3, log=True),
        "max_samples": Range(0.3, 1.0, 0.8),
    }
    _splitter: ClassVar = "best"
    _cell_seconds: ClassVar = 2.2e-8

    def _trees(self, rows: int, params: Params) -> int:
        return _TREES if rows > 3000 else 2 * _TREES

    def seconds(self, shape: Shape, params: Params, rounds: float) -> float:
        depth = np.log2(shape.rows / params["min_samples_leaf"] + 2)
        cells = shape.rows * params["max_samples"] * (1 + shape.width * params["max_features"])
        return float(self._trees(shape.rows, params) * (4e-4 + self._cell_seconds * cells * depth))

    def fit(self, data: Training, params: Params, stages: Stages) -> Model:
        from sklearn import config_context
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

        features, rows = np.asfortranarray(_features(data.matrix)), len(data.labels)
        random = np.random.RandomState(data.seed)
        grower = DecisionTreeClassifier if data.classes else DecisionTreeRegressor
        # Leaves grow with the table and the classes, so that the model's size stays bounded.
        fewest = max(
            params["min_samples_leaf"], rows * max(data.classes, 1) // (3 * _MOST_LEAF_VALUES)
        )
        trees = []
        with config_context(assume_finite=True, skip_parameter_validation=True):
            for _ in range(count := self._trees(rows, params)):
                stages.check_deadline()
                drawn = self._draw(rows, params["max_samples"], random) if count > 1 else 1
                tree = grower(
                    splitter=self._splitter,
                    max_features=params["max_features"],
                    max_depth=params.get("max_depth"),
                    min_samples_leaf=fewest,
                    random_state=random,
                )
                trees.append(
                    tree.fit(features, data.labels, data.weights * drawn, check_input=False)
                )
        return _as_arrays(trees, data)

    def _draw(self, rows: int, share: float, random: np.random.RandomState) -> Array:
        return np.bincount(random.randint(rows, size=max(2, round(share * rows))), minlength=rows)


class ExtraTrees(RandomForest):
    name = "extra_trees"
    promise = 0.6
    space = {
        "max_features": Range(0.03, 1.0, 0.4, log=True),
        "min_samples_leaf": Range(1, 64, 2, log=True),
        "max_samples": Range(0.3, 1.0, 1.0),
    }
    _splitter = "random"
    _cell_seconds = 9e-9

    def _draw(self, rows: int, share: float, random: np.random.RandomState) -> Array:
        return np.asarray(random.permutation(rows) < max(2, share * rows))


class DecisionTree(RandomForest):
    """One tree, or a few that are bagged."""

    name = "decision_tree"
    promise = 0.05
    space = {
        "trees": Range(1, 30, 1, log=True),
        "max_depth": Range(2, 24, 6, log=True),
        "min_samples_leaf": Range(1, 200, 10, log=True),
        "max_features": Range(0.5, 1.0, 1.0),
        "max_samples": Range(0.5, 1.0, 1.0),
    }

    def _trees(self, rows: int, params: Params) -> int:
        return int(params["trees"])


def _features(matrix: Matrix) -> Array:
    features = inputs.side_by_side(matrix.numbers, matrix.codes)
    return np.ascontiguousarray(np.where(np.isnan(features), _GAP, features))


def _as_arrays(fitted: list[Any], data: Training) -> ForestModel:
    roots, features, thresholds, children, leaves = [], [], [], [], []
    splits_before = leaves_before = 0
    for tree in (each.tree_ for each in fitted):
        is_leaf = tree.children_left < 0
        splits = ~is_leaf
        names = np.where(
            is_leaf, ~(leaves_before + is_leaf.cumsum() - 1), splits_before + splits.cumsum() - 1
        )
        roots.append(names[0])
        features.append(tree.feature[splits])
        thresholds.append(tree.threshold[splits])
        children.append(names[np.column_stack([tree.children_left, tree.children_right])[splits]])
        leaves.append(tree.value[is_leaf, 0])
        splits_before, leaves_before = splits_before + splits.sum(), leaves_before + is_leaf.sum()
    values = np.zeros(
        (leaves_before, data.classes or 1), np.float16 if data.classes else np.float32
    )
    values[:, fitted[0].classes_ if data.classes else [0]] = np.vstack(leaves)
    if data.classes:
        # A leaf that lacks a class does not rule it out, least of all in a single tree.
        values += (0.1 / len(fitted)) * (values.mean(axis=0, dtype=np.float32) - values)
    exact = np.concatenate(thresholds)
    # Rounded down, so that a float32 value falls on the side where it fell in training.
    rounded = exact.astype(np.float32)
    rounded = np.where(rounded > exact, np.nextafter(rounded, np.float32(-np.inf)), rounded)
    indices = (np.array(roots), np.concatenate(features), np.vstack(children))
    first, split_on, below = (each.astype(np.int32) for each in indices)
    return ForestModel(first, split_on, rounded, below, values)
