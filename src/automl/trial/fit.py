"""One job: a recipe fitted on one fold."""

import math
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from automl.arrays import Array
from automl.features.fold import Fold
from automl.features.matrix import Matrix, Node
from automl.gpu import CPU
from automl.models import FAMILIES
from automl.models.family import Training
from automl.models.stages import Probe, Stages, check_deadline, checkpoints
from automl.packing import pack
from automl.table.columns import Table
from automl.task.task import Task
from automl.trial.blocks import recipe_blocks
from automl.trial.pipeline import PackedPipeline, Pipeline, predict_each
from automl.trial.recipe import Recipe
from automl.trial.target import Amounts, Classes


@dataclass
class Job:
    recipe: Recipe
    fold: int
    probe_seconds: float = math.inf
    """How long the learner may run, when the recipe's rounds are still open."""
    deadline: float = math.inf
    times_one_row: bool = False
    is_outsized: bool = False
    """Whether the cache is to be emptied for it."""


@dataclass
class Timing:
    """Seconds."""

    features: float
    learner: float
    predict: float
    """For the fold's validation rows. Part of `learner`."""
    one_row: float = 0.0


@dataclass
class FoldFit:
    predictions: dict[int | None, Array]
    """For the validation rows, by rounds. A model without rounds has the one key None."""
    rounds: int | None
    """How far the trial's other folds should run."""
    pipeline: PackedPipeline
    timing: Timing
    hurried: bool
    losses: dict[int | None, float] = field(default_factory=dict)
    """Of `predictions`, filled in by whoever scores them."""

    def seconds_at(self, rounds: int | None) -> float:
        """What the learner would have taken, had it stopped after `rounds`."""
        reached = max(each or 0 for each in self.predictions)
        return self.timing.learner * (rounds / reached if rounds and reached else 1)


def fit_fold(task: Task, fold: Fold, job: Job, device: str = CPU) -> FoldFit:
    recipe, family = job.recipe, FAMILIES[job.recipe.family]
    started = time.perf_counter()
    encoders, train, valid = _matrices(fold, job)
    target, data = _training(task, fold, job, train)
    data.device = device

    def final(outputs: Array) -> Array:
        return task.final(target.predictions(outputs, fold.valid), fold.valid.rows)

    pace = family.pace(recipe.params)
    grid = checkpoints(pace or 1, recipe.rounds or math.ceil((pace or 1) * family.most_paces))
    stages = Stages(valid if len(valid) else train.take(slice(0)), grid, deadline=job.deadline)
    if pace and recipe.rounds is None:
        labels = target.labels(task.truth[fold.valid.rows], fold.valid)
        stages.probe = Probe(
            _loss(task, fold, final), labels, pace, time.time() + job.probe_seconds
        )
    featured = time.perf_counter()
    model = family.fit(data, recipe.params, stages)
    if not pace and len(valid):
        stages.keep(0, lambda: model.predict(valid))
    predictions = {rounds or None: final(each) for rounds, each in stages.predictions.items()}
    if not all(np.isfinite(each).all() for each in predictions.values()):
        raise FloatingPointError("the model predicted values that are not finite")
    pipeline = PackedPipeline([packed for _, packed in encoders], pack(model), target)
    timing = Timing(featured - started, time.perf_counter() - featured, stages.predict_seconds)
    if job.times_one_row:
        timing.one_row = _time_one_row(
            Pipeline([encoder for encoder, _ in encoders], model, target), fold.valid
        )
    if stages.probe:
        return FoldFit(predictions, stages.probe.enough(), pipeline, timing, stages.probe.hurried)
    return FoldFit(predictions, recipe.rounds, pipeline, timing, hurried=False)


def _matrices(fold: Fold, job: Job) -> tuple[list[tuple[Node, bytes]], Matrix, Matrix]:
    """Each block's encoder, also as packed; then the training rows and the validation rows."""
    if job.is_outsized:
        fold.cache.clear()
    blocks = []
    for block in recipe_blocks(fold, job.recipe):
        check_deadline(job.deadline)
        blocks += [block] if block.train.shape[1] else []
    if not blocks:
        raise ValueError("the recipe leaves no features")
    if job.is_outsized:
        fold.cache.clear()
    train = Matrix.of((block.train for block in blocks), len(fold.train))
    valid = Matrix.of((block.valid for block in blocks if len(fold.valid)), len(fold.valid))
    return [(block.encoder, block.packed) for block in blocks], train, valid


def _training(
    task: Task, fold: Fold, job: Job, train: Matrix
) -> tuple[Amounts | Classes, Training]:
    recipe, rows = job.recipe, fold.train
    target = Classes() if fold.classes else Amounts.fit(fold, recipe, task.baseline)
    weights = fold.weights * task.loss.emphasis(fold.truth) * target.emphasis(rows, recipe.loss)
    times = None if task.folds.times is None else task.folds.times[rows.rows]
    if times is not None:
        weights = weights * recipe.recency ** ((times - times.max()) / (np.ptp(times) or 1))
    labels, seed = target.labels(fold.truth, rows), (recipe.seed + job.fold) % 2**31
    return target, Training(
        train, labels, weights / weights.mean(), fold.classes, recipe.loss, seed, times=times
    )


def _loss(task: Task, fold: Fold, final: Callable[[Array], Array]) -> Callable[[Array], float]:
    truth, weights = task.truth[fold.valid.rows], task.weights[fold.valid.rows]
    return lambda outputs: float(np.average(task.loss.rows(truth, final(outputs)), weights=weights))


def _time_one_row(pipeline: Pipeline, rows: Table) -> float:
    row = rows.fresh_row()
    return min(timeit.repeat(lambda: predict_each([pipeline], row.fresh_row()), number=1, repeat=4))
