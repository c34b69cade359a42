"""What every contender's script shares. Each is run as: script TASK_FOLDER SECONDS ARGUMENT."""

import json
import sys
import time
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

FOLDER, BUDGET, ARGUMENT = Path(sys.argv[1]), float(sys.argv[2]), sys.argv[3]
TASK = json.loads((FOLDER / "task.json").read_text())
TARGET, IS_REGRESSION = TASK["target"], TASK["task"] == "regression"
METRIC = "rmse" if TASK["metric"] == "rmsle" else TASK["metric"]
"""A peer fits rmsle as rmse on logarithms."""


def file(name):
    return next(FOLDER.glob(f"{name}.csv*"))


def read(name):
    """As a careful user would hand it to a peer: no id, and timestamps parsed with their hour."""
    frame = pd.read_csv(file(name), low_memory=False)
    frame = frame.drop(columns=[TASK["id"]] if TASK.get("id") else [])
    for column in frame.select_dtypes(exclude=["number", "bool"]):
        if (
            frame[column]
            .dropna()
            .astype(str)
            .str.match(r"\d{4}-\d\d-\d\d|\d{8}T|\d\d/\d\d/\d{4}")
            .all()
        ):
            frame[column] = pd.to_datetime(frame[column], utc=True).dt.tz_localize(None)
            frame[f"{column}_hour"] = frame[column].dt.hour
    return frame


def training_data():
    """Features, labels (class numbers or amounts), and the classes as the file spells them."""
    features = read("train").drop(columns=TARGET)
    labels = pd.read_csv(file("train"), usecols=[TARGET], dtype=str, na_filter=False)[TARGET]
    if not IS_REGRESSION:
        numbers, classes = pd.factorize(labels, sort=True)
        return features, numbers, list(classes)
    amounts = labels.astype(float).to_numpy()
    return features, np.log1p(amounts) if TASK["metric"] == "rmsle" else amounts, None


def as_numbers_and_texts(frame):
    """For learners that take neither dates nor gaps among texts."""
    frame = frame.copy()
    for column in frame.select_dtypes("datetime"):
        frame[f"{column}_weekday"] = frame[column].dt.weekday
        frame[column] = (frame[column] - pd.Timestamp(0)).dt.total_seconds()
    texts = list(frame.select_dtypes(exclude=["number", "bool"]))
    frame[texts] = frame[texts].fillna("").astype(str)
    return frame, texts


def timed(action):
    started = time.perf_counter()
    return action(), time.perf_counter() - started


def report(predict, test, classes, on_logarithms=True, **timings):
    """Writes the predictions, and the time of a warm prediction of the test rows and of one."""
    predict(test.head(2))
    outputs, timings["predict_seconds"] = timed(lambda: np.asarray(predict(test)))
    rows = [test.iloc[[row]] for row in range(5)]
    timings["row_seconds"] = median(timed(lambda row=row: predict(row))[1] for row in rows)
    if on_logarithms and TASK["metric"] == "rmsle":
        outputs = np.expm1(outputs)
    pd.DataFrame(outputs, columns=classes or [TARGET]).to_csv("predictions.csv", index=False)
    Path("timings.json").write_text(json.dumps(timings))


def save(model):
    import pickle

    Path("model").mkdir(exist_ok=True)
    Path("model", "model.pickle").write_bytes(pickle.dumps(model))
