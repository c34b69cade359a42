"""Reading the target column: its task and classes, and its cells as numbers."""

import re
from unicodedata import normalize

import numpy as np
import pandas as pd

from automl.arrays import Array, finite
from automl.errors import InputError, listing, suggest
from automl.table import cells
from automl.table.kinds import natural_order
from automl.task.target import Target, TaskKind

_MOST_CLASSES = 1000
_MOST_GUESSED_CLASSES = 20


def read_target(
    column: pd.Series, decimal: str, kinds: tuple[TaskKind, ...], positive: str | None
) -> tuple[Target, Array]:
    """The target, and each row's value or class number. NaN marks a row without one.

    `kinds` are the tasks that the user's flags still allow.
    """
    name = str(column.name)
    codes, texts = _spellings(column)
    numbers = cells.parse_numbers(texts, "." if column.dtype.kind == "f" else decimal)
    words = np.isnan(numbers) & ~cells.are_gaps(texts)
    numeric = bool(np.isfinite(numbers).any() and not words.any())
    numbers = finite(numbers)
    if _is_regression(numbers, numeric, kinds, len(column)):
        if words.any():
            raise InputError(
                f"The target {name!r} must hold numbers for regression, but row "
                f"{words[codes].argmax() + 1} has {texts[int(words.argmax())][:40]!r}. "
                "Mend or empty such cells. If they are classes, choose a metric such as log_loss."
            )
        _require_variety(name, len(np.unique(numbers[~np.isnan(numbers)])))
        floor = 0.0 if np.nanmin(numbers) >= 0 else None
        return Target(name, "regression", floor=floor), numbers[codes]
    keys = numbers if numeric else [_label_key(text) or None for text in texts]
    return _classes(name, pd.DataFrame({"key": keys, "text": texts}), codes, kinds, positive)


def class_numbers(target: Target, labels: pd.Series) -> Array:
    """Each label's class, or -1. Case, padding and 1.0 for 1 are overlooked."""
    codes, texts = cells.distinct_texts(labels, as_typed=True)
    known = map(_label_key, target.classes)
    places = {key: place for place, key in enumerate(known)}
    places |= {label: place for place, label in enumerate(target.classes)}
    found = [places.get(t, places.get(_label_key(t), -1)) for t in texts]
    return np.array(found)[codes]


def reorder_classes(target: Target, order: tuple[str, ...], truth: Array) -> Array:
    """Puts the classes in the user's order, and returns `truth` numbered to match."""
    places = [
        each
        for each in dict.fromkeys(class_numbers(target, pd.Series(order)).tolist())
        if each >= 0
    ]
    if len(places) < len(target.classes) or target.is_regression:
        raise InputError(
            f"The `order` of {target.name!r} must list its labels: {listing(target.classes, 20)}."
        )
    target.classes = [target.classes[place] for place in places]
    return np.asarray(
        np.where(np.isnan(truth), np.nan, np.argsort(places)[np.nan_to_num(truth).astype(int)])
    )


def _spellings(column: pd.Series) -> tuple[Array, list[str]]:
    codes, texts = cells.distinct_texts(column, as_typed=True)
    if column.dtype.kind == "f":
        return codes, [cells.as_level(text) for text in texts]
    # Among other two-letter codes, NA is a region or a country and not a gap.
    if (
        len(texts) > 1
        and all(re.fullmatch("[A-Z]{2,4}|", t) for t in texts)
        and 2 in map(len, texts)
    ):
        for place in np.unique(codes[(column == "NA").to_numpy(bool, na_value=False)]):
            texts[place] = "NA"
    return codes, texts


def _label_key(text: str) -> str:
    """What spellings of one label share. Single letters keep their case: a is not A."""
    return cells.as_level(normalize("NFC", text if len(text) == 1 else text.lower()))


def _is_regression(numbers: Array, numeric: bool, kinds: tuple[TaskKind, ...], rows: int) -> bool:
    if "regression" not in kinds or len(kinds) == 1:
        return "regression" in kinds
    distinct = np.unique(numbers[~np.isnan(numbers)])
    if len(distinct) > _MOST_GUESSED_CLASSES:
        return numeric or len(distinct) > 0.8 * len(numbers)
    fractions = bool((distinct != np.round(distinct)).any())
    return numeric and len(distinct) > 2 and (fractions or len(distinct) > rows / 4)


def _classes(
    name: str, labels: pd.DataFrame, codes: Array, kinds: tuple[TaskKind, ...], positive: str | None
) -> tuple[Target, Array]:
    by_frequency = labels.iloc[np.argsort(-np.bincount(codes), kind="stable")]
    spelled = by_frequency.dropna().drop_duplicates("key").sort_values("key")
    _require_variety(name, len(spelled))
    _check_class_count(name, spelled["text"].tolist(), kinds, len(codes))
    spelled = spelled.iloc[
        _class_order(spelled["text"].tolist(), np.bincount(codes)[spelled.index])
    ]
    target = Target(name, "binary" if len(spelled) == 2 else "multiclass", spelled["text"].tolist())
    if positive is not None and _positive_place(target, positive) == 0:
        spelled = spelled.iloc[::-1]
        target.classes.reverse()
    places = pd.Index(spelled["key"]).get_indexer(pd.Index(labels["key"]))
    return target, np.where(places < 0, np.nan, places)[codes]


def _class_order(texts: list[str], counts: Array) -> Array:
    """Numbers and scales keep their order; of two other labels, the rarer is the positive one."""
    lowered = [text.lower() for text in texts]
    truth = cells.parse_booleans(texts)
    if set(truth.tolist()) == {0.0, 1.0} and len(texts) == 2:
        return np.argsort(truth)
    if order := natural_order(lowered):
        return np.array([lowered.index(label) for label in order])
    if len(texts) == 2 and np.isnan(cells.parse_numbers(texts, ".")).any():
        return np.argsort(-counts, kind="stable")
    return np.arange(len(texts))


def _positive_place(target: Target, positive: str) -> int:
    if target.kind != "binary":
        raise InputError(
            f"--positive needs two classes, but {target.name!r} has more. Leave it out."
        )
    place = int(class_numbers(target, pd.Series([positive]))[0])
    if place < 0:
        mend = suggest(positive, target.classes)
        raise InputError(f"{target.name!r} has no label {positive!r} (--positive). {mend}")
    return place


def _require_variety(name: str, distinct: int) -> None:
    if distinct < 2:
        holds = "has the same value in every row" if distinct else "is empty"
        raise InputError(
            f"The target {name!r} {holds}, so there is nothing to learn. Check --target."
        )


def _check_class_count(
    name: str, labels: list[str], kinds: tuple[TaskKind, ...], rows: int
) -> None:
    if len(labels) > _MOST_CLASSES or len(labels) > max(rows / 2, 10):
        raise InputError(
            f"The target {name!r} has {len(labels):,} different labels in {rows:,} rows: too many "
            f"for classes (at most {_MOST_CLASSES:,}, with two rows each on average). "
            "Check --target, or use --task regression and its metrics for amounts."
        )
    if len(labels) > 2 and "multiclass" not in kinds:
        raise InputError(
            f"The task or metric needs two classes, but {name!r} has {len(labels)}: "
            f"{listing(labels)}. Use --task multiclass with a metric such as log_loss or f1_macro."
        )
