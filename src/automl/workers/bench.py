"""What a worker holds between jobs, and the jobs that it can be given."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from automl import gpu, plugins
from automl.arrays import Array
from automl.features.cache import BlockCache
from automl.features.fold import Fold
from automl.features.look import FirstLook, first_look
from automl.features.matrix import Matrix, compact
from automl.features.scout import survey
from automl.models import FAMILIES
from automl.models.stages import CutShortError
from automl.packing import pack, unpack
from automl.table.columns import Table
from automl.table.variations import Variations
from automl.trial.fit import FoldFit, Job, fit_fold
from automl.trial.pipeline import PackedPipeline
from automl.workers.supplies import Supplies

EFFECTS = "effects"


@dataclass
class Wanted:
    """The rows that an exported pipeline is to predict."""

    unseen: list[str]
    variations: Variations | None = None


@dataclass
class Export:
    pipeline: PackedPipeline
    predictions: dict[str, Array]


class Bench:
    def __init__(self, supplies: Supplies, cache_bytes: int) -> None:
        self._task, self._unseen, self._device = supplies.task, supplies.unseen, supplies.device
        self._cache = BlockCache(cache_bytes)
        self._unpack = partial(unpack, trusted=supplies.plugin_source is not None)

    @classmethod
    def in_new_process(cls, supplies: Supplies, cache_bytes: int) -> Bench:
        if supplies.plugin_source:
            plugins.register(plugins.run_source(supplies.plugin_source))
        return cls(supplies, cache_bytes)

    def _fold(self, number: int, share: float) -> Fold:
        make = partial(Fold, self._task, number, self._cache, share)
        return self._cache.get(("fold", number, share), make)

    def look(self, fold: int, share: float) -> FirstLook:
        return first_look(self._fold(fold, share))

    def scout(self, fold: int, share: float) -> None:
        self._fold(fold, share).cached(survey)

    def fit(self, job: Job) -> FoldFit:
        fold = self._fold(job.fold, job.recipe.share)
        if not self._suits_gpu(job, fold):
            return fit_fold(self._task, fold, job)
        try:
            return fit_fold(self._task, fold, job, gpu.CUDA)
        except Exception as error:
            if self._device == gpu.CUDA or isinstance(error, CutShortError):
                raise
        # The GPU was our idea, and may be full or too old. It must not cost the user a trial.
        self._device = gpu.CPU
        return fit_fold(self._task, fold, job)

    def _suits_gpu(self, job: Job, fold: Fold) -> bool:
        family = FAMILIES[job.recipe.family]
        pays = len(fold.train) >= gpu.FEWEST_ROWS and family.watches_time_on_gpu
        is_wanted = self._device == gpu.CUDA or (self._device == gpu.AUTO and pays)
        return is_wanted and gpu.has_gpu() and family.runs_on_gpu()

    def refit(self, job: Job, wanted: Wanted) -> Export:
        return self.export(self.fit(job).pipeline, None, wanted)

    def export(self, pipeline: PackedPipeline, rounds: int | None, wanted: Wanted) -> Export:
        """The pipeline cut to its recipe's rounds, and its predictions."""
        model = self._unpack(pipeline.model)
        if rounds is not None:
            model = model.cut(rounds)
            pipeline = PackedPipeline(pipeline.encoders, pack(model), pipeline.target)

        def predict(place: tuple[str, int], rows: Table) -> Array:
            pieces = [self._encoded(encoder, place, rows) for encoder in pipeline.encoders]
            return pipeline.target.predictions(model.predict(Matrix.of(pieces, len(rows))), rows)

        tables = {name: self._unseen[name] for name in wanted.unseen}
        if wanted.variations:
            tables[EFFECTS] = wanted.variations.of_table(self._task.table)
        predictions = {
            name: np.vstack(
                [predict((name, place), rows) for place, rows in enumerate(table.chunks())]
            )
            for name, table in tables.items()
        }
        return Export(pipeline, predictions)

    def _encoded(self, encoder: bytes, place: tuple[str, int], rows: Table) -> Any:
        key = (hash(encoder), len(encoder), place)
        return self._cache.get(key, lambda: compact(self._unpack(encoder)(rows)))
