"""Texts as sparse counts of hashed words or character runs, and TF-IDF over them."""

import re
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from automl.arrays import Array
from automl.features.keys import hash_texts, mix, places_in
from automl.features.matrix import Sparse, with_values
from automl.packing import stored
from automl.table.columns import Table

_WORD = re.compile(r"\w+(?:'\w+)?|[!?$%]")
_MOST_CHARACTERS = {"words": 5000, "stems": 5000, "chars": 200}
"""Only the start of a long text is read."""
_TEXTS_AT_ONCE = 2000


@dataclass
class Tokens:
    keys: Array
    """The distinct tokens, sorted."""
    frequencies: Sparse
    """(texts, tokens): one plus the logarithm of each count."""


def tokenise(texts: list[str], unit: str) -> Tokens:
    """Words (or their stems) and pairs of them, or runs of 3 and 4 characters."""
    starts = range(0, max(1, len(texts)), _TEXTS_AT_ONCE)
    parts = [_tokenise_few(texts[start : start + _TEXTS_AT_ONCE], unit) for start in starts]
    if len(parts) == 1:
        return parts[0]
    keys, places = np.unique(np.concatenate([each.keys for each in parts]), return_inverse=True)
    ends = np.cumsum([len(each.keys) for each in parts])
    for part, own in zip(parts, np.split(places.astype(np.int32), ends[:-1]), strict=True):
        narrow = part.frequencies
        entries = (narrow.data, own[narrow.indices], narrow.indptr)
        part.frequencies = sparse.csr_array(entries, (narrow.shape[0], len(keys)))
    return Tokens(keys, sparse.vstack([each.frequencies for each in parts], "csr"))


def _tokenise_few(texts: list[str], unit: str) -> Tokens:
    """On the way, each token takes ten times the memory that it ends in."""
    cut = [text[: _MOST_CHARACTERS[unit]].lower() for text in texts]
    atoms, lengths = _characters(cut) if unit == "chars" else _words(cut, unit == "stems")
    owners = np.repeat(np.arange(len(texts), dtype=np.int32), lengths)
    runs, keys, rows = atoms, [], []
    for size in range(1, 5 if unit == "chars" else 3):
        if size > 1:
            runs = mix(runs[:-1], atoms[size - 1 :])
        if unit != "chars" or size > 2:
            within_text = owners[: len(runs)] == owners[size - 1 :]
            keys.append(runs[within_text])
            rows.append(owners[: len(runs)][within_text])
    distinct, columns = np.unique(np.concatenate(keys), return_inverse=True)
    entries = (np.ones(len(columns), np.float32), (np.concatenate(rows), columns.astype(np.int32)))
    counts = sparse.csr_array(entries, (len(texts), len(distinct)))
    counts.data = 1 + np.log(counts.data)
    return Tokens(distinct, counts)


def _words(texts: list[str], stemmed: bool) -> tuple[Array, list[int]]:
    split = [_WORD.findall(text) for text in texts]
    places: dict[str, int] = {}
    codes = [places.setdefault(word, len(places)) for each in split for word in each]
    words = [*places]
    if stemmed:
        import snowballstemmer

        words = snowballstemmer.stemmer("english").stemWords(words)
    return hash_texts(words)[np.array(codes, np.intp)], [len(each) for each in split]


def _characters(texts: list[str]) -> tuple[Array, list[int]]:
    points = "".join(f" {text} " for text in texts).encode("utf-32-le", errors="replace")
    return np.frombuffer(points, np.uint32).astype(np.uint64), [len(text) + 2 for text in texts]


@stored
class TermWeights:
    """The known tokens of a text: TF-IDF of unit length, or log counts where `idf` is None."""

    column: str
    unit: str
    known: Array
    idf: Array | None

    def __call__(self, table: Table) -> Sparse:
        tokens = table.levels(self.column).derive(tokenise, self.unit)
        places = places_in(self.known, tokens.keys)
        is_known = places < len(self.known)
        columns = places[is_known].astype(np.int32)
        scales = np.ones(len(columns), np.float32) if self.idf is None else self.idf[columns]
        starts = np.concatenate([[0], is_known.cumsum()]).astype(np.int32)
        picker = sparse.csr_array((scales, columns, starts), (len(places), len(self.known)))
        weights = tokens.frequencies[table.codes(self.column)] @ picker
        if self.idf is not None:
            squares = with_values(weights, weights.data**2) @ np.ones_like(self.idf)
            weights.data /= np.repeat(np.sqrt(squares), np.diff(weights.indptr))
        return weights


def fit_terms(
    train: Table, column: str, unit: str, most: int, stop_words: bool = False
) -> TermWeights:
    """Keeps the `most` commonest tokens that stand in at least two training rows."""
    tokens = train.levels(column).derive(tokenise, unit)
    holds = with_values(tokens.frequencies, np.ones_like(tokens.frequencies.data))
    rows_of_text = np.bincount(train.codes(column), minlength=holds.shape[0]).astype(np.float32)
    rows_with = rows_of_text @ holds
    if stop_words:
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

        rows_with[np.isin(tokens.keys, tokenise(sorted(ENGLISH_STOP_WORDS), unit).keys)] = 0
    repeated = np.flatnonzero(rows_with >= 2)
    kept = np.sort(repeated[np.argsort(-rows_with[repeated], kind="stable")[:most]])
    idf = 1 + np.log((1 + len(train)) / (1 + rows_with[kept]))
    return TermWeights(column, unit, tokens.keys[kept], idf.astype(np.float32))
