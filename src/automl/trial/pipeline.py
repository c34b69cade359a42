"""A recipe as fitted on one fold: from typed rows to predictions."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import automl.features  # noqa: F401  (registers every stored node)
from automl.arrays import Array
from automl.features.matrix import Matrix, Node, compact
from automl.models.family import Model
from automl.packing import stored
from automl.table.columns import Table
from automl.trial.target import Amounts, Classes

_CHUNK_ROWS = 50_000
_CHUNK_CELLS = 5_000_000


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


def chunks(table: Table) -> Iterator[Table]:
    """A few rows at a time, so that predicting a large file takes little memory."""
    size = max(1000, min(_CHUNK_ROWS, _CHUNK_CELLS // len(table.columns)))
    return (table.take(slice(start, start + size)) for start in range(0, len(table), size))


def predict_each(pipelines: Sequence[Pipeline], table: Table) -> Iterator[Array]:
    """Each pipeline's predictions. A shared encoder runs once, and is held until its last use."""
    uses = Counter(encoder for pipeline in pipelines for encoder in pipeline.encoders)
    held: dict[Node, Any] = {}

    def encoded(encoder: Node) -> Any:
        if encoder not in held:
            held[encoder] = compact(encoder(table))
        uses[encoder] -= 1
        return held[encoder] if uses[encoder] else held.pop(encoder)

    for pipeline in pipelines:
        matrix = Matrix.of(map(encoded, pipeline.encoders), len(table))
        yield pipeline.target.predictions(pipeline.model.predict(matrix), table)
