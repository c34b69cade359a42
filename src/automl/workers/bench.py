"""What a worker holds between jobs, and the jobs that it can be given."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from automl import plugins
from automl.arrays import Array
from automl.features.cache import BlockCache
from automl.features.fold import Fold
from automl.features.matrix import Matrix, compact
from automl.features.scout import survey
from automl.packing import pack, unpack
from automl.table.columns import Table
from automl.table.variations import Variations
from automl.task.task import Task
from automl.trial.fit import FoldFit, Job, fit_fold
from automl.trial.pipeline import PackedPipeline, chunks

EFFECTS = "effects"


@dataclass
class Supplies:
    """What every worker is given once."""

    task: Task
    unseen: dict[str, Table]
    cache_bytes: int
    plugin_source: str | None = None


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
    def __init__(self, supplies: Supplies) -> None:
        self._task, self._unseen = supplies.task, supplies.unseen
        self._cache = BlockCache(supplies.cache_bytes)
        self._unpack = partial(unpack, trusted=supplies.plugin_source is not None)

    @classmethod
    def in_new_process(cls, supplies: Supplies) -> "Bench":
        if supplies.plugin_source:
            plugins.register(plugins.run_source(supplies.plugin_source))
        return cls(supplies)

    def _fold(self, number: int, share: float) -> Fold:
        make = partial(Fold, self._task, number, self._cache, share)
        return self._cache.get(("fold", number, share), make)

    def survey(self, fold: int, share: float) -> dict[str, float]:
        return self._fold(fold, share).cached(survey).column_importance()

    def fit(self, job: Job) -> FoldFit:
        return fit_fold(self._task, self._fold(job.fold, job.recipe.share), job)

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
                [predict((name, place), rows) for place, rows in enumerate(chunks(table))]
            )
            for name, table in tables.items()
        }
        return Export(pipeline, predictions)

    def _encoded(self, encoder: bytes, place: tuple[str, int], rows: Table) -> Any:
        key = (hash(encoder), len(encoder), place)
        return self._cache.get(key, lambda: compact(self._unpack(encoder)(rows)))
