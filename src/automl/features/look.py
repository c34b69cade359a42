"""A first look at one fold's training rows, which tells the search where to start."""

from dataclasses import dataclass, field

import numpy as np

from automl.arrays import spread_rows
from automl.features import scout
from automl.features.fold import Fold

_RANKED = 100
_FEWEST_ROWS = 8000
_COMPARED_COLUMNS = 15
_SHALLOW = {"learning_rate": 0.3, "num_leaves": 16, "feature_fraction": 0.5}, 60
_DEEP = {"learning_rate": 0.3, "num_leaves": 128, "feature_fraction": 0.8}, 15
"""Settings and rounds, which take about the same time."""
_CLEARLY = 0.93


@dataclass
class FirstLook:
    ranked_columns: list[str] = field(default_factory=list)
    """The most important, in order."""
    jagged_columns: list[str] = field(default_factory=list)
    """Numbers that act as codes."""
    wants_depth: bool = False
    """Whether a few large trees beat many small ones, as they do where there is little noise."""


def first_look(fold: Fold) -> FirstLook:
    survey = fold.cached(scout.survey)
    ranked = [*survey.column_importance()][:_RANKED]
    jagged = [atom.column for atom in survey.atoms if atom.is_jagged]
    return FirstLook(ranked, jagged, _wants_depth(fold, ranked[:_COMPARED_COLUMNS]))


def _wants_depth(fold: Fold, columns: list[str]) -> bool:
    import lightgbm

    if len(fold.train) < _FEWEST_ROWS:
        return False
    _, rows, pieces = scout.sample(fold, columns)
    features, labels = np.hstack(pieces, dtype=np.float32), fold.leading_signals(rows)[:, 0]
    # The last inner folds, so that neither a group nor the future is on both sides.
    is_held = fold.inner[rows] >= 0.8 * fold.inner.max()
    if is_held.all() or not is_held.any():
        return False
    fitted = np.flatnonzero(~is_held)[spread_rows((~is_held).sum(), 24_000)]
    common = scout.SETTINGS | {"max_bin": 127, "min_data_in_leaf": 10}
    data = lightgbm.Dataset(features[fitted], labels[fitted], params=common)
    boosters = [lightgbm.train(common | own, data, rounds) for own, rounds in (_SHALLOW, _DEEP)]
    shallow, deep = (
        np.mean((each.predict(features[is_held], num_threads=1) - labels[is_held]) ** 2)
        for each in boosters
    )
    return bool(deep < _CLEARLY * shallow)
