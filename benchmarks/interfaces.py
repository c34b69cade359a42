"""Time every command and estimator method: python benchmarks/interfaces.py TASK..."""

import subprocess
import sys
import tempfile
from functools import partial
from timeit import timeit

import pandas as pd
from tasks import Task

import automl

BUDGET = 15


def commands(task, folder):
    flags = [f"--{flag}={value}" for flag, value in task.flags.items()]
    table = [task.file("train"), "--test", task.file("test"), *flags]
    lines = {
        "inspect": table,
        "run": [*table, f"--time-budget={BUDGET}"],
        "predict": [task.file("test"), "-o", "predictions.csv"],
    }
    for name in (*lines, "leaderboard", "submissions", "report", "explain", "blend"):
        line = [sys.executable, "-m", "automl", name, *lines.get(name, ())]
        yield f"automl {name}", partial(subprocess.check_output, line, cwd=folder)


def methods(task):
    train, test = (pd.read_csv(task.file(name)) for name in ("train", "test"))
    kind = automl.AutoRegressor if task.kind == "regression" else automl.AutoClassifier
    model = kind(time_budget=BUDGET, metric=task.metric)
    yield "fit", partial(model.fit, train.drop(columns=task.target), train[task.target])
    yield "predict, the first time", partial(model.predict, test)
    yield "predict", partial(model.predict, test)
    other = "predict_interval" if task.kind == "regression" else "predict_proba"
    yield "predict_proba or predict_interval", partial(getattr(model, other), test)
    yield "predict, one row", partial(model.predict, test.head(1))


def timings(task):
    with tempfile.TemporaryDirectory() as folder:
        calls = [*commands(task, folder), *methods(task)]
        return {name: timeit(call, number=1) for name, call in calls}


if __name__ == "__main__":
    seconds = {task.folder.name: timings(task) for task in map(Task.read, sys.argv[1:])}
    print(pd.DataFrame(seconds).to_string(float_format="{:.3f}".format))
