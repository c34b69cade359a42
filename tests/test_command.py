import io
import json
import shutil
import subprocess
import sys

import numpy as np
import optuna
import pandas as pd
import pytest
from helpers import automl, mixed_table, summary_of
from sklearn import metrics

from automl import load

STUDY = "studies/escalated"


def read(source):
    return pd.read_csv(source, dtype={"ticket_id": str})


def test_the_example_needs_no_flags_and_matches_its_sample(finished):
    submission = read(finished / STUDY / "submission.csv")
    sample = read(finished / "data/sample_submission.csv")
    assert list(submission.columns) == list(sample.columns)
    assert submission["ticket_id"].equals(sample["ticket_id"])
    assert submission["escalated"].between(0, 1, inclusive="neither").all()
    output = (finished / "output.txt").read_text()
    for expected in (
        "Target: 'escalated' (guessed; --target)",
        "Estimated roc_auc",
        "A constant would score 0.5",
        STUDY,
    ):
        assert expected in output


def test_the_summary_agrees_with_the_out_of_fold_file(finished):
    summary, oof = summary_of(finished / STUDY), read(finished / STUDY / "oof.csv")
    estimate = summary["estimate"]
    assert metrics.roc_auc_score(oof["escalated"] == "yes", oof["yes"]) == pytest.approx(
        summary["out_of_fold_score"], abs=1e-6
    )
    assert (
        0.7 < estimate["low"] < estimate["value"] <= summary["out_of_fold_score"] < estimate["high"]
    )
    assert set(summary["column_kinds"].values()) == {
        "id",
        "date",
        "category",
        "ordinal",
        "number",
        "boolean",
        "text",
    }


def test_the_study_is_plain_optuna_with_fold_scores(finished):
    study = optuna.load_study(storage=f"sqlite:///{finished / STUDY}/study.db", study_name=None)
    pruned = study.get_trials(states=[optuna.trial.TrialState.PRUNED])
    assert pruned
    assert all(0 < len(trial.intermediate_values) < 4 for trial in pruned)
    assert len(study.best_trial.intermediate_values) == 4
    assert len({trial.params["model"] for trial in study.trials}) >= 5
    assert {"model", "lightgbm.num_leaves", "trees.message", "found.crosses"} <= set(
        study.trials[0].params
    )


def test_predict_gives_the_submission_again(finished):
    printed = read(io.StringIO(automl(finished, "predict", "data/test.csv", "--proba").stdout))
    assert list(printed.columns) == ["ticket_id", "no", "yes"]
    np.testing.assert_allclose(
        printed["yes"], read(finished / STUDY / "submission.csv")["escalated"], atol=1e-6
    )


def test_a_rows_prediction_does_not_depend_on_its_batch_or_its_dtypes(finished):
    model, test = load(finished / STUDY), read(finished / "data/test.csv")
    expected = model.predict_proba(test)
    shuffled = test.sample(frac=1, random_state=0)
    np.testing.assert_allclose(
        model.predict_proba(shuffled.iloc[:, ::-1]), expected[shuffled.index], atol=1e-6
    )
    np.testing.assert_allclose(
        model.predict_proba(test.iloc[7].to_dict()), expected[[7]], atol=1e-6
    )
    strange = pd.concat([test.head(1).assign(channel="pigeon", product="?!", message=None), test])
    np.testing.assert_allclose(model.predict_proba(strange)[1:], expected, atol=1e-6)
    typed = test.assign(opened=pd.to_datetime(test["opened"]), is_trial=test["is_trial"] == "yes")
    for frame in (
        typed.convert_dtypes(),
        typed.convert_dtypes(dtype_backend="pyarrow"),
        test.astype("category"),
    ):
        np.testing.assert_allclose(model.predict_proba(frame), expected, atol=1e-6)


def test_the_model_folder_predicts_alone_without_optuna_or_torch(finished, tmp_path):
    shutil.copytree(finished / STUDY / "model", tmp_path / "moved")
    script = (
        "import sys, automl; print(*set(automl.load('moved').predict(sys.argv[1])));"
        "assert not {'optuna', 'torch', 'automl.search'} & set(sys.modules)"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", script, finished / "data/test.csv"], cwd=tmp_path, text=True
    )
    assert set(printed.split()) == {"no", "yes"}


