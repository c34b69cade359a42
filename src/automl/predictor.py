"""A saved model, ready to predict from raw rows. It needs neither Optuna nor the study."""

from collections.abc import Iterable
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from loky import cpu_count

from automl import plugins as plugin_files
from automl.arrays import Array
from automl.ensemble.intervals import Intervals
from automl.errors import InputError
from automl.packing import unpack
from automl.prepare.preparation import Preparation
from automl.store.archive import Parts
from automl.store.model import Manifest, load_model
from automl.table.names import Header
from automl.table.read import as_frame
from automl.task.losses import Loss
from automl.trial.pipeline import Pipeline, predict_each

_CHUNK_ROWS = 200_000
"""Rows that are prepared and typed at once."""


def load(path: str | PathLike[str], plugins: str | PathLike[str] | None = None) -> Predictor:
    """The predictor in a study's folder, or in a copy of its model/ folder.

    A model that uses plug-ins loads only if `plugins` names their file, and then runs its code.
    """
    source = plugin_files.read_source(None if plugins is None else Path(plugins))
    for folder in (Path(path, "model"), Path(path)):
        if (folder / "model.json").exists():
            return Predictor(*load_model(folder), source)
    raise InputError(
        f"There is no model in {path}. A run saves one when it ends: use `automl run`."
    )


class Predictor:
    """Rows may be a pandas or Polars frame, a dict, a list of dicts, or the path of a file."""

    def __init__(self, manifest: Manifest, parts: Parts, plugin_source: str | None = None) -> None:
        self.manifest, self._saved = manifest, (manifest, parts, plugin_source)
        self.cpus: int = cpu_count()
        """How many members may predict at once."""
        part = cache(lambda name: unpack(parts[name], trusted=plugin_source is not None))
        if plugin_source is not None:
            plugin_files.run_source(plugin_source)
        self._intervals: Intervals | None = part(manifest.intervals) if manifest.intervals else None
        self._sources: dict[Preparation, list[Pipeline]] = {}
        for fit in manifest.fits:
            pipeline = Pipeline([*map(part, fit.encoders)], part(fit.model), fit.target)
            self._sources.setdefault(part(fit.preparation), []).append(pipeline)

    def __reduce__(self) -> tuple[Any, ...]:
        return Predictor, self._saved

    @property
    def classes(self) -> Array:
        """The labels in the order of `predict_proba`'s columns: numbers or booleans if all are."""
        return self.manifest.target.typed_classes()

    def predict(self, rows: Any) -> Array:
        """Amounts, or labels chosen for the study's metric."""
        outputs = self.outputs(as_frame(rows))
        if self.manifest.target.is_regression:
            return outputs[:, 0]
        return np.asarray(self.classes[decide(self.manifest, outputs)])

    def predict_proba(self, rows: Any) -> Array:
        self._require_classes()
        return self.outputs(as_frame(rows))

    def predict_interval(self, rows: Any, coverage: float = 0.9) -> Array:
        """(rows, 2): limits that hold about this share of the true amounts."""
        return self._limits(self.outputs(as_frame(rows)), coverage)

    def predict_table(
        self, rows: Any, proba: bool = False, interval: float | None = None
    ) -> pd.DataFrame:
        """What `automl predict` writes: the id, then the target or a column for each class."""
        if proba:
            self._require_classes()
        frame, name = as_frame(rows), self.manifest.target.name
        outputs = self.outputs(frame)
        table = prediction_table(self.manifest, frame, outputs, proba)
        if interval is not None:
            table[[f"{name}_low", f"{name}_high"]] = self._limits(outputs, interval)
        return table.set_axis(rows.index) if isinstance(rows, pd.DataFrame) else table

    def outputs(self, frame: pd.DataFrame) -> Array:
        """(rows, classes) probabilities, or (rows, 1) amounts."""
        if len(frame) <= _CHUNK_ROWS:
            return self._outputs(frame)
        starts = range(0, len(frame), _CHUNK_ROWS)
        return np.vstack(
            [self._outputs(frame.iloc[start : start + _CHUNK_ROWS]) for start in starts]
        )

    def _outputs(self, frame: pd.DataFrame) -> Array:
        return combine(self.manifest, *self.member_outputs(frame))

    def member_outputs(self, frame: pd.DataFrame) -> tuple[list[Array], Array | None]:
        """Each member's predictions, and what the user's rules put in their place."""
        by_fit: list[Array] = []
        overrides = []
        for preparation, pipelines in self._sources.items():
            extended = preparation.extended(frame)
            by_chunk = [
                predict_each(pipelines, rows, self.cpus)
                for rows in preparation.table(extended).chunks()
            ]
            by_fit += map(np.vstack, zip(*by_chunk, strict=True))
            overrides.append(preparation.overridden(extended))
        return by_member(self.manifest, by_fit), overrides[0]

    def _limits(self, outputs: Array, coverage: float) -> Array:
        if self._intervals is None:
            raise InputError(
                "Intervals are for amounts, and this model predicts classes. Use --proba."
            )
        if not 0 < coverage < 1:
            raise InputError(
                f"An interval's coverage lies between 0 and 1, such as 0.9, not {coverage}."
            )
        return self.manifest.target.final(self._intervals.around(outputs[:, 0], coverage))

    def _require_classes(self) -> None:
        if self.manifest.target.is_regression:
            raise InputError(
                "This model predicts amounts, which have no probabilities. Leave out --proba."
            )


def by_member(manifest: Manifest, by_fit: Iterable[Array]) -> list[Array]:
    """Each member's predictions, from those of the manifest's fits in their order."""
    loss, sums = Loss(logarithmic=manifest.logarithmic), dict[int, Array]()
    for fit, predictions in zip(manifest.fits, by_fit, strict=True):
        sums[fit.member] = sums.get(fit.member, 0) + fit.share * loss.link(
            manifest.target.final(predictions)
        )
    return [loss.unlink(sums[member]) for member in sorted(sums)]


def combine(manifest: Manifest, members: list[Array], overrides: Array | None = None) -> Array:
    outputs = manifest.target.final(manifest.combiner(members).astype(np.float64), overrides)
    return (
        outputs if manifest.target.is_regression else outputs / outputs.sum(axis=1, keepdims=True)
    )


def decide(manifest: Manifest, probabilities: Array) -> Array:
    """Class numbers."""
    return manifest.decision(probabilities) if manifest.decision else probabilities.argmax(axis=1)


def prediction_table(
    manifest: Manifest, frame: pd.DataFrame, outputs: Array, proba: bool
) -> pd.DataFrame:
    target = manifest.target
    if proba:
        table = pd.DataFrame(outputs, columns=target.classes)
    elif target.is_regression:
        table = pd.DataFrame({target.name: outputs[:, 0]})
    else:
        table = pd.DataFrame({target.name: np.array(target.classes)[decide(manifest, outputs)]})
    if manifest.id_column and (name := Header(frame.columns).find(manifest.id_column)):
        table.insert(0, manifest.id_column, frame[name].array, allow_duplicates=True)
    return table
