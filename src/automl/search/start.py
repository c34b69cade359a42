"""Before the first trial: which families take part, which columns matter, how many rows."""

from collections.abc import Callable

from automl.clock import Clock
from automl.errors import AutoMLError, InputError, suggest
from automl.features.look import FirstLook
from automl.models import FAMILIES
from automl.task.task import FEWEST_KEPT_COLUMNS, Task
from automl.workers.bench import Bench
from automl.workers.crew import Crew, Ticket
from automl.workers.resources import Room
from automl.workers.supplies import Supplies

_CELLS_A_SECOND = 250_000
"""Cells of one fold that a search can afford, for each second that each fold gets of a core."""
_MOST_KEPT_CELLS = 6_000_000
_CLASS_COST = 0.3
_FITS_BEFORE_PROMOTION, _FITS_BEFORE_REFIT = 20, 6
"""A table with one fold is searched as if it had this many, since its time is better spent on
giving the best recipes all the rows."""


def choose_families(named: tuple[str, ...]) -> list[str]:
    for name in named:
        if name not in FAMILIES:
            raise InputError(
                f"There is no model family {name!r} (--models). {suggest(name, FAMILIES)}"
            )
    return list(named or FAMILIES)


def affordable_columns(task: Task, clock: Clock, workers: int) -> int:
    """As many as leave time for a few trials on all the rows."""
    cells = min(0.9 * _affordable_cells(task, clock, workers), _MOST_KEPT_CELLS)
    return max(FEWEST_KEPT_COLUMNS, int(cells / len(task.table)))


def affordable_share(task: Task, clock: Clock, workers: int) -> float:
    """The share of each fold's training rows that leaves time for a few trials."""
    share = _affordable_cells(task, clock, workers) / len(task.table) / (task.usual_width + 5)
    return 1.0 if share > 0.7 else _rounded(share, task)


def _affordable_cells(task: Task, clock: Clock, workers: int) -> float:
    outputs = task.outputs if task.outputs > 2 else 1
    fits = task.folds.count
    if fits == 1:
        fits = _FITS_BEFORE_PROMOTION if task.folds.is_one_sample else _FITS_BEFORE_REFIT
    seconds = max(clock.left, 1) * workers / fits
    return _CELLS_A_SECOND * seconds / (1 + _CLASS_COST * (outputs - 1))


def share_in_memory(supplies: Supplies, room: Room) -> float:
    """The share that the supplies are for, or less if a usual fit would not have room."""
    return _rounded(supplies.share * min(1, room.fit_bytes / supplies.needs.fit), supplies.task)


def _rounded(share: float, task: Task) -> float:
    return float(f"{max(share, min(1, 500 / len(task.table))):.2g}")


def take_first_look(
    task: Task, crew: Crew, clock: Clock, share: float, meanwhile: Callable[[], None]
) -> FirstLook:
    """At the last fold, while each other worker scouts a fold that it will need."""
    results: list[FirstLook] = []
    causes: list[str] = []
    last = task.folds.count - 1
    for fold, slot in zip(range(last, -1, -1), crew.free_slots(), strict=False):
        job, done = (Bench.look, results.append) if fold == last else (Bench.scout, lambda _: None)
        crew.give(slot, Ticket(job, (fold, share), done, causes.append, 1.0, fold=fold))
    meanwhile()
    while crew.busy and not (results or causes or clock.interrupted):
        crew.collect()
    if causes:
        raise AutoMLError(f"The first look at the table failed: {causes[0]}")
    if not results:
        raise KeyboardInterrupt
    return results[0]
