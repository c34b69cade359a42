"""The subcommands, and how errors become messages and exit statuses."""

import gc
import json
import os
import sys
import time
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import click

from automl.cli.options import FILE, gather_settings, json_option, settings_options, study_option
from automl.errors import AutoMLError, InputError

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
    from automl.cli.running import run_from_command

    run_from_command(gather_settings(config, flags), _STARTED)


@automl.command()
@click.argument("file", type=FILE)
@click.option("--proba", is_flag=True, help="A column of probabilities for each class.")
@click.option("-o", "--output", type=FILE, help="A CSV file to write. Default: standard output.")
@study_option
def predict(file: Path, proba: bool, output: Path | None, study: str | None) -> None:
    """Predict the rows of FILE with a study's model."""
    from automl.predictor import load
    from automl.store.folder import StudyFolder
    from automl.table.write import check_output, write_csv

    if output:
        check_output(output, [file])
    table = load(StudyFolder.existing(study).path).predict_table(file, proba)
    write_csv(output or sys.stdout.buffer, table)


@automl.command()
@json_option
@study_option
def leaderboard(as_json: bool, study: str | None) -> None:
    """List a study's trials, the best first."""
    from automl.report import leaderboard as board
    from automl.store.folder import StudyFolder

    folder = StudyFolder.existing(study)
    if as_json:
        click.echo(json.dumps(board.leaderboard(folder), indent=1))
    else:
        board.print_leaderboard(folder)


@automl.command()
@click.argument("name", metavar="[STUDY]", required=False)
@click.option(
    "--export",
    type=click.Path(path_type=Path, file_okay=False),
    metavar="DIR",
    help="Also write each member's out-of-fold and test predictions here.",
)
@study_option
def blend(name: str | None, export: Path | None, study: str | None) -> None:
    """Combine a study's trials again, without searching."""
    from automl.cli.running import run_from_command
    from automl.settings import make_settings
    from automl.store.folder import StudyFolder

    folder = StudyFolder.existing(name or study)
    settings = make_settings(folder.description()["settings"] | {"study": folder.name})
    result = run_from_command(settings, _STARTED, searches=False)
    if export:
        from automl.results import export_members

        export_members(result, export)
        click.echo(f"The members' predictions are in {export}")


@automl.command()
@click.option("--port", type=click.IntRange(0, 65535), help="Default: 8080, or a free one.")
@study_option
def dashboard(port: int | None, study: str | None) -> None:
    """Open a study in optuna-dashboard, on this machine only."""
    from automl.report.dashboard import make_dashboard
    from automl.store.folder import StudyFolder

    with make_dashboard(StudyFolder.existing(study), port) as server, suppress(KeyboardInterrupt):
        click.echo(f"The dashboard is at http://127.0.0.1:{server.server_port}/ (Ctrl-C stops it)")
        server.serve_forever()


def main() -> NoReturn:
    # Imports make many objects and no garbage; collecting less often saves a fifth of start-up.
    gc.set_threshold(50_000)
    # The learners' work is spread over processes, so none of them may spread its own.
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"))
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        automl()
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
