"""Generated tables, and short ways into the product."""

import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from automl.features.cache import BlockCache
from automl.features.fold import Fold
from automl.features.look import FirstLook
from automl.models import FAMILIES
from automl.search.space import Sketch, Space
from automl.settings import Settings, make_settings
from automl.task.files import Frames
from automl.task.plan import make_plan
from automl.trial.fit import Job, fit_fold

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "automl"]
QUICK = {"trials": 1, "models": "linear", "folds": 2, "cpus": 1}


def mixed_table(rows=300, task="binary", seed=0):
    """A column of every group, with gaps, and a target `y` that several of them explain."""
    random = np.random.default_rng(seed)
    words = np.array(["red", "green", "blue", "large", "small", "fine", "broken", "new", "old"])
    amount, colour = random.normal(size=rows), random.choice(["a", "b", "c", "d"], rows)
    frame = pd.DataFrame(
        {
            "id": [f"{row // 3:04}_{row % 3}" for row in range(rows)],
            "amount": np.where(random.random(rows) < 0.1, np.nan, amount.round(3)),
            "size": np.where(random.random(rows) < 0.2, -1, random.lognormal(3, 1, rows).round(1)),
            "flag": random.choice(["yes", "no"], rows),
            "grade": random.choice(["low", "medium", "high"], rows),
            "colour": colour,
            "cabin": [f"{random.choice(list('XYZ'))}/{random.integers(30)}" for _ in range(rows)],
            "job": [" ".join(random.choice(words, 2)) for _ in range(rows)],
            "shop_id": random.integers(1000, 1060, rows),
            "review": [" ".join(random.choice(words, 9)) for _ in range(rows)],
            "start": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(random.integers(0, 20000, rows), "h"),
            "end": pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(0, 300, rows), "D"),
            "lat": random.uniform(50, 51, rows).round(4),
            "lon": random.uniform(4, 5, rows).round(4),
        }
    )
    signal = 1.5 * amount + 1.5 * (colour == "a") + random.normal(0, 0.5, rows)
    targets = {
        "binary": np.where(signal > 0.4, "churn", "stay"),
        "multiclass": np.array(["x", "y", "z"])[np.digitize(signal, [-0.5, 1])],
        "regression": np.exp(signal / 3).round(3),
    }
    return frame.assign(y=targets[task])


def small_table(task="binary", rows=200):
    frame = mixed_table(rows, task)
    return frame[["amount", "size", "colour"]], frame["y"]


def plan_of(frame, test=None, sample=None, **settings):
    return make_plan(Frames(frame, test, sample), make_settings({"target": "y"} | settings))


def recipe_of(task, family="lightgbm", rounds=10, **sketch):
    space = Space(task, FirstLook(), Settings())
    recipe = space.recipe(space.point(Sketch(family, **sketch)))
    recipe.rounds = rounds if FAMILIES[family].pace(recipe.params) else None
    return recipe


def fold_of(task, number=0, share=1.0):
    return Fold(task, number, BlockCache(10**8), share)


def fit(task, recipe, fold=0):
    return fit_fold(task, fold_of(task, fold, recipe.share), Job(recipe, fold))


def automl(folder, *arguments, status=0):
    """Runs the command in `folder`, and checks how it ended."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def start(folder, *arguments):
    return subprocess.Popen(
        [*COMMAND, *map(str, arguments)],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def wait_until(condition, seconds=90):
    """The limit only keeps a broken test from hanging."""
    deadline = time.time() + seconds
    while not condition():
        assert time.time() < deadline
        time.sleep(0.05)


def is_alive(process):
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def logged_trials(study):
    log = study / "run.log"
    return log.read_text().count(" scored ") if log.exists() else 0


def summary_of(study):
    return json.loads((study / "summary.json").read_text())
