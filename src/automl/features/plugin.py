"""A user's scikit-learn transformer as an encoding."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from automl.arrays import Array, finite
from automl.features.fold import Fold
from automl.features.matrix import Block
from automl.packing import stored
from automl.pickled import Pickled
from automl.table.columns import Table

_MOST_DENSIFIED = 300


@dataclass
class PluginTreatment:
    name: str
    make: Callable[..., Any]
    groups: tuple[str, ...]
    space: Mapping[str, Any]


TREATMENTS: dict[str, PluginTreatment] = {}


@stored
class Transformed:
    column: str
    group: str
    transformer: Pickled
    dense: bool
    kept: Array | None
    """The sparse columns that trees get."""

    def __call__(self, table: Table) -> Any:
        return self.usable(self.transformer.value.transform(_cells(table, self.column, self.group)))

    def usable(self, output: Any) -> Any:
        if sparse.issparse(output):
            wide = sparse.csr_array(output, dtype=np.float32)
            return wide if self.kept is None else wide[:, self.kept].toarray()
        values = finite(np.asarray(output, np.float64).reshape(len(output), -1))
        return np.nan_to_num(values) if self.dense else values


def plugin_blocks(
    fold: Fold, column: str, name: str, params: tuple[tuple[str, Any], ...], dense: bool
) -> list[Block]:
    """`fit_transform` gives the training rows, so a transformer that cross-fits can."""
    transformer, group = TREATMENTS[name].make(dict(params)), fold.profiles[column].group
    output = transformer.fit_transform(_cells(fold.train, column, group), fold.truth)
    kept = None
    if sparse.issparse(output) and not dense:
        kept = np.argsort(-np.diff(output.tocsc().indptr), kind="stable")[:_MOST_DENSIFIED]
    encoder = Transformed(column, group, Pickled.of(transformer), dense, kept)
    return [fold.block(encoder, encoder.usable(output))]


def _cells(table: Table, column: str, group: str) -> Any:
    if table.columns[column].codes is None:
        return table.values(column)[:, None]
    texts = np.array(table.levels(column).texts, object)[table.codes(column)]
    return texts.tolist() if group == "texts" else texts[:, None]
