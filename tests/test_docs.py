"""The manual's examples are run as they stand, with a count of trials in place of a budget."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tomllib

import numpy as np
import pandas as pd
import pytest
from helpers import COMMAND, ROOT, automl, summary_of

from automl import load
from automl.settings import make_settings

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/*.md")]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


def test_the_reference_is_current():
    made = runpy.run_path(ROOT / "docs/make_reference.py")["reference"]()
    assert (ROOT / "docs/reference.md").read_text() == made


def test_links_lead_somewhere():
    for page in PAGES:
        for link in re.findall(r'(?:\]\(|src=")(?!http)([^)#"]+)', page.read_text()):
            assert (page.parent / link).exists(), f"{page.name}: {link}"


def test_every_configuration_is_valid():
    texts = [block for page in PAGES for block in blocks(page, "toml")]
    texts += [path.read_text() for path in ROOT.glob("examples/*/automl.toml")]
    assert len([make_settings(tomllib.loads(text)) for text in texts]) > 10


def test_the_competition_page(tmp_path):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    for line in "".join(blocks("docs/competition.md", "sh")).splitlines():
        if "--study linear" in line:
            (tmp_path / "automl.toml").write_text(blocks("docs/competition.md", "toml")[0])
        line = re.sub(r"(run.*)--time-budget \w+", r"\1--trials 2", line)
        automl(tmp_path, *shlex.split(line.replace("20s", "8s"))[1:])
    both = tmp_path / "studies/escalated+linear"
    assert {member["origin"].split(":")[0] for member in summary_of(both)["members"]} == {
        "escalated",
        "linear",
    }
    chances = load(both).predict_proba(tmp_path / "data/test.csv")[:, 1]
    np.testing.assert_allclose(chances, pd.read_csv(both / "submission.csv")["escalated"])


@pytest.mark.parametrize("page", ["docs/python.md", "docs/deploying.md"])
def test_python_examples(project, page):
    script = "\n".join(blocks(page, "python")).replace('time_budget="15s"', "trials=2")
    assert subprocess.check_output([sys.executable, "-c", script], cwd=project)


def test_shell_completion_and_help_import_no_learner():
    asked = {
        "_AUTOML_COMPLETE": "bash_complete",
        "COMP_WORDS": "automl run --time-b",
        "COMP_CWORD": "2",
    }
    assert "--time-budget" in subprocess.check_output(COMMAND, env=os.environ | asked, text=True)
    script = "import sys, automl.cli.main; assert not {'numpy', 'optuna'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
