"""What the commands that read a table or start workers have in common."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

from automl.clock import Clock
from automl.errors import InputError
from automl.settings import Settings
from automl.store.folder import STUDIES, StudyFolder
from automl.workers.resources import memory_for_reading
from automl.workers.start import start_workers

if TYPE_CHECKING:
    from automl.finish.results import Result
    from automl.session import Request
    from automl.task.plan import Plan


@contextmanager
def _requested(settings: Settings, clock: Clock, quiet: bool = False) -> Iterator[Request]:
    # Workers start first, and import their libraries while this process imports its own.
    with closing(start_workers(settings)) as workers:
        from automl.report.progress import Progress
        from automl.session import Request
        from automl.task.files import with_files

        with Progress(clock, quiet) as progress:
            yield Request(with_files(settings), clock, workers, progress)


def run_study(settings: Settings, clock: Clock, searches: bool = True) -> Result:
    with _requested(settings, clock) as request:
        from automl.run import run

        return run(request, searches)


@contextmanager
def planned(settings: Settings) -> Iterator[Plan]:
    from automl import plugins
    from automl.prepare.embed import EmbeddingLimits
    from automl.task.files import read_frames
    from automl.task.plan import make_plan

    with plugins.registered(plugins.read_source(settings.plugins)):
        limits = EmbeddingLimits(STUDIES / ".embeddings", device=settings.device)
        yield make_plan(read_frames(settings, memory_for_reading(settings)), settings, limits)


def blend_studies(folders: list[StudyFolder], settings: Settings) -> Result:
    for folder in folders:
        folder.require_trials()
    _require_files(folders[0], settings)
    if len(folders) == 1:
        return run_study(settings, Clock(None), searches=False)
    from automl.finish.merge import merge
    from automl.plugins import read_source
    from automl.report.listings import say
    from automl.report.text import last_screen

    with planned(settings) as plan:
        result = merge(folders, plan, read_source(settings.plugins))
    for line in last_screen(result.summary, result.folder.path):
        say(*line)
    return result


def explain_study(
    folder: StudyFolder, settings: Settings, column: str | None, clock: Clock
) -> dict[str, Any]:
    from automl.explain import explanation
    from automl.predictor import load
    from automl.search.history import read_records

    _require_files(folder.require_trials(), settings)
    described, added = folder.description(), None
    with planned(settings) as plan:
        explanation.check_column(column, plan)
        predictor = load(folder.path, settings.plugins)
        importances = explanation.importances(plan, predictor, described["ranked_columns"])
    if clock.budget:
        with _requested(settings, clock, quiet=True) as request:
            from automl.run import fit_pairs

            added = fit_pairs(request, column)
    records, recipe = read_records(folder), folder.path / "best.toml"
    explanation.write_recipe(recipe, records, folder.settings(), plan.metric.maximise)
    return explanation.explanation(plan, records, column) | {
        "importances": [each for each in importances if column in (None, each["column"])],
        "recipe": recipe.as_posix(),
        "trials_added": added,
    }


def _require_files(folder: StudyFolder, settings: Settings) -> None:
    if settings.train is None:
        raise InputError(
            f"The study {folder.name!r} was fitted from Python, so it has no training file to read "
            "again. Save the table, and use `automl run FILE --target COLUMN`."
        )
