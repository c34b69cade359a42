"""Against real `dask scheduler` and `dask worker` processes, on loopback, in separate folders."""

import json
import os
import pickle
import signal
import socket
import sys
from contextlib import suppress

import psutil
import pytest
from helpers import automl, logged_trials, mixed_table, start, summary_of, wait_until
from sklearn.base import clone

from automl import AutoClassifier

distributed = pytest.importorskip("distributed")

STUDY = "studies/escalated"


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"tcp://127.0.0.1:{server.getsockname()[1]}"


class Cluster:
    def __init__(self, folders):
        self.address, self._folders, self._processes = free_address(), folders, []
        port = self.address.rpartition(":")[2]
        self._start("scheduler", "--port", port)
        self.client = distributed.Client(self.address, timeout=90, set_as_default=False)

    def _start(self, *arguments, env=None):
        folder = self._folders.mktemp(arguments[0])
        command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1"]
        command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        env = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(folder)} | (env or {})
        with (folder / "log").open("w") as log:
            process = psutil.Popen(command, cwd=folder, env=env, stdout=log, stderr=log)
        process.folder = folder
        self._processes.append(process)
        return process

    def add_worker(self, env=None):
        before = set(self.client.nthreads())
        worker = self._start("worker", self.address, "--nthreads", "1", env=env)
        wait_until(lambda: set(self.client.nthreads()) - before)
        return worker

    def remove(self, process):
        with suppress(psutil.Error):
            for each in [process, *process.children(recursive=True)]:
                each.kill()
        process.wait()

    def is_clean(self):
        """No task, no process of ours, and no copy of the table."""
        tasks = self.client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))
        alive = [each for each in self._processes if each.poll() is None]
        with suppress(psutil.Error):
            lines = [c.cmdline() for each in alive for c in each.children(recursive=True)]
            tables = [path for each in alive for path in each.folder.rglob("table")]
            return not (tasks or tables or any("LokyProcess" in " ".join(c) for c in lines))
        return False

    def close(self):
        self.client.close()
        for process in self._processes:
            self.remove(process)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    started = Cluster(tmp_path_factory)
    try:
        started.add_worker()
        yield started
    finally:
        started.close()


def test_results_equal_the_local_ones_though_a_worker_joins_and_another_dies(
    cluster, finished, project
):
    doomed = cluster.add_worker()
    command = ("run", "--study", "remote", "--trials", 24, "--folds", 4)
    process = start(project, *command, "--cluster", cluster.address)
    log = project / "studies/remote"
    wait_until(lambda: logged_trials(log) >= 1)
    process.send_signal(signal.SIGSTOP)
    cluster.remove(doomed)
    late = cluster.add_worker()
    process.send_signal(signal.SIGCONT)
    printed = process.communicate(timeout=180)[0]
    assert process.returncode == 0, printed
    assert all(words in printed for words in ("2 cores on 2 of its 2 workers", "has left", "joins"))
    for name in ("oof.csv", "submission.csv"):
        assert (log / name).read_text() == (finished / STUDY / name).read_text()
    assert "cluster" not in json.loads((log / "study.json").read_text())["settings"]
    wait_until(cluster.is_clean)
    cluster.remove(late)


def test_an_estimator_takes_a_client_and_leaves_it_open(cluster):
    frame = mixed_table()[["amount", "colour", "y"]]
    rows, labels = frame.drop(columns="y"), frame["y"]
    model = clone(AutoClassifier(trials=2, folds=3, cluster=cluster.client)).fit(rows, labels)
    at_home = AutoClassifier(trials=2, folds=3, cpus=1).fit(rows, labels)
    copy = pickle.loads(pickle.dumps(model))
    assert (copy.predict_proba(rows) == at_home.predict_proba(rows)).all()
    assert copy.cluster == cluster.address
    wait_until(cluster.is_clean)


def test_a_killed_run_leaves_nothing_on_the_cluster(cluster, project):
    before = logged_trials(project / STUDY)
    process = start(project, "run", "--study", "escalated", "--cluster", cluster.address)
    wait_until(lambda: logged_trials(project / STUDY) > before)
    assert not cluster.is_clean()
    process.kill()
    wait_until(cluster.is_clean)


def test_other_versions_and_no_scheduler_are_refused_at_the_start(cluster, project, tmp_path):
    (tmp_path / "lightgbm-1.0.dist-info").mkdir()
    (tmp_path / "lightgbm-1.0.dist-info/METADATA").write_text("Name: lightgbm\nVersion: 1.0\n")
    odd = cluster.add_worker({"PYTHONPATH": str(tmp_path)})
    refused = automl(project, "run", "--cluster", cluster.address, status=2).stderr
    cluster.remove(odd)
    assert "has lightgbm 1.0 (here" in refused
    assert "Cannot reach" in automl(project, "run", "--cluster", free_address(), status=2).stderr
    wait_until(cluster.is_clean)


@pytest.mark.slow
def test_the_deadline_holds_when_the_whole_cluster_dies(tmp_path_factory, project, stopwatch):
    doomed, before = Cluster(tmp_path_factory), logged_trials(project / STUDY)
    try:
        doomed.add_worker()
        elapsed = stopwatch()
        command = ("run", "--study", "escalated", "--time-budget", 25)
        process = start(project, *command, "--cluster", doomed.address)
        wait_until(lambda: logged_trials(project / STUDY) > before)
    finally:
        doomed.close()
    printed = process.communicate(timeout=90)[0]
    assert elapsed() < 27
    assert process.returncode == 0, printed
    assert "stands in" in printed
    assert "Traceback" not in printed


@pytest.mark.slow
def test_a_fit_that_hangs_on_a_cluster_costs_one_trial(cluster, project, stopwatch):
    (project / "p.py").write_text(
        "import ctypes\nfrom automl.plugins import family\n"
        "@family()\ndef hangs(params, task):\n    ctypes.PyDLL(None).sleep(600)"
    )
    command = ("run", "--plugins", "p.py", "--models", "lightgbm,hangs", "--time-budget", 25)
    elapsed = stopwatch()
    automl(project, *command, "--study", "hung", "--cluster", cluster.address)
    assert elapsed() < 27
    assert summary_of(project / "studies/hung")["trials"]["failed"] == 1
    wait_until(cluster.is_clean)
