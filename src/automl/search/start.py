"""Before the first trial: which families take part, which columns matter, how many rows."""

from collections.abc import Callable

from automl.clock import Clock
from automl.errors import AutoMLError, InputError, suggest
from automl.models import FAMILIES
from automl.search.space import KEPT_COLUMNS
from automl.task.task import Task
from automl.workers.bench import Bench
from automl.workers.crew import Crew, Ticket

_CELLS_A_SECOND = 250_000
"""Cells of one fold that a search can afford, for each second that each fold gets of a core."""
_CLASS_COST = 0.3
_RANKED = 100


def choose_families(named: tuple[str, ...], note: Callable[[str], None]) -> list[str]:
    for name in named:
        if name not in FAMILIES:
            raise InputError(
                f"There is no model family {name!r} (--models). {suggest(name, FAMILIES)}"
            )
    usable = []
    for name in named or FAMILIES:
        missing = FAMILIES[name].missing_requirement()
        if missing and named:
            raise InputError(
                f"The family {name} needs {missing}. Install it, or leave {name} out of --models."
            )
        if missing:
            note(f"Skipped: {name}, which needs {missing}")
        else:
            usable.append(name)
    return usable


def affordable_share(task: Task, clock: Clock, workers: int) -> float:
    """The share of each fold's training rows that leaves time for a few trials."""
    outputs = task.outputs if task.outputs > 2 else 1
    cells = (
        len(task.table)
        * (min(len(task.profiles), 1.5 * KEPT_COLUMNS) + 5)
        * (1 + _CLASS_COST * (outputs - 1))
    )
    share = _CELLS_A_SECOND * max(clock.left, 1) * workers / task.folds.count / cells
    return 1.0 if share > 0.7 else float(f"{max(share, min(1, 500 / len(task.table))):.2g}")


def rank_columns(task: Task, crew: Crew, clock: Clock, share: float) -> list[str]:
    """The most important columns, in order. Each worker scouts a fold that it will need."""
    results: list[dict[str, float]] = []
    causes: list[str] = []
    for slot in range(min(len(crew), task.folds.count)):
        fold = task.folds.count - 1 - slot
        done = results.append if slot == 0 else lambda _: None
        crew.give(slot, Ticket(Bench.survey, (fold, share), done, causes.append, 1.0, fold=fold))
    while crew.busy and not (results or causes or clock.interrupted):
        crew.collect()
    if causes:
        raise AutoMLError(f"The first look at the table failed: {causes[0]}")
    if not results:
        raise KeyboardInterrupt
    return [*results[0]][:_RANKED]
