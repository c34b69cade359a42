"""What a finished run leaves in the study folder for its user."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from automl.arrays import Array
from automl.ensemble.combine import Ensemble
from automl.ensemble.combiners import Blend
from automl.predictor import by_member, combine, decide, prediction_table
from automl.store.documents import write_json
from automl.store.folder import StudyFolder
from automl.store.model import Manifest, Parts, save_model
from automl.table.write import write_csv
from automl.task.plan import Plan


@dataclass
class Result:
    plan: Plan
    folder: StudyFolder
    ensemble: Ensemble
    manifest: Manifest
    parts: Parts
    test_by_fit: list[Array] | None
    summary: dict[str, Any]


def describe(plan: Plan, ensemble: Ensemble) -> dict[str, Any]:
    """The part of summary.json that is about the model."""
    members = zip(ensemble.members, ensemble.blend.weights, strict=True)
    return {
        "metric": plan.metric.name,
        "maximise": plan.metric.maximise,
        "estimate": asdict(ensemble.estimate),
        "out_of_fold_score": ensemble.score,
        "combiner": "blend" if isinstance(ensemble.combiner, Blend) else "stack",
        "members": [
            {
                "trial": m.number,
                "model": m.recipe.family,
                "weight": weight,
                "score": m.score,
                "origin": m.origin,
            }
            for m, weight in members
        ],
        "target": plan.task.target.name,
        "task": plan.task.target.kind,
        "classes": plan.task.target.classes,
        "rows": len(plan.task.table),
        "validation": plan.task.folds.description,
        "column_kinds": plan.kinds,
    }


def save(result: Result) -> None:
    path, manifest = result.folder.path, result.manifest
    save_model(path / "model", manifest, result.parts)
    if result.test_by_fit is None:
        # An earlier one would not be this model's.
        (path / "submission.csv").unlink(missing_ok=True)
    else:
        outputs = combine(manifest, by_member(manifest, result.test_by_fit))
        write_csv(path / "submission.csv", submission(result.plan, manifest, outputs))
    write_csv(
        path / "oof.csv",
        out_of_fold(result.plan, manifest.target.bounded(result.ensemble.predictions)),
    )
    write_json(path / "summary.json", result.summary, ensure_ascii=False)


def export_members(result: Result, folder: Path) -> None:
    """Each member's out-of-fold and test predictions, for blending elsewhere."""
    folder.mkdir(parents=True, exist_ok=True)
    plan, manifest = result.plan, result.manifest
    tests = result.test_by_fit and by_member(manifest, result.test_by_fit)
    for place, member in enumerate(result.ensemble.members):
        stem = f"trial{member.number}-{member.recipe.family}"
        write_csv(
            folder / f"{stem}-oof.csv",
            out_of_fold(plan, manifest.target.bounded(member.predictions)),
        )
        if tests and plan.frames.test is not None:
            outputs, proba = (
                manifest.target.bounded(tests[place]),
                not manifest.target.is_regression,
            )
            write_csv(
                folder / f"{stem}-test.csv",
                prediction_table(manifest, plan.frames.test, outputs, proba),
            )


def submission(plan: Plan, manifest: Manifest, outputs: Array) -> pd.DataFrame:
    """In the sample's shape if there is one. The metric decides between labels and probabilities."""
    target, labels = manifest.target, plan.metric.needs_labels
    if plan.sample is not None:
        return plan.sample.filled(target, outputs, decide(manifest, outputs) if labels else None)
    assert plan.frames.test is not None
    table = prediction_table(
        manifest, plan.frames.test, outputs, target.kind == "multiclass" and not labels
    )
    if target.kind == "binary" and not labels:
        table[target.name] = outputs[:, 1]
    return table


def out_of_fold(plan: Plan, predictions: Array) -> pd.DataFrame:
    """A line for each scored row: its id or number, fold, true value and predictions."""
    task, target = plan.task, plan.task.target
    scored = task.folds.scored
    truth = (
        task.truth[scored] if target.is_regression else np.array(target.classes)[task.truth[scored]]
    )
    columns = [
        plan.row_names.iloc[scored].array,
        task.folds.assignment[scored],
        truth,
        *predictions.T,
    ]
    names = [str(plan.row_names.name), "fold", target.name, *(target.classes or ["prediction"])]
    return pd.DataFrame(dict(enumerate(columns))).set_axis(names, axis="columns")