def test_the_leaderboard_ranks_complete_trials_first(finished):
    rows = json.loads(automl(finished, "leaderboard", "--json").stdout)
    scores = [row["score"] for row in rows if row["state"] == "complete"]
    assert [row["score"] for row in rows[: len(scores)]] == sorted(scores, reverse=True)
    assert sum(row["weight"] for row in rows) == pytest.approx(1)
    assert "24 trials" in automl(finished, "leaderboard").stdout


def test_blend_combines_again_and_exports_each_member(project):
    before = summary_of(project / STUDY)
    automl(project, "blend", "--export", "out")
    after = summary_of(project / STUDY)
    assert (after["members"], after["trials"]) == (before["members"], before["trials"])
    assert len(list((project / "out").glob("*-oof.csv"))) == len(after["members"])
    assert {len(read(path)) for path in (project / "out").glob("*-test.csv")} == {300}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "--time-budget", "soon"], "90s, 10m"),
        (["run", "nowhere.csv"], "no file nowhere.csv"),
        (["run", "--models", "lightgmb"], "Did you mean 'lightgbm'"),
        (["run", "--study", "escalated", "--metric", "f1"], "its metric ('roc_auc', not 'f1')"),
        (
            ["run", "--study", "escalated", "--ignore", "channel"],
            "'channel', now changed or left out",
        ),
        (["predict", "data/sample_submission.csv"], "lacks columns"),
        (["predict", "data/test.csv", "-o", "data/test.csv"], "would be lost"),
        (["leaderboard", "--study", "escalate"], "Did you mean 'escalated'"),
    ],
)
def test_a_mistake_exits_2_with_one_message(finished, arguments, message):
    error = automl(finished, *arguments, status=2).stderr
    assert message in error
    assert error.count("\n") == 1


def test_awkward_names_weights_time_folds_and_a_metric_of_the_users(tmp_path):
    names = {
        "amount": "a b",
        "size": "a_b",
        "colour": 'x[0]:"\u0436",',
        "flag": "model",
        "grade": "7",
    }
    frame = mixed_table(400, "regression").rename(columns=names).assign(w=[1, 3] * 200)
    frame.to_parquet(tmp_path / "t.parquet")
    (tmp_path / "m.py").write_text("from sklearn.metrics import mean_pinball_loss as loss")
    (tmp_path / "automl.toml").write_text(
        'train = "t.parquet"\ntarget = "y"\ntime = "start"\nweight = "w"'
    )
    automl(tmp_path, "run", "--metric", "m.py:loss:min", "--trials", 14, "--folds", 3)
    summary, oof = summary_of(tmp_path / "studies/y"), pd.read_csv(tmp_path / "studies/y/oof.csv")
    weights = frame.set_index("id").loc[oof["id"], "w"]
    expected = metrics.mean_pinball_loss(oof["y"], oof["prediction"], sample_weight=weights)
    assert summary["out_of_fold_score"] == pytest.approx(expected, rel=1e-5)
    assert summary["trials"]["failed"] == 0
    assert {fit.fold for fit in load(tmp_path / "studies/y").manifest.fits} == {-1}


def test_rare_classes_keep_their_columns_and_labels_their_type(tmp_path):
    frame = mixed_table(204)[["amount", "colour"]]
    frame["y"] = [*np.where(frame["amount"][:200] > 0, 10, 2), 3, 3, 3, 11]
    frame.to_csv(tmp_path / "t.csv", index=False)
    assert (
        "fewer rows than folds"
        in automl(
            tmp_path, "run", "t.csv", "--target", "y", "--trials", 3, "--metric", "f1_macro"
        ).stdout
    )
    model = load(tmp_path / "studies/y")
    assert model.classes.tolist() == [2, 3, 10, 11]
    np.testing.assert_allclose(model.predict_proba(frame).sum(axis=1), 1)
    assert (model.predict(frame) == frame["y"]).mean() > 0.9


def test_a_loaded_model_needs_its_files_no_more(project):
    rows = pd.read_csv(project / "data/test.csv", dtype={"ticket_id": str}).head(10)
    model = load(project / STUDY)
    expected = load(project / STUDY).predict_proba(rows)
    shutil.rmtree(project)
    singly = [model.predict_proba(row)[0] for row in rows.to_dict("records")]
    np.testing.assert_allclose(singly, expected, atol=1e-6)


@pytest.mark.parametrize(
    "flags", ["--target channel --target escalated", "--target channel,escalated"]
)
def test_a_second_target_is_refused_and_does_not_become_a_feature(project, flags):
    assert "one target" in automl(project, "inspect", *flags.split(), status=2).stderr
