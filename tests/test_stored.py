"""Studies written by a release must keep opening. Never write these fixtures again."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, automl, summary_of

from automl import load
from automl.errors import InputError
from automl.packing import pack
from automl.store.archive import read_archive, write_archive


@pytest.mark.parametrize(
    "archive", sorted(ROOT.glob("tests/fixtures/format*.zip")), ids=lambda path: path.stem
)
def test_a_released_study_loads_predicts_the_same_and_resumes(archive, tmp_path):
    shutil.unpack_archive(archive, tmp_path)
    study = tmp_path / "studies/y"
    expected = pd.read_csv(study / "submission.csv")["y"]
    gaps = np.abs(load(study).outputs(pd.read_csv(tmp_path / "test.csv"))[:, -1] - expected)
    # Processors round a matrix product differently, which can take a row across one tree's split.
    assert np.quantile(gaps, 0.7) < 1e-6
    assert gaps.max() < 2e-3
    before = json.loads(automl(tmp_path, "leaderboard", "--json").stdout)
    printed = automl(tmp_path, "run", "--study", "y", "--trials", 1).stdout
    assert "(continued)" in printed
    assert "damaged" not in printed
    assert summary_of(study)["trials"]["fold_fits"] > sum(row["folds"] for row in before)
    assert {member["trial"] for member in summary_of(study)["members"]} & {
        row["trial"] for row in before
    }


@pytest.fixture
def from_python_3_11(tmp_path):
    """A model of release 0.5.0, whose plug-in holds an inner function and two lambdas."""
    shutil.unpack_archive(ROOT / "tests/fixtures/plugins.zip", tmp_path)
    return tmp_path


def test_a_plugins_lambdas_outlast_the_python_that_saved_them(from_python_3_11):
    automl(from_python_3_11, "predict", "test.csv", "--plugins", "plugins.py", "-o", "now.csv")
    now, then = (pd.read_csv(from_python_3_11 / name) for name in ("now.csv", "expected.csv"))
    np.testing.assert_allclose(now, then, atol=1e-5)


def test_old_bytecode_that_the_plugin_file_no_longer_has_is_refused(from_python_3_11):
    plugins = from_python_3_11 / "plugins.py"
    plugins.write_text(plugins.read_text().replace("lambda x: np.", "np.").replace("(x),", ","))
    done = automl(from_python_3_11, "predict", "test.csv", "--plugins", "plugins.py", status=2)
    assert "needs the plug-in file that it was fitted with" in done.stderr


@pytest.mark.filterwarnings("ignore:A plug-in's object was saved with")
def test_each_loaded_model_keeps_its_own_plugin_file(from_python_3_11):
    folder, other = from_python_3_11, from_python_3_11 / "other.py"
    other.write_text((folder / "plugins.py").read_text().replace("@ self", "@ -self"))
    first = load(folder / "studies/y", plugins=folder / "plugins.py")
    load(folder / "studies/y", plugins=other)
    expected = pd.read_csv(folder / "expected.csv")["y"]
    np.testing.assert_allclose(first.predict(folder / "test.csv"), expected, atol=1e-5)


def test_what_parts_have_in_common_is_saved_once(tmp_path):
    keys = np.random.default_rng(0).integers(2**62, size=200_000)
    parts = {str(number): pack([number, keys]) for number in range(4)}
    sizes = write_archive(tmp_path / "parts", parts)
    assert (tmp_path / "parts").stat().st_size < 1.1 * keys.nbytes
    assert read_archive(tmp_path / "parts", sizes) == parts


@pytest.mark.parametrize(
    "damage",
    [
        lambda whole: b"",
        lambda whole: whole[:-99],
        lambda whole: whole[:999] + b"??" + whole[1001:],
    ],
    ids=["empty", "cut", "changed"],
)
def test_a_damaged_model_is_refused(finished, tmp_path, damage):
    model = shutil.copytree(next(finished.glob("studies/*/model")), tmp_path / "model")
    archive = next(model.glob("parts-*"))
    archive.write_bytes(damage(archive.read_bytes()))
    with pytest.raises(InputError, match="is damaged"):
        load(model)
