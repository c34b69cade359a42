import re
import time
from contextlib import contextmanager
from itertools import cycle, islice

import numpy as np
import optuna
import pandas as pd
import psutil
import pytest
from helpers import automl, start
from playwright.sync_api import expect

from automl.store import database


@contextmanager
def dashboard(folder):
    process = start(folder, "dashboard", "--port", 0)
    try:
        yield psutil.Process(process.pid), re.search(r"http://\S+", process.stdout.readline())[0]
    finally:
        process.kill()
        process.communicate()


def test_the_dashboard_listens_on_loopback_and_shows_trials_note_and_importances(project, page):
    with dashboard(project) as (process, address):
        listening = [each for each in process.net_connections() if each.status == "LISTEN"]
        assert [each.laddr.ip for each in listening] == ["127.0.0.1"]
        expected = {
            "trials?numbers=0": ["lightgbm.num_leaves", "trees.message", "plain trees"],
            "note": ["Estimated roc_auc on new rows"],
        }
        for tab, texts in expected.items():
            page.goto(f"{address}dashboard/studies/1/{tab}")
            for text in texts:
                expect(page.get_by_text(text).first).to_be_visible(timeout=60_000)
        importances = page.request.get(f"{address}api/studies/1/param_importances").json()
        assert {"model", "lightgbm.num_leaves"} <= {
            each["name"] for each in importances["param_importances"][0]
        }


@pytest.mark.slow
def test_a_thousand_trials_on_a_wide_table_load_in_ten_seconds(tmp_path, page):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(200, 300))).add_prefix("x").eval("y = x0 + x1")
    frame.to_csv(tmp_path / "t.csv", index=False)
    automl(
        tmp_path,
        "run",
        "t.csv",
        "--target",
        "y",
        "--trials",
        12,
        "--models",
        "lightgbm,linear,knn",
        "--folds",
        5,
    )
    storage = database.open_storage(tmp_path / "studies/y/study.db")
    study = optuna.load_study(storage=storage, study_name=None)
    study.add_trials([*islice(cycle(study.trials), 988)])
    database.close_storage(storage)
    with dashboard(tmp_path) as (_, address):
        started = time.time()
        page.goto(address + "dashboard/studies/1/trials")
        expect(page.get_by_text("1000 Trials").first).to_be_visible(timeout=60_000)
        print(f"loaded in {time.time() - started:.1f} s")
        assert time.time() - started < 10
