"""The tables that `inspect`, `explain` and `submissions` print."""

from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any

import numpy as np
from rich.console import Console
from rich.table import Table

from automl.report import text

_MOST_COLUMNS = 100


def say(line: str = "", style: str | None = None) -> None:
    _console().print(text.printable(line), style=style, soft_wrap=True)


def print_table(header: Iterable[str], rows: Iterable[Iterable[Any]]) -> None:
    table = Table(box=None, pad_edge=False)
    for name in header:
        table.add_column(text.printable(name), overflow="fold")
    for row in rows:
        table.add_row(*(text.printable(str(cell)) for cell in row))
    _console().print(table)


def _console() -> Console:
    console = Console(highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = 160
    return console


def print_inspection(inspection: dict[str, Any]) -> None:
    def values(column: dict[str, Any]) -> str:
        ends = [end if isinstance(end, str) else f"{end:.6g}" for end in column.get("range", [])]
        return " to ".join(ends) or ", ".join(column.get("commonest", []))

    def gaps(column: dict[str, Any]) -> str:
        return f"{column['gaps'] / inspection['rows']:.1%}" if column["gaps"] else ""

    columns = inspection["columns"]
    rows = (
        [c["name"], c["kind"], gaps(c), f"{c['levels']:,}", values(c)]
        for c in columns[:_MOST_COLUMNS]
    )
    print_table(["column", "kind", "gaps", "levels", "range, or commonest"], rows)
    say(
        f"... and {len(columns) - _MOST_COLUMNS:,} more; --json has all."
        if columns[_MOST_COLUMNS:]
        else ""
    )
    for note in inspection["notes"]:
        say(note)
    say()
    for finding in inspection["findings"]:
        say(f"Finding ({finding['kind']}): {finding['message']}", "yellow")
    if not inspection["findings"]:
        say("Nothing looks wrong.", "green")


def print_explanation(explanation: dict[str, Any]) -> None:
    choices = [SimpleNamespace(**each) for each in explanation["choices"]]
    is_of_one_column = explanation["column"] is not None
    shown = [
        c
        for c in choices
        if is_of_one_column or c.options[1:] or c.parameter.startswith("feature.")
    ]
    rows = (
        [c.parameter, text.verdict(c), text.margin(c), ", ".join(map(str, c.options))]
        for c in shown
    )
    print_table(["choice", "verdict", f"margin in {explanation['metric']}", "options tried"], rows)
    if (added := explanation["trials_added"]) is not None:
        say(f"The budget allowed {added} more trials; a longer one gives more evidence.")
    elif not all(each.pairs for each in choices):
        say("Evidence is a pair of trials that differ in one choice; --time-budget 1m fits more.")
    say()
    if importances := explanation["importances"][:20]:
        header = ["column", "importance, with the features made from it"]
        print_table(header, ([each["column"], f"{each['importance']:.1%}"] for each in importances))
        say()
    say(f"The best trial's recipe is in {explanation['recipe']}")


def print_submissions(submissions: list[dict[str, Any]], folder: str) -> None:
    def members(entry: dict[str, Any]) -> str:
        return ", ".join(dict.fromkeys(member["model"] for member in entry["members"]))

    if not submissions:
        say("There are no submissions yet. A run with a test file writes one.")
        return
    rows = (
        [
            e["name"],
            e["time"],
            text.figure(e["estimate"]["value"]),
            text.figure(e["public"]),
            members(e),
        ]
        for e in submissions
    )
    print_table(
        ["name", "time", f"estimated {submissions[0]['metric']}", "public", "members"], rows
    )
    say(f"The files are in {folder}/. Record a score with --record NAME --public SCORE.")
    if scored := [entry for entry in submissions if entry["public"] is not None]:
        say(_tracking(scored))


def _tracking(scored: list[dict[str, Any]]) -> str:
    estimates, public = np.array([(e["estimate"]["value"], e["public"]) for e in scored]).T
    inside = sum(e["estimate"]["low"] <= e["public"] <= e["estimate"]["high"] for e in scored)
    line = f"Public minus estimated: {np.mean(public - estimates):+.4g} on average; "
    line += f"{inside} of {len(scored)} within the estimate's interval."
    agreement = np.sign(estimates[:, None] - estimates) * np.sign(public[:, None] - public)
    if pairs := np.count_nonzero(agreement) // 2:
        line += f" The estimate ordered {(agreement > 0).sum() // 2} of {pairs} pairs rightly."
    return line
