"""Every setting, once. The flags and the keys of automl.toml are made from `Settings`."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ByteSize, ConfigDict, Field, ValidationError

from automl.errors import InputError, suggest

DEFAULT_CONFIG = Path("automl.toml")
DEFAULT_BUDGET = 600.0

_AMOUNT = r"(\d+(?:\.\d+)?)\s*"
_DURATION = re.compile(
    rf"(?:{_AMOUNT}(?:d|days?))?\s*(?:{_AMOUNT}(?:h|hrs?|hours?))?\s*"
    rf"(?:{_AMOUNT}(?:m|mins?|minutes?))?\s*(?:{_AMOUNT}(?:s|secs?|seconds?))?"
)


def parse_duration(value: object) -> object:
    """Seconds from text such as `90s` or `1h30m`. A bare number is seconds."""
    if not isinstance(value, str):
        return value
    text = value.strip().lower()
    match = _DURATION.fullmatch(f"{text}s" if re.fullmatch(_AMOUNT, text) else text)
    if not match or not any(match.groups()):
        raise ValueError("write a duration such as 90s, 10m, 2h or 1h30m")
    units = (86400, 3600, 60, 1)
    return sum(float(n or 0) * unit for n, unit in zip(match.groups(), units, strict=True))


def _split_names(value: object) -> object:
    if isinstance(value, str):
        return [name.strip() for name in value.split(",") if name.strip()]
    return value


Duration = Annotated[float, BeforeValidator(parse_duration), Field(gt=0, allow_inf_nan=False)]
Names = Annotated[tuple[str, ...], BeforeValidator(_split_names)]


def _setting(default: Any, metavar: str, meaning: str, **limits: Any) -> Any:
    return Field(default, title=metavar, description=meaning, **limits)


class Settings(BaseModel):
    """What the user asked for. `None` leaves the choice to the run, which prints its guess."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True
    )

    train: Path | None = _setting(None, "FILE", "The training table. Default: data/train.*")
    target: str | None = _setting(
        None,
        "COL",
        "The column to predict. Default: the sample's value column, "
        "else the only column that the test file lacks.",
    )
    test: Path | None = _setting(None, "FILE", "Rows to predict. Default: data/test.*")
    sample: Path | None = _setting(
        None, "FILE", "A sample submission to match. Default: data/*submission*"
    )
    time_budget: Duration | None = _setting(
        None,
        "TIME",
        "Time for the whole run: 90s, 10m, 1h30m. Default: 10m, or no limit with --trials.",
    )
    metric: str | None = _setting(
        None,
        "NAME",
        "What to optimise: a built-in name, or file.py:function:max (or :min). "
        "Default: accuracy for a sample of labels, else roc_auc, log_loss or rmse.",
    )
    task: Literal["binary", "multiclass", "regression"] | None = _setting(
        None, "KIND", "binary, multiclass or regression. Default: from the metric and the target."
    )
    id: str | None = _setting(None, "COL", "The column that names each row in the predictions.")
    group: str | None = _setting(None, "COL", "Keep rows that share this value in one fold.")
    time: str | None = _setting(None, "COL", "Validate forward in time, ordered by this column.")
    weight: str | None = _setting(None, "COL", "Each row's weight in fitting and scoring.")
    ignore: Names = _setting((), "A,B", "Columns to leave out.")
    positive: str | None = _setting(None, "LABEL", "The positive class of a binary target.")
    date_order: Literal["dmy", "mdy"] | None = _setting(
        None, "ORDER", "dmy or mdy: how to read dates such as 03/04/2024 where both would fit."
    )
    folds: int | None = _setting(
        None, "K", "The number of folds. Default: 8 below 3,000 rows, else 5.", ge=2, le=100
    )
    fold_column: str | None = _setting(
        None, "COL", "Your own folds. Rows with -1 or nothing here are only trained on."
    )
    models: Names = _setting((), "A,B", "The families to try. Default: all that can pay their way.")
    use_test_rows: bool = _setting(
        False, "", "Learn counts and ranks from the training and test rows together."
    )
    trials: int | None = _setting(None, "N", "Stop after this many more trials.", ge=1)
    seed: int = _setting(0, "N", "Seeds the folds, the search and the models.", ge=0, lt=2**31)
    cpus: int | None = _setting(None, "N", "Cores to use. Default: all that are available.", ge=1)
    memory: ByteSize | None = _setting(
        None, "SIZE", "Memory to plan for, such as 8GB. Default: what is available.", gt=0
    )
    study: str | None = _setting(None, "NAME", "The folder under studies/ to create or continue.")

    @property
    def seconds(self) -> float | None:
        """The budget in force, or None when only the number of trials ends the run."""
        return self.time_budget or (None if self.trials else DEFAULT_BUDGET)

    def remembered(self) -> dict[str, Any]:
        """The settings that a study keeps, so that its name alone can continue it."""
        of_one_run = {"time_budget", "trials", "cpus", "memory", "study"}
        kept = self.model_dump(exclude=of_one_run, exclude_defaults=True)
        return {key: v.as_posix() if isinstance(v, Path) else v for key, v in kept.items()}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def make_settings(values: Mapping[str, Any]) -> Settings:
    """Validated settings, or one message about the first mistake."""
    try:
        settings = Settings(**values)
    except ValidationError as error:
        mistake = error.errors()[0]
        name = str(mistake["loc"][0])
        if mistake["type"] == "extra_forbidden":
            message = f"There is no setting {name!r}. {suggest(name, Settings.model_fields)}"
        else:
            reason = mistake["msg"].removeprefix("Value error, ")
            message = f"{flag(name)} cannot be {values[name]!r}: {reason[0].lower()}{reason[1:]}."
        raise InputError(message) from error
    if settings.fold_column and (settings.folds or settings.time):
        raise InputError("--fold-column sets the folds itself. Leave out --folds and --time.")
    return settings


def read_config(path: Path | None) -> dict[str, Any]:
    """The settings in `path`, or in automl.toml if there is one. Paths start at its folder."""
    if path is None and not DEFAULT_CONFIG.exists():
        return {}
    path = path or DEFAULT_CONFIG
    try:
        written = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the settings in {path}: {error}") from error
    values = {key.replace("-", "_"): value for key, value in written.items()}
    for key in ("train", "test", "sample"):
        if isinstance(values.get(key), str):
            values[key] = path.parent / values[key]
    return values
