"""`automl inspect`: how a table is read, before any time is spent on it."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from automl.errors import InputError
from automl.explain.findings import find
from automl.settings import Settings
from automl.table import cells
from automl.task.plan import Plan


def inspection(plan: Plan) -> dict[str, Any]:
    task = plan.task
    return {
        "rows": len(task.table),
        "target": task.target.name,
        "task": task.target.kind,
        "classes": task.target.classes,
        "metric": plan.metric.name,
        "id": plan.roles.get("id"),
        "folds": task.folds.description,
        "columns": [_describe(plan, name, kind) for name, kind in plan.kinds.items()],
        "notes": plan.notes,
        "findings": [asdict(each) for each in find(plan, task.profiles)],
    }


def _describe(plan: Plan, name: str, kind: str) -> dict[str, Any]:
    described = {"name": name, "kind": kind, "used": name in plan.task.profiles}
    if kind in ("number", "date") and described["used"]:
        values = plan.task.table.values(name)
        ends = [np.nanmin(values), np.nanmax(values)] if not np.isnan(values).all() else []
        shown = [
            str(pd.Timestamp(end, unit="s").date()) if kind == "date" else float(end)
            for end in ends
        ]
        return described | {
            "gaps": int(np.isnan(values).sum()),
            "levels": plan.task.profiles[name].levels,
            "range": shown,
        }
    counts = pd.Series(cells.row_levels(plan.train[name])).value_counts()
    filled = counts.drop("", errors="ignore")
    commonest = [str(level)[:40] for level in filled.index[:3]]
    return described | {
        "gaps": int(counts.get("", 0)),
        "levels": len(filled),
        "commonest": commonest,
    }


def write_config(path: Path, plan: Plan, settings: Settings) -> None:
    """The guesses as settings, with the other settings and each column's kind as comments."""
    if path.exists():
        raise InputError(f"{path} is there already, and would be lost. Move it away first.")
    values = settings.remembered() | plan.roles | {"metric": plan.metric.name}
    lines = ["# Settings for `automl run`. A flag overrides the setting of the same name.", ""]
    for name, field in Settings.model_fields.items():
        if field.title is not None:
            value = f"{name} = {toml_value(values[name])}" if name in values else f"# {name} ="
            lines += [f"# {field.description}", value, ""]
    lines += [
        "# Each column's kind, as guessed. Remove the # from a line to change it.",
        "[columns]",
    ]
    kinds = {name: kind for name, kind in plan.kinds.items() if kind != "constant"}
    lines += [f'# {toml_value(name)} = {{ kind = "{kind}" }}' for name, kind in kinds.items()]
    lines += [
        "",
        "# Your own features, as SQL over one row.",
        "[features]",
        '# per_room = "price / rooms"',
    ]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def toml_value(value: Any) -> str:
    """JSON spells texts, numbers, booleans and lists of them as TOML does."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
