"""`--max-latency`: an ensemble whose prediction of one row is measured to be within a limit."""

import timeit
from collections.abc import Callable
from functools import partial
from statistics import median

from automl.ensemble.combine import Selection
from automl.errors import InputError
from automl.finish.results import Result
from automl.predictor import Predictor
from automl.task.plan import Plan

_CALLS = 15
_MARGIN = 0.85
"""Of the limit, so that an ordinary call stays within it and not only the median one."""


def allowance(plan: Plan, limit: float) -> float:
    """The seconds that the members may share, once a row has been read."""
    row, preparation = plan.train[plan.read_columns].head(1), plan.preparation
    reading = _measure(lambda: preparation.table(preparation.extended(row)))
    if reading > _MARGIN * limit:
        raise InputError(
            f"Reading one row of this table takes {1000 * reading:.1f} ms before any model runs. "
            f"Raise --max-latency to {2000 * reading:.0f}ms or more, or --ignore some columns."
        )
    return _MARGIN * limit - reading


def trimmed(
    result: Result,
    selection: Selection,
    assemble: Callable[[], Result],
    limit: float,
    plugin_source: str | None,
) -> tuple[Result, float]:
    """Drops members until the whole predictor is measured within the limit, or one is left."""
    row = result.plan.train[result.plan.read_columns].head(1)
    while True:
        seconds = _measure(
            partial(Predictor(result.manifest, result.parts, plugin_source).predict, row)
        )
        if seconds <= _MARGIN * limit or len(selection.members) == 1:
            return result, seconds
        selection.drop_dearest()
        result = assemble()


def _measure(call: Callable[[], object]) -> float:
    return median(timeit.repeat(call, number=1, repeat=_CALLS))
