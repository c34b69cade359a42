"""AutoGluon under one preset. It is installed without Ray, which slows it on two cores."""

from autogluon.tabular import TabularPredictor
from common import (
    ARGUMENT,
    BUDGET,
    IS_REGRESSION,
    METRIC,
    TARGET,
    TASK,
    read,
    report,
    timed,
    training_data,
)

features, labels, classes = training_data()
metric = {"rmse": "root_mean_squared_error", "mae": "mean_absolute_error"}.get(METRIC, METRIC)
model = TabularPredictor(TARGET, problem_type=TASK["task"], eval_metric=metric, path="model")
_, seconds = timed(
    lambda: model.fit(features.assign(**{TARGET: labels}), presets=ARGUMENT, time_limit=BUDGET)
)
model.persist()
report(
    model.predict if IS_REGRESSION else model.predict_proba, read("test"), classes, seconds=seconds
)
