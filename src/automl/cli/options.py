"""Flags made from the fields of `Settings`, and settings made from flags."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from automl.errors import ONE_TARGET, InputError
from automl.settings import Settings, flag, make_settings, read_config

if TYPE_CHECKING:
    from automl.store.folder import StudyFolder


FILE = click.Path(path_type=Path, dir_okay=False)

study_option = click.option("--study", metavar="NAME", help="Default: the study last run.")
plugins_option = click.option(
    "--plugins", type=FILE, help="The study's plug-in file, if it has one. Its code is run."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def settings_options[F: Callable[..., Any]](command: F) -> F:
    """Values stay text here, so that a flag and a key of automl.toml are checked alike."""
    command = click.option("--config", type=FILE, help="Settings as TOML. Default: automl.toml")(
        command
    )
    for name, field in reversed(Settings.model_fields.items()):
        if name == "train":
            command = click.argument("train", required=False, type=FILE)(command)
        elif field.annotation is bool:
            command = click.option(flag(name), is_flag=True, default=None, help=field.description)(
                command
            )
        elif field.annotation == tuple[str, ...] or name == "target":
            command = click.option(
                flag(name),
                multiple=True,
                callback=_only if name == "target" else _joined,
                metavar=field.title,
                help=field.description,
            )(command)
        elif field.title:
            kind = FILE if field.title == "FILE" else str
            command = click.option(
                flag(name), type=kind, metavar=field.title, help=field.description
            )(command)
    return command


def _joined(context: click.Context, option: click.Parameter, lists: tuple[str, ...]) -> str | None:
    """A flag that takes a list may also be repeated."""
    return ",".join(lists) if lists else None


def _only(context: click.Context, option: click.Parameter, targets: tuple[str, ...]) -> str | None:
    """The last would win, and the others become features."""
    if len(set(targets)) > 1:
        raise InputError(ONE_TARGET)
    return targets[0] if targets else None


def gather_settings(config: Path | None, flags: dict[str, Any]) -> Settings:
    """Flags over the configuration file, over what a named study remembers."""
    from automl.store.folder import StudyFolder

    asked = read_config(config) | {
        name: value for name, value in flags.items() if value is not None
    }
    study = make_settings(asked).study
    remembered = StudyFolder.named(study).settings() if study else {}
    return make_settings(remembered | asked)


def existing_study(name: str | None) -> StudyFolder:
    from automl.store.folder import StudyFolder

    return StudyFolder.existing(name)


def remembered_settings(folder: StudyFolder, **flags: Any) -> Settings:
    return make_settings(folder.settings() | {"study": folder.name, **flags})
