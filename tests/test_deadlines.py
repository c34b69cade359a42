"""The slow suite's timed promises. Run it with nothing else on the cores."""

import os
import re
import signal
import subprocess
import sys
import time
import timeit

import numpy as np
import pandas as pd
import pytest
from helpers import automl, logged_trials, mixed_table, start, wait_until
from loky import cpu_count

from automl import load

pytestmark = pytest.mark.slow


def numeric_table(rows, columns, classes):
    random = np.random.default_rng(0)
    features = random.normal(size=(rows, columns)).round(3)
    scores = features[:, :10] @ random.normal(size=(10, classes)) + random.gumbel(
        size=(rows, classes)
    )
    return pd.DataFrame(features).add_prefix("x").assign(y=[f"c{n}" for n in scores.argmax(axis=1)])


@pytest.mark.parametrize(
    ("make", "test_times", "budget"),
    [
        (lambda: mixed_table(2000), 1, 10),
        (lambda: mixed_table(10_000, "regression"), 10, 30),
        (lambda: numeric_table(20_000, 20, 100), 0.3, 30),
        (lambda: numeric_table(2000, 5000, 2), 0.3, 30),
        (lambda: numeric_table(300_000, 40, 2), 0.3, 30),
    ],
    ids=["10 s", "large test file", "100 classes", "5,000 columns", "300,000 rows"],
)
def test_the_process_ends_within_its_budget(tmp_path, make, test_times, budget):
    train = make()
    train.to_csv(tmp_path / "train.csv", index=False)
    train.drop(columns="y").sample(frac=test_times, replace=True, random_state=0).to_csv(
        tmp_path / "test.csv", index=False
    )
    keeps_to(budget, tmp_path, "--test", "test.csv")
    assert (tmp_path / "studies/y/submission.csv").exists()


def keeps_to(budget, folder, *flags):
    started = time.time()
    done = automl(folder, "run", "train.csv", "--target", "y", "--time-budget", budget, *flags)
    seconds = time.time() - started
    print(f"{seconds:.1f} s of {budget}")
    assert seconds < budget + 2
    assert seconds > 0.9 * budget or "The search ends" in done.stdout
    assert load(folder / "studies/y").manifest.fits


def test_the_budget_holds_while_other_programs_take_half_the_cores(tmp_path):
    mixed_table(20_000).to_csv(tmp_path / "train.csv", index=False)
    spin = [sys.executable, "-c", "while True: pass"]
    hogs = [subprocess.Popen(spin) for _ in range(cpu_count())]
    try:
        keeps_to(30, tmp_path, "--test", "train.csv")
    finally:
        for hog in hogs:
            hog.kill()


def test_reading_that_outlasts_the_budget_names_one_that_would_do(tmp_path):
    numeric_table(100_000, 40, 2).to_csv(tmp_path / "train.csv", index=False)
    done = automl(tmp_path, "run", "train.csv", "--target", "y", "--time-budget", "1s")
    assert re.search(r"more than the budget.* --time-budget \d+s would do", done.stdout)


def test_ctrl_c_ends_within_ten_seconds(tmp_path):
    numeric_table(60_000, 40, 3).to_csv(tmp_path / "train.csv", index=False)
    process = start(
        tmp_path, "run", "train.csv", "--test", "train.csv", "--target", "y", "--time-budget", "3m"
    )
    wait_until(lambda: logged_trials(tmp_path / "studies/y") >= 2, 180)
    os.killpg(process.pid, signal.SIGINT)
    process.communicate(timeout=10)
    assert process.returncode == 0
    assert (tmp_path / "studies/y/model/model.json").exists()


def test_one_row_is_predicted_within_the_latency_limit(tmp_path):
    frame = mixed_table(2000)[["amount", "size", "colour", "cabin", "flag", "y"]]
    frame.to_csv(tmp_path / "train.csv", index=False)
    automl(
        tmp_path, "run", "train.csv", "--target", "y", "--time-budget", 15, "--max-latency", "3ms"
    )
    model, row = load(tmp_path / "studies/y"), frame.head(1)
    assert np.median(timeit.repeat(lambda: model.predict(row), number=1, repeat=50)) < 0.003
