"""`automl explain`: the evidence for each choice, the model's importances, and the best recipe."""

from pathlib import Path
from typing import Any

import numpy as np

from automl.errors import InputError
from automl.explain.effects import describe_effects
from automl.explain.inspection import toml_value
from automl.files import replacing
from automl.search.history import Record
from automl.settings import PATH_KEYS, SIDE_KEYS
from automl.table.columns import Table
from automl.table.variations import Variations
from automl.task.plan import Plan

_MOST_COLUMNS = 100
_VARIED_CELLS = 600_000


def check_column(column: str | None, plan: Plan) -> None:
    task = plan.task
    known = [*task.profiles, *(s.name for s in task.switches), *(p.name for p in task.places)]
    for spec in (each for each in sources if each.name in frame and each.name not in typed):
        typed[spec.name] = spec.convert(frame[spec.name], plan.preparation.schema.decimal)
    names = [name for name in dict.fromkeys([*ranked, *typed]) if name in typed and name in frame]
    most_rows = min(12_000, _VARIED_CELLS // frame.shape[1] + 2000)
    variations = Variations.of(
        Table(typed, np.arange(len(frame))), names[:_MOST_COLUMNS], most_rows
    )
    outputs = predictor.outputs(variations.of_frame(frame))
    return describe_effects(variations, outputs, frame, plan.task.target)


def _schemas(step: Any) -> list[Any]:
    """What a step reads of a row: an expression's inputs, or a side table's key."""
    return [
        each
        for each in (
            getattr(getattr(step, "expression", None), "inputs", None),
            getattr(step, "key", None),
        )
        if each
    ]


def write_recipe(
    path: Path, records: list[Record], settings: dict[str, Any], maximise: bool
) -> Record:
    """A configuration that fits the best trial again, from the folder where it was run."""
    complete = [record for record in records if record.score is not None]
    if not complete:
        raise InputError("The study has no complete trial yet. Continue it with `automl run`.")
    best = (max if maximise else min)(complete, key=lambda record: record.score or 0)
    fixed = {"seed": best.seed} | ({"rounds": best.rounds} if best.rounds else {})
    kept = _relocated({k: v for k, v in settings.items() if k != "enqueue"}, len(path.parent.parts))
    lines = [
        f"# Trial {best.number}, which scored {best.score:.6g}. To fit it again:",
        f"#   automl run --config {toml_value(path.as_posix())} --study again",
        "trials = 1",
        *(f"{key} = {_inline(value)}" for key, value in kept.items()),
        "",
        "[[enqueue]]",
        *(
            f"{toml_value(key)} = {toml_value(value)}"
            for key, value in (best.point | fixed).items()
        ),
    ]
    with replacing(path) as partial:
        partial.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return best


def _relocated(table: dict[str, Any], depth: int) -> dict[str, Any]:
    """A configuration's paths start at its own folder, which lies `depth` below the project."""
    moved = {k: (Path(*[".."] * depth) / v).as_posix() for k, v in table.items() if k in PATH_KEYS}
    sides = {k: [_relocated(each, depth) for each in table[k]] for k in SIDE_KEYS if k in table}
    return table | moved | sides


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{toml_value(k)} = {_inline(v)}" for k, v in value.items()) + " }"
    return f"[{', '.join(map(_inline, value))}]" if isinstance(value, list) else toml_value(value)
