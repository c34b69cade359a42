import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, automl, plan_of, summary_of

from automl import load
from automl.errors import InputError

PANEL = {"time": "week", "panel": {"entity": ["shop", "item"]}}
WEEKS = pd.date_range("2021-01-01", periods=140, freq="7D")


def weekly_sales():
    random = np.random.default_rng(0)
    frame = pd.MultiIndex.from_product(
        [WEEKS, ["a", "b", "c"], [1, 2, 3]], names=["week", "shop", "item"]
    ).to_frame(index=False)
    season = np.tile(random.uniform(1, 3, 52), 3)[:140].repeat(9)
    return frame.assign(y=(100 * season * frame["item"] + random.normal(0, 3, len(frame))).round(1))


def split(frame, horizon):
    later = frame["week"] >= WEEKS[-horizon]
    return frame[~later].reset_index(drop=True), frame[later].reset_index(drop=True)


def test_lags_and_windows_have_their_true_values():
    sales = weekly_sales()
    train, test = split(sales, 8)
    plan = plan_of(train, test.drop(columns="y"), **PANEL)
    by_series = sales.groupby(["shop", "item"])["y"]
    np.testing.assert_allclose(plan.train["y_lag_52"], by_series.shift(52)[: len(train)], rtol=1e-6)
    rows = plan.unseen["test"].frame
    last_four = train.groupby(["shop", "item"])["y"].apply(lambda values: values.tail(4).mean())
    np.testing.assert_allclose(rows["y_mean_4"], np.tile(last_four, 8), rtol=1e-6)
    assert rows["periods_ahead"].tolist() == np.arange(1, 9).repeat(9).tolist()


def test_folds_span_the_horizon_or_say_why_not():
    train, test = split(weekly_sales(), 8)
    plan = plan_of(train, test.drop(columns="y"), **PANEL)
    assert set(plan.train.groupby(plan.task.folds.assignment)["week"].nunique()[1:]) == {8}
    train, test = split(weekly_sales(), 40)
    plan = plan_of(train, test.drop(columns="y"), **PANEL)
    assert any("40 weeks ahead; folds are 12 long" in note for note in plan.notes)
    assert plan.train["periods_ahead"].iloc[plan.task.folds.scored].max() == 40


def test_future_rows_move_no_earlier_rows_features_nor_any_in_their_own_fold():
    train, test = split(weekly_sales(), 8)
    before = plan_of(train, test.drop(columns="y"), **PANEL)
    assignment = before.task.folds.assignment
    changed = train.assign(y=train["y"].mask(assignment >= 2, 1e6))
    after = plan_of(changed, test.drop(columns="y"), **PANEL)
    ours, theirs = (plan.train.drop(columns="y") for plan in (before, after))
    pd.testing.assert_frame_equal(ours[assignment <= 2], theirs[assignment <= 2])
    assert not ours[assignment == 3].equals(theirs[assignment == 3])


def test_an_event_log_is_rolled_up_with_absent_periods_as_zero():
    days = pd.to_datetime([f"2020-{month:02}-{day}" for month in range(1, 13) for day in (10, 20)])
    log = pd.DataFrame(
        {
            "day": [*days, days[2], days[9]],
            "shop": ["a"] * 24 + ["b"] * 2,
            "units": 2,
            "paid": range(26),
        }
    )
    panel = {
        "entity": "shop",
        "period": "month",
        "rollup": {"y": "sum(units)", "price": "max(paid)"},
    }
    plan = plan_of(
        log,
        pd.DataFrame({"ID": [0], "shop": ["b"]}),
        time="day",
        panel=panel,
        metric="rmse",
        id="ID",
    )
    assert plan.train[plan.train["shop"] == "b"]["y"].tolist() == [0, 0, 2, 0, 0, 0, 0, 0, 0, 0]
    assert "price" not in plan.task.profiles
    row = plan.unseen["test"].frame.iloc[0]
    assert (row["day"], row["price_last"], row["y_since_last"]) == (
        pd.Timestamp("2021-01-01"),
        25,
        8,
    )
    with pytest.raises(InputError, match="known only for past periods"):
        plan_of(log, time="day", panel=panel, metric="rmse", features={"f": "price * 2"})


def test_a_saved_model_forecasts_from_raw_rows(tmp_path):
    train, test = split(weekly_sales(), 8)
    train.to_csv(tmp_path / "a.csv", index=False)
    test.drop(columns="y").to_csv(tmp_path / "b.csv", index=False)
    (tmp_path / "automl.toml").write_text(
        'time = "week"\nmetric = "mae"\n[panel]\nentity = ["shop", "item"]'
    )
    automl(
        tmp_path, "run", "a.csv", "--test", "b.csv", "--trials", 2, "--models", "lightgbm,linear"
    )
    predictions = load(tmp_path / "studies/y").predict(test.drop(columns="y"))
    np.testing.assert_allclose(
        predictions, pd.read_csv(tmp_path / "studies/y/submission.csv")["y"], rtol=1e-6
    )
    assert np.abs(predictions - test["y"]).mean() < 8


def test_the_trajectories_example_runs(tmp_path):
    folder = shutil.copytree(ROOT / "examples/trajectories", tmp_path / "example")
    subprocess.run([sys.executable, "make_data.py"], cwd=folder, check=True)
    automl(folder, "run", "--trials", 1)
    assert summary_of(folder / "studies/ends_in_centre")["estimate"]["low"] > 0.9
