"""The figures behind the report's charts, worked out once at the end of a run."""

from typing import Any

import numpy as np

from automl.arrays import Array, spread_rows
from automl.explain.effects import cell_label, describe_effects
from automl.finish.results import Result
from automl.predictor import decide
from automl.table.variations import Variations
from automl.task.plan import Plan
from automl.task.task import Judge
from automl.workers.bench import EFFECTS

_ROWS = 30_000
_CURVE_POINTS = 80
_DOTS = 600
_MOST_CLASSES = 10
_CURVED_CLASSES = 4
_SLICED_COLUMNS = 12
_SHOWN = 8
_VARIED_COLUMNS = 16
_VARIED_ROWS = 2500
_VARIED_CELLS = 2_000_000


def variations_for(plan: Plan, ranked: list[str], budget: float | None) -> Variations:
    """The rows that the final model predicts for the report's effects: few, in a short run."""
    rows = min(_VARIED_ROWS, _VARIED_CELLS // len(plan.task.profiles), int(50 * (budget or 60)))
    return Variations.of(plan.task.table, ranked[:_VARIED_COLUMNS], rows)


def report_content(
    result: Result, judge: Judge, ranked: list[str], variations: Variations | None
) -> dict[str, Any]:
    plan, target = result.plan, result.plan.task.target
    sampled = spread_rows(len(judge.truth), _ROWS)
    truth = judge.truth[sampled]
    predictions = result.ensemble.predictions[sampled]
    weights = judge.weights[sampled]
    rows, losses = plan.task.folds.scored[sampled], judge.loss.rows(truth, predictions)
    content: dict[str, Any] = {
        "slices": _slices(result, ranked[:_SLICED_COLUMNS], rows, losses, weights),
        "worst": _worst_rows(result, ranked[:4], rows, predictions, np.argsort(-losses)[:_SHOWN]),
        "effects": [],
    }
    if variations and EFFECTS in result.by_member:
        content["effects"] = describe_effects(
            variations, result.outputs(EFFECTS), plan.train, target
        )
    if target.is_regression:
        return content | _of_amounts(truth, predictions[:, 0])
    common = np.argsort(-np.bincount(truth, minlength=len(target.classes)), kind="stable")
    shown = np.sort(common[:_MOST_CLASSES])
    curved = [1] if target.kind == "binary" else common[:_CURVED_CLASSES]
    labels = decide(result.manifest, predictions)
    return content | {
        "confusion": {
            "classes": [target.classes[k] for k in shown],
            "counts": [
                np.bincount(labels[truth == k], minlength=len(common))[shown].tolist()
                for k in shown
            ],
        },
        "curves": [
            {"name": target.classes[k], **_curves(truth == k, predictions[:, k], weights)}
            for k in curved
            if 0 < (truth == k).mean() < 1
        ],
    }


def _of_amounts(truth: Array, predicted: Array) -> dict[str, Any]:
    errors, dots = truth - predicted, spread_rows(len(truth), _DOTS)
    counts, edges = np.histogram(errors, 30, tuple(np.quantile(errors, [0.005, 0.995])))
    return {
        "dots": {"predicted": predicted[dots].tolist(), "actual": truth[dots].tolist()},
        "errors": {"edges": edges.tolist(), "counts": counts.tolist()},
    }


def _curves(is_class: Array, chances: Array, weights: Array) -> dict[str, list[float]]:
    order = np.argsort(-chances, kind="stable")
    hits, misses = ((weights * each)[order].cumsum() for each in (is_class, ~is_class))
    at = np.unique(
        (np.linspace(0.03, 1, _CURVE_POINTS) ** 2 * (len(order) - 1)).round().astype(int)
    )
    tenths = np.array_split(order, min(10, len(order)))
    return {
        "false_rate": (misses[at] / misses[-1]).tolist(),
        "recall": (hits[at] / hits[-1]).tolist(),
        "precision": (hits[at] / (hits + misses)[at]).tolist(),
        "said": [float(np.average(chances[each], weights=weights[each])) for each in tenths],
        "seen": [float(np.average(is_class[each], weights=weights[each])) for each in tenths],
    }


def _slices(
    result: Result, columns: list[str], rows: Array, losses: Array, weights: Array
) -> list[dict[str, Any]]:
    """Each column's level, or fifth of its range, with the highest mean loss."""
    overall, table = np.average(losses, weights=weights), result.plan.task.table.take(rows)
    slices: list[dict[str, Any]] = []
    for name in columns:
        is_amount = table.columns[name].codes is None
        cells = table.values(name) if is_amount else table.codes(name)
        bins = (
            np.sort(cells)[np.arange(1, 5) * len(rows) // 5]
            if len(np.unique(cells)) > 5 and is_amount
            else np.unique(cells)
        )
        parts = np.where(np.isnan(cells), len(bins) + 1, bins.searchsorted(cells))
        large = np.bincount(parts) >= max(20, 0.02 * len(rows))
        means = (
            np.bincount(parts, losses * weights)
            / np.maximum(np.bincount(parts, weights), 1e-12)
            * large
        )
        if means.max() > 1.15 * overall > 0:
            inside = np.flatnonzero(parts == means.argmax())
            ends = [
                _cell(result, name, rows[inside[pick(cells[inside])]])
                for pick in (np.argmin, np.argmax)
            ]
            values = " to ".join(dict.fromkeys(ends))
            slices.append(
                {
                    "column": name,
                    "values": values,
                    "share": len(inside) / len(rows),
                    "ratio": float(means.max() / overall),
                }
            )
    return sorted(slices, key=lambda each: -each["ratio"])[:_SHOWN]


def _worst_rows(
    result: Result, columns: list[str], rows: Array, predictions: Array, worst: Array
) -> dict[str, Any]:
    plan, target = result.plan, result.plan.task.target
    lines = []
    for row, outputs in zip(rows[worst], predictions[worst], strict=True):
        truth = plan.task.truth[row]
        if target.is_regression:
            told = [f"{truth:.6g}", f"{outputs[0]:.6g}"]
        else:
            told = [
                target.classes[truth],
                f"{target.classes[outputs.argmax()]} ({outputs.max():.0%})",
            ]
        lines.append(
            [str(plan.row_names.iloc[row]), *told, *(_cell(result, name, row) for name in columns)]
        )
    return {"header": [str(plan.row_names.name), "actual", "predicted", *columns], "rows": lines}


def _cell(result: Result, name: str, row: int) -> str:
    return cell_label(result.plan.train[name].iloc[row])
