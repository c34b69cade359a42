"""Text: lengths, words and characters, their SVD, and a cross-fitted linear score."""

from dataclasses import dataclass

import numpy as np

from automl.arrays import Array, spread_rows
from automl.features import number
from automl.features.fold import Fold
from automl.features.matrix import Block, Node, Sparse, column_energy, size_of
from automl.features.tokens import TermWeights, fit_terms
from automl.packing import stored
from automl.table.columns import Table

_UNITS = ("words", "chars")
ENCODINGS = ("lengths", *(u + form for u in _UNITS for form in ("", "_counts", "_svd", "_score")))

_MOST_TOKENS = 30_000
_TREE_TOKENS = 48
_SVD_TOKENS = 4000
_SVD_WIDTH = {False: 12, True: 48}
_RIDGE_PENALTY = 2.0
_RIDGE_STEPS = 10


@stored
class Lengths:
    column: str

    def __call__(self, table: Table) -> Array:
        return table.levels(self.column).derive(_measure).take(table.codes(self.column), axis=0)


def _measure(texts: list[str]) -> Array:
    """Characters, words, digits and capitals."""
    sizes = [
        (len(t), len(t.split()), sum(map(str.isdigit, t[:200])), sum(map(str.isupper, t[:200])))
        for t in texts
    ]
    return np.array(sizes, np.float32).reshape(-1, 4)


@stored
class Densified:
    source: Node

    def __call__(self, table: Table) -> Array:
        return np.asarray(self.source(table).toarray())


@stored
class Projected:
    source: Node
    directions: Array
    offset: Array

    def __call__(self, table: Table) -> Array:
        return np.asarray(self.source(table) @ self.directions + self.offset)


@dataclass
class _Terms:
    encoder: TermWeights
    train: Sparse

    @property
    def nbytes(self) -> int:
        return size_of(self.train)


def text_blocks(fold: Fold, column: str, encoding: str, cleaning: str, dense: bool) -> list[Block]:
    if encoding == "lengths":
        return [fold.block(number.encoded(fold, Lengths(column), "log" if dense else "raw", dense))]
    unit, _, form = encoding.partition("_")
    stop_words = unit == "words" and "stop_words" in cleaning
    unit = "stems" if unit == "words" and "stemmed" in cleaning else unit
    terms = fold.cached(
        _terms, column, unit, _SVD_TOKENS if form == "svd" else _MOST_TOKENS, stop_words
    )
    if len(terms.encoder.known) < 2:
        return []
    if form == "svd":
        return [_svd(fold, terms, _SVD_WIDTH[dense])]
    if form == "score":
        return [fold.cached(_terms_score, column, unit, stop_words)]
    if not dense:
        return [fold.block(Densified(_telling_tokens(fold, terms, tfidf=form != "counts")))]
    if form == "counts":
        return [fold.block(TermWeights(column, unit, terms.encoder.known, None))]
    return [fold.block(terms.encoder, terms.train)]


def _terms(fold: Fold, column: str, unit: str, most: int, stop_words: bool) -> _Terms:
    encoder = fit_terms(fold.train, column, unit, most, stop_words)
    return _Terms(encoder, encoder(fold.train))


def _telling_tokens(fold: Fold, terms: _Terms, tfidf: bool) -> TermWeights:
    """Trees cannot afford every token, so they get those that go most with the label."""
    encoder, centred = terms.encoder, fold.signal - fold.signal.mean(axis=0)
    energy = column_energy(terms.train)
    strength = ((terms.train.T @ centred) ** 2).sum(axis=1) / (energy + 0.5)
    kept = np.sort(np.argsort(-strength, kind="stable")[:_TREE_TOKENS])
    idf = encoder.idf[kept] if tfidf and encoder.idf is not None else None
    return TermWeights(encoder.column, encoder.unit, encoder.known[kept], idf)


def _svd(fold: Fold, terms: _Terms, width: int) -> Block:
    from sklearn.utils.extmath import randomized_svd

    sample = terms.train[spread_rows(len(fold.train), 10_000)]
    directions = randomized_svd(sample, min(width, *sample.shape), n_iter=2, random_state=0)[2].T
    projected = terms.train @ directions
    # One scale for all keeps the later, noisier directions small.
    scale = float(projected.std(axis=0).max()) or 1.0
    offset = -projected.mean(axis=0) / scale
    encoder = Projected(terms.encoder, np.ascontiguousarray(directions / scale), offset)
    return fold.block(encoder, projected / scale + offset)


def _terms_score(fold: Fold, column: str, unit: str, stop_words: bool) -> Block:
    terms = fold.cached(_terms, column, unit, _MOST_TOKENS, stop_words)
    return linear_score(fold, terms.encoder, terms.train)


def linear_score(fold: Fold, source: Node, train: Sparse | Array) -> Block:
    """Ridge regression of the label on `source`. A training row's score comes from other folds."""
    signals = fold.signal.shape[1]
    inner, lenders = _few_inner_folds(fold)
    masks = np.column_stack([lenders.T[inner], np.ones(len(inner))]) * fold.weights[:, None]
    means = masks.T @ fold.signal / np.maximum(masks.sum(axis=0), 1e-9)[:, None]
    targets = (fold.signal[:, None, :] - means).reshape(len(inner), -1)
    coefficients = _ridge(train, np.repeat(masks, signals, axis=1), targets)
    scores = (train @ coefficients).reshape(len(inner), -1, signals)
    # A fixed scale: one measured on the scores would depend on every row's label.
    scale = np.float32(4 if fold.classes else 1.5)
    encoder = Projected(source, coefficients[:, -signals:] * scale, np.zeros(1, np.float32))
    return fold.block(encoder, scores[np.arange(len(inner)), inner] * scale)


def _few_inner_folds(fold: Fold) -> tuple[Array, Array]:
    """Each inner fold costs a regression here, so short periods are merged."""
    if not fold.forward:
        return fold.inner, fold.lenders()
    return fold.inner * 6 // (int(fold.inner.max()) + 1), np.tri(6, k=-1)


def _ridge(features: Sparse, weights: Array, targets: Array) -> Array:
    """Conjugate gradients on every column of `targets` at once, each with its own weights."""
    weights = weights.astype(np.float32)
    residual = features.T @ (weights * targets.astype(np.float32))
    solution, direction = np.zeros_like(residual), residual.copy()
    size = np.einsum("ij,ij->j", residual, residual)
    for _ in range(_RIDGE_STEPS):
        curved = features.T @ (weights * (features @ direction)) + _RIDGE_PENALTY * direction
        step = size / (np.einsum("ij,ij->j", direction, curved) + 1e-20)
        solution += step * direction
        residual -= step * curved
        previous, size = size, np.einsum("ij,ij->j", residual, residual)
        direction = residual + size / (previous + 1e-20) * direction
    return np.asarray(solution)
