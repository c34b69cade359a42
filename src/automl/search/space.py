"""The one search space: every parameter that a trial may have, and what its values mean."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from automl.features import treatments
from automl.models import FAMILIES
from automl.models.family import Choice, Family, Range
from automl.table.profile import Profile
from automl.task.task import Task
from automl.trial.recipe import Recipe, Treatment

Point = dict[str, Any]
"""A value for each parameter of one family's trials."""
Dimension = Range | Choice

_COLUMN_PARAMETERS = 30
"""Storage costs half a millisecond a parameter, and the dashboard stalls at hundreds."""

_FOUND: dict[str, Dimension] = {
    "crosses": Choice((0, 2, 5, 10, 20, 30, 50, 80)),
    "encoding": Choice(("target+count", "target", "count", "native")),
    "arithmetic": Choice((0, 2, 5, 10, 20)),
    "group_statistics": Choice((0, 2, 5, 10, 20)),
    "pca": Choice((0, 2, 5, 12)),
    "clusters": Choice((0, 6, 20)),
    "keep": Choice((1.0, 0.85, 0.7, 0.5, 0.3, 0.15)),
}


@dataclass(frozen=True)
class Slot:
    """Columns that are treated alike: one that matters, or the rest of a group."""

    suffix: str
    group: str
    columns: list[str]
    profile: Profile | None = None

    def encoding(self, dense: bool) -> str:
        return f"{'dense' if dense else 'trees'}{self.suffix}"

    def cleaning(self, dense: bool) -> str:
        return f"clean.{self.encoding(dense)}"


@dataclass(frozen=True)
class Sketch:
    """A point in outline. What it leaves open takes the family's default."""

    family: str
    params: Mapping[str, Any] = field(default_factory=dict)
    encodings: Mapping[str, str] = field(default_factory=dict)
    """By group of columns, and for "places"."""
    found: Mapping[str, Any] = field(default_factory=dict)


def choose_own_columns(task: Task, importance: Mapping[str, float]) -> list[str]:
    """As many of the most important columns as leave a trial with about 50 parameters."""
    own: list[str] = []
    for name in importance:
        slots = _slots(task, [*own, name])
        if (
            sum(1 + (len(treatments.cleanings(s.group, s.profile)) > 1) for s in slots)
            > _COLUMN_PARAMETERS
        ):
            break
        own.append(name)
    return own


def _slots(task: Task, own: Sequence[str]) -> list[Slot]:
    # "." and ":" keep a column's parameter apart from a group's, whatever the column is called.
    slots = [Slot(f".{n}", task.profiles[n].group, [n], task.profiles[n]) for n in own]
    for group in treatments.MENUS:
        rest = [
            n for n, profile in task.profiles.items() if profile.group == group and n not in own
        ]
        slots += [Slot(f":{group}", group, rest)] if rest else []
    return slots


class Space:
    def __init__(self, task: Task, own_columns: Sequence[str]) -> None:
        self.task, self.slots = task, _slots(task, own_columns)
        self._signed = bool(task.truth.min() < 0)
        self.dimensions = cache(self._dimensions)

    def _dimensions(self, name: str) -> dict[str, Dimension]:
        """The parameters of one family's trials, with the choices open to that family."""
        family = FAMILIES[name]
        dimensions: dict[str, Dimension] = {"model": Choice((name,))}
        dimensions |= {f"{name}.{key}": each for key, each in family.space.items()}
        for slot in self.slots:
            encodings = treatments.encodings(slot.group, family.dense, slot.profile)
            dimensions[slot.encoding(family.dense)] = Choice(encodings)
            cleanings = treatments.cleanings(slot.group, slot.profile)
            if len(cleanings) > 1:
                dimensions[slot.cleaning(family.dense)] = Choice(cleanings)
        dimensions |= {
            f"place.{p.name}": Choice(treatments.PLACE_ENCODINGS) for p in self.task.places
        }
        dimensions |= {f"found.{key}": each for key, each in _FOUND.items()}
        return dimensions | (
            self._target_dimensions(family) if self.task.target.is_regression else {}
        )

    def _target_dimensions(self, family: Family) -> dict[str, Dimension]:
        loss = self.task.loss
        transforms = [
            "log" if loss.logarithmic else "none",
            *([] if self._signed else ["none", "log", "sqrt"]),
        ]
        usable = [n for n in family.losses if not (self._signed and n in ("poisson", "tweedie"))]
        losses = sorted(usable, key=lambda name: name != loss.objective)
        return {
            "target.transform": Choice((*dict.fromkeys(transforms),)),
            "target.loss": Choice((*losses,)),
        }

    def distributions(self) -> dict[str, BaseDistribution]:
        """For every family, so that a resumed run may add one. The sampler does the narrowing."""
        options: dict[str, dict[Any, None]] = {}
        ranges = {}
        for family in FAMILIES:
            for name, dimension in self.dimensions(family).items():
                if isinstance(dimension, Choice):
                    options.setdefault(name, {}).update(dict.fromkeys(dimension.options))
                else:
                    ranges[name] = distribution(dimension)
        return ranges | {name: CategoricalDistribution([*each]) for name, each in options.items()}

    def point(self, sketch: Sketch) -> Point:
        family = FAMILIES[sketch.family]
        wishes = {f"{family.name}.{key}": value for key, value in sketch.params.items()}
        wishes |= {f"found.{key}": value for key, value in sketch.found.items()}
        wishes |= {
            f"place.{place.name}": sketch.encodings.get("places") for place in self.task.places
        }
        for slot in self.slots:
            encoding = sketch.encodings.get(slot.group) or family.prefers.get(slot.group)
            if encoding:
                wishes[slot.encoding(family.dense)] = treatments.suited(encoding, slot.profile)
            wishes[slot.cleaning(family.dense)] = treatments.usual_cleaning(
                slot.group, family.dense
            )
        return self.completed(family.name, wishes)

    def completed(self, family: str, wishes: Mapping[str, Any]) -> Point:
        """A point of `family` that grants those wishes it can, and has defaults elsewhere."""
        point = {}
        for name, dimension in self.dimensions(family).items():
            wish = wishes.get(name, dimension.default)
            if isinstance(dimension, Choice):
                point[name] = wish if wish in dimension.options else dimension.default
            else:
                bounded = min(max(wish, dimension.low), dimension.high)
                point[name] = (
                    round(bounded) if isinstance(dimension.low, int) else float(f"{bounded:.3g}")
                )
        if not point["found.crosses"]:
            point["found.encoding"] = _FOUND["encoding"].default
        return point

    def recipe(self, point: Point) -> Recipe:
        family = FAMILIES[point["model"]]
        chosen = {
            column: Treatment(
                column,
                point.get(slot.cleaning(family.dense), treatments.cleanings(slot.group)[0]),
                point[slot.encoding(family.dense)],
            )
            for slot in self.slots
            for column in slot.columns
        }
        return Recipe(
            family.name,
            {key: point[f"{family.name}.{key}"] for key in family.space},
            [chosen[column] for column in self.task.profiles],
            [point[f"place.{place.name}"] for place in self.task.places],
            {key: point[f"found.{key}"] for key in _FOUND},
            point.get("target.transform", "none"),
            point.get("target.loss", "log_loss"),
        )


def distribution(dimension: Dimension) -> BaseDistribution:
    if isinstance(dimension, Choice):
        return CategoricalDistribution(dimension.options)
    if isinstance(dimension.low, int):
        return IntDistribution(dimension.low, int(dimension.high), log=dimension.log)
    return FloatDistribution(dimension.low, dimension.high, log=dimension.log)
