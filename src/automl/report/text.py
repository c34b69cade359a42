"""Figures, durations and summaries as words."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """With control characters spelled out, so that a cell cannot command the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def figure(value: float | None) -> str:
    if value is None:
        return ""
    return (
        f"{value:,.0f}"
        if 1e4 <= abs(value) < 1e12
        else f"{value:#.5g}"
        if abs(value) >= 1
        else f"{value:#.4g}"
    )


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}h{minutes:02}m" if hours else f"{minutes}m{rest:02}s" if minutes else f"{rest}s"


def last_screen(summary: dict[str, Any], folder: Path) -> Iterator[tuple[str, str | None]]:
    """Lines, each with its style."""
    estimate, trials = summary["estimate"], summary["trials"]
    interval = f"95% interval {figure(estimate['low'])} to {figure(estimate['high'])}"
    yield "", None
    yield (
        f"Estimated {summary['metric']} on new rows: {figure(estimate['value'])} ({interval})",
        "bold green",
    )
    yield f"A constant would score {figure(summary['constant_score'])}.", None
    if not beats_constant(summary):
        yield (
            "The model is not clearly better than a constant: these columns say little about the target.",
            "yellow",
        )
    counts = ", ".join(f"{trials[state]} {state}" for state in ("complete", "pruned", "failed"))
    yield f"Trials: {counts}; {trials['fold_fits']} fold fits.", None
    yield (
        f"Members of the {summary['combiner']} (a single trial's score is flattered by selection):",
        None,
    )
    for member in summary["members"]:
        name = f"trial {member['trial']:<5}{member['model']:<15}"
        yield (
            f"  {member['weight']:4.0%}  {name}{figure(member['score']):<11}{member['origin']}",
            None,
        )
    files = (
        "submission.csv",
        "report.html",
        "model",
        "oof.csv",
        "summary.json",
        "study.db",
        "run.log",
    )
    present = ", ".join(name for name in files if (folder / name).exists())
    yield f"Files in {folder.as_posix()}/: {present}", "bold"


def beats_constant(summary: dict[str, Any]) -> bool:
    estimate, constant = summary["estimate"], summary["constant_score"]
    return bool(estimate["low"] > constant if summary["maximise"] else estimate["high"] < constant)
