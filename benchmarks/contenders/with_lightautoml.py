"""LightAutoML's preset that uses up its time."""

import os

import numpy as np
from common import BUDGET, METRIC, TARGET, TASK, read, report, save, timed, training_data
from lightautoml.automl.presets.tabular_presets import TabularUtilizedAutoML
from lightautoml.tasks import Task

features, labels, classes = training_data()
kind = {"regression": "reg"}.get(TASK["task"], TASK["task"])
task = Task(kind, loss="mae", metric="mae") if METRIC == "mae" else Task(kind)
model = TabularUtilizedAutoML(task=task, timeout=BUDGET, cpu_limit=os.cpu_count())
roles = {"target": TARGET} | ({"group": TASK["group"]} if TASK.get("group") else {})
_, seconds = timed(lambda: model.fit_predict(features.assign(**{TARGET: labels}), roles=roles))
save(model)


def predict(rows):
    outputs = model.predict(rows).data
    if kind == "binary":
        return np.hstack([1 - outputs, outputs])
    mapping = (
        model.outer_pipes[0].ml_algos[0].models[0][0].reader.class_mapping if classes else None
    )
    return outputs[:, [mapping[label] for label in range(len(classes))]] if mapping else outputs


report(predict, read("test"), classes, seconds=seconds)
