import json
import os
import signal
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
from helpers import (
    QUICK,
    automl,
    is_alive,
    logged_trials,
    small_table,
    start,
    summary_of,
    wait_until,
)

from automl import AutoClassifier, load
from automl.errors import InputError
from automl.search import standings

STUDY = "studies/escalated"
ENDLESS = ("run", "--time-budget", "10m", "--study", "escalated", "--models", "lightgbm,linear")


def trials(folder):
    return {row["trial"]: row for row in json.loads(automl(folder, "leaderboard", "--json").stdout)}


@pytest.fixture
def process(project):
    """A run that has finished a few trials more than the study had."""
    before, running = logged_trials(project / STUDY), start(project, *ENDLESS)
    try:
        wait_until(lambda: logged_trials(project / STUDY) >= before + 2)
        yield running
    finally:
        running.kill()


def workers_of(process):
    found = set()
    for child in psutil.Process(process.pid).children():
        with suppress(psutil.Error):
            found |= {child} if "LokyProcess" in " ".join(child.cmdline()) else set()
    return found


def test_the_same_command_continues_without_repeating_a_trial(project):
    before = trials(project)
    assert "continued" in automl(project, "run", "--trials", 8, "--folds", 4).stdout
    after = trials(project)
    assert len({json.dumps(row["params"], sort_keys=True) for row in after.values()}) == 32
    assert all(after[number]["score"] == row["score"] for number, row in before.items())
    assert any(member["trial"] in before for member in summary_of(project / STUDY)["members"])


def test_another_metric_starts_another_study_and_a_new_column_joins(project):
    quick = ("run", "--trials", 1, "--folds", 4, "--metric", "log_loss")
    assert "escalated-2 (new" in automl(project, *quick, "--ignore", "channel").stdout
    assert "escalated-2 (continued" in automl(project, *quick).stdout
    assert len(trials(project)) == 2


def test_after_a_kill_no_worker_lives_and_no_finished_trial_is_lost(project, process):
    children = psutil.Process(process.pid).children(recursive=True)
    finished = logged_trials(project / STUDY)
    assert "Another run is using" in automl(project, *ENDLESS, status=2).stderr
    process.kill()
    process.wait()
    wait_until(lambda: not any(map(is_alive, children)))
    assert len(load(project / STUDY).predict(project / "data/test.csv")) == 300
    automl(project, "run", "--study", "escalated", "--trials", 1)
    states = [row["state"] for row in trials(project).values()]
    assert "running" not in states
    assert states.count("complete") >= finished


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_saves_the_best_model_so_far(project, process, number):
    (project / STUDY / "submission.csv").unlink()
    os.killpg(process.pid, number)
    output = process.communicate(timeout=90)[0]
    assert process.returncode == 0, output
    assert "Traceback" not in output
    assert (project / STUDY / "submission.csv").exists()
    assert summary_of(project / STUDY)["trials"]["complete"] == logged_trials(project / STUDY)


def test_a_worker_that_dies_is_replaced_and_costs_at_most_one_trial(project, process):
    workers = workers_of(process)
    next(iter(workers)).kill()
    wait_until(lambda: workers_of(process) - workers)
    reached = logged_trials(project / STUDY)
    wait_until(lambda: logged_trials(project / STUDY) > reached)
    process.terminate()
    process.communicate(timeout=90)
    assert process.returncode == 0
    # None is lost if it was on a fold of a trial that had been pruned meanwhile.
    assert (project / STUDY / "run.log").read_text().count("failed: the worker died") <= 1


def test_a_truncated_trial_file_is_reported_and_skipped(project):
    number = summary_of(project / STUDY)["members"][0]["trial"]
    path = project / STUDY / "trials" / f"{number}.zip"
    path.write_bytes(path.read_bytes()[:1000])
    assert f"trial {number} is damaged" in automl(project, "blend").stdout
    assert number not in [member["trial"] for member in summary_of(project / STUDY)["members"]]


def test_a_newer_format_is_refused(project):
    path = project / STUDY / "model/model.json"
    path.write_text(path.read_text().replace('"format_version": 2', '"format_version": 99'))
    assert "reads format 99" in automl(project, "predict", "data/test.csv", status=2).stderr


def test_a_hurried_resume_does_not_replace_the_model_with_a_worse_one(project):
    before = summary_of(project / STUDY)
    expected = load(project / STUDY).predict_proba(project / "data/test.csv")
    automl(project, "run", "--study", "escalated", "--time-budget", "1s")
    after = summary_of(project / STUDY)
    assert (after["members"], after["estimate"]) == (before["members"], before["estimate"])
    assert load(project / STUDY).predict_proba(project / "data/test.csv") == pytest.approx(expected)


def test_a_recipe_that_failed_in_an_earlier_run_is_tried_again(project):
    plugin = "from automl.plugins import family\nfrom sklearn.naive_bayes import GaussianNB\n"
    command = ("run", "--plugins", "p.py", "--models", "mine", "--trials", 1)
    for model, status in (("1 / 0", 1), ("GaussianNB()", 0)):
        (project / "p.py").write_text(
            f"{plugin}@family()\ndef mine(params, task):\n    return {model}"
        )
        automl(project, *command, status=status)
    assert [row["state"] for row in trials(project).values()] == ["complete", "failed"]


def test_a_long_study_keeps_few_trials_and_its_model_only_the_members(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(standings, "_MOST_CANDIDATES", 3)
    monkeypatch.setattr(standings, "_FEWEST_CANDIDATES", 3)
    X, y = small_table()
    options = QUICK | {"trials": 40, "models": "linear,decision_tree", "study": "s"}
    model = AutoClassifier(**options).fit(X, y)
    members, saved = model.summary_["members"], load("studies/s")
    kept = {int(path.stem) for path in Path("studies/s/trials").iterdir()}
    assert {member["trial"] for member in members} <= kept
    assert len(kept) < model.summary_["trials"]["complete"]
    assert {each.member for each in saved.manifest.fits} == set(range(len(members)))
    np.testing.assert_array_equal(saved.predict_proba(X), model.predict_proba(X))


def test_a_new_family_joins_a_study_but_other_rows_or_folds_are_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = small_table()
    AutoClassifier(**QUICK, study="s").fit(X, y)
    model = AutoClassifier(**QUICK | {"models": "knn"}, study="s").fit(X, y)
    assert [each.params["model"] for each in model.study_.trials] == ["linear", "knn"]
    assert 0 in [member["trial"] for member in model.summary_["members"]]
    with pytest.raises(InputError, match="'2 stratified folds', not '4 stratified folds'"):
        AutoClassifier(**QUICK | {"folds": 4}, study="s").fit(X, y)
    with pytest.raises(InputError, match="rows or labels"):
        AutoClassifier(**QUICK, study="s").fit(X, y[::-1])


def test_a_moved_study_names_no_old_path_and_writes_its_report(finished, project):
    study = project / STUDY
    for path in [*study.rglob("*.json"), study / "study.db"]:
        assert str(finished).encode() not in path.read_bytes(), path
    assert json.loads((study / "study.json").read_text())["settings"]["train"] == "data/train.csv"
    (study / "report.html").unlink()
    automl(project, "report")
    assert f"{summary_of(study)['estimate']['value']:.4f}" in (study / "report.html").read_text()
