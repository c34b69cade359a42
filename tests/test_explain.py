import json

import numpy as np
import pandas as pd
import pytest
from helpers import automl, mixed_table, plan_of, summary_of

from automl.explain.choices import verdicts
from automl.explain.findings import find
from automl.search.history import Record

USELESS = ["a + c", "c * d", "sin(9 * d)", "abs(c - d)", "c > 0"]


def record(scores, **point):
    return Record(
        0, {f"feature.{key}": value for key, value in point.items()}, "test", fold_scores=scores
    )


def test_only_trials_that_differ_in_one_choice_are_evidence():
    noise = np.array([0.001, -0.001, 0.002, 0, -0.002])
    records = [
        record([0.8] * 5, a=True, b=True, c=True),
        record([*(0.7 + noise)], a=False, b=True, c=True),
        record([*(0.8 + noise)], a=True, b=False, c=True),
        record([0.1] * 5, a=False, b=False, c=False),
    ]
    a, b, c = sorted(verdicts(records, maximise=True), key=lambda each: each.parameter)
    assert (a.winner, a.margin) == (True, pytest.approx(0.1))
    assert a.low < 0.1 < a.high
    assert (b.winner, b.pairs, c.winner, c.pairs) == (None, 1, None, 0)
    assert verdicts(records, maximise=False)[0].winner is False


def credited(folder, seed, budget):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(1500, 4)).round(3), columns=list("abcd"))
    frame.assign(
        y=np.sin(7 * frame["a"] * frame["b"]) + frame["d"] / 2 + random.normal(0, 0.3, 1500)
    ).to_csv(folder / "t.csv", index=False)
    features = [f'f{n} = "{sql}"' for n, sql in enumerate(USELESS)]
    features.insert(seed % 6, 'planted = "sin(7 * a * b)"')
    (folder / "automl.toml").write_text(
        "\n".join(['train = "t.csv"', 'target = "y"', "[features]", *features])
    )
    automl(folder, "run", "--trials", 1, "--study", seed)
    choices = json.loads(automl(folder, "explain", "--time-budget", budget, "--json").stdout)[
        "choices"
    ]
    return [each["parameter"] for each in choices if each["winner"] is True]


@pytest.mark.slow
def test_explain_credits_a_planted_feature_and_no_other(tmp_path):
    assert sum(credited(tmp_path, seed, "9s") == ["feature.planted"] for seed in range(10)) >= 9


def test_explain_ranks_columns_and_its_recipe_reproduces_the_score(project):
    explained = json.loads(automl(project, "explain", "--json").stdout)
    assert {"parameter", "winner", "margin", "low", "high"} <= set(explained["choices"][0])
    assert {"message", "wait_minutes"} <= {each["column"] for each in explained["importances"][:5]}
    best = json.loads(automl(project, "leaderboard", "--json").stdout)[0]
    automl(project, "run", "--config", explained["recipe"], "--study", "again")
    assert summary_of(project / "studies/again")["members"][0]["score"] == pytest.approx(
        best["score"], abs=1e-6
    )


def findings_of(*frames, **settings):
    plan = plan_of(*frames, **settings)
    return {(each.kind, each.column) for each in find(plan, plan.task.profiles)}


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_a_sound_table_has_no_findings_and_a_leak_is_named(task):
    frame, test = mixed_table(1000, task), mixed_table(500, seed=1).drop(columns="y")
    assert findings_of(frame, test) == set()
    leak = frame["y"] * 1.2 + 3 if task == "regression" else "letter " + frame["y"]
    assert findings_of(frame.assign(later=leak)) == {("leak", "later")}


def test_duplicates_and_drift_are_found():
    frame, test = mixed_table(1000), mixed_table(500, seed=1).drop(columns="y")
    assert ("duplicates", None) in findings_of(pd.concat([frame, frame[:100]], ignore_index=True))
    assert findings_of(frame, test.assign(amount=test["amount"] + 2)) == {("drift", "amount")}


def test_a_test_file_that_is_later_or_of_new_entities_sets_the_folds():
    frame, test = mixed_table(1000), mixed_table(500, seed=1).drop(columns="y")
    later = test.assign(end=test["end"] + pd.Timedelta(days=400))
    strangers = test.assign(shop_id=test["shop_id"] + 100)
    assert findings_of(frame, later) == {("time", "end")}
    assert plan_of(frame, later).task.folds.forward
    assert findings_of(frame, strangers) == {("group", "shop_id")}
    assert "grouped by 'shop_id'" in plan_of(frame, strangers).task.folds.description
    assert "stratified" in plan_of(frame, later, folds=5).task.folds.description


def test_inspect_writes_a_configuration_that_gives_the_same_plan(project):
    before = json.loads(automl(project, "inspect", "--json", "--write-config").stdout)
    spend = next(each for each in before["columns"] if each["name"] == "monthly_spend")
    read = pd.read_csv(project / "data/train.csv")["monthly_spend"]
    assert (spend["gaps"], spend["range"]) == (read.isna().sum(), [read.min(), read.max()])
    config = project / "automl.toml"
    config.write_text(config.read_text().replace('# "', '"'))
    assert json.loads(automl(project, "inspect", "--json").stdout)["columns"] == before["columns"]
    assert "would be lost" in automl(project, "inspect", "--write-config", status=2).stderr


def test_a_repeated_flag_adds_to_its_list_and_a_feature_never_sets_the_folds(project):
    seen = json.loads(
        automl(project, "inspect", "--json", "--ignore", "channel", "--ignore", "opened").stdout
    )
    assert not {"channel", "opened"} & {each["name"] for each in seen["columns"]}
    frame, test = mixed_table(1000), mixed_table(500, seed=1).drop(columns="y")
    strangers = test.assign(id="9" + test["id"])
    assert (
        "stratified"
        in plan_of(frame, strangers, features={"lot": "id[:-3]"}).task.folds.description
    )


def test_without_a_test_file_a_repeating_id_is_pointed_out():
    frame = mixed_table(1000).assign(patient_id=np.arange(1000) // 2)
    assert findings_of(frame) == {("group", "patient_id")}
