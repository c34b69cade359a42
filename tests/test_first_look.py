import numpy as np
import pandas as pd
import pytest
from helpers import fit, fold_of, plan_of, recipe_of

from automl.clock import Clock
from automl.features.cross import find_crosses
from automl.features.look import first_look
from automl.features.scout import survey
from automl.search.portfolio import PORTFOLIO
from automl.search.space import Sketch, Space
from automl.search.start import affordable_columns, affordable_share
from automl.settings import Settings


def space_of(frame, **settings):
    task = plan_of(frame, **settings).task
    return Space(task, first_look(fold_of(task, task.folds.count - 1)), Settings())


def entries_of(space):
    return [entry.name for entry in PORTFOLIO if entry.suits(space)]


def shops(rows=4000):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(60, size=(rows, 3)), columns=["shop", "age", "other"])
    sales = random.normal(size=60)[frame["shop"]] + frame["age"] / 20
    return frame.assign(y=sales + random.normal(0, 0.5, rows))


def test_numbers_that_act_as_codes_start_as_categories_too():
    space = space_of(shops())
    assert space.look.jagged_columns == ["shop"]
    assert space.point(Sketch("lightgbm"))["trees.shop"] == "raw+category"
    assert space.point(Sketch("mlp"))["dense.shop"] == "robust+category"
    assert space.point(Sketch("mlp"))["dense.age"] == "robust"


def test_numbers_that_never_come_again_are_no_codes():
    frame = shops().sort_values("shop").assign(day=pd.date_range("2000-01-01", periods=4000))
    assert not space_of(frame, time="day").look.jagged_columns
    assert not space_of(frame.assign(unit=frame["shop"]), group="unit").look.jagged_columns


@pytest.mark.parametrize(("waves", "noise", "first"), [(9, 0, "deep trees"), (1, 1, "plain trees")])
def test_large_trees_come_first_where_there_is_detail_and_little_noise(waves, noise, first):
    random = np.random.default_rng(0)
    points = random.uniform(0, 3, (15_000, 2))
    target = np.sin(waves * points).prod(axis=1) + noise * random.normal(size=len(points))
    frame = pd.DataFrame(points, columns=["a", "b"]).assign(y=target)
    assert entries_of(space_of(frame))[0] == first


@pytest.fixture(scope="module")
def rare():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(90_000, 4)), columns=[*"abcd"])
    return frame.assign(y=random.random(len(frame)) < 0.0005 * np.exp(1.5 * frame["c"]))


def test_a_rare_event_starts_with_small_trees_and_the_scout_sees_all_its_cases(rare):
    space = space_of(rare)
    assert (entries_of(space)[0], space.look.ranked_columns[0]) == ("small trees", "c")
    fold = fold_of(space.task)
    assert fold.truth[survey(fold).rows].sum() == fold.truth.sum()


def test_a_sample_keeps_a_rare_class_and_its_true_share(rare):
    task = plan_of(rare).task
    whole, sample = fold_of(task), fold_of(task, share=0.05)
    assert (len(sample.train), sample.truth.sum()) == (3600, whole.truth.sum())
    assert np.average(sample.truth, weights=sample.weights) == pytest.approx(whole.truth.mean())
    recipe = recipe_of(task, "linear", rounds=30)
    recipe.share = 0.05
    chances = fit(task, recipe).predictions[30][:, 1]
    assert chances.mean() == pytest.approx(task.truth.mean(), rel=0.3)


def test_a_wide_table_gives_up_its_least_telling_columns_before_any_rows():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(600, 1200))).add_prefix("x")
    telling = [*frame.columns[-20:]]
    space = space_of(frame.assign(y=frame[telling].sum(axis=1)))
    for budget, keep in ((None, 1), (3.7, 0.3)):
        task, clock = space.task, Clock(budget)
        task.kept_columns = affordable_columns(task, clock, 2)
        assert space.point(Sketch("lightgbm"))["found.keep"] == keep
        assert affordable_share(task, clock, 2) == 1
    assert set(telling) <= set(space.look.ranked_columns)


def test_a_cross_is_found_though_its_class_is_rare():
    random = np.random.default_rng(0)
    levels, numbers = random.integers(6, size=(100_000, 6)), random.normal(size=(100_000, 2))
    odds = numbers.sum(axis=1) + 1.2 * (levels[:, 0] == levels[:, 1]) + 0.2 * levels[:, :2].sum(1)
    frame = pd.DataFrame(np.array([*"uvwxyz"])[levels]).add_prefix("c")
    frame = frame.assign(
        a=numbers[:, 0], b=numbers[:, 1], y=odds + random.logistic(size=100_000) > 6.8
    )
    best = find_crosses(fold_of(plan_of(frame).task))[:3]
    assert any({"c0", "c1"} <= each.columns for each in best)
