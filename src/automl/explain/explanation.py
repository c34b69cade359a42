"""`automl explain`: the evidence for each choice, the model's importances, and the best recipe."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from automl.errors import InputError, suggest
from automl.explain.choices import concerns, verdicts
from automl.explain.effects import describe_effects
from automl.explain.inspection import toml_value
from automl.files import replacing
from automl.predictor import Predictor
from automl.search.history import Record
from automl.settings import PATH_KEYS, SIDE_KEYS
from automl.table.columns import Table
from automl.table.kinds import decide_kind
from automl.table.variations import Variations
from automl.task.plan import Plan

_MOST_COLUMNS = 100
_VARIED_CELLS = 600_000


def check_column(column: str | None, plan: Plan) -> None:
    task = plan.task
    known = [*task.profiles, *(s.name for s in task.switches), *(p.name for p in task.places)]
    if column is not None and column not in known:
        raise InputError(f"The study has no column or feature {column!r}. {suggest(column, known)}")


def explanation(plan: Plan, records: list[Record], column: str | None) -> dict[str, Any]:
    judged = verdicts(records, plan.metric.maximise)
    if column is not None:
        own = [each for each in judged if concerns(each.parameter, column)]
        group = plan.task.profiles[column].group if column in plan.task.profiles else None
        judged = own or [each for each in judged if each.parameter.endswith(f":{group}")]
    return {
        "metric": plan.metric.name,
        "column": column,
        "choices": [asdict(each) for each in judged],
    }


def importances(plan: Plan, predictor: Predictor, ranked: list[str]) -> list[dict[str, Any]]:
    """By the columns as they were read, so that each carries the features made from it."""
    frame, typed = plan.train[plan.read_columns], dict(plan.task.table.columns)
    if plan.preparation.steps:
        # A column that is no feature may still feed one. Any kind serves to pick its values.
        others = [n for n in frame.columns if n not in typed and n not in plan.roles.values()]
        typed |= {n: decide_kind(n, frame[n], ".", "dmy").convert(frame[n], ".") for n in others}
    names = [name for name in dict.fromkeys([*ranked, *typed]) if name in typed and name in frame]
    most_rows = min(8000, _VARIED_CELLS // frame.shape[1] + 2000)
    variations = Variations.of(
        Table(typed, np.arange(len(frame))), names[:_MOST_COLUMNS], most_rows
    )
    outputs = predictor.outputs(variations.of_frame(frame))
    return describe_effects(variations, outputs, frame, plan.task.target)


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
