import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from helpers import QUICK, small_table
from sklearn import metrics

from automl import AutoClassifier, AutoRegressor
from automl.errors import InputError
from automl.plugins import metric
from automl.task import decision
from automl.task.metrics import METRICS, find_metric

REFERENCES = {
    "roc_auc": metrics.roc_auc_score,
    "log_loss": metrics.log_loss,
    "average_precision": metrics.average_precision_score,
    "accuracy": metrics.accuracy_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "f1": metrics.f1_score,
    "f1_macro": partial(metrics.f1_score, average="macro"),
    "mcc": metrics.matthews_corrcoef,
    "quadratic_kappa": partial(metrics.cohen_kappa_score, weights="quadratic"),
    "rmse": metrics.root_mean_squared_error,
    "rmsle": metrics.root_mean_squared_log_error,
    "mae": metrics.mean_absolute_error,
    "mape": metrics.mean_absolute_percentage_error,
    "r2": metrics.r2_score,
}
NOTEBOOK = """
import multiprocessing, numpy
from automl import AutoRegressor
from automl.plugins import metric

multiprocessing.set_start_method("spawn")
POWER = 1.5

@metric(maximise=False)
def mine(y_true, y_pred):
    return numpy.mean(abs(y_true - y_pred) ** POWER)

X = numpy.random.default_rng(0).normal(size=(100, 2))
y = X[:, 0] + X[:, 1] ** 2
model = AutoRegressor(trials=2, models="linear", folds=2, cpus=2, metric=mine).fit(X, y)
print(model.summary_["out_of_fold_score"], mine(y, model.oof_["prediction"]))
"""


@pytest.mark.parametrize(("name", "kind"), [(n, k) for n, m in METRICS.items() for k in m.kinds])
def test_weighted_metrics_equal_scikit_learns(name, kind):
    random, metric = np.random.default_rng(0), METRICS[name]
    weights, reference = random.uniform(0.1, 2, 200), REFERENCES[name]
    if kind == "regression":
        truth, ours = random.uniform(1, 9, 200), random.uniform(1, 9, (200, 1))
    else:
        classes = 2 if kind == "binary" else 4
        # Few distinct values, so that ranks tie.
        truth, ours = random.integers(classes, size=200), random.integers(1, 6, (200, classes))
        ours = (
            ours.argmax(axis=1) if metric.needs_labels else ours / ours.sum(axis=1, keepdims=True)
        )
    theirs = ours[:, -1] if ours.ndim == 2 and ours.shape[1] <= 2 else ours
    if (name, kind) == ("roc_auc", "multiclass"):
        reference = partial(reference, multi_class="ovr")
    assert metric.score(truth, ours, weights) == pytest.approx(
        reference(truth, theirs, sample_weight=weights)
    )


def test_a_threshold_is_tuned_to_where_the_classes_part():
    chance = np.linspace(0.001, 0.6, 600)
    truth = (chance > 0.3).astype(int)
    chances = np.column_stack([1 - chance, chance])
    metric = METRICS["f1"]
    tuned = decision.tuned(metric, decision.ClassWeights([1, 1]), truth, chances, np.ones(600))
    assert metrics.f1_score(truth, tuned(chances)) > 0.97 > metrics.f1_score(truth, chance > 0.5)


def test_a_metric_of_the_users_gets_weights_and_needs_a_direction(tmp_path):
    (tmp_path / "m.py").write_text(
        "def worst(y_true, y_pred, sample_weight):\n"
        "    return (abs(y_true - y_pred) * sample_weight).max()"
    )
    metric = find_metric(f"{tmp_path}/m.py:worst:min")
    assert not metric.maximise
    assert metric.score(np.array([1.0, 2]), np.array([[4.0], [4]]), np.array([1, 2])) == 4
    with pytest.raises(InputError, match="direction"):
        find_metric(f"{tmp_path}/m.py:worst")
    with pytest.raises(InputError, match="Did you mean 'worst'"):
        find_metric(f"{tmp_path}/m.py:wurst:min")


@metric(maximise=False)
def loss(y_true, y_pred):
    return np.mean(np.abs(y_true - y_pred) ** 1.5)


@metric(maximise=True)
def gain(y_true, y_pred):
    return -loss(y_true, y_pred)


def test_a_loss_and_its_negation_choose_and_prune_the_same_trials():
    X, y = small_table("regression")
    options = QUICK | {"trials": 11, "models": "lightgbm,linear"}
    low, high = (AutoRegressor(**options, metric=each).fit(X, y) for each in (loss, gain))
    assert [(t.params, t.state, t.value) for t in low.study_.trials] == [
        (t.params, t.state, -t.value) for t in high.study_.trials
    ]
    assert low.leaderboard_["trial"].equals(high.leaderboard_["trial"])
    assert set(low.leaderboard_.query("state == 'pruned'")["weight"]) == {0}
    assert low.summary_["estimate"]["low"] == -high.summary_["estimate"]["high"]
    np.testing.assert_array_equal(low.predict(X), high.predict(X))


def test_rmse_is_positive_wherever_it_is_shown(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = AutoRegressor(**QUICK, study="s").fit(*small_table("regression"))
    score = model.study_.best_value
    assert model.study_.direction.name == "MINIMIZE"
    assert model.leaderboard_["score"][0] == score > 0
    assert min(model.study_.best_trial.intermediate_values.values()) > 0
    assert f"scored {score:.4f}" in Path("studies/s/run.log").read_text()


def test_weights_and_groups_in_columns_follow_a_shuffled_index_and_are_no_features():
    X, y = small_table()
    index, weights = np.random.default_rng(0).permutation(200), np.arange(200) % 9 + 1
    X = X.assign(w=weights, g=np.arange(200) // 5).set_axis(index)
    model = AutoClassifier(**QUICK, weight="w", group="g", metric="log_loss")
    model.fit(X, y.set_axis(index))
    assert model.summary_["out_of_fold_score"] == pytest.approx(
        metrics.log_loss(y, model.oof_[["churn", "stay"]], sample_weight=weights), rel=1e-5
    )
    assert set(model.summary_["column_kinds"]) == {"amount", "size", "colour"}


def test_a_metric_that_has_no_file_reaches_two_workers(tmp_path):
    printed = subprocess.check_output([sys.executable, "-c", NOTEBOOK], cwd=tmp_path, text=True)
    reported, expected = map(float, printed.split())
    assert reported == pytest.approx(expected)
