from contextlib import closing
from dataclasses import astuple, replace
from datetime import datetime, timedelta

import numpy as np
import optuna
import pandas as pd
import pytest
from helpers import automl, fold_of, mixed_table, plan_of, recipe_of, summary_of
from optuna.distributions import CategoricalDistribution
from test_ensemble import candidates, judge_of

from automl.features.look import FirstLook
from automl.models import FAMILIES
from automl.models.stages import CutShortError
from automl.search.costs import Costs
from automl.search.moves import Mover
from automl.search.pricing import Purse
from automl.search.pruner import PairedPruner
from automl.search.sampler import PortfolioSampler
from automl.search.space import Sketch, Space
from automl.search.standings import Standings
from automl.settings import Settings, make_settings
from automl.store import bulk, database
from automl.task.metrics import METRICS
from automl.task.task import Judge
from automl.trial.fit import Job, fit_fold


def test_a_wide_table_has_about_fifty_parameters_a_trial():
    extra = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 300))).add_prefix("x")
    task = plan_of(pd.concat([mixed_table(task="regression"), extra], axis=1)).task
    space = Space(task, FirstLook([*task.profiles]), Settings())
    for family in FAMILIES:
        point = space.point(Sketch(family))
        assert len(point) <= 51
        assert [each.column for each in space.recipe(point).treatments] == list(task.profiles)


def test_trees_get_no_monotone_rescaling():
    space = Space(plan_of(mixed_table()).task, FirstLook(["size"]), Settings())
    for_trees = set("+".join(space.dimensions("lightgbm")["trees.size"].options).split("+"))
    assert not for_trees & {"standard", "minmax", "robust", "rank", "log", "sqrt"}
    assert "rank" in space.dimensions("linear")["dense.size"].options


def test_pruning_pairs_rows_and_spares_what_the_blend_can_use():
    random = np.random.default_rng(0)
    truth = random.normal(size=3000)
    judge = judge_of(truth)
    rows, errors = judge.fold_rows[0], random.normal(size=3000)
    errors[rows] *= 5  # a hard first fold must not count against a trial
    standings = Standings.of(judge, candidates(judge, [(truth + errors)[:, None]]))

    def is_pruned(own_errors):
        predictions = (truth + own_errors)[rows, None]
        return PairedPruner(judge).weigh(1, "lightgbm", rows, predictions, standings, False)

    assert is_pruned(1.1 * errors)
    assert not is_pruned(0.9 * errors)
    assert not is_pruned(random.normal(0, 7, 3000))


@pytest.mark.parametrize("is_dear", [False, True])
def test_a_dear_trial_is_pruned_far_behind_the_blend_though_it_leads_its_family(is_dear):
    random = np.random.default_rng(0)
    truth, errors = random.normal(size=(2, 3000))
    judge = judge_of(truth)
    good, poor = candidates(judge, [(truth + size * errors)[:, None] for size in (1, 4)])
    poor = replace(poor, recipe=replace(poor.recipe, family="linear"))
    rows, standings = judge.fold_rows[0], Standings.of(judge, [good, poor])
    predictions = (truth + 3 * errors)[rows, None]
    assert PairedPruner(judge).weigh(2, "linear", rows, predictions, standings, is_dear) == is_dear


def test_new_choices_widen_a_study_and_keep_its_trials(tmp_path):
    path = tmp_path / "study.db"
    storage = database.open_storage(path)
    study = optuna.create_study(storage=storage, study_name="s")
    study.optimize(lambda trial: len(trial.suggest_categorical("model", ["a", "bb"])), n_trials=3)
    before = [(trial.params, trial.value) for trial in study.trials]
    database.close_storage(storage)
    with closing(bulk.BatchingStorage(path)) as batching:
        wider = batching.widen({"model": CategoricalDistribution(["c", "a"])})
    assert wider["model"].choices == ("a", "bb", "c")
    study = optuna.load_study(storage=f"sqlite:///{path}", study_name="s")
    assert [(trial.params, trial.value) for trial in study.trials] == before
    assert study.ask(wider).number == 3


def test_trials_are_written_and_read_in_bulk_as_optuna_would(finished):
    path = finished / "studies/escalated/study.db"
    theirs = optuna.load_study(storage=f"sqlite:///{path}", study_name=None).trials
    assert [astuple(each) for each in bulk.read_trials(path)] == [
        (each.number, each.state, each.value, each.params, each.user_attrs) for each in theirs
    ]
    pruned = next(each for each in theirs if each.state.name == "PRUNED")
    assert pruned.value in pruned.intermediate_values.values()
    assert [each.number for each in theirs] == [*range(len(theirs))]
    for each in theirs:
        assert each.datetime_start <= each.datetime_complete <= datetime.now()
        assert datetime.now() - each.datetime_start < timedelta(minutes=30)


