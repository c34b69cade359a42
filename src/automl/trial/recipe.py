"""Everything that decides a fit, spelled out so that it needs no search space to be read."""

from dataclasses import field
from typing import Any

from automl.packing import stored

FOUND_SORTS = ("crosses", "arithmetic", "group_statistics", "pca", "clusters")


@stored
class Treatment:
    column: str
    cleaning: str
    encoding: str
    forced: bool = False
    """Kept even when the weakest columns are dropped."""


@stored
class Recipe:
    family: str
    params: dict[str, Any]
    treatments: list[Treatment]
    places: list[str]
    """An encoding for each of the task's places."""
    found: dict[str, Any]
    """How many features of each sort to find, and what share of the columns to keep."""
    target: str = "none"
    loss: str = "log_loss"
    rounds: int | None = None
    """For a family that improves in rounds. None until a probe has settled it."""
    recency: float = 1.0
    """How many times as much the latest training row counts as the earliest."""
    seed: int = 0
    share: float = 1.0
    """Of each fold's training rows."""
    plugins: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The hyperparameters of each plug-in treatment."""
    drift: str | None = None
    """The date column along which the target's drift is taken out."""
