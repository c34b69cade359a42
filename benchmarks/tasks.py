"""A task folder: task.json, and train, test and answers as .csv or .csv.gz.

The answers are in the order of the test rows. An automl.toml there configures our runs.
"""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import metrics


@dataclass
class Task:
    folder: Path
    target: str
    kind: str
    metric: str
    id: str | None
    time: str | None
    group: str | None

    @classmethod
    def read(cls, folder):
        given = json.loads(Path(folder, "task.json").read_text())
        roles = [given.get(role) for role in ("id", "time", "group")]
        return cls(Path(folder).resolve(), given["target"], given["task"], given["metric"], *roles)

    def file(self, name):
        return next(self.folder.glob(f"{name}.csv*"))

    @property
    def config(self):
        return next(self.folder.glob("automl.toml"), None)

    @property
    def flags(self):
        roles = {"id": self.id, "time": self.time, "group": self.group}
        return {"target": self.target, "metric": self.metric} | {
            k: v for k, v in roles.items() if v
        }

    def error(self, predictions):
        """Lower is better. `predictions` has the target's column, or one for each class."""
        answers = pd.read_csv(self.file("answers"), dtype=str, na_filter=False)[self.target]
        if self.kind == "regression":
            truth, values = answers.astype(float), predictions[self.target]
            if self.metric == "rmsle":
                return metrics.root_mean_squared_log_error(truth, values.clip(lower=0))
            scorers = {"rmse": metrics.root_mean_squared_error, "mae": metrics.mean_absolute_error}
            return scorers[self.metric](truth, values)
        classes = sorted(answers.unique())
        chances = predictions[classes].to_numpy()
        if self.metric == "roc_auc":
            return 1 - metrics.roc_auc_score(answers == classes[1], chances[:, 1])
        if self.metric == "accuracy":
            return 1 - metrics.accuracy_score(answers, np.array(classes)[chances.argmax(axis=1)])
        return metrics.log_loss(answers, chances / chances.sum(axis=1, keepdims=True))
