"""Every setting, once. The flags and the keys of automl.toml are made from `Settings`."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, ByteSize, Field, ValidationError

from automl import declarations as declared
from automl.errors import InputError, suggest

DEFAULT_CONFIG = Path("automl.toml")
DEFAULT_BUDGET = 600.0
SIDE_KEYS = ("joins", "aggregates")
PATH_KEYS = ("train", "test", "sample", "labels", "plugins", "file")

_AMOUNT = r"(\d+(?:\.\d+)?)\s*"
_DURATION = re.compile(
    rf"(?:{_AMOUNT}(?:d|days?))?\s*(?:{_AMOUNT}(?:h|hrs?|hours?))?\s*"
    rf"(?:{_AMOUNT}(?:m|mins?|minutes?))?\s*(?:{_AMOUNT}(?:s|secs?|seconds?))?"
    rf"\s*(?:{_AMOUNT}ms)?"
)


def parse_duration(value: object) -> object:
    """Seconds from text such as `90s` or `1h30m`. A bare number is seconds."""
    if not isinstance(value, str):
        return value
    text = value.strip().lower()
    match = _DURATION.fullmatch(f"{text}s" if re.fullmatch(_AMOUNT, text) else text)
    if not match or not any(match.groups()):
        raise ValueError("write a duration such as 90s, 10m, 2h, 1h30m or 5ms")
    units = (86400, 3600, 60, 1, 0.001)
    return sum(float(n or 0) * unit for n, unit in zip(match.groups(), units, strict=True))


def _split_names(value: object) -> object:
    if isinstance(value, str):
        return [name.strip() for name in value.split(",") if name.strip()]
    return value


Duration = Annotated[float, BeforeValidator(parse_duration), Field(gt=0, allow_inf_nan=False)]
Names = Annotated[tuple[str, ...], BeforeValidator(_split_names)]


def _setting(default: Any, metavar: str, meaning: str, **limits: Any) -> Any:
    return Field(default, title=metavar, description=meaning, **limits)


class Settings(declared.Declaration):
    """What the user asked for. `None` leaves the choice to the run, which prints its guess."""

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
    labels: Path | None = _setting(
        None, "FILE", "The target, if it is in a file of its own. Default: data/train*label*"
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
    positive: declared.Label | None = _setting(
        None, "LABEL", "The positive class of a binary target."
    )
    date_order: Literal["dmy", "mdy"] | None = _setting(
        None, "ORDER", "dmy or mdy: how to read dates such as 03/04/2024 where both would fit."
    )
    folds: int | None = _setting(
        None,
        "K",
        "The number of folds. Default: 8 below 3,000 rows, 3 from 100,000, else 5.",
        ge=2,
        le=100,
    )
    fold_column: str | None = _setting(
        None, "COL", "Your own folds. Rows with -1 or nothing here are only trained on."
    )
    all_folds: bool = _setting(
        False, "", "Score every fold of a very large table, and not only one."
    )
    holdout: float | None = _setting(
        None,
        "SHARE",
        "Keep this share of the rows, such as 0.2, from the search, and score it once.",
        gt=0,
        le=0.5,
    )
    models: Names = _setting((), "A,B", "The families to try. Default: all that can pay their way.")
    use_test_rows: bool = _setting(
        False, "", "Learn counts and ranks from the training and test rows together."
    )
    max_latency: Duration | None = _setting(
        None, "TIME", "The most that predicting one row may take, such as 5ms."
    )
    trials: int | None = _setting(None, "N", "Stop after this many more trials.", ge=1)
    seed: int = _setting(0, "N", "Seeds the folds, the search and the models.", ge=0, lt=2**31)
    cpus: int | None = _setting(None, "N", "Cores to use. Default: all that are available.", ge=1)
    memory: ByteSize | None = _setting(
        None, "SIZE", "The most memory to use, such as 8GB. Default: what is available.", gt=0
    )
    device: Literal["auto", "cpu", "cuda"] = _setting(
        "auto", "KIND", "auto, cpu or cuda. Default: auto, a GPU for large fits if there is one."
    )
    cluster: str | None = _setting(
        None, "ADDRESS", "Fit on this Dask scheduler's workers, such as tcp://10.0.0.5:8786."
    )
    study: str | None = _setting(None, "NAME", "The folder under studies/ to create or continue.")
    plugins: Path | None = _setting(
        None, "FILE", "A Python file with your own families, treatments and metrics."
    )

    columns: dict[str, declared.ColumnOptions] = Field({}, description="Options for each column.")
    families: dict[str, dict[str, declared.Scalar | list[declared.Scalar]]] = Field(
        {}, description="A fixed value, or a range [low, high], for a family's hyperparameters."
    )
    enqueue: tuple[dict[str, Any], ...] = Field((), description="Recipes to try first.")
    features: dict[str, str | dict[str, str]] = Field(
        {}, description="SQL expressions by name. A table of them is a group of alternatives."
    )
    train_filter: str | None = Field(
        None, description="A SQL condition. Other rows are scored, but not trained on."
    )
    predictions: declared.Predictions | None = Field(None, description="A clip, and rules.")
    joins: tuple[declared.Join, ...] = Field((), description="Many-to-one side tables.")
    aggregates: tuple[declared.Aggregate, ...] = Field((), description="One-to-many side tables.")
    panel: declared.Panel | None = Field(None, description="Series that go on over time.")
    places: dict[str, declared.PlaceOptions] = Field({}, description="Pairs of coordinates.")
    embeddings: declared.Embeddings | None = Field(None, description="Pretrained models to use.")

    @property
    def seconds(self) -> float | None:
        """The budget in force, or None when only the number of trials ends the run."""
        return self.time_budget or (None if self.trials else DEFAULT_BUDGET)

    def remembered(self) -> dict[str, Any]:
        """The settings that a study keeps, so that its name alone can continue it."""
        of_one_run = {"time_budget", "trials", "cpus", "memory", "device", "cluster", "study"}
        # Plug-ins are code, which runs only when the caller names it.
        kept = self.model_dump(mode="json", exclude={*of_one_run, "plugins"}, exclude_defaults=True)
        return kept | {"all_folds": self.all_folds}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def make_settings(values: Mapping[str, Any]) -> Settings:
    """Validated settings, or one message about the first mistake."""
    try:
        settings = Settings(**values)
    except ValidationError as error:
        raise InputError(_explain(error.errors()[0])) from error
    for key in ("time_budget", "train_filter", "metric", "target"):
        if key in settings.features:
            raise InputError(f"{key!r} stands under [features]. Move it above the first table.")
    if settings.fold_column and (settings.folds or settings.time):
        raise InputError("--fold-column sets the folds itself. Leave out --folds and --time.")
    return settings


def _explain(mistake: Mapping[str, Any]) -> str:
    # Pydantic adds the names of a union's members to the path; they mean nothing to a user.
    path = [
        str(step)
        for step in mistake["loc"]
        if not re.match(r"(literal|function|constrained)\W", str(step))
    ]
    where, field = ".".join(path), Settings.model_fields.get(path[0])
    if mistake["type"] == "extra_forbidden":
        return (
            f"There is no setting {where!r}. {suggest(path[-1], _section(path[:-1]).model_fields)}"
        )
    if mistake["type"] == "missing":
        return f"The setting {where!r} is needed. Add it."
    name = flag(path[0]) if field and field.title is not None else where
    reason = mistake["msg"].removeprefix("Value error, ")
    return f"{name} cannot be {mistake['input']!r}: {reason[0].lower()}{reason[1:]}."


def _section(path: list[str]) -> type[declared.Declaration]:
    section: type[declared.Declaration] = Settings
    for step in path:
        if step in section.model_fields:
            section = section_in(section.model_fields[step].annotation) or section
    return section


def section_in(annotation: Any) -> type[declared.Declaration] | None:
    """The kind of table that a setting of this type holds, if it holds any."""
    if isinstance(annotation, type) and issubclass(annotation, declared.Declaration):
        return annotation
    return next(filter(None, map(section_in, get_args(annotation))), None)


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
    sides = [side for key in SIDE_KEYS if isinstance(values.get(key), list) for side in values[key]]
    for table in (values, *(side for side in sides if isinstance(side, dict))):
        for key in PATH_KEYS:
            if isinstance(table.get(key), str):
                table[key] = path.parent / table[key]
    return values
