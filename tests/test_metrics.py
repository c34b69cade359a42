from functools import partial

import numpy as np
import pytest
from sklearn import metrics

from automl.errors import InputError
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
