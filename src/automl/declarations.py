"""What a user can declare about the data in automl.toml, beyond the flags."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveFloat, PositiveInt

Several = Annotated[
    tuple[str, ...],
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value]),
]
"""One name, or a list of them."""
Label = Annotated[
    str, BeforeValidator(lambda value: str(value) if isinstance(value, bool) else value)
]
Scalar = bool | int | float | str
Statistic = Literal["sum", "mean", "std", "min", "max"]


class Declaration(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True
    )


class ColumnOptions(Declaration):
    kind: (
        Literal["number", "category", "ordinal", "boolean", "text", "date", "id", "image"] | None
    ) = Field(None, description="Overrides the guess. `image` is a column of file paths.")
    order: Several = Field((), description="An ordinal's levels, lowest first.")
    missing: Several = Field((), description="Values that mean missing.")
    min: float | None = Field(None, description="Lower numbers are raised to this.")
    max: float | None = Field(None, description="Higher numbers are lowered to this.")
    clean: Several = Field((), description="The cleaning to use, or a list to search.")
    trees: Several = Field((), description="The encoding for tree models, or a list to search.")
    dense: Several = Field((), description="The encoding for other models, or a list to search.")
    ignore: bool = Field(False, description="Never use it as a feature.")
    force: bool = Field(False, description="Use it in every trial.")


class Rule(Declaration):
    when: str = Field(description="A SQL condition on the row.")
    value: Label = Field(description="The prediction where it holds: a SQL expression, or a label.")


class Predictions(Declaration):
    clip: tuple[float, float] | None = Field(None, description="The lowest and highest amount.")
    rules: tuple[Rule, ...] = Field((), description="Overrides. The first that holds is used.")


class Join(Declaration):
    file: Path = Field(description="A table with one row for each key.")
    on: Several = Field(description="The key columns, named alike in both tables.", min_length=1)
    columns: Several = Field((), description="The columns to take. Default: all.")


class Aggregate(Declaration):
    file: Path = Field(description="A table with any number of rows for each key.")
    on: Several = Field(description="The key columns, named alike in both tables.", min_length=1)
    time: str | None = Field(
        None, description="Its time column. A row then sees only what came before its own `time`."
    )
    columns: Several = Field((), description="The columns to use. Default: all.")
    statistics: tuple[Statistic, ...] = Field(
        ("sum", "mean", "min", "max"), description="Of each number: sum, mean, std, min, max."
    )
    windows: tuple[PositiveFloat, ...] = Field(
        (), description="Also count, sum and average over these spans: days, or units of `time`."
    )
    last: int = Field(0, ge=0, le=100, description="The last N rows become columns.")


class Panel(Declaration):
    entity: Several = Field(description="The columns that name a series.", min_length=1)
    period: Literal["hour", "day", "week", "month", "quarter", "year"] | PositiveFloat | None = (
        Field(
            None, description="hour, day, week, month, quarter, year or a number. Default: guessed."
        )
    )
    rollup: dict[str, str] = Field(
        {}, description="For an event log: SQL aggregates by name, the target among them."
    )
    horizon: PositiveInt | None = Field(
        None, description="How many periods ahead to predict. Default: as far as the test rows."
    )
    lags: tuple[PositiveInt, ...] | None = Field(
        None, description="Periods before the row's own. Default: a season, and one either side."
    )
    windows: tuple[PositiveInt, ...] | None = Field(
        None, description="Lengths of the rolling statistics. Default: from the period."
    )
    last: int = Field(3, ge=0, le=100, description="The last N known values become columns.")
    levels: tuple[Several, ...] | None = Field(
        None, description="Other keys to average the target by. Default: each entity column."
    )
    lagged: Several = Field((), description="Other columns that are known only for the past.")


class PlaceOptions(Declaration):
    x: str = Field(description="The longitude, or the x coordinate.")
    y: str = Field(description="The latitude, or the y coordinate.")
    globe: bool = Field(True, description="Whether these are degrees. False for a flat plane.")
    landmarks: dict[str, tuple[float, float]] = Field(
        {}, description="Named points [x, y] whose distance is a feature."
    )


class Embeddings(Declaration):
    text: str | None = Field(
        None, description="A sentence model: its name on the hub, or a folder."
    )
    image: str | None = Field(None, description="An image model: its name on the hub, or a folder.")
