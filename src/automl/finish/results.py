"""What a finished run leaves in the study folder for its user."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from automl.arrays import Array
from automl.ensemble.combine import Ensemble
from automl.ensemble.combiners import Blend
from automl.ensemble.intervals import Intervals
from automl.finish.pieces import Piece
from automl.packing import pack
from automl.predictor import by_member, combine, decide, prediction_table
from automl.store.archive import Parts
from automl.store.documents import write_json
from automl.store.folder import StudyFolder
from automl.store.model import Fit, Manifest, add_part, save_model
from automl.store.submissions import keep_submission
from automl.table.write import write_csv
from automl.task.plan import Plan
from automl.task.task import Judge


@dataclass
class Result:
    plan: Plan
    folder: StudyFolder
    ensemble: Ensemble
    manifest: Manifest
    parts: Parts
    by_member: dict[str, list[Array]]
    """Each member's predictions for the test rows, the holdout and so on, by their name."""
    summary: dict[str, Any] = field(default_factory=dict)

    def outputs(self, name: str) -> Array:
        unseen = self.plan.unseen.get(name)
        return combine(self.manifest, self.by_member[name], unseen.overrides if unseen else None)


def assemble(plan: Plan, folder: StudyFolder, ensemble: Ensemble, pieces: list[Piece]) -> Result:
    parts: Parts = {}
    places = {member.number: place for place, member in enumerate(ensemble.members)}
    preparation = add_part(parts, pack(plan.preparation))
    fits = [
        Fit(
            places[piece.member.number],
            piece.fold,
            piece.share,
            preparation,
            [add_part(parts, each) for each in piece.pipeline.encoders],
            add_part(parts, piece.pipeline.model),
            piece.pipeline.target,
        )
        for piece in pieces
    ]
    manifest = make_manifest(plan, ensemble, fits, parts)
    predicted = {
        name: by_member(manifest, [p.predictions[name] for p in pieces])
        for name in pieces[0].predictions
    }
    return Result(plan, folder, ensemble, manifest, parts, predicted)


def make_manifest(plan: Plan, ensemble: Ensemble, fits: list[Fit], parts: Parts) -> Manifest:
    task, intervals = plan.task, None
    if task.target.is_regression:
        fitted = Intervals.fit(
            task.truth[task.folds.scored], ensemble.predictions[:, 0], task.loss.logarithmic
        )
        intervals = add_part(parts, pack(fitted))
    return Manifest(
        task.target,
        plan.roles.get("id"),
        plan.metric.name,
        task.loss.logarithmic,
        ensemble.combiner,
        ensemble.decision,
        intervals,
        [member.number for member in ensemble.members],
        fits,
    )


def describe(result: Result, judge: Judge) -> dict[str, Any]:
    """The part of summary.json that is about the model."""
    plan, ensemble = result.plan, result.ensemble
    members = zip(ensemble.members, ensemble.blend.weights, strict=True)
    return {
        "metric": plan.metric.name,
        "maximise": plan.metric.maximise,
        "estimate": asdict(ensemble.estimate),
        "out_of_fold_score": ensemble.score,
        "constant_score": judge.constant_score(),
        "holdout_score": _holdout_score(result),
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


def _holdout_score(result: Result) -> float | None:
    goal = result.plan.unseen["holdout"].goal if "holdout" in result.by_member else None
    if goal is None:
        return None
    outputs = result.outputs("holdout")
    predicted = decide(result.manifest, outputs) if goal.metric.needs_labels else outputs
    score = goal.metric.score(goal.truth, predicted, goal.weights)
    return score if np.isfinite(score) else None


def save(result: Result) -> None:
    path = result.folder.path
    save_model(path / "model", result.manifest, result.parts)
    write_json(path / "summary.json", result.summary, ensure_ascii=False)
    if "test" in result.by_member:
        write_csv(path / "submission.csv", submission(result))
        keep_submission(result.folder, result.summary)
    else:
        # An earlier one would not be this model's. It is still in submissions/.
        (path / "submission.csv").unlink(missing_ok=True)
    write_csv(path / "oof.csv", out_of_fold(result.plan, result.ensemble.predictions))


def export_members(result: Result, folder: Path) -> None:
    """Each member's out-of-fold and test predictions, for blending elsewhere."""
    folder.mkdir(parents=True, exist_ok=True)
    plan, manifest = result.plan, result.manifest
    for place, member in enumerate(result.ensemble.members):
        stem = f"{place + 1:02}-trial{member.number}-{member.recipe.family}"
        write_csv(folder / f"{stem}-oof.csv", out_of_fold(plan, member.predictions))
        if "test" in result.by_member:
            alone, test = replace(manifest, combiner=Blend([1.0])), plan.unseen["test"]
            outputs = combine(alone, [result.by_member["test"][place]], test.overrides)
            table = prediction_table(
                manifest, test.frame, outputs, not manifest.target.is_regression
            )
            write_csv(folder / f"{stem}-test.csv", table)


def submission(result: Result) -> pd.DataFrame:
    """In the sample's shape, if any. The metric decides between labels and probabilities."""
    plan, manifest, outputs = result.plan, result.manifest, result.outputs("test")
    target, labels = manifest.target, plan.metric.needs_labels
    if plan.sample is not None:
        return plan.sample.filled(target, outputs, decide(manifest, outputs) if labels else None)
    table = prediction_table(
        manifest, plan.unseen["test"].frame, outputs, target.kind == "multiclass" and not labels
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
