"""What looks wrong in a table, found in about a second."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from automl.arrays import Array, spread_rows
from automl.errors import listing
from automl.features.keys import Exact, Level, mix
from automl.features.number import Values
from automl.table.columns import Table
from automl.table.names import name_words
from automl.task.metrics import METRICS
from automl.task.plan import Plan
from automl.task.task import Task

_ROWS = 5000
_BINS = 100
_COLUMNS_AT_ONCE = 6
_GIVES_AWAY = 0.95
_DRIFT_AUC = 0.65
_ENTITY_WORDS = {"id", "nbr", "no", "number", "key"}


@dataclass
class Finding:
    kind: str
    column: str | None
    message: str


def find(plan: Plan, columns: Iterable[str]) -> list[Finding]:
    """Leaks and drift are looked for in `columns`."""
    task, names = plan.task, list(columns)
    findings = [*_leaks(task, names), *_duplicates(task)]
    if plan.hint:
        findings.append(Finding(plan.hint.role, plan.hint.column, plan.hint.message))
    if "test" not in plan.unseen and not {"group", "time", "fold_column"} & set(plan.roles):
        findings += _entities(task)
    if "test" in plan.unseen:
        expected = {plan.roles.get("time"), plan.roles.get("id")}
        steady = [name for name in names if name not in expected and name in plan.read_columns]
        findings += _drift(task.table, plan.unseen["test"].table, steady)
    return findings


def _leaks(task: Task, names: list[str]) -> Iterator[Finding]:
    rows = spread_rows(len(task.table), _ROWS)
    sample, truth = task.table.take(rows), task.truth[rows]
    if task.target.is_regression:
        signal = _ranks(truth)[:, None]
    else:
        signal = (truth[:, None] == np.argsort(-np.bincount(truth))[:8]).astype(float)
    signal = signal - signal.mean(axis=0)
    for name in names:
        cells = _cells([sample], name, min(_BINS, len(rows) // 4))
        missed = ((signal - _others_means(cells, signal)) ** 2).sum() / ((signal**2).sum() or 1)
        if missed < 1 - _GIVES_AWAY or _orders_the_target(sample, name, truth, task):
            yield Finding(
                "leak",
                name,
                f"{name!r} alone gives the target away. If it is not known before the target is, "
                "leave it out with --ignore.",
            )


def _orders_the_target(sample: Table, name: str, truth: Array, task: Task) -> bool:
    """Bins blur a rare class, or a small table; ranks do not."""
    if sample.columns[name].codes is not None or np.isnan(values := sample.values(name)).any():
        return False
    if task.target.kind == "binary":
        return bool(abs(_auc(truth, values) - 0.5) > 0.499 and min(np.bincount(truth)) >= 10)
    return bool(np.ptp(values) and abs(np.corrcoef(_ranks(values), _ranks(truth))[0, 1]) > 0.995)


def _entities(task: Task) -> Iterator[Finding]:
    """Without a test file, only its name and its repeats tell that a column names entities."""
    for name, profile in task.profiles.items():
        is_named_so = (name_words(name) or [""])[-1] in _ENTITY_WORDS
        if (
            is_named_so
            and profile.group != "numbers"
            and 0.05 < profile.levels / len(task.table) < 0.9
            and profile.levels > 200
        ):
            yield Finding(
                "group",
                name,
                f"Rows share values of {name!r}. If the rows to predict will have new ones, the "
                "estimate is too hopeful: name the column with --group.",
            )


def _duplicates(task: Task) -> Iterator[Finding]:
    table, keys = task.table, task.truth.astype(np.float64).view(np.uint64)
    for place, (name, column) in enumerate(table.columns.items(), 1):
        keys = mix(keys, (Exact(Values([name])) if column.codes is None else Level(name))(table))
        # A few columns tell most rows apart, and those need no further look.
        if place % _COLUMNS_AT_ONCE == 0 and len(keys):
            alike = pd.Series(keys).duplicated(keep=False).to_numpy()
            table, keys = table.take(alike), keys[alike]
    repeats = len(keys) - len(np.unique(keys))
    if repeats > 0.01 * len(task.table):
        yield Finding(
            "duplicates",
            None,
            f"{repeats:,} rows repeat another, target included. If they are copies and not "
            "separate cases, remove them: they flatter the score.",
        )


def _drift(train: Table, test: Table, names: list[str]) -> Iterator[Finding]:
    """Adversarial validation: can an additive model tell test rows from training rows?"""
    size = min(_ROWS, len(train), len(test))
    if size < 100 or not names:
        return
    both = [table.take(spread_rows(len(table), size)) for table in (train, test)]
    is_test = np.repeat([0, 1], size)
    # Fitted on one half and scored on the other.
    fitted = np.random.default_rng(0).permutation(2 * size) < size
    scores = {}
    for name in names:
        cells = _cells(both, name, 10)
        counts = [
            np.bincount(cells[fitted & (is_test == side)], minlength=cells.max() + 1)
            for side in (0, 1)
        ]
        scores[name] = np.log((counts[1] + 3) / (counts[0] + 3))[cells[~fitted]]
    areas = {name: _auc(is_test[~fitted], score) for name, score in scores.items()}
    area = max(_auc(is_test[~fitted], np.sum([*scores.values()], axis=0)), *areas.values())
    if area > _DRIFT_AUC + size**-0.5:
        worst = sorted(areas, key=lambda name: -areas[name])
        culprits = [name for name in worst[:3] if areas[name] > 0.58] or worst[:1]
        yield Finding(
            "drift",
            worst[0],
            f"Test rows differ from training rows (told apart with AUC {area:.2f}), most in "
            f"{listing(culprits)}. The estimate may not hold for them.",
        )


def _cells(tables: list[Table], name: str, bins: int) -> Array:
    """The column's levels, or bins of its values, numbered alike across the tables."""
    if tables[0].columns[name].codes is not None:
        keys = np.concatenate([Level(name)(table) for table in tables])
        return np.unique(keys, return_inverse=True)[1]
    values = np.concatenate([table.values(name) for table in tables])
    distinct = np.unique(values)
    edges = (
        distinct
        if len(distinct) <= bins
        else np.sort(values)[np.arange(bins) * len(values) // bins]
    )
    return np.asarray(edges.searchsorted(np.nan_to_num(values, nan=-np.inf), "right"))


def _others_means(cells: Array, signal: Array) -> Array:
    """For each row, the mean signal of the other rows in its cell; 0 if there are none."""
    others = np.maximum(np.bincount(cells)[cells] - 1, 1)[:, None]
    return np.asarray(
        (np.column_stack([np.bincount(cells, each)[cells] for each in signal.T]) - signal) / others
    )


def _ranks(values: Array) -> Array:
    return np.sort(values).searchsorted(values) / len(values)


def _auc(truth: Array, scores: Array) -> float:
    return METRICS["roc_auc"].score(truth, np.column_stack([scores, scores]), np.ones(len(truth)))
