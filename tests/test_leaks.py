"""Given the recipe and the folds, a fold's labels must not reach that fold's predictions."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, fit, fold_of, mixed_table, plan_of, recipe_of

from automl import AutoClassifier
from automl.ensemble import combine
from automl.features import category, levels, place, text, treatments
from automl.features.matrix import compact
from automl.models import FAMILIES
from automl.packing import unpack
from automl.task.task import Judge
from automl.trial.blocks import recipe_blocks

TASKS = ("binary", "multiclass", "regression")
ALL_FOUND = {
    "crosses": 5,
    "arithmetic": 2,
    "group_statistics": 2,
    "pca": 2,
    "clusters": 6,
    "keep": 0.85,
}


def relabelled(task, rows):
    truth = task.truth.copy()
    truth[rows] = (
        truth[rows] * 7 + 3 if task.target.is_regression else (truth[rows] + 1) % task.outputs
    )
    return replace(task, truth=truth)


def as_array(piece):
    return piece.toarray() if hasattr(piece, "toarray") else piece


def every_block(task, dense):
    """The blocks of every encoding and every cleaning of every column, and of found features."""
    fold = fold_of(task)
    for name, profile in task.profiles.items():
        encodings = treatments.encodings(profile.group, dense, profile)
        cleanings = treatments.cleanings(profile.group, profile)
        pairs = [(cleanings[0], each) for each in encodings] + [
            (each, encodings[0]) for each in cleanings
        ]
        for pair in pairs:
            yield from treatments.column_blocks(fold, {name: pair}, dense, {})
    for encoding in place.ENCODINGS:
        yield from place.place_blocks(fold, 0, encoding, dense)
    for encoding in ("target+count", "native"):
        found = ALL_FOUND | {"encoding": encoding}
        yield from recipe_blocks(
            fold, recipe_of(task, "linear" if dense else "lightgbm", found=found)
        )


@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        *((kind, {}) for kind in TASKS),
        ("binary", {"time": "start"}),
        ("binary", {"group": "colour"}),
    ],
)
def test_no_encoding_sees_its_folds_labels(kind, settings, dense):
    task = plan_of(mixed_table(task=kind), **settings).task
    assert {profile.group for profile in task.profiles.values()} >= set(treatments.MENUS) - {
        "categories",
        "images",
    }
    changed = relabelled(task, task.folds.valid_rows(0))
    for ours, theirs in zip(every_block(task, dense), every_block(changed, dense), strict=True):
        np.testing.assert_array_equal(as_array(ours.train), as_array(theirs.train))
        np.testing.assert_array_equal(as_array(ours.valid), as_array(theirs.valid))


@pytest.mark.parametrize("dense", [False, True])
def test_every_saved_encoder_gives_a_row_the_same_features_alone(dense):
    frame = mixed_table()
    plan = plan_of(frame)
    row = plan.task.folds.valid_rows(0)[3]
    alone = plan.preparation.table(frame.iloc[[row]])
    for block in every_block(plan.task, dense):
        replayed = as_array(compact(unpack(block.packed)(alone)))
        np.testing.assert_allclose(replayed, as_array(block.valid)[[3]], rtol=1e-4, atol=1e-5)
        assert not dense or np.isfinite(as_array(block.train)).all()


@pytest.mark.parametrize("kind", TASKS)
@pytest.mark.parametrize("family", FAMILIES)
def test_no_family_sees_its_folds_labels(family, kind):
    task = plan_of(mixed_table(task=kind)).task
    recipe = recipe_of(task, family, found=ALL_FOUND)
    ours, theirs = fit(task, recipe), fit(relabelled(task, task.folds.valid_rows(0)), recipe)
    np.testing.assert_array_equal(
        ours.predictions[recipe.rounds], theirs.predictions[recipe.rounds]
    )


CROSS_FITTED = {
    "target": lambda fold: levels.target_means(fold, category.grouping(fold, "cabin", "none"))[1],
    "neighbours": lambda fold: place.place_blocks(fold, 0, "neighbours", False)[0].train,
    "words": lambda fold: text.text_blocks(fold, "review", "words_score", "none", False)[0].train,
}


@pytest.mark.parametrize("encode", CROSS_FITTED.values(), ids=CROSS_FITTED)
def test_a_training_rows_own_label_is_not_in_its_encoding(encode):
    task = plan_of(mixed_table()).task
    fold = fold_of(task)
    ours, theirs = encode(fold), encode(fold_of(relabelled(task, fold.train.rows[[10]])))
    np.testing.assert_allclose(ours[10], theirs[10], atol=1e-6)
    assert not np.allclose(ours, theirs)


@pytest.mark.parametrize("encode", CROSS_FITTED.values(), ids=CROSS_FITTED)
def test_under_time_folds_later_labels_do_not_reach_earlier_rows(encode):
    task = plan_of(mixed_table(), time="start").task
    fold = fold_of(task)
    later = fold.inner >= 10
    ours, theirs = encode(fold), encode(fold_of(relabelled(task, fold.train.rows[later])))
    np.testing.assert_allclose(ours[~later], theirs[~later], atol=1e-6)
    assert not np.allclose(ours, theirs)


def test_test_rows_reach_counts_only_when_asked():
    train, test = mixed_table(), mixed_table(seed=1).assign(colour="a")

    def counts(**settings):
        fold = fold_of(plan_of(train, **settings).task)
        return category.category_blocks(fold, "colour", "none", ("count",), False)[0].valid

    np.testing.assert_array_equal(counts(), counts(test=test))
    is_a = train["colour"].to_numpy()[plan_of(train).task.folds.valid_rows(0)] == "a"
    pooled = counts(test=test, use_test_rows=True)[:, 0]
    assert pooled[is_a].min() > pooled[~is_a].max() + 1


def test_choosing_among_thousands_of_noise_columns_scores_chance():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2000))).add_prefix("x")
    model = AutoClassifier(**QUICK).fit(noise, np.arange(200) % 2)
    assert model.summary_["out_of_fold_score"] == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("settings", [{"group": "g"}, {"time": "t"}])
def test_the_stack_learns_from_other_groups_and_from_the_past(settings):
    rows = np.arange(300)
    frame = pd.DataFrame({"x": rows % 7, "g": rows % 30, "t": rows // 3, "y": np.sin(rows)})
    plan = plan_of(frame, **settings)
    scored = frame.iloc[plan.task.folds.scored]
    splits = list(combine._nested_splits(Judge(plan.task, plan.metric)))
    assert len(splits) > 1
    for learned, applied in ((scored.iloc[a], scored.iloc[b]) for a, b in splits):
        if "group" in settings:
            assert not set(learned["g"]) & set(applied["g"])
        else:
            assert learned["t"].max() < applied["t"].min()
