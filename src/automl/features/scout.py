"""A quick model inside each fold. Its importances rank columns; its residuals screen features."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from automl.arrays import Array, spread_by_class
from automl.features import category, date, number
from automl.features.fold import Fold
from automl.features.keys import Exact, Grouping
from automl.features.levels import target_means
from automl.features.matrix import Node
from automl.features.text import text_blocks
from automl.features.vectors import vector_blocks
from automl.table.profile import Profile

SETTINGS: dict[str, Any] = {
    "objective": "l2",
    "bin_construct_sample_cnt": 2000,
    "enable_bundle": False,
    "metric": "None",
    "force_col_wise": True,
    "deterministic": True,
    "num_threads": 1,
    "verbosity": -1,
}

_MOST_ROWS = 40_000
_FITTED_ROWS = 12_000
_MOST_CELLS = 2_000_000
_EXACT_LEVELS = 32
_BINS = 12
_MOST_UNUSED = 0.5
_FEWEST_OF_A_LEVEL = 5


@dataclass(eq=False)
class Atom:
    """A column, or a part of one, that found features are built from."""

    column: str
    values: Node | None = None
    levels: Node | None = None
    combines: bool = True
    importance: float = 0.0
    is_jagged: bool = False
    """Whether its values act as codes."""

    def keys(self, fold: Fold) -> Node:
        """Its levels, or its values as levels: exact where few or jagged, else binned."""
        if self.levels is not None or self.values is None:
            return self.levels or Exact(number.Values([self.column]))
        if self.is_jagged or len(np.unique(self.values(fold.train))) <= _EXACT_LEVELS:
            return Exact(self.values)
        return Exact(number.binned(self.values, fold.train, _BINS))


@dataclass
class Survey:
    atoms: list[Atom]
    """The most important first."""
    rows: Array
    residuals: Array
    """(rows, signals), for those of the fold's training rows."""

    @property
    def nbytes(self) -> int:
        return self.rows.nbytes + self.residuals.nbytes

    def column_importance(self) -> dict[str, float]:
        """Shares that sum to 1, the most important column first."""
        shares: dict[str, float] = {}
        for atom in self.atoms:
            shares[atom.column] = shares.get(atom.column, 0) + atom.importance
        return dict(sorted(shares.items(), key=lambda item: -item[1]))


def survey(fold: Fold) -> Survey:
    atoms, rows, pieces = sample(fold, fold.profiles)
    fitted, weights = spread_by_class(fold.strata[rows], _FITTED_ROWS)
    features = np.hstack(pieces, dtype=np.float32)
    gains, residuals = _boost(features, fold.leading_signals(rows), fitted, weights)
    if (gains == 0).mean() > _MOST_UNUSED:
        # The trees are too few to look at each column of a wide table.
        alone = _correlations(features[fitted], fold.signal[rows[fitted]])
        gains += gains.sum() * alone / (alone.sum() or 1)
    starts = np.cumsum([0, *(piece.shape[1] for piece in pieces[:-1])])
    for atom, gain in zip(atoms, np.add.reduceat(gains, starts), strict=True):
        atom.importance = float(gain / (gains.sum() or 1))
    return Survey(sorted(atoms, key=lambda atom: -atom.importance), rows, residuals)


