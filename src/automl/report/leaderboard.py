"""Every trial of a study, the best first."""

from collections import Counter
from typing import Any

from automl.report.listings import print_table, say
from automl.report.text import figure, headline
from automl.search.history import STATES, read_records
from automl.store.folder import StudyFolder

_SHOWN = 20


def leaderboard(folder: StudyFolder) -> list[dict[str, Any]]:
    weights = {member["trial"]: member["weight"] for member in folder.summary().get("members", [])}
    sign = -1 if folder.description()["maximise"] else 1
    records = read_records(folder)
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


def print_leaderboard(folder: StudyFolder, rows: list[dict[str, Any]]) -> None:
    metric = folder.description()["identity"]["aspects"]["metric"]
    complete = [row for row in rows if row["state"] == "complete"]
    shown = [row for rank, row in enumerate(complete) if rank < _SHOWN or row["weight"]]
    print_table(["trial", "model", metric, "weight", "seconds", "origin"], map(_cells, shown))
    pruned = sum(row["state"] == "pruned" for row in rows)
    say(f"{len(rows)} trials: {len(complete)} complete, {pruned} pruned. --json lists them all.")
    for cause, count in Counter(row["cause"] for row in rows if row["cause"]).most_common():
        say(f"{count} not completed: {cause}")
    if summary := folder.summary():
        say(f"The top scores are flattered by selection. {headline(summary)}")


def _cells(row: dict[str, Any]) -> list[Any]:
    weight = f"{row['weight']:.0%}" if row["weight"] else ""
    return [
        row["trial"],
        row["model"],
        figure(row["score"]),
        weight,
        f"{row['seconds']:.1f}",
        row["origin"],
    ]
