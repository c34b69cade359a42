"""A saved model, ready to predict from raw rows. It needs neither Optuna nor the study."""

from collections.abc import Iterable
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from automl.arrays import Array
from automl.errors import InputError
from automl.packing import unpack
from automl.store.model import Manifest, Parts, load_model
from automl.table.read import Header, as_frame
from automl.task.losses import Loss
from automl.trial.pipeline import Pipeline, chunks, predict_each


def load(path: str | PathLike[str]) -> "Predictor":
    """The predictor in a study's folder, or in a copy of its model/ folder."""
    for folder in (Path(path, "model"), Path(path)):
        if (folder / "model.json").exists():
            return Predictor(*load_model(folder))
    raise InputError(
        f"There is no model in {path}. A run saves one when it ends: use `automl run`."
    )


class Predictor:
    """Rows may be a pandas or Polars frame, a dict, a list of dicts, or the path of a file."""

    def __init__(self, manifest: Manifest, parts: Parts) -> None:
        self.manifest, self._parts = manifest, parts
        part = cache(lambda name: unpack(parts[name]))
        self._pipelines = [
            Pipeline([*map(part, fit.encoders)], part(fit.model), fit.target)
            for fit in manifest.fits
        ]

    def __reduce__(self) -> tuple[Any, ...]:
        return Predictor, (self.manifest, self._parts)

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

    def predict_table(self, rows: Any, proba: bool = False) -> pd.DataFrame:
        """What `automl predict` writes: the id, then the target or a column for each class."""
        if proba:
            self._require_classes()
        frame = as_frame(rows)
        return prediction_table(self.manifest, frame, self.outputs(frame), proba)

    def outputs(self, frame: pd.DataFrame) -> Array:
        """(rows, classes) probabilities, or (rows, 1) amounts."""
        table = self.manifest.schema.apply(frame)
        members = (
            by_member(self.manifest, predict_each(self._pipelines, rows)) for rows in chunks(table)
        )
        return np.vstack([combine(self.manifest, each) for each in members])

    def _require_classes(self) -> None:
        if self.manifest.target.is_regression:
            raise InputError(
                "This model predicts amounts, which have no probabilities. Leave out --proba."
            )


def by_member(manifest: Manifest, by_fit: Iterable[Array]) -> list[Array]:
    """Each member's predictions, from those of the manifest's fits in their order."""
    loss, sums = Loss(logarithmic=manifest.logarithmic), dict[int, Array]()
    for fit, predictions in zip(manifest.fits, by_fit, strict=True):
        sums[fit.member] = sums.get(fit.member, 0) + fit.share * loss.link(predictions)
    return [loss.unlink(sums[member]) for member in sorted(sums)]


def combine(manifest: Manifest, members: list[Array]) -> Array:
    return manifest.target.bounded(manifest.combiner(members))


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
