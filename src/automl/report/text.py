"""Figures, durations and summaries as words."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_FILES = (
    "submission.csv",
    "report.html",
    "model",
    "oof.csv",
    "summary.json",
    "study.db",
    "run.log",
)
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


def interval(estimate: dict[str, float]) -> str:
    return f"95% interval {figure(estimate['low'])} to {figure(estimate['high'])}"


def headline(summary: dict[str, Any]) -> str:
    metric, estimate = summary["metric"], summary["estimate"]
    return f"Estimated {metric} on new rows: {figure(estimate['value'])} ({interval(estimate)})"


def last_screen(summary: dict[str, Any], folder: Path | None) -> Iterator[tuple[str, str | None]]:
    """Lines, each with its style."""
    yield "", None
    yield headline(summary), "bold green"
    yield f"A constant would score {figure(summary['constant_score'])}.", None
    if not beats_constant(summary):
        yield "Warning: the model is not clearly better than a constant.", None
    if summary["holdout_score"] is not None:
        yield f"On the holdout it scores {figure(summary['holdout_score'])}.", None
    if "latency_seconds" in summary:
        yield f"One row takes {1000 * summary['latency_seconds']:.1f} ms to predict.", None
    if trials := summary.get("trials"):
        counts = ", ".join(f"{n} {name}" for name, n in trials.items() if n and name != "fold_fits")
        yield f"Trials: {counts}; {trials['fold_fits']} fold fits.", None
    yield (
        f"Members of the {summary['combiner']} (their own scores are flattered by selection):",
        None,
    )
    for member in summary["members"]:
        name = f"trial {member['trial']:<5}{member['model']:<15}"
        yield (
            f"  {member['weight']:4.0%}  {name}{figure(member['score']):<11}{member['origin']}",
            None,
        )
    if folder is not None:
        present = ", ".join(name for name in _FILES if (folder / name).exists())
        yield f"Files in {folder.as_posix()}/: {present}", "bold"


def dashboard_note(summary: dict[str, Any]) -> str:
    """Markdown. Indented as code, so that nothing in it is taken for markup."""
    return "\n".join(f"    {printable(line)}" for line, _ in last_screen(summary, None))


def beats_constant(summary: dict[str, Any]) -> bool:
    estimate, constant = summary["estimate"], summary["constant_score"]
    return bool(estimate["low"] > constant if summary["maximise"] else estimate["high"] < constant)


def verdict(choice: Any) -> str:
    """Of an `explain.choices.Verdict`."""
    if choice.winner is None:
        return "no evidence" + (f" ({choice.leader} or {choice.against})" if choice.pairs else "")
    if isinstance(choice.winner, bool):
        return "helps" if choice.winner else "harms"
    return f"{choice.winner} beats {choice.against}"


def margin(choice: Any) -> str:
    if choice.high is None:
        return ""
    return f"{choice.margin:.3g} \u00b1 {choice.high - choice.margin:.2g}"
