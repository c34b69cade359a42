"""How very large tables are handled, with the thresholds lowered to suit small ones."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import fit, mixed_table, plan_of, recipe_of
from test_ensemble import candidates

from automl import AutoClassifier
from automl.features.look import FirstLook
from automl.prepare import preparer
from automl.search.costs import Costs
from automl.search.pricing import Purse
from automl.search.sampler import PortfolioSampler
from automl.search.space import Space
from automl.search.standings import Standings
from automl.settings import Settings
from automl.store.folder import StudyFolder
from automl.store.identity import identity
from automl.table import columns
from automl.task import folds
from automl.task.metrics import METRICS
from automl.task.task import Judge
from automl.workers.resources import Room


@pytest.fixture(autouse=True)
def small_is_large(monkeypatch):
    monkeypatch.setattr(folds, "_MANY_ROWS", 1000)
    monkeypatch.setattr(folds, "_SCORED_ROWS", 200)
    monkeypatch.setattr(folds, "_SCORED_MINORITY", 20)


def table(rows=2000):
    return mixed_table(rows)[["amount", "colour", "shop_id", "start", "y"]]


def test_one_fold_is_scored_and_still_keeps_groups_and_time_apart():
    frame = table()
    plain, grouped, forward = (
        plan_of(frame, **role).task.folds for role in ({}, {"group": "shop_id"}, {"time": "start"})
    )
    assert [each.count for each in (plain, grouped, forward)] == [1, 1, 1]
    assert (len(plain.scored), len(plain.train_rows(0))) == (200, 1800)
    shops, times = frame["shop_id"].to_numpy(), frame["start"].to_numpy()
    assert not set(shops[grouped.scored]) & set(shops[grouped.train_rows(0)])
    assert times[forward.scored].min() > times[forward.train_rows(0)].max()
    assert len(plan_of(frame, all_folds=True).task.folds.scored) == 2000


def test_one_period_is_resampled_by_its_rows():
    periods = plan_of(table().assign(month=np.arange(2000) // 200), time="month").task.folds
    assert np.ptp(periods.times[periods.scored]) == 0
    assert periods.resampling_units(50).max() == 49


def test_a_rare_class_makes_that_fold_larger():
    assert len(plan_of(table().assign(y=np.arange(2000) < 80)).task.folds.scored) == 500


def test_a_study_of_the_first_release_keeps_all_its_folds(tmp_path):
    folder = StudyFolder(tmp_path)
    folder.describe(settings={"target": "y"})
    assert plan_of(table(), **folder.settings()).task.folds.count == 8
    folder.describe(settings=Settings().remembered())
    assert plan_of(table(), **folder.settings()).task.folds.count == 1


def test_a_threshold_is_still_tuned_on_one_fold():
    frame = table(3000)
    labels = (frame["y"] == "churn") & (np.arange(3000) % 4 == 0)
    model = AutoClassifier(trials=2, metric="f1", cpus=1).fit(frame.drop(columns="y"), labels)
    assert "one of" in model.summary_["validation"]
    assert model.summary_["estimate"]["value"] > 0.25
    assert len(model.study_.best_trial.user_attrs["details"]["fold_scores"]) == 5


def test_the_leader_is_promoted_to_as_many_rows_as_memory_allows():
    task = plan_of(table()).task

    def promoted_share(share_that_fits):
        costs = Costs(task, measured=False)
        costs.share = 0.1
        costs.room = Room(1, 0, fit_bytes=1)
        costs.room = Room(1, 0, share_that_fits / costs.most_share(recipe_of(task)))
        sampler = PortfolioSampler(
            Space(task, FirstLook(), Settings()), costs, ["lightgbm"], Settings()
        )
        first = sampler.propose(0, Standings(), Purse(1e3, 1e3, 0), True)
        sampler.learn(first.record)
        judge = Judge(task, METRICS["roc_auc"])
        standings = Standings.of(judge, candidates(judge, [np.full((200, 2), 0.5)]))
        second = sampler.propose(1, standings, Purse(1e3, 1e3, 0.5), False)
        assert (first.recipe.share, second.record.origin) == (0.1, "promote")
        assert second.record.point == first.record.point
        return second.recipe.share

    assert (promoted_share(2), promoted_share(0.6)) == (1, 0.5)


def test_the_cache_gives_way_to_a_fit_that_needs_its_room():
    task = plan_of(table()).task
    costs, recipe = Costs(task, measured=False), recipe_of(task)
    costs.room = Room(1, 0, fit_bytes=1)
    needed = 1 / costs.most_share(recipe)
    for cache_bytes, is_outsized in ((900, False), (1100, True)):
        costs.room = Room(1, cache_bytes, needed + 1000)
        assert costs.is_outsized(recipe) == is_outsized


def test_a_panels_keys_keep_their_spelling(monkeypatch):
    monkeypatch.setattr(preparer, "_MANY_CELLS", 0)
    rows = pd.DataFrame({"code": ["1.10", "2.50"] * 21, "t": np.arange(42) // 2, "y": [3, 90] * 21})
    test = rows[40:].drop(columns="y")
    plan = plan_of(rows[:40], test, time="t", metric="rmse", panel={"entity": ["code"]})
    assert plan.unseen["test"].frame["y_last_1"].tolist() == [3, 90]


def test_parsing_early_and_encoding_in_chunks_change_no_result(monkeypatch):

    frame = mixed_table(2500).astype("str").fillna("")
    frame["id"] = [f"{row}.10" for row in range(2500)]

    def outcome():
        plan = plan_of(frame, id="id")
        assert plan.row_names[0] == "0.10"
        predictions = fit(plan.task, recipe_of(plan.task, "linear")).predictions[10]
        return plan.train["amount"].dtype, identity(plan), predictions

    plain = outcome()
    monkeypatch.setattr(preparer, "_MANY_CELLS", 0)
    monkeypatch.setattr(columns, "_CHUNK_ROWS", 1000)
    large = outcome()
    assert (plain[0], large[0]) == (pd.StringDtype(na_value=np.nan), float)
    assert large[1] == plain[1]
    np.testing.assert_allclose(large[2], plain[2], atol=1e-4)


def test_a_worker_loads_only_what_the_first_fit_needs():
    script = (
        "import sys; from automl.workers import process; process.warm_up(False);"
        "from automl.imports import SCIKIT_LEARN;"
        "assert not {'pyarrow', 'pydantic', 'optuna', 'duckdb', *SCIKIT_LEARN} & set(sys.modules);"
        "import pyarrow, sklearn.tree"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