def sample(fold: Fold, columns: Iterable[str]) -> tuple[list[Atom], Array, list[Array]]:
    """These columns' atoms, some of the training rows, and what the scout sees of each there."""
    views = [view for name in columns for view in _views(fold, fold.profiles[name])]
    most = int(np.clip(_MOST_CELLS // len(views), 2000, _MOST_ROWS))
    rows, _ = spread_by_class(fold.strata, most)
    table, labels, inner = fold.train.take(rows), fold.leading_signals(rows)[:, 0], fold.inner[rows]
    pieces = []
    for atom, seen in views:
        piece = atom.values(table) if atom.values else seen[rows]
        if _may_be_codes(fold.profiles[atom.column]) and _is_jagged(piece[:, 0], labels, inner):
            atom.is_jagged = True
            means = target_means(fold, Grouping.of(atom.keys(fold), fold.train))[1]
            piece = np.hstack([piece, means[rows]])
        pieces.append(piece)
    return [atom for atom, _ in views], rows, pieces


def _may_be_codes(profile: Profile) -> bool:
    return profile.group == "numbers" and not profile.has_fractions and profile.levels > _BINS


def _is_jagged(values: Array, labels: Array, inner: Array) -> bool:
    """Whether most values' mean labels lie off their neighbours', as the numbers of shops do."""
    _, levels, counts = np.unique(values, return_inverse=True, return_counts=True)
    common, is_last = counts >= _FEWEST_OF_A_LEVEL, inner == inner.max()
    # The numbers of days or of groups never come again, and so are of no use as levels.
    if common.sum() < _BINS or np.isin(levels[is_last], levels[~is_last]).mean() < 0.5:
        return False
    sizes = counts[common]
    bends = np.diff(np.bincount(levels, labels)[common] / sizes, 2)
    noise = labels.var() * np.convolve(1 / sizes, [1, 4, 1], "valid")
    # Noise alone puts a third of them beyond one standard error.
    return bool(np.mean(bends**2 > noise) > 0.4 + 1.5 / len(bends) ** 0.5)


def _views(fold: Fold, profile: Profile) -> list[tuple[Atom, Any]]:
    """A column's atoms. One without values comes with the numbers that the scout sees of it."""
    name = profile.name
    if profile.group in ("numbers", "flags"):
        return [(Atom(name, number.Values([name])), None)]
    if profile.group == "dates":
        parts = ["elapsed", *date.levelled_parts(fold, name)]
        return [(Atom(name, date.DateParts(name, [p])), None) for p in parts]
    if profile.group == "images":
        return [
            (
                Atom(name, combines=False),
                vector_blocks(fold, name, "embedding_score", False)[0].train,
            )
        ]
    groupings = []
    if profile.group not in ("texts", "ids") or not profile.has_parts:
        groupings.append(fold.cached(category.grouping, name, "none"))
    if profile.has_parts and (profile.words < 2 or not groupings):
        groupings += [fold.cached(category.part_grouping, name, place) for place in (0, 1)]
    combines = profile.group != "texts" or profile.has_parts
    views = [
        (Atom(name, levels=each.source, combines=combines), target_means(fold, each)[1])
        for each in groupings
    ]
    if profile.group == "texts":
        scores = fold.cached(text_blocks, name, "words_score", "none", False)
        views += [(Atom(name, combines=False), block.train) for block in scores]
    return views


def _correlations(features: Array, signal: Array) -> Array:
    """Squared, and summed over the signals."""
    present = np.maximum((~np.isnan(features)).sum(axis=0), 1)
    centred = np.nan_to_num(features - np.nansum(features, axis=0, dtype=float) / present)
    covariances = (centred.T @ (signal - signal.mean(axis=0))) ** 2
    return np.asarray(covariances.sum(axis=1) / ((centred**2).sum(axis=0) + 1e-30))


def _boost(features: Array, varied: Array, fitted: Array, weights: Array) -> tuple[Array, Array]:
    import lightgbm

    settings = SETTINGS | {
        "learning_rate": 0.25,
        "num_leaves": int(np.clip(len(features) // 150, 4, 16)),
        "min_data_in_leaf": int(np.clip(len(features) // 20, 1, 20)),
        "feature_fraction": 0.5,
        "max_bin": 31,
    }
    data = lightgbm.Dataset(features[fitted], varied[fitted, 0], weight=weights, params=settings)
    data.construct()
    gains, residuals = np.zeros(features.shape[1]), []
    for labels in varied.T:
        data.set_label(labels[fitted])
        booster = lightgbm.train(settings, data, 30, keep_training_booster=True)
        gains += booster.feature_importance("gain")
        residuals.append(labels - booster.predict(features, num_threads=1))
    return gains, np.column_stack(residuals)
