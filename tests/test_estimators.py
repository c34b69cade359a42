import pickle
import random
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import QUICK, ROOT, automl, mixed_table, small_table, summary_of
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info

from automl import AutoClassifier, AutoRegressor, load
from automl.plugins import metric

EXCEPTIONS = dict(
    re.findall(r"^\| `(check_\w+)` \| (.*) \|$", (ROOT / "docs/python.md").read_text(), re.M)
)


@parametrize_with_checks(
    [AutoClassifier(**QUICK), AutoRegressor(**QUICK)], expected_failed_checks=lambda _: EXCEPTIONS
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_predicting_from_many_threads_leaves_the_callers_thread_limits_alone(finished):
    predictor, rows = load(finished / "studies/escalated"), pd.read_csv(finished / "data/test.csv")
    predictor.cpus = 1
    expected, before = predictor.predict_proba(rows), threadpool_info()
    predictor.cpus = 2
    with ThreadPoolExecutor(4) as pool:
        for each in pool.map(predictor.predict_proba, [rows] * 8):
            np.testing.assert_allclose(each, expected, atol=2e-3)
    assert threadpool_info() == before


def test_fit_leaves_the_callers_data_random_state_and_folder_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = mixed_table().set_axis(["same"] * 300)
    X, y, before = frame.drop(columns="y"), frame["y"], np.random.get_state()[1].copy()
    model = AutoClassifier(trials=8, folds=3, cpus=1).fit(
        X, y, sample_weight=np.arange(300) % 3 + 1, groups=X["shop_id"]
    )
    pd.testing.assert_frame_equal(X.assign(y=y), frame)
    np.testing.assert_array_equal(np.random.get_state()[1], before)
    assert not list(tmp_path.iterdir())
    assert (model.oof_.groupby(X["shop_id"].to_numpy())["fold"].nunique() == 1).all()
    assert len(model.study_.trials) == len(model.leaderboard_) == 8
    assert model.importances_.index[0] == "amount"
    assert "Estimated roc_auc" in model._repr_mimebundle_()["text/html"]
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(model)).predict_proba(X), model.predict_proba(X)
    )


@metric(maximise=False)
def brier(y_true, y_pred):
    return np.mean((y_true - y_pred) ** 2)


def test_a_model_with_its_own_metric_pickles_and_messages_name_keywords():
    frame = mixed_table()
    X, y = frame.drop(columns="y"), frame["y"]
    model = pickle.loads(pickle.dumps(AutoClassifier(**QUICK, metric=brier).fit(X, y)))
    assert (model.summary_["metric"], len(model.feature_importances_)) == ("brier", X.shape[1])
    with pytest.raises(ValueError, match="`time_budget` cannot be"):
        AutoClassifier(time_budget="soon").fit(X, y)
    with pytest.raises(TypeError, match="Did you mean 'seed'"):
        AutoClassifier(random_state=0)


def test_every_kind_of_frame_gives_the_same_model():
    frame = mixed_table(task="regression")
    X, y = frame.drop(columns="y"), frame["y"]
    expected = AutoRegressor(**QUICK).fit(X, y).predict(X)
    for other in (X.convert_dtypes(), X.convert_dtypes(dtype_backend="pyarrow"), pl.from_pandas(X)):
        np.testing.assert_allclose(
            AutoRegressor(**QUICK).fit(other, pl.Series(y)).predict(other), expected, rtol=1e-6
        )


def test_it_works_in_a_pipeline_under_cross_validation():
    X = np.random.default_rng(0).normal(size=(200, 3))
    scores = cross_val_score(
        make_pipeline(StandardScaler(), AutoClassifier(**QUICK)), X, X[:, 0] > 0, cv=2
    )
    assert scores.min() > 0.9


def test_a_script_without_a_guard_gets_the_commands_result(tmp_path):
    mixed_table().to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "script.py").write_text(
        "import pandas, automl\nX = pandas.read_csv('t.csv')\ny = X.pop('y')\n"
        "automl.AutoClassifier(trials=3, cpus=2, study='python', positive='churn').fit(X, y)"
    )
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, check=True)
    automl(tmp_path, "run", "t.csv", "--target", "y", "--trials", 3, "--positive", "churn")
    assert (
        summary_of(tmp_path / "studies/python")["estimate"]
        == summary_of(tmp_path / "studies/y")["estimate"]
    )


def test_intervals_cover_their_share_of_new_rows_at_every_size():
    random = np.random.default_rng(0)
    X = random.uniform(1, 5, (8000, 2))
    y = 10 * X[:, 0] + X[:, 0] * random.normal(size=8000)
    low, high = AutoRegressor(**QUICK).fit(X[:4000], y[:4000]).predict_interval(X[4000:], 0.9).T
    covered, large = (low <= y[4000:]) & (y[4000:] <= high), X[4000:, 0] > 3
    assert [covered[large].mean(), covered[~large].mean()] == pytest.approx([0.9, 0.9], abs=0.03)


def test_a_holdout_is_kept_from_the_search_and_scored():
    frame = mixed_table(500)
    model = AutoClassifier(**QUICK, holdout=0.2, metric="accuracy").fit(
        frame.drop(columns="y"), frame["y"]
    )
    held = frame.drop(model.oof_.index)
    assert len(held) == 100
    assert model.summary_["holdout_score"] == pytest.approx(model.score(held, held["y"]))


def test_fit_leaves_pythons_random_state_alone():
    before = random.getstate()
    AutoClassifier(**QUICK | {"trials": 4}).fit(*small_table())
    assert random.getstate() == before


def test_importing_the_estimators_loads_no_booster_and_no_torch():
    script = (
        "import sys; from automl import AutoClassifier;"
        "assert not {'torch', 'lightgbm', 'xgboost', 'catboost'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_an_estimator_pickled_before_a_keyword_existed_takes_its_default():
    model = AutoRegressor(trials=3)
    del model.all_folds
    assert pickle.loads(pickle.dumps(model)).get_params() == AutoRegressor(trials=3).get_params()
