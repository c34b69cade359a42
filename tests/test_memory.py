"""The ways of saving memory, none of which may change a result."""

import numpy as np
import pandas as pd
import pytest
from helpers import fit, mixed_table, plan_of, recipe_of

from automl.features import cache, tokens
from automl.models import svm

ENTRY = np.zeros(100_000, np.uint8)


@pytest.fixture
def ask(monkeypatch):
    """Gets an entry that takes so many seconds, from a cache for five. Says whether it was made."""
    now, kept = [0.0], cache.BlockCache(520_000)
    monkeypatch.setattr(cache, "perf_counter", lambda: now[0])

    def ask(key, seconds):
        def compute():
            now[0] += seconds
            return ENTRY

        before = now[0]
        assert kept.get(key, compute) is ENTRY
        return now[0] > before

    return ask


def test_the_cache_keeps_a_dear_entry_through_many_cheap_ones(ask):
    assert ask("dear", 100)
    assert all(ask(key, 1) for key in range(50))
    assert not ask("dear", 100)
    assert sum(ask(key, 1) for key in range(50)) >= 46


def test_a_dear_entry_that_is_never_used_goes_in_the_end(ask):
    ask("dear", 10)
    assert all(ask(key, 1) for key in range(200))
    assert ask("dear", 10)


@pytest.mark.parametrize("unit", ["words", "stems", "chars"])
def test_texts_give_the_same_tokens_a_few_at_a_time(monkeypatch, unit):
    texts = ["", "", "a cat, a cat", "cats ran!", "", "the cat ran", "naïve"]
    whole = tokens.tokenise(texts, unit)
    monkeypatch.setattr(tokens, "_TEXTS_AT_ONCE", 2)
    pieced = tokens.tokenise(texts, unit)
    np.testing.assert_array_equal(pieced.keys, whole.keys)
    np.testing.assert_array_equal(pieced.frequencies.toarray(), whole.frequencies.toarray())


def test_term_weights_are_scikit_learns_tf_idf():
    from sklearn.feature_extraction.text import TfidfVectorizer

    random = np.random.default_rng(0)
    texts = [" ".join(random.choice([*"abcdefgh"], 12) + "x") for _ in range(60)]
    table = plan_of(pd.DataFrame({"text": texts, "y": [0, 1] * 30})).task.table
    ours = tokens.fit_terms(table, "text", "words", 1000)(table)
    theirs = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True).fit_transform(texts)
    np.testing.assert_allclose((ours @ ours.T).toarray(), (theirs @ theirs.T).toarray(), atol=1e-5)


@pytest.mark.parametrize("kind", ["binary", "multiclass", "regression"])
def test_an_svm_is_the_same_without_its_whole_kernel(monkeypatch, kind):
    task = plan_of(mixed_table(300, kind)).task
    whole = fit(task, recipe_of(task, "svm")).predictions[None]
    monkeypatch.setattr(svm, "_MOST_WHOLE_KERNEL", 10)
    monkeypatch.delattr(svm, "_gram")
    np.testing.assert_allclose(
        fit(task, recipe_of(task, "svm")).predictions[None], whole, atol=0.01
    )
