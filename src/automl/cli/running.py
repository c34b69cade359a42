"""A run as the command makes it, with a clock that started with the process."""

from contextlib import closing
from typing import TYPE_CHECKING

from automl.clock import Clock
from automl.settings import Settings
from automl.workers.local import LocalWorkers
from automl.workers.resources import cores

if TYPE_CHECKING:
    from automl.results import Result


def run_from_command(settings: Settings, started: float, searches: bool = True) -> "Result":
    clock = Clock(settings.seconds if searches else None, started)
    # Workers start first, and import their libraries while this process imports its own.
    with closing(LocalWorkers(cores(settings))) as workers:
        from automl.report.progress import Progress
        from automl.run import Run
        from automl.task.files import with_files

        with Progress(clock) as progress:
            return Run(with_files(settings), clock, workers, progress, searches).execute()
