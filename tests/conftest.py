import os

# Before NumPy loads: tests run side by side, and each fit is meant to use one thread.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import shutil
import time

import pytest
from helpers import ROOT, automl
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A folder in which the example has been run once. Tests only read it."""
    folder = tmp_path_factory.mktemp("finished")
    shutil.copytree(ROOT / "data", folder / "data")
    (folder / "output.txt").write_text(automl(folder, "run", "--trials", 24, "--folds", 4).stdout)
    return folder


@pytest.fixture
def project(finished, tmp_path):
    """A copy of that folder to change, under an awkward name."""
    return shutil.copytree(finished, tmp_path / "my caf\u00e9 100%?")


@pytest.fixture
def stopwatch():
    """Starts one, which gives the seconds since."""

    def start():
        started = time.time()
        return lambda: time.time() - started

    return start


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    names = ("chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        pytest.skip("needs Chromium or Chrome on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser.new_page()
        browser.close()
