"""What a worker holds between jobs, and the jobs that it can be given."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from automl.arrays import Array
from automl.features.cache import BlockCache
from automl.features.fold import Fold
from automl.features.matrix import Matrix, compact
from automl.features.scout import survey
from automl.packing import pack, unpack
from automl.table.columns import Table
from automl.task.task import Task
from automl.trial.fit import FoldFit, Job, fit_fold
from automl.trial.pipeline import PackedPipeline, chunks


@dataclass
class Export:
    pipeline: PackedPipeline
    test_predictions: Array | None


class Bench:
    def __init__(self, task: Task, test: Table | None, cache_bytes: int) -> None:
        self._task, self._test, self._cache = task, test, BlockCache(cache_bytes)

    def _fold(self, number: int, share: float) -> Fold:
        make = partial(Fold, self._task, number, self._cache, share)
        return self._cache.get(("fold", number, share), make)

    def survey(self, fold: int, share: float) -> dict[str, float]:
        return self._fold(fold, share).cached(survey).column_importance()

    def fit(self, job: Job) -> FoldFit:
        return fit_fold(self._task, self._fold(job.fold, job.share), job)

    def refit(self, job: Job, predict: bool) -> Export:
        return self.export(self.fit(job).pipeline, None, predict)

    def export(self, pipeline: PackedPipeline, rounds: int | None, predict: bool) -> Export:
        """The pipeline cut to its recipe's rounds, and its predictions for the test rows."""
        model = unpack(pipeline.model)
        if rounds is not None:
            model = model.cut(rounds)
            pipeline = PackedPipeline(pipeline.encoders, pack(model), pipeline.target)
        if self._test is None or not predict:
            return Export(pipeline, None)
        outputs = []
        for place, rows in enumerate(chunks(self._test)):
            pieces = [self._encoded(encoder, place, rows) for encoder in pipeline.encoders]
            outputs.append(model.predict(Matrix.of(pieces, len(rows))))
        return Export(pipeline, pipeline.target.predictions(np.vstack(outputs)))

    def _encoded(self, encoder: bytes, place: int, rows: Table) -> Any:
        return self._cache.get(
            (hash(encoder), len(encoder), place), lambda: compact(unpack(encoder)(rows))
        )
