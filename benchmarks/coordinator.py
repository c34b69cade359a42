"""The coordinator's cost as trials mount: python benchmarks/coordinator.py FOLDER [TRIALS]

A real study with the real sampler, pruner, blend and files, on a table of 20,000 rows. Its 64
workers are synthetic: each answers at once, with made-up predictions and a 100 kB model.
"""

import os
import pickle
import sys
import time
from concurrent.futures import Future
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np
import psutil
from generate import make_table

from automl.arrays import softmax
from automl.clock import Clock
from automl.models import FAMILIES
from automl.report.progress import Progress
from automl.run import run
from automl.session import Request
from automl.settings import make_settings
from automl.store.folder import StudyFolder
from automl.task.files import Frames
from automl.task.folds import ALL_ROWS
from automl.trial.fit import FoldFit, Timing
from automl.trial.pipeline import PackedPipeline
from automl.trial.target import Classes
from automl.workers.bench import Bench, Export
from automl.workers.inline import InlineWorker

WORKERS = 64
WINDOW = 100


class SyntheticWorkers(InlineWorker):
    seconds, folds = 0.0, 0
    """Its own, which are not the coordinator's; and the folds that it has fitted."""

    def slots(self):
        return range(WORKERS)

    def share(self, supplies, file, note):
        self.task, random = supplies.task, np.random.default_rng(0)
        self.noise = random.normal(size=(64, len(self.task.truth))).astype(np.float32)
        self.pipeline = PackedPipeline([random.bytes(2000)] * 20, random.bytes(100_000), Classes())
        return super().share(supplies, file, note)

    def submit(self, slot, method, *arguments):
        if method in (Bench.look, Bench.scout):
            return super().submit(slot, method, *arguments)
        sent, started = pickle.dumps(arguments), time.process_time()
        answer = pickle.dumps(
            (self.fit if method is Bench.fit else self.export)(*pickle.loads(sent))
        )
        self.seconds += time.process_time() - started
        future = Future()
        future.set_result(pickle.loads(answer))
        return future

    def fit(self, job):
        self.folds += job.fold != ALL_ROWS
        luck, rows = np.random.default_rng(job.recipe.seed), self.task.folds.valid_rows(job.fold)
        family = [*FAMILIES].index(job.recipe.family)
        errors = self.noise[[0, 1 + family, luck.integers(20, 64)]][:, rows]
        scores = 2.0 * self.task.truth[rows] - 1 + [1, 0.3, luck.uniform(0.2, 0.8)] @ errors
        stages = (
            range(20, 260, 20) if FAMILIES[job.recipe.family].pace(job.recipe.params) else [None]
        )
        predictions = {n: softmax(scores[:, None] * (n or 200) / 200).astype("f4") for n in stages}
        return FoldFit(predictions, stages[-1], self.pipeline, Timing(0.1, 0.9, 0.01), False)

    def export(self, *arguments):
        chances = np.full((len(arguments[-1].variations), 2), 0.5)
        return Export(self.pipeline, {"effects": chances})


class Meter(Progress):
    """Prints what the `WINDOW` trials before each power of ten cost."""

    def __init__(self, clock, workers, folder):
        super().__init__(clock, quiet=True)
        self.workers, self.folder, self.marks = workers, folder, []

    def start_live(self, earlier, timeline):
        self.earlier = len(earlier)
        self.mark()

    def mark(self):
        self.marks.append((time.process_time() - self.workers.seconds, self.workers.folds))

    def trial_ended(self, record, standings):
        super().trial_ended(record, standings)
        self.mark()
        if (ended := len(self.marks) - 1) in (100, 1000, 10_000):
            seconds, folds = np.subtract(self.marks[-1], self.marks[-1 - WINDOW])
            files = [path for path in self.folder.rglob("*") if path.is_file()]
            stored = sum(path.stat().st_size for path in files if "study.db" in path.name)
            others = sum(path.stat().st_size for path in files) - stored
            print(
                f"{self.earlier + ended} trials: {1000 * seconds / folds:.1f} ms a fold, "
                f"{psutil.Process().memory_info().rss / 1e6:.0f} MB of memory, "
                f"{stored / 1e6:.0f} MB in study.db and {others / 1e6:.0f} MB in other files",
                flush=True,
            )


def study(folder, trials):
    started, workers = time.time(), SyntheticWorkers()
    settings = make_settings({"target": "y", "trials": trials, "time_budget": "2h"})
    clock, frames = Clock(settings.seconds), Frames(make_table(20_000, 30, 2))
    meter = Meter(clock, workers, folder)
    run(Request(settings, clock, workers, meter, frames, StudyFolder(folder)))
    return time.time() - started


if __name__ == "__main__":
    study(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 10_100)
    print(f"Resuming for one more trial, to the report: {study(Path(sys.argv[1]), 1):.1f} s")
