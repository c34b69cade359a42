"""Texts as sparse counts of hashed words or character runs, and TF-IDF over them."""

import re
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from automl.arrays import Array
from automl.features.keys import hash_texts, mix, places_in
from automl.features.matrix import Sparse
from automl.packing import stored
from automl.table.columns import Table

_WORD = re.compile(r"\w+(?:'\w+)?|[!?$%]")
_MOST_CHARACTERS = {"words": 5000, "stems": 5000, "chars": 200}
"""Only the start of a long text is read."""


@dataclass
class Tokens:
    keys: Array
    """The distinct tokens, sorted."""
    counts: Sparse
    """(texts, tokens)."""


def tokenise(texts: list[str], unit: str) -> Tokens:
    """Words (or their stems) and pairs of them, or runs of 3 and 4 characters."""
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
    return Tokens(distinct, sparse.csr_array(entries, (len(texts), len(distinct))))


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
        counts = tokens.counts[table.codes(self.column)]
        columns = places_in(self.known, tokens.keys).astype(np.int32)[counts.indices]
        kept = columns < len(self.known)
        starts = np.concatenate([[0], kept.cumsum()])[counts.indptr].astype(np.int32)
        columns, weights = columns[kept], 1 + np.log(counts.data[kept])
        if self.idf is not None:
            weights *= self.idf[columns]
            rows = np.repeat(np.arange(len(table)), np.diff(starts))
            weights /= np.sqrt(np.bincount(rows, weights**2))[rows]
        return sparse.csr_array((weights, columns, starts), (len(table), len(self.known)))


def fit_terms(
    train: Table, column: str, unit: str, most: int, stop_words: bool = False
) -> TermWeights:
    """Keeps the `most` commonest tokens that stand in at least two training rows."""
    tokens = train.levels(column).derive(tokenise, unit)
    rows_of_text = np.bincount(train.codes(column), minlength=tokens.counts.shape[0])
    spread = np.repeat(rows_of_text, np.diff(tokens.counts.indptr))
    rows_with = np.bincount(tokens.counts.indices, spread, len(tokens.keys))
    if stop_words:
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

        rows_with[np.isin(tokens.keys, tokenise(sorted(ENGLISH_STOP_WORDS), unit).keys)] = 0
    repeated = np.flatnonzero(rows_with >= 2)
    kept = np.sort(repeated[np.argsort(-rows_with[repeated], kind="stable")[:most]])
    idf = 1 + np.log((1 + len(train)) / (1 + rows_with[kept]))
    return TermWeights(column, unit, tokens.keys[kept], idf.astype(np.float32))
