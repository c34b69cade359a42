import json
import re

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, ROOT, automl, logged_trials, mixed_table, plan_of, small_table
from sklearn.neighbors import KNeighborsClassifier

from automl import AutoClassifier, AutoRegressor, load
from automl.errors import InputError
from automl.features.matrix import Matrix
from automl.models import FAMILIES
from automl.models.family import Training
from automl.models.plugin import PluginFamily

DOCUMENTED = re.search(r"```python\n(.*?)```", (ROOT / "docs/configuration.md").read_text(), re.S)[
    1
]
BROKEN = """
import time
from sklearn.dummy import DummyClassifier
from automl.plugins import family

@family()
def raises(params, task):
    raise RuntimeError("no licence")

@family()
def hangs(params, task):
    time.sleep(600)
"""
POOR = """
import numpy
from sklearn.dummy import DummyRegressor
from automl.plugins import family

class Blank(DummyRegressor):
    def predict(self, X):
        return numpy.full(len(X), numpy.nan)

@family()
def blank(params, task):
    return Blank()

@family()
def constant(params, task):
    return DummyRegressor()
"""


@pytest.fixture
def folder(tmp_path):
    mixed_table().to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "automl.toml").write_text('train = "t.csv"\ntarget = "y"\nfolds = 3\n')
    return tmp_path


def test_a_plugin_can_use_the_boosters_estimator_classes(folder):
    (folder / "mine.py").write_text(
        "from automl.plugins import family\n"
        "@family()\n"
        "def wrapped(params, task):\n"
        "    from lightgbm import LGBMClassifier\n"
        "    return LGBMClassifier(n_estimators=5, verbosity=-1)\n"
    )
    automl(folder, "run", "--plugins", "mine.py", "--models", "wrapped", "--trials", 1)
    assert len(automl(folder, "predict", "t.csv", "--plugins", "mine.py").stdout.split()) > 100


def test_the_documented_plugins_run_and_load_only_when_named(folder):
    (folder / "mine.py").write_text(DOCUMENTED)
    with (folder / "automl.toml").open("a") as config:
        config.write('[columns]\namount = { dense = "spline" }')
    automl(
        folder,
        "run",
        "--plugins",
        "mine.py",
        "--models",
        "ridge",
        "--metric",
        "brier",
        "--trials",
        3,
    )
    best = json.loads(automl(folder, "leaderboard", "--json").stdout)[0]
    assert {"ridge.alpha", "plugin.spline.n_knots"} <= set(best["params"])
    assert best["score"] < 0.2
    assert "--plugins" in automl(folder, "predict", "t.csv", status=2).stderr
    assert (
        len(load(folder / "studies/y", plugins=folder / "mine.py").predict(folder / "t.csv")) == 300
    )
    with pytest.raises(InputError, match="loading them runs code"):
        load(folder / "studies/y")


def test_plugins_do_not_outlast_their_fit(folder):
    (folder / "mine.py").write_text(DOCUMENTED)
    frame = mixed_table()
    model = AutoClassifier(plugins=folder / "mine.py", models="ridge", trials=1, cpus=1)
    assert model.fit(frame.drop(columns="y"), frame["y"]).score(frame, frame["y"]) > 0.8
    assert "ridge" not in FAMILIES


def test_if_every_trial_fails_the_cause_is_shown(folder):
    (folder / "broken.py").write_text(BROKEN)
    done = automl(folder, "run", "--plugins", "broken.py", "--models", "raises", status=1)
    assert "RuntimeError: no licence" in done.stderr


@pytest.mark.slow
def test_a_fit_that_hangs_costs_one_trial(folder):
    (folder / "broken.py").write_text(BROKEN)
    automl(
        folder, "run", "--plugins", "broken.py", "--models", "hangs,lightgbm", "--time-budget", 20
    )
    assert "ran past its limit" in (folder / "studies/y/run.log").read_text()
    assert logged_trials(folder / "studies/y") > 3


@pytest.mark.slow
def test_embeddings_of_texts_and_images_are_learned_from_and_replayed(tmp_path, monkeypatch):
    pytest.importorskip("transformers")
    from PIL import Image

    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    animals, bright = random.integers(2, size=(2, 80))
    words = [
        ["truck", "tractor", "lorry", "van", "bus"],
        ["kitten", "puppy", "lamb", "foal", "cub"],
    ]
    for row, level in enumerate(bright):
        Image.fromarray(random.integers(0, 60, (32, 32, 3), np.uint8) + np.uint8(180 * level)).save(
            f"{row}.png"
        )
    notes = [f"I saw a {random.choice(words[a])} on day {n}" for n, a in enumerate(animals)]
    frame = pd.DataFrame({"note": notes, "photo": [f"{row}.png" for row in range(80)]})
    model = AutoClassifier(
        embeddings={
            "text": "sentence-transformers/all-MiniLM-L6-v2",
            "image": "microsoft/resnet-50",
        },
        columns={"photo": {"kind": "image"}, "note": {"dense": "embedding"}},
        models="linear",
        trials=1,
    ).fit(frame, 2 * animals + bright)
    unseen = frame.head(10).assign(note=["I saw a piglet on day 3", "I saw a taxi on day 4"] * 5)
    assert (model.predict(unseen) == 2 * np.array([1, 0] * 5) + bright[:10]).mean() >= 0.9


def test_a_model_that_predicts_nan_fails_and_a_constant_is_called_one(tmp_path, capsys):
    (tmp_path / "poor.py").write_text(POOR)
    options = QUICK | {"trials": 2, "models": "blank,constant", "plugins": tmp_path / "poor.py"}
    board = AutoRegressor(**options, verbose=True).fit(*small_table("regression")).leaderboard_
    assert board["state"].tolist() == ["complete", "failed"]
    assert "not finite" in board["cause"][1]
    assert "not clearly better than a constant" in capsys.readouterr().out


def test_embeddings_without_their_extra_name_it(monkeypatch):
    monkeypatch.setattr("automl.prepare.embed.find_spec", lambda _: None)
    with pytest.raises(InputError, match="Embeddings need their extra"):
        plan_of(mixed_table(50), embeddings={"text": "a folder"})


def test_an_estimator_that_takes_no_weights_gets_its_rows_repeated():
    family = PluginFamily(lambda params, task: KNeighborsClassifier(100), {}, dense=False)
    labels = np.arange(100) % 2
    matrix = Matrix.of([np.zeros((100, 1), np.float32)], 100)
    data = Training(matrix, labels, np.where(labels, 0.2, 1.8), 2, "log_loss", 0)
    np.testing.assert_allclose(family.fit(data, {}, None).predict(matrix)[0], [0.9, 0.1], atol=0.01)