def test_no_move_repeats_another_that_is_still_in_flight():
    task = plan_of(mixed_table()[["amount", "colour", "y"]]).task
    space, judge = Space(task, FirstLook(["amount"]), Settings()), Judge(task, METRICS["roc_auc"])
    sampler = PortfolioSampler(space, Costs(task, measured=False), ["lightgbm"], Settings())
    purse = Purse(1e4, 1e4, 0.1)
    first = sampler.propose(0, Standings(), purse, True)
    first.record.state = optuna.trial.TrialState.COMPLETE
    sampler.learn(first.record)
    standings = Standings.of(judge, candidates(judge, [np.full((300, 2), 0.5)]))
    points = [sampler.propose(n, standings, purse, False).record.point for n in range(1, 129)]
    assert len({frozenset(point.items()) for point in points}) == 128


@pytest.mark.parametrize(
    ("least", "settings", "rate"),
    [
        (1, {}, 0.025),
        (0.01, {}, 0.05),
        (1, {"enqueue": [{"model": "lightgbm"}]}, 0.05),
        (1, {"families": {"lightgbm": {"learning_rate": 0.3}}}, 0.3),
    ],
)
def test_a_trial_too_slight_for_the_budget_learns_more_slowly(least, settings, rate):
    task, settings = plan_of(mixed_table()[["amount", "y"]]).task, make_settings(settings)
    space = Space(task, FirstLook(["amount"]), settings)
    sampler = PortfolioSampler(space, Costs(task, measured=True), ["lightgbm"], settings)
    proposal = sampler.propose(0, Standings(), Purse(100, 100, 0, least), True)
    assert proposal.recipe.params["learning_rate"] == rate


@pytest.mark.parametrize(
    ("settings", "is_tried"),
    [({}, True), ({"time": "start"}, False), ({"time": "start", "models": "linear_trees"}, True)],
)
def test_under_time_folds_linear_trees_are_tried_only_when_named(settings, is_tried):
    task = plan_of(mixed_table(task="regression")[["amount", "start", "y"]], **settings).task
    settings = make_settings(settings)
    space, families = Space(task, FirstLook(), settings), settings.models or [*FAMILIES]
    sampler = PortfolioSampler(space, Costs(task, measured=False), families, settings)
    ideas = sampler.ideas(Standings(), Purse(100, 100, 0), np.random.default_rng(0))
    assert any(idea.point["model"] == "linear_trees" for idea in ideas) == is_tried


def test_no_move_drops_the_last_column():
    task = plan_of(mixed_table()[["amount", "y"]]).task
    space = Space(task, FirstLook(["amount"]), Settings())
    mover, parent = Mover(space, np.random.default_rng(0), [], []), space.point(Sketch("linear"))
    assert all("drop" not in mover.drop(parent).values() for _ in range(30))


def test_a_fit_notices_its_deadline_before_the_next_feature():
    task = plan_of(mixed_table()).task
    with pytest.raises(CutShortError):
        fit_fold(task, fold_of(task), Job(recipe_of(task, "naive_bayes"), 0, deadline=0))


def test_trials_and_seed_give_the_same_result_on_any_number_of_cores(finished, tmp_path):
    automl(
        tmp_path,
        "run",
        finished / "data/train.csv",
        "--test",
        finished / "data/test.csv",
        "--target",
        "escalated",
        "--trials",
        24,
        "--folds",
        4,
        "--cpus",
        1,
    )
    for name in ("oof.csv", "submission.csv"):
        assert (tmp_path / "studies/escalated" / name).read_text() == (
            finished / "studies/escalated" / name
        ).read_text()


def test_on_random_labels_the_headline_estimate_is_chance(tmp_path):
    estimates = []
    for seed in range(3):
        random = np.random.default_rng(seed)
        pd.DataFrame(
            {
                "unique": [f"row number {n}" for n in range(1000)],
                "constant": "same",
                "many": [f"level{n}" for n in random.integers(500, size=1000)],
                "noise": random.normal(size=1000),
                "y": random.integers(2, size=1000),
            }
        ).to_csv(tmp_path / "noise.csv", index=False)
        done = automl(
            tmp_path,
            "run",
            "noise.csv",
            "--target",
            "y",
            "--trials",
            25,
            "--folds",
            4,
            "--study",
            seed,
        )
        estimate = summary_of(tmp_path / "studies" / str(seed))["estimate"]
        assert estimate["low"] < 0.5
        assert "not clearly better than a constant" in done.stdout
        estimates.append(estimate["value"])
    assert np.mean(estimates) == pytest.approx(0.5, abs=0.025)
