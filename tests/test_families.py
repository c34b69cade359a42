"""One contract for every model family."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from helpers import fit, fold_of, mixed_table, plan_of, recipe_of

from automl.features.category import category_blocks
from automl.features.matrix import Matrix
from automl.models import FAMILIES
from automl.models.stages import CutShortError, Probe
from automl.packing import unpack
from automl.task.metrics import METRICS
from automl.task.task import Judge
from automl.trial.fit import Job, fit_fold
from automl.workers.bench import Bench, Wanted
from automl.workers.supplies import Supplies


def beats_a_constant(task, predictions, margin):
    judge = Judge(task, METRICS["rmse" if task.target.is_regression else "log_loss"])
    return judge.score(predictions, judge.fold_rows[0]) < margin * judge.constant_score()


@pytest.mark.parametrize("kind", ["binary", "multiclass", "regression"])
@pytest.mark.parametrize("family", FAMILIES)
def test_it_learns_and_its_saved_form_predicts_what_was_scored(family, kind):
    task = plan_of(mixed_table(500, kind)[["amount", "colour", "flag", "size", "y"]], folds=3).task
    fitted = fit(task, recipe_of(task, family, rounds=None))
    stages = list(fitted.predictions)
    assert any(beats_a_constant(task, each, 0.85) for each in fitted.predictions.values())
    bench = Bench(Supplies(task, {"test": task.table.take(task.folds.valid_rows(0))}), 10**7)
    for rounds in (stages[len(stages) // 2], stages[-1]):
        saved = bench.export(fitted.pipeline, rounds, Wanted(["test"])).predictions["test"]
        np.testing.assert_allclose(
            task.target.final(saved), fitted.predictions[rounds], rtol=1e-4, atol=1e-5
        )


@pytest.mark.parametrize("family", FAMILIES)
def test_callers_on_several_threads_get_what_each_would_alone(family):
    task = plan_of(mixed_table(1000, "regression")[["amount", "colour", "y"]]).task
    packed = fit(task, recipe_of(task, family, rounds=200)).pipeline
    model, encoders = unpack(packed.model), map(unpack, packed.encoders)
    matrix = Matrix.of((encoder(task.table) for encoder in encoders), len(task.table))
    alone = model.predict(matrix)
    with ThreadPoolExecutor(4) as pool:
        for each in pool.map(model.predict, [matrix] * 16):
            np.testing.assert_allclose(each, alone, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_loss_and_transform_predicts_on_the_targets_scale(family):
    task = plan_of(
        mixed_table(400, "regression")[["amount", "colour", "y"]].eval("y = 1000 * y")
    ).task
    for loss, transform in [
        *((each, "none") for each in FAMILIES[family].losses),
        ("l2", "log"),
        ("l2", "sqrt"),
    ]:
        recipe = recipe_of(task, family, rounds=60)
        recipe.loss, recipe.target = loss, transform
        assert beats_a_constant(task, fit(task, recipe).predictions[recipe.rounds], 0.85), loss


@pytest.mark.parametrize("family", FAMILIES)
def test_a_class_that_a_fold_never_saw_keeps_its_column(family):
    frame = mixed_table(120, "multiclass")
    frame.loc[0, "y"] = "a loner"
    task = plan_of(frame).task
    recipe = recipe_of(task, family)
    chances = fit(task, recipe, int(task.folds.assignment[0])).predictions[recipe.rounds]
    assert chances.shape[1] == 4
    assert (chances > 0).all()
    np.testing.assert_allclose(chances.sum(axis=1), 1, rtol=1e-5)


@pytest.mark.parametrize("family", FAMILIES)
def test_weights_are_heeded(family):
    frame = mixed_table(300, "regression")[["amount", "flag"]].assign(
        y=[0.5, 10.5] * 150, w=[1, 200] * 150
    )
    task = plan_of(frame, weight="w", metric="rmse").task
    recipe = recipe_of(task, family, rounds=30)
    assert fit(task, recipe).predictions[recipe.rounds].mean() > 8


@pytest.mark.parametrize("family", ["lightgbm", "xgboost", "catboost", "linear", "extra_trees"])
def test_a_learner_past_the_deadline_is_not_scored(family, monkeypatch):
    task = plan_of(mixed_table()).task
    monkeypatch.setattr("automl.trial.fit.check_deadline", lambda _: None)
    with pytest.raises(CutShortError):
        fit_fold(task, fold_of(task), Job(recipe_of(task, family), 0, deadline=0))


def test_a_probe_stops_soon_after_its_best_round():
    probe = Probe(lambda _: 0.0, np.zeros(5000), pace=10)
    stopped = next(n for n in range(10, 500, 10) if not probe.goes_on(n, 1 + abs(n - 100)))
    assert (stopped, probe.enough()) == (120, 110)


def test_a_new_level_gives_a_dense_model_no_input_beyond_those_it_was_trained_on():
    days = np.repeat(np.arange(40), 24)[5:]
    frame = pd.DataFrame({"day": [f"day{each}x" for each in days], "when": days, "y": days % 7 / 2})
    fold = fold_of(plan_of(frame, time="when").task)
    (block,) = category_blocks(fold, "day", "none", ("target", "count"), dense=True)
    assert (np.abs(block.valid).max(axis=0) <= np.abs(block.train).max(axis=0) + 1e-5).all()


def test_the_network_carries_a_trend_on_without_waves():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"day": np.arange(600) / 2, "x": random.normal(size=600)})
    task = plan_of(frame.assign(y=frame["day"] / 100 + frame["x"]), time="day").task
    assert [*task.profiles] == ["day", "x"]
    assert unpack(fit(task, recipe_of(task, "mlp")).pipeline.model).periodic.tolist() == [1]


def test_linear_trees_follow_a_slope_but_not_out_to_an_outlier():
    random = np.random.default_rng(0)
    x, side = random.uniform(-1, 1, 2000), random.integers(0, 2, 2000)
    task = plan_of(pd.DataFrame({"x": x, "side": side, "y": np.where(side, x, -x)})).task
    errors = {}
    for family in ("lightgbm", "linear_trees"):
        small = {"num_leaves": 4, "feature_fraction": 1.0, "learning_rate": 0.3}
        fitted = fit(task, recipe_of(task, family, 30, params=small))
        errors[family] = np.std(fitted.predictions[30][:, 0] - task.truth[task.folds.valid_rows(0)])
    assert errors["linear_trees"] < errors["lightgbm"] / 2
    far = Matrix(np.full((1, 2), 1e9, np.float32), np.empty((1, 0), np.int32))
    assert abs(unpack(fitted.pipeline.model).predict(far)[0, 0]) < 3


def test_linear_trees_need_no_numbers():
    task = plan_of(mixed_table()[["colour", "y"]]).task
    fitted = fit(task, recipe_of(task, "linear_trees", encodings={"categories": "native"}))
    assert np.ptp(fitted.predictions[10][:, 1]) > 0.1
