"""Every trial of a study, the best first."""

from typing import Any

from optuna.trial import TrialState
from rich.console import Console
from rich.table import Table

from automl.report.text import figure, printable
from automl.search.history import Record
from automl.store.database import read_trials
from automl.store.folder import StudyFolder

STATES = {TrialState.COMPLETE: "complete", TrialState.PRUNED: "pruned", TrialState.FAIL: "failed"}
_SHOWN = 20


def leaderboard(folder: StudyFolder) -> list[dict[str, Any]]:
    weights = {member["trial"]: member["weight"] for member in folder.summary().get("members", [])}
    sign = -1 if folder.description()["maximise"] else 1
    records = [Record.of(trial) for trial in read_trials(folder.database)]
    records.sort(key=lambda record: (record.score is None, sign * (record.score or 0)))
    return [
        {
            "trial": record.number,
            "model": record.family,
            "state": STATES.get(record.state, "running"),
            "score": record.score,
            "weight": weights.get(record.number, 0.0),
            "seconds": round(record.seconds, 2),
            "folds": record.folds,
            "rounds": record.rounds,
            "origin": record.origin,
            "parent": record.parent,
            "cause": record.cause,
            "params": record.point,
        }
        for record in records
    ]


def print_leaderboard(folder: StudyFolder) -> None:
    rows, console = leaderboard(folder), Console(highlight=False, markup=False, emoji=False)
    metric = printable(folder.description()["identity"]["aspects"]["metric"])
    table = Table("trial", "model", metric, "weight", "seconds", "origin", box=None)
    complete = [row for row in rows if row["state"] == "complete"]
    for row in (row for rank, row in enumerate(complete) if rank < _SHOWN or row["weight"]):
        weight = f"{row['weight']:.0%}" if row["weight"] else ""
        table.add_row(
            str(row["trial"]),
            row["model"],
            figure(row["score"]),
            weight,
            f"{row['seconds']:.1f}",
            row["origin"],
        )
    console.print(table)
    pruned = sum(row["state"] == "pruned" for row in rows)
    console.print(
        f"{len(rows)} trials: {len(complete)} complete, {pruned} pruned. --json lists them all."
    )
    causes = [row["cause"] for row in rows if row["cause"]]
    for cause in dict.fromkeys(causes):
        console.print(printable(f"{causes.count(cause)} failed: {cause}"))
    if estimate := folder.summary().get("estimate"):
        console.print(
            "The top scores are flattered by selection. The ensemble's corrected estimate is "
            f"{figure(estimate['value'])} ({figure(estimate['low'])} to {figure(estimate['high'])})."
        )
