"""One job: a recipe fitted on one fold."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from automl.arrays import Array
from automl.features import cross, place, projection
from automl.features.fold import Fold
from automl.features.matrix import Block, Matrix
from automl.features.scout import survey
from automl.features.treatments import DROP, column_blocks
from automl.models import FAMILIES
from automl.models.family import Training
from automl.models.stages import Probe, Stages, checkpoints
from automl.packing import pack
from automl.task.task import Task
from automl.trial.pipeline import PackedPipeline
from automl.trial.recipe import Recipe
from automl.trial.target import Amounts, Classes


@dataclass
class Job:
    recipe: Recipe
    fold: int
    seed: int
    share: float = 1.0
    """Of the fold's training rows."""
    probe_seconds: float = math.inf
    """How long the learner may run, when the recipe's rounds are still open."""
    deadline: float = math.inf


@dataclass
class Timing:
    """Seconds."""

    features: float
    learner: float
    predict: float
    """For the fold's validation rows. Part of `learner`."""

    @property
    def total(self) -> float:
        return self.features + self.learner


@dataclass
class FoldFit:
    predictions: dict[int | None, Array]
    """For the validation rows, by rounds. A model without rounds has the one key None."""
    rounds: int | None
    """How far the trial's other folds should run."""
    pipeline: PackedPipeline
    timing: Timing
    losses: dict[int | None, float] = field(default_factory=dict)
    """Of `predictions`, filled in by whoever scores them."""

    def seconds_at(self, rounds: int | None) -> float:
        """What the learner would have taken, had it stopped after `rounds`."""
        reached = max(each or 0 for each in self.predictions)
        return self.timing.learner * (rounds / reached if rounds and reached else 1)


def fit_fold(task: Task, fold: Fold, job: Job) -> FoldFit:
    recipe, family = job.recipe, FAMILIES[job.recipe.family]
    started = time.perf_counter()
    blocks = list(recipe_blocks(fold, recipe))
    if not any(block.train.shape[1] for block in blocks):
        raise ValueError("the recipe leaves no features")
    train = Matrix.of((block.train for block in blocks), len(fold.train))
    valid = Matrix.of((block.valid for block in blocks), len(fold.valid))
    target = Classes() if fold.classes else Amounts.fit(fold.truth, recipe.target, recipe.loss)
    weights = fold.weights * task.loss.emphasis(fold.truth)
    data = Training(
        train,
        target.labels(fold.truth),
        weights / weights.mean(),
        fold.classes,
        recipe.loss,
        job.seed,
    )
    pace = family.pace(recipe.params)
    stages = Stages(valid, checkpoints(pace or 1, recipe.rounds), deadline=job.deadline)
    if pace and recipe.rounds is None:
        stages.probe = _probe(task, job, target, pace)
    featured = time.perf_counter()
    model = family.fit(data, recipe.params, stages)
    if not pace and len(valid):
        stages.keep(0, lambda: model.predict(valid))
    rounds = stages.probe.enough() if stages.probe else recipe.rounds
    predictions = {n or None: target.predictions(each) for n, each in stages.predictions.items()}
    if not all(np.isfinite(each).all() for each in predictions.values()):
        raise FloatingPointError("the model predicted values that are not finite")
    pipeline = PackedPipeline([block.packed for block in blocks], pack(model), target)
    timing = Timing(featured - started, time.perf_counter() - featured, stages.predict_seconds)
    return FoldFit(predictions, rounds, pipeline, timing)


def _probe(task: Task, job: Job, target: Amounts | Classes, pace: float) -> Probe:
    rows = task.folds.valid_rows(job.fold)
    truth, weights = task.truth[rows], task.weights[rows]

    def loss(outputs: Array) -> float:
        return float(
            np.average(task.loss.rows(truth, target.predictions(outputs)), weights=weights)
        )

    return Probe(loss, target.labels(truth), pace, time.time() + job.probe_seconds)


def recipe_blocks(fold: Fold, recipe: Recipe) -> Iterator[Block]:
    dense, found = FAMILIES[recipe.family].dense, recipe.found
    treatments = {each.column: (each.cleaning, each.encoding) for each in recipe.treatments}
    if found.get("keep", 1) < 1:
        ranked = list(fold.cached(survey).column_importance())
        kept = set(ranked[: math.ceil(found["keep"] * len(ranked))])
        treatments = {name: each for name, each in treatments.items() if name in kept}
    yield from column_blocks(fold, treatments, dense)
    for index, encoding in enumerate(recipe.places):
        for step in encoding.split("+") if encoding != DROP else []:
            yield from fold.cached(place.place_blocks, index, step, dense)
    for rank in range(found.get("crosses", 0)):
        yield from fold.cached(cross.cross_blocks, rank, tuple(found["encoding"].split("+")), dense)
    for sort in ("arithmetic", "group_statistics"):
        for rank in range(found.get(sort, 0)):
            yield from fold.cached(cross.numeric_blocks, sort, rank, dense)
    if found.get("pca"):
        yield from fold.cached(projection.pca_blocks, found["pca"])
    if found.get("clusters"):
        yield from fold.cached(projection.cluster_blocks, found["clusters"], dense)
