"""Studies written by a release must keep opening. Never write these fixtures again."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, automl, summary_of

from automl import load


@pytest.mark.parametrize(
    "archive", sorted(ROOT.glob("tests/fixtures/format*.zip")), ids=lambda path: path.stem
)
def test_a_released_study_loads_predicts_the_same_and_resumes(archive, tmp_path):
    shutil.unpack_archive(archive, tmp_path)
    study = tmp_path / "studies/y"
    expected = pd.read_csv(study / "submission.csv")["y"]
    gaps = np.abs(load(study).predict_proba(tmp_path / "test.csv")[:, 1] - expected)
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
