"""The sample submission: what it says about the task, and predictions in its shape."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from automl.arrays import Array
from automl.errors import InputError, listing
from automl.table import cells
from automl.table.names import Header
from automl.task.labels import class_numbers
from automl.task.target import Target


@dataclass
class Sample:
    frame: pd.DataFrame
    keys: list[str]
    values: list[str]
    test_rows: Array
    """The test row that each of the sample's rows stands for."""

    def holds_labels(self, target: Target) -> bool:
        if target.is_regression or len(self.values) > 1:
            return False
        column = self.frame[self.values[0]]
        written_as_fractions = column.astype("str").str.contains(".", regex=False).any()
        if written_as_fractions and not any("." in label for label in target.classes):
            return False
        return bool((class_numbers(target, column) >= 0).all())

    def class_columns(self, target: Target) -> Array:
        """The class that each of several value columns holds the probability of."""
        names = pd.Series(self.values, dtype="str")
        places = class_numbers(target, names)
        if (places < 0).any():
            places = class_numbers(target, names.str.replace(r"^.*?[_ ]", "", regex=True))
        if target.is_regression or (places < 0).any():
            raise InputError(
                f"The sample has several value columns, {listing(self.values)}, that are not the "
                f"classes of {target.name!r}. A run predicts one target: give it a sample with one."
            )
        return places

    def filled(self, target: Target, predictions: Array, labels: Array | None) -> pd.DataFrame:
        """The sample with its values replaced. `labels` are given when the metric wants them."""
        if len(self.values) > 1:
            columns = list(predictions.T[self.class_columns(target)])
        elif labels is None and target.kind != "multiclass":
            columns = [predictions[:, -1]]
        else:
            columns = [self._spellings(target)[predictions.argmax(1) if labels is None else labels]]
        submission = self.frame.copy()
        for name, column in zip(self.values, columns, strict=True):
            submission[name] = column[self.test_rows]
        return submission

    def _spellings(self, target: Target) -> Array:
        _, shown = cells.distinct_texts(self.frame[self.values[0]])
        are_words = np.isnan(cells.parse_numbers(target.classes, ".")).all()
        as_digits = target.kind == "binary" and are_words and set(shown) <= {"0", "1"}
        return np.array(["0", "1"] if as_digits else target.classes)


def read_sample(frame: pd.DataFrame, test: pd.DataFrame, target: str | None) -> Sample:
    """Keys are the sample's columns that the test file has too, or else its first column."""
    if len(frame) != len(test):
        raise InputError(
            f"The sample submission has {len(frame):,} rows and the test file {len(test):,}. "
            "Name files that belong together with --test and --sample."
        )
    header = Header(test.columns)
    shared = [name for name in frame.columns if header.find(name) and name != target]
    # A test file may have the target's column, empty. Then that is the sample's last.
    shared = shared[:-1] if len(shared) == len(frame.columns) else shared
    keys = shared or [name for name in frame.columns[:-1][:1] if name != target]
    values = [name for name in frame.columns if name not in keys]
    if not shared:
        return Sample(frame, keys, values, np.arange(len(test)))
    own = _row_keys(test[[header.require(name, "the sample") for name in shared]])
    return Sample(frame, keys, values, _matching_rows(_row_keys(frame[shared]), own))


def _row_keys(frame: pd.DataFrame) -> pd.Index:
    return pd.MultiIndex.from_arrays([cells.row_levels(frame[name]) for name in frame.columns])


def _matching_rows(wanted: pd.Index, own: pd.Index) -> Array:
    if wanted.equals(own):
        return np.arange(len(own))
    rows = own.get_indexer(wanted) if own.is_unique else np.full(len(own), -1)
    if (rows < 0).any():
        raise InputError(
            f"The sample's id {listing(wanted[int(rows.argmin())])} does not match exactly one row "
            "of the test file. Name files that belong together with --test and --sample."
        )
    return rows
