"""Time each stage of a run on a fixed amount of work: python benchmarks/stages.py TASK...

The fit is the first recipe of the portfolio, for 10 rounds on all of one fold's rows.
"""

import sys
import time
from contextlib import contextmanager

import lightgbm  # noqa: F401  (so that no stage is charged for importing it)
import pandas as pd
from tasks import Task

from automl.ensemble.combine import Selection
from automl.explain.findings import find
from automl.search.space import Sketch, Space
from automl.settings import make_settings, read_config
from automl.store.identity import identity
from automl.task.files import read_frames
from automl.task.plan import make_plan
from automl.task.task import Judge
from automl.trial.candidate import Candidate
from automl.trial.fit import Job
from automl.workers.bench import Bench, Wanted
from automl.workers.supplies import Supplies


def stages(task):
    seconds = {}

    @contextmanager
    def timed(stage):
        started = time.perf_counter()
        yield
        seconds[stage] = time.perf_counter() - started

    files = {"train": task.file("train"), "test": task.file("test")}
    settings = make_settings(read_config(task.config) | files | task.flags)
    with timed("read"):
        frames = [read_frames(settings)]
    with timed("type"):
        plan = make_plan(frames.pop(), settings)
    with timed("check"):
        identity(plan)
        find(plan, [*plan.task.profiles][:200])
    bench = Bench(Supplies(plan.task, {"test": plan.unseen["test"].table}), 10**9)
    with timed("scout"):
        space = Space(plan.task, bench.look(0, 1.0), settings)
    recipe = space.recipe(space.point(Sketch("lightgbm", {"feature_fraction": 0.35})))
    recipe.rounds = 10
    with timed("fit"):
        fit = bench.fit(Job(recipe, 0))
    with timed("predict"):
        bench.export(fit.pipeline, None, Wanted(["test"]))
    judge = Judge(plan.task, plan.metric)
    # One fold's predictions stand in for all: only their size matters here.
    scored = fit.predictions[10].take(range(len(judge.truth)), axis=0, mode="wrap")
    pool = [Candidate(n, recipe, "", scored[::step], *[1] * 7) for n, step in enumerate((1, -1))]
    with timed("combine"):
        Selection(judge, pool).ensemble()
    return seconds


if __name__ == "__main__":
    timings = {task.folder.name: stages(task) for task in map(Task.read, sys.argv[1:])}
    print(pd.DataFrame(timings).T.to_string(float_format="{:.2f}".format))
