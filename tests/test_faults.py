"""Kills, full disks, locks and limits: each ends in the best model there is, or one message."""

import os
import resource
import shutil
import sqlite3
import subprocess
import time
from concurrent.futures import BrokenExecutor
from contextlib import closing, suppress
from itertools import count
from multiprocessing.connection import Connection

import numpy as np
import psutil
import pytest
from helpers import (
    COMMAND,
    automl,
    is_alive,
    logged_trials,
    mixed_table,
    start,
    summary_of,
    wait_until,
)

from automl import AutoClassifier, load
from automl.ensemble import combine
from automl.search.history import read_records
from automl.store.folder import StudyFolder
from automl.workers import resources
from automl.workers.local import LocalWorkers

STUDY = "studies/escalated"
MORE = ("run", "--study", "escalated", "--models", "lightgbm,linear")
GREEDY = """
import numpy, time
from automl.plugins import family

@family()
def greedy(params, task):
    held = []
    for _ in range(100):
        held.append(numpy.ones(2_000_000))
        time.sleep(0.02)
    raise SystemError("1.6 GB were allowed")
"""


def outcomes(study):
    return [record.outcome for record in read_records(StudyFolder(study))]


def predicts(project):
    return len(load(project / STUDY).predict(project / "data/test.csv")) == 300


@pytest.mark.parametrize("kilobytes", [4, 300])
def test_a_full_disk_gives_one_message_and_loses_nothing(project, kilobytes):
    before = outcomes(project / STUDY)
    done = subprocess.run(
        [*COMMAND, *MORE, "--trials", "5"],
        cwd=project,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1024 * kilobytes,) * 2),
    )
    assert done.returncode == 1
    assert len(done.stderr.splitlines()) == 1
    assert "space" in done.stderr
    assert outcomes(project / STUDY)[: len(before)] == before
    assert predicts(project)


@pytest.mark.parametrize(
    ("seconds", "flags"),
    [
        (6, ("--cpus", 3)),
        pytest.param(10, ("--cpus", 8, "--time-budget", "10m"), marks=pytest.mark.slow),
    ],
)
def test_a_write_lock_that_is_held_for_a_while_loses_no_trial(project, seconds, flags):
    before = logged_trials(project / STUDY)
    process = start(project, *MORE, "--trials", 12, *flags)
    wait_until(lambda: logged_trials(project / STUDY) > before)
    with closing(sqlite3.connect(project / STUDY / "study.db", timeout=30)) as other:
        other.execute("BEGIN IMMEDIATE")
        # Longer than SQLite waits by default.
        for _ in range(seconds):
            assert outcomes(project / STUDY)
            time.sleep(1)
    process.communicate(timeout=120)
    assert process.returncode == 0
    assert set(outcomes(project / STUDY)[24:]) <= {"complete", "pruned"}
    assert len(outcomes(project / STUDY)) == 36


def test_a_damaged_database_gives_one_message_and_the_model_still_predicts(project):
    (project / STUDY / "study.db").write_bytes(b"not a database" * 500)
    assert "Restore" in automl(project, *MORE, "--trials", 1, status=1).stderr
    assert predicts(project)


def test_a_failing_stacker_leaves_the_blend(monkeypatch):

    def fail(*_):
        raise RuntimeError

    monkeypatch.setattr(combine, "fit_stack", fail)
    frame = mixed_table()[["amount", "colour", "y"]]
    model = AutoClassifier(trials=2, folds=3, cpus=1).fit(frame.drop(columns="y"), frame["y"])
    assert model.summary_["combiner"] == "blend"
    assert model.score(frame, frame["y"]) > 0.8


def test_a_fit_that_outgrows_the_memory_costs_one_trial(project):
    (project / "p.py").write_text(GREEDY)
    flags = ("--plugins", "p.py", "--models", "lightgbm,greedy", "--trials", 2, "--study", "s")
    printed = automl(project, "run", *flags, "--memory", "900MB", "--cpus", 4).stdout
    assert "Memory allows 1 of 4 workers" in printed
    assert outcomes(project / "studies/s") == ["complete", "failed"]
    assert "ran out of memory" in (project / "studies/s/run.log").read_text()


