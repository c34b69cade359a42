"""What the commands that read a table or start workers have in common."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

from automl.clock import Clock
from automl.errors import InputError
from automl.settings import Settings
from automl.store.folder import STUDIES, StudyFolder
from automl.workers.local import LocalWorkers
from automl.workers.resources import cores

if TYPE_CHECKING:
    from automl.results import Result
    from automl.run import Run
    from automl.task.plan import Plan


@contextmanager
def started_run(settings: Settings, clock: Clock, quiet: bool = False) -> Iterator["Run"]:
    # Workers start first, and import their libraries while this process imports its own.
    with closing(LocalWorkers(cores(settings))) as workers:
        from automl.report.progress import Progress
        from automl.run import Run
        from automl.task.files import with_files

        with Progress(clock, quiet) as progress:
            yield Run(with_files(settings), clock, workers, progress)


@contextmanager
def planned(settings: Settings) -> Iterator["Plan"]:
    from automl import plugins
    from automl.task.columns import EmbeddingLimits
    from automl.task.files import read_frames
    from automl.task.plan import make_plan

    with plugins.registered(plugins.read_source(settings.plugins)):
        yield make_plan(read_frames(settings), settings, EmbeddingLimits(STUDIES / ".embeddings"))


def blend_studies(folders: list[StudyFolder], settings: Settings) -> "Result":
    if sources := folders[0].summary().get("blend_of"):
        raise InputError(
            f"{folders[0].name!r} is itself a blend. Name its studies: {', '.join(sources)}."
        )
    if len(folders) == 1:
        with started_run(settings, Clock(None)) as run:
            return run.execute(searches=False)
    from automl.merge import merge
    from automl.plugins import read_source
    from automl.report.listings import say
    from automl.report.text import last_screen

    with planned(settings) as plan:
        result = merge(folders, plan, read_source(settings.plugins))
    for line in last_screen(result.summary, result.folder.path):
        say(*line)
    return result


def explain_study(
    folder: StudyFolder, settings: Settings, column: str | None, clock: Clock, quiet: bool
) -> dict[str, Any]:
    from automl.explain import explanation
    from automl.predictor import load
    from automl.search.history import read_records

    with planned(settings) as plan:
        explanation.check_column(column, plan)
        described = folder.description()
        importances = explanation.importances(
            plan, load(folder.path, settings.plugins), described["ranked_columns"]
        )
    if clock.budget:
        with started_run(settings, clock, quiet) as run:
            run.fit_pairs(column)
    records, recipe = read_records(folder), folder.path / "best.toml"
    explanation.write_recipe(recipe, records, described["settings"], plan.metric.maximise)
    importances = [each for each in importances if column in (None, each["column"])]
    return explanation.explanation(plan, records, column) | {
        "importances": importances,
        "recipe": recipe.as_posix(),
    }
