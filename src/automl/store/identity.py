"""What makes trials comparable, and so decides whether a run continues a study."""

import re
from itertools import count
from typing import Any

import numpy as np
from xxhash import xxh3_64

from automl.arrays import Array
from automl.errors import InputError, listing
from automl.features.keys import Level
from automl.store.folder import STUDIES, StudyFolder
from automl.table.columns import Table
from automl.task.plan import Plan


def identity(plan: Plan) -> dict[str, Any]:
    task, folds = plan.task, plan.task.folds
    population = task.population and [_column_digest(task.population, n) for n in task.profiles]
    return {
        "aspects": {
            "target column": task.target.name,
            "task or classes": [task.target.kind, *task.target.classes],
            "number of rows": len(task.table),
            "rows or labels": _digest(task.truth),
            "weights": _digest(np.round(task.weights, 9)),
            "metric": plan.metric.name,
            "rules or clip": [task.target.floor, task.target.ceiling, _digest(task.overrides)],
            "training filter": _digest(folds.trainable),
            "kind of folds": folds.description,
            "folds, as another seed gives": _digest(folds.assignment),
            "use of test rows": population and _digest(np.array(population)),
        },
        "columns": {name: _column_digest(task.table, name) for name in task.profiles},
    }


def difference(stored: dict[str, Any], current: dict[str, Any]) -> str | None:
    """What keeps a study from being continued. New columns do not: they join it."""
    for aspect, before in stored["aspects"].items():
        if before != (now := current["aspects"][aspect]):
            shown = aspect in ("target column", "number of rows", "metric", "kind of folds")
            return f"its {aspect}" + (f" ({before!r}, not {now!r})" if shown else "")
    changed = [n for n, digest in stored["columns"].items() if current["columns"].get(n) != digest]
    return f"the columns {listing(changed)}, now changed or left out" if changed else None


def choose_folder(
    plan: Plan, current: dict[str, Any], named: StudyFolder | None
) -> tuple[StudyFolder, str]:
    """The named study if it matches; else the default one that does, or a new one. And why."""
    if named is not None:
        if named.exists() and (why := difference(named.description()["identity"], current)):
            raise InputError(
                f"The study {named.name!r} differs from this run in {why}. Give a new name with "
                "--study, or use the study's own data and settings."
            )
        return named, "continued" if named.exists() else "new"
    base = re.sub(r"\W+", "-", plan.task.target.name.lower())[:40].strip("-") or "study"
    news = "new; --study names it"
    for path in sorted(STUDIES.glob(f"{base}*/study.json")):
        folder = StudyFolder(path.parent)
        if re.fullmatch(rf"{base}(-\d+)?", folder.name):
            if not (why := difference(folder.description()["identity"], current)):
                return folder, "continued; --study names another"
            news = f"new, as {folder.name!r} differs in {why}"
    names = (base if number == 1 else f"{base}-{number}" for number in count(1))
    return next(folder for folder in map(StudyFolder.named, names) if not folder.exists()), news


def _column_digest(table: Table, name: str) -> str:
    if table.columns[name].codes is not None:
        return _digest(Level(name)(table))
    values = table.values(name)
    return _digest(np.where(np.isnan(values), np.inf, values + 0.0))


def _digest(values: Array | None) -> str:
    return "" if values is None else xxh3_64(values.tobytes()).hexdigest()
