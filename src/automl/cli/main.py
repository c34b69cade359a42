"""The subcommands, and how errors become messages and exit statuses."""

import gc
import json
import math
import os
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import click

from automl.cli.options import (
    FILE,
    existing_study,
    gather_settings,
    json_option,
    plugins_option,
    remembered_settings,
    settings_options,
    study_option,
)
from automl.clock import Clock
from automl.errors import AutoMLError, InputError
from automl.imports import lean_imports
from automl.settings import DEFAULT_CONFIG

# Until here the process has only computed, so its CPU time is its age.
_STARTED = time.time() - time.process_time()


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="automl")
def automl() -> None:
    """The best predictions that a table, a target and a deadline can buy."""


@automl.command()
@settings_options
def run(config: Path | None, **flags: Any) -> None:
    """Search, ensemble, save a model and write a submission.

    TRAIN is a CSV, TSV, Parquet or Excel file. Without it, the files in data/ are used.
    Running the same command again continues the study.
    """
    from automl.cli.running import run_study

    settings = gather_settings(config, flags)
    run_study(settings, Clock(settings.seconds, _STARTED))


@automl.command()
@click.argument("file", type=FILE)
@click.option("--proba", is_flag=True, help="A column of probabilities for each class.")
@click.option(
    "--interval",
    type=float,
    metavar="SHARE",
    help="Add limits that hold this share of the true amounts, such as 0.9.",
)
@click.option("-o", "--output", type=FILE, help="A CSV file to write. Default: standard output.")
@plugins_option
@study_option
def predict(
    file: Path,
    proba: bool,
    interval: float | None,
    output: Path | None,
    plugins: Path | None,
    study: str | None,
) -> None:
    """Predict the rows of FILE with a study's model."""
    from automl.predictor import load
    from automl.table.write import check_output, write_csv

    if output:
        check_output(output, [file])
    with lean_imports(may_run_plugins=plugins is not None):
        table = load(existing_study(study).path, plugins).predict_table(file, proba, interval)
    write_csv(output or sys.stdout.buffer, table)


@automl.command()
@json_option
@click.option("--write-config", is_flag=True, help="Write the guesses to a commented automl.toml.")
@settings_options
def inspect(as_json: bool, write_config: bool, config: Path | None, **flags: Any) -> None:
    """Show how a table is read, and what looks wrong in it. Takes the flags of `run`."""
    from automl.cli.running import planned
    from automl.explain import inspection
    from automl.report.listings import print_inspection
    from automl.task.files import with_files

    settings = with_files(gather_settings(config, flags))
    with planned(settings) as plan:
        _show(inspection.inspection(plan), as_json, print_inspection)
    if write_config:
        inspection.write_config(DEFAULT_CONFIG, plan, settings)
        click.echo(f"Wrote {DEFAULT_CONFIG}", err=True)


@automl.command()
@json_option
@study_option
def leaderboard(as_json: bool, study: str | None) -> None:
    """List a study's trials, the best first."""
    from automl.report import leaderboard as board

    folder = existing_study(study).require_trials()
    _show(board.leaderboard(folder), as_json, lambda rows: board.print_leaderboard(folder, rows))


@automl.command()
@click.argument("column", required=False)
@click.option(
    "--time-budget", metavar="TIME", help="Spend this long fitting the pairs that are missing."
)
@json_option
@plugins_option
@study_option
def explain(
    column: str | None,
    time_budget: str | None,
    as_json: bool,
    plugins: Path | None,
    study: str | None,
) -> None:
    """Say which treatments and features paid, and what the model leans on."""
    from automl.cli.running import explain_study
    from automl.report.listings import print_explanation

    folder = existing_study(study)
    settings = remembered_settings(folder, plugins=plugins, time_budget=time_budget)
    if time_budget:
        click.echo(f"Fitting pairs of trials for {time_budget}...", err=True)
    explained = explain_study(folder, settings, column, Clock(settings.time_budget, _STARTED))
    _show(explained, as_json, print_explanation)


@automl.command()
@click.argument("names", metavar="[STUDY]...", nargs=-1)
@click.option(
    "--export",
    type=click.Path(path_type=Path, file_okay=False),
    metavar="DIR",
    help="Also write each member's out-of-fold and test predictions here.",
)
@plugins_option
@study_option
def blend(
    names: tuple[str, ...], export: Path | None, plugins: Path | None, study: str | None
) -> None:
    """Combine a study's trials again, or several studies with the same rows and folds."""
    from automl.cli.running import blend_studies

    folders = [existing_study(name) for name in dict.fromkeys(names or [study])]
    result = blend_studies(folders, remembered_settings(folders[0], plugins=plugins))
    if export:
        from automl.finish.results import export_members

        export_members(result, export)
        click.echo(f"The members' predictions are in {export}")


@automl.command()
@click.option("--record", metavar="NAME", help="The submission that --public is the score of.")
@click.option("--public", type=float, metavar="SCORE", help="Its score on the public leaderboard.")
@json_option
@study_option
def submissions(record: str | None, public: float | None, as_json: bool, study: str | None) -> None:
    """List a study's submissions, and record their public scores."""
    from automl.report.listings import print_submissions
    from automl.store import submissions as kept

    folder = existing_study(study)
    if record is not None and public is not None and math.isfinite(public):
        kept.record_public_score(folder, record, public)
    elif (record, public) != (None, None):
        raise InputError("Give --record and --public together, as in --record 002 --public 0.81.")
    where = (folder.path / "submissions").as_posix()
    _show(kept.submissions(folder), as_json, lambda entries: print_submissions(entries, where))


@automl.command()
@study_option
def report(study: str | None) -> None:
    """Write report.html again, with any evidence that `explain` has added."""
    from automl.report.page import write_page
    from automl.search.history import read_records

    folder = existing_study(study)
    click.echo(f"The report is in {write_page(folder, read_records(folder)).as_posix()}")


@automl.command()
@click.option("--port", type=click.IntRange(0, 65535), help="Default: 8080, or a free one.")
@study_option
def dashboard(port: int | None, study: str | None) -> None:
    """Open a study in optuna-dashboard, on this machine only."""
    from automl.report.dashboard import make_dashboard

    with (
        make_dashboard(existing_study(study).require_trials(), port) as server,
        suppress(KeyboardInterrupt),
    ):
        click.echo(f"The dashboard is at http://127.0.0.1:{server.server_port}/ (Ctrl-C stops it)")
        server.serve_forever()


def _show(content: Any, as_json: bool, print_plainly: Callable[[Any], None]) -> None:
    if as_json:
        click.echo(json.dumps(content, indent=1))
    else:
        print_plainly(content)


def main() -> NoReturn:
    # Imports make many objects and no garbage; collecting less often saves a fifth of start-up.
    gc.set_threshold(50_000)
    # The learners' work is spread over processes, so none of them may spread its own.
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"))
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        automl(prog_name="automl")
    except InputError as error:
        _exit(2, str(error))
    except AutoMLError as error:
        _exit(1, str(error))
    except OSError as error:
        _exit(1, f"{error}. Check the free space and the permissions there, then run again.")
    finally:
        # Spares the exit a last sweep of everything that was imported.
        gc.freeze()
    sys.exit(0)


def _exit(status: int, message: str) -> NoReturn:
    from automl.report.text import printable

    click.echo(f"Error: {printable(message)}", err=True)
    sys.exit(status)
