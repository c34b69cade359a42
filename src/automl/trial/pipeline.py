"""A recipe as fitted on one fold: from typed rows to predictions."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import automl.features  # noqa: F401  (registers every stored node)
from automl.arrays import Array
from automl.features.matrix import Matrix, Node, compact
from automl.models.family import Model
from automl.packing import pack, stored, unpack
from automl.table.columns import Table
from automl.trial.target import Amounts, Classes


@stored
class PackedPipeline:
    """Parts are packed one by one, so that pipelines can share those they have in common."""

    encoders: list[bytes]
    model: bytes
    target: Amounts | Classes

    def cut(self, rounds: int | None) -> "PackedPipeline":
        if rounds is None:
            return self
        return PackedPipeline(self.encoders, pack(unpack(self.model).cut(rounds)), self.target)


@dataclass
class Pipeline:
    encoders: list[Node]
    model: Model
    target: Amounts | Classes


def unpack_pipelines(packed: Sequence[PackedPipeline]) -> list[Pipeline]:
    shared = cache(unpack)
    return [Pipeline([*map(shared, p.encoders)], unpack(p.model), p.target) for p in packed]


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
        yield pipeline.target.predictions(pipeline.model.predict(matrix))
