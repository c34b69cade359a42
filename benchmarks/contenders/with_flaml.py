"""FLAML, split by time where the task is."""

from common import BUDGET, IS_REGRESSION, METRIC, TASK, read, report, save, timed, training_data
from flaml import AutoML

features, labels, classes = training_data()
model = AutoML(
    task="regression" if IS_REGRESSION else "classification",
    metric=METRIC,
    time_budget=BUDGET,
    split_type="time" if TASK.get("time") else "auto",
)
_, seconds = timed(lambda: model.fit(features, labels))
save(model)
report(
    model.predict if IS_REGRESSION else model.predict_proba, read("test"), classes, seconds=seconds
)
