from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import automl, fit, plan_of, recipe_of, summary_of

from automl import load
from automl.features.look import FirstLook
from automl.search.space import Sketch, Space
from automl.settings import Settings
from automl.trial.drift import Drift


def daily(level, days=730, season=3.0):
    """Four rows a day. `level` takes the years since the first."""
    random, years = np.random.default_rng(0), np.arange(4 * days) // 4 / 365
    when = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(4 * days) // 4, "D")
    x = random.normal(size=len(years))
    y = 20 + level(years) + season * np.sin(2 * np.pi * years) + x + random.normal(0, 0.3, len(x))
    return pd.DataFrame({"when": when, "x": x, "y": y})


def space_of(frame, **settings):
    return Space(plan_of(frame, **settings).task, FirstLook(), Settings())


def levels_of(frame):
    task = plan_of(frame, time="when").task
    return Drift.fit("when", task.table, task.truth, np.ones(len(frame)))(task.table)


def test_a_season_is_no_drift():
    assert np.abs(levels_of(daily(lambda years: 0))).max() < 0.25


@pytest.mark.parametrize("days", [410, 730, 1095])
@pytest.mark.parametrize("peak_days", [14, 31])
def test_a_yearly_peak_at_the_very_end_is_not_the_latest_level(days, peak_days):
    def peak(years):
        return 10 * ((years[-1] - years) % 1 < peak_days / 365)

    assert abs(levels_of(daily(peak, days)).mean()) < 1


def test_a_fold_that_has_not_seen_its_last_weeks_twice_keeps_its_labels():
    task = plan_of(daily(lambda years: 4 * years, days=600), time="when").task
    first, last = (fit(task, recipe_of(task), fold) for fold in (0, task.folds.count - 1))
    assert first.pipeline.target.drift is None
    assert last.pipeline.target.drift


def test_a_dropped_time_column_gives_no_drift():
    task = plan_of(daily(lambda years: years), time="when").task
    assert recipe_of(task, encodings={"dates": "drop"}).drift is None


@pytest.mark.parametrize(
    "level", [lambda years: 4 * years, lambda years: 4 * (years > 1.2)], ids=["slope", "step"]
)
def test_the_drift_is_found_beneath_a_season(level):
    frame = daily(level)
    truth = level(np.arange(len(frame)) // 4 / 365)
    assert np.abs(levels_of(frame) - (truth - truth[-1])).mean() < 0.7


def test_a_constant_has_no_drift():
    table = plan_of(daily(lambda years: 0), time="when").task.table
    ones = np.ones(len(table))
    assert not Drift.fit("when", table, ones, ones)(table).any()


def test_the_drift_sees_no_label_of_its_fold():
    task = plan_of(daily(lambda years: 4 * years), time="when").task
    recipe, last = recipe_of(task), task.folds.count - 1
    assert recipe.drift == "when"
    changed = np.full(len(task.truth), 99.0)
    known = task.folds.train_rows(last)
    changed[known] = task.truth[known]
    recipe.rounds = 1
    first, second = (fit(each, recipe, last) for each in (task, replace(task, truth=changed)))
    assert first.pipeline.target.drift.levels == second.pipeline.target.drift.levels


def test_drift_is_a_choice_only_for_an_amount_with_a_long_history():
    frame = daily(lambda years: years)
    assert "target.drift" in space_of(frame, time="when").dimensions("lightgbm")
    for space in (
        space_of(frame.head(4 * 365), time="when"),
        space_of(frame.assign(y=frame["y"] > 21), time="when"),
        space_of(frame.assign(when=np.arange(len(frame)) // 4), time="when"),
        space_of(frame.sample(frac=1, random_state=0)),
    ):
        assert "target.drift" not in space.dimensions("lightgbm")


def test_a_users_recipe_and_a_loss_with_its_own_logarithm_keep_the_drift_in():
    space = space_of(daily(lambda years: years), time="when")
    assert space.recipe(space.enqueued({"model": "lightgbm"})).drift is None
    assert space.recipe(space.point(Sketch("lightgbm", target={"loss": "poisson"}))).drift is None


def test_next_year_is_predicted_at_the_latest_level(tmp_path):
    frame = daily(lambda years: 4 * np.minimum(years, 2), days=900)
    frame.head(4 * 730).to_csv(tmp_path / "train.csv", index=False)
    flags = ["--target", "y", "--time", "when", "--models", "lightgbm", "--trials", 1]
    automl(tmp_path, "run", "train.csv", *flags)
    study, later = tmp_path / "studies/y", frame.iloc[4 * 730 :]
    assert len(summary_of(study)["members"]) == 1
    # The same days of last year lie 3 lower, on average.
    assert abs(np.mean(load(study).predict(later) - later["y"])) < 1.5
    assert np.isfinite(load(study).predict(later.head(2).assign(when=None))).all()