def test_a_worker_that_is_killed_while_it_answers_is_seen_to_have_died():
    def die_half_way(_):
        def send(self, buffer):
            os.write(self.fileno(), buffer[:-1])
            os._exit(1)

        Connection._send = send

    workers = LocalWorkers(1, None, may_run_plugins=False)
    assert isinstance(workers.submit(0, die_half_way).exception(timeout=90), BrokenExecutor)
    workers.restart(0)
    assert workers.submit(0, str).result(timeout=90) == "None"
    workers.close()


def test_too_little_memory_is_refused_with_an_amount_that_would_do(project):
    assert "GB or more" in automl(project, *MORE, "--memory", "200MB", status=2).stderr


def test_the_containers_limit_is_the_default(tmp_path, monkeypatch):
    (tmp_path / "memory.max").write_text("2000000000\n")
    monkeypatch.setattr(resources, "_CGROUP_LIMITS", [tmp_path / "absent", tmp_path / "memory.max"])
    assert resources.total_memory() == 2 * 10**9
    needs = resources.Needs(fit=6 * 10**7, cache=10**8)
    assert resources.divide(resources.available_memory(), 3 * 10**8, 16, needs).workers <= 3


@pytest.mark.slow
def test_fifty_kills_at_random_moments(project):
    study, random, command = project / STUDY, np.random.default_rng(0), (*MORE, "--trials", 2)
    started = time.time()
    automl(project, *command)
    seconds, kills = time.time() - started, 0
    for attempt in count():
        process, written = start(project, *command), (study / "model").stat().st_mtime_ns
        if attempt % 3:
            time.sleep(random.uniform(0.2, seconds))
        else:
            # Saving takes a moment, which chance alone would miss.
            while process.poll() is None and (study / "model").stat().st_mtime_ns == written:
                time.sleep(0.0005)
            time.sleep(random.exponential(0.01))
        children, finished = [], logged_trials(study)
        with suppress(psutil.Error):
            children = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        assert "Traceback" not in process.communicate()[0]
        assert process.returncode in (0, -9)
        wait_until(lambda children=children: not any(map(is_alive, children)), 10)
        assert outcomes(study).count("complete") >= finished
        assert predicts(project)
        if (kills := kills + (process.returncode == -9)) == 50:
            break
    assert "damaged" not in automl(project, *command).stdout
    assert "running" not in outcomes(study)
    assert summary_of(study)["trials"]["complete"] == outcomes(study).count("complete")
    assert not [*study.rglob("*.partial")]


@pytest.mark.slow
def test_one_core_is_one_core_for_the_whole_tree(project):
    shutil.rmtree(project / "studies")
    before = os.times()
    process = start(project, "run", "--time-budget", 20, "--cpus", 1)
    used = {}
    while process.poll() is None:
        with suppress(psutil.Error):
            tree = [own := psutil.Process(process.pid), *own.children(recursive=True)]
            used |= {each.pid: sum(each.cpu_times()[:2]) for each in tree}
        time.sleep(0.1)
    assert len(summary_of(project / STUDY)["members"]) > 1
    assert sum(used.values()) < 1.15 * (os.times().elapsed - before.elapsed)


def test_a_stored_trial_without_a_score_is_left_out_of_the_blend(project):
    number = summary_of(project / STUDY)["members"][0]["trial"]
    with closing(sqlite3.connect(project / STUDY / "study.db")) as database, database:
        database.execute(
            "UPDATE trial_values SET value = ? "
            "WHERE trial_id = (SELECT trial_id FROM trials WHERE number = ?)",
            [float("nan"), number],
        )
    assert f"trial {number} is damaged" in automl(project, "blend").stdout
    assert outcomes(project / STUDY)[number] == "failed"
    assert number not in [member["trial"] for member in summary_of(project / STUDY)["members"]]


def test_the_mend_for_a_damaged_document_works_and_overwrites_no_submission(project):
    study, first = project / STUDY, (project / STUDY / "submissions/001.csv").read_bytes()
    (study / "summary.json").write_text("{")
    assert "delete it and run again" in automl(project, "blend", status=2).stderr
    for name in ("summary.json", "submissions.json"):
        (study / name).unlink()
    automl(project, "blend")
    assert (study / "submissions/001.csv").read_bytes() == first
    assert (study / "submissions/002.csv").exists()
