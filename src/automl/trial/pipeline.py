"""A recipe as fitted on one fold: from typed rows to predictions."""

from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from threading import Lock
from typing import Any

from threadpoolctl import ThreadpoolController

import automl.features  # noqa: F401  (registers every stored node)
from automl.arrays import Array
from automl.features.matrix import Matrix, Node, compact
from automl.models.family import Model
from automl.packing import stored
from automl.table.columns import Table
from automl.trial.target import Amounts, Classes

_FEWEST_ROWS_FOR_THREADS = 100
_LIMITING = Lock()
"""The limit is the whole process's, so two at once would restore each other's and leave it on."""


@stored
class PackedPipeline:
    """Parts are packed one by one, so that pipelines can share those they have in common."""

    encoders: list[bytes]
    model: bytes
    target: Amounts | Classes


@dataclass
class Pipeline:
    encoders: list[Node]
    model: Model
    target: Amounts | Classes


def predict_each(pipelines: Sequence[Pipeline], table: Table, threads: int = 1) -> list[Array]:
    """Each pipeline's predictions. A shared encoder runs once, and is held until its last use."""
    uses = Counter(encoder for pipeline in pipelines for encoder in pipeline.encoders)
    held: dict[Node, Any] = {}
    encoding = Lock()

    def encoded(encoder: Node) -> Any:
        if encoder not in held:
            held[encoder] = compact(encoder(table))
        uses[encoder] -= 1
        return held[encoder] if uses[encoder] else held.pop(encoder)

    def predict(pipeline: Pipeline) -> Array:
        # The models take most of the time, and it is they that release Python's own lock.
        with encoding:
            matrix = Matrix.of(map(encoded, pipeline.encoders), len(table))
        return pipeline.target.predictions(pipeline.model.predict(matrix), table)

    if min(threads, len(pipelines)) == 1 or len(table) < _FEWEST_ROWS_FOR_THREADS:
        return [*map(predict, pipelines)]
    with _one_blas_thread(), ThreadPoolExecutor(threads) as pool:
        return [*pool.map(predict, pipelines)]


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """After each matrix product BLAS's threads would spin, on the cores that the models need."""
    if not _LIMITING.acquire(blocking=False):
        yield
        return
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        _LIMITING.release()


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")
