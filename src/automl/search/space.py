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

from automl.declarations import ColumnOptions
from automl.errors import InputError, suggest
from automl.features import plugin, treatments
from automl.features.look import FirstLook
from automl.models import FAMILIES
from automl.models.family import Choice, Family, Range
from automl.models.inputs import LOG_LINKED
from automl.search import wishes
from automl.settings import Settings
from automl.table.names import Header
from automl.table.profile import Profile
from automl.task.task import Task
from automl.trial.drift import is_long_enough
from automl.trial.recipe import Recipe, Treatment

Point = dict[str, Any]
"""A value for each parameter of one family's trials."""
Dimension = Range | Choice

FIXED_KEYS = ("rounds", "seed")
"""What an enqueued recipe may set besides its parameters."""

_COLUMN_PARAMETERS = 30
"""The dashboard stalls when trials have hundreds."""

_KEEP = (1.0, 0.85, 0.7, 0.5, 0.3, 0.15, 0.05, 0.02)

_FOUND: dict[str, Dimension] = {
    "crosses": Choice((0, 2, 5, 10, 20, 30, 50, 80)),
    "encoding": Choice(("target+count", "target", "count", "native")),
    "arithmetic": Choice((0, 2, 5, 10, 20)),
    "group_statistics": Choice((0, 2, 5, 10, 20)),
    "pca": Choice((0, 2, 5, 12)),
    "clusters": Choice((0, 6, 20)),
    "keep": Choice(_KEEP),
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
    target: Mapping[str, Any] = field(default_factory=dict)


class Space:
    def __init__(self, task: Task, look: FirstLook, settings: Settings) -> None:
        wishes.check_families(settings.families)
        self.task, self.look, self._settings = task, look, settings
        header = Header(task.profiles)
        self._options = {
            own: each for n, each in settings.columns.items() if (own := header.find(n))
        }
        self.slots = self._slots(self._own_columns(look.ranked_columns))
        self._signed = bool(task.truth.min() < 0)
        self.dimensions = cache(self._dimensions)

    def _own_columns(self, ranked: Sequence[str]) -> list[str]:
        """The most important, while a trial has about 50 parameters; then the user's own."""
        profiles, switches = self.task.profiles, self.task.switches
        shared = {column for each in switches if not each.own_treatment for column in each.columns}
        room = max(_COLUMN_PARAMETERS - len(switches), _COLUMN_PARAMETERS // 3)
        own: list[str] = []
        for name in (each for each in ranked if each not in shared):
            slots = self._slots([*own, name])
            if sum(1 + (len(treatments.cleanings(s.group, s.profile)) > 1) for s in slots) > room:
                break
            own.append(name)
        own += [
            n
            for n, each in self._options.items()
            if each.clean or each.trees or each.dense or each.force
        ]
        own += [column for each in switches if each.own_treatment for column in each.columns]
        own += [name for name, profile in profiles.items() if profile.has_vectors]
        own += [
            key.split(".", 1)[-1]
            for recipe in self._settings.enqueue
            for key in map(_unclean, flattened(recipe))
            if key.startswith(("trees.", "dense."))
        ]
        return [name for name in dict.fromkeys(own) if name in profiles]

    def _slots(self, own: Sequence[str]) -> list[Slot]:
        # "." and ":" keep a column's parameter apart from a group's, whatever its name.
        profiles = self.task.profiles
        slots = [Slot(f".{n}", profiles[n].group, [n], profiles[n]) for n in own]
        for group in treatments.MENUS:
            rest = [n for n, profile in profiles.items() if profile.group == group and n not in own]
            slots += [Slot(f":{group}", group, rest)] if rest else []
        return slots

    def _dimensions(self, name: str) -> dict[str, Dimension]:
        """The parameters of one family's trials, with the choices open to that family."""
        family, limits = FAMILIES[name], self._settings.families.get(name, {})
        dimensions: dict[str, Dimension] = {"model": Choice((name,))}
        for key, each in family.space.items():
            dimensions[f"{name}.{key}"] = wishes.narrowed(f"{name}.{key}", each, limits.get(key))
        for slot in self.slots:
            encodings, cleanings = self._menu(slot, family.dense)
            dimensions[slot.encoding(family.dense)] = Choice(encodings)
            if len(treatments.cleanings(slot.group)) > 1:
                dimensions[slot.cleaning(family.dense)] = Choice(cleanings)
        for switch in self.task.switches:
            forced = any(self._options[c].force for c in switch.columns if c in self._options)
            options = [
                option for option, columns in switch.options.items() if columns or not forced
            ]
            dimensions[f"feature.{switch.name}"] = Choice(tuple(options))
        for place in self.task.places:
            dimensions[f"place.{place.name}"] = Choice(treatments.PLACE_ENCODINGS)
        for plugged in plugin.TREATMENTS.values():
            dimensions |= {
                f"plugin.{plugged.name}.{key}": each for key, each in plugged.space.items()
            }
        if self.task.folds.forward:
            # A panel's early rows have little history, and so are least like the new ones.
            dimensions["target.recency"] = Choice(
                (16, 1, 4, 100) if self.task.baseline else (1, 4, 16, 100)
            )
        dimensions |= {f"found.{key}": each for key, each in _FOUND.items()}
        return dimensions | (
            self._target_dimensions(family) if self.task.target.is_regression else {}
        )

    def _menu(self, slot: Slot, dense: bool) -> tuple[tuple[str, ...], tuple[str, ...]]:
        if slot.profile is None:
            return treatments.encodings(slot.group, dense), treatments.cleanings(slot.group)
        options = self._options.get(slot.profile.name) or ColumnOptions.model_validate({})
        return wishes.encodings_for(slot.profile, dense, options), wishes.cleanings_for(
            slot.profile, options
        )

    def _target_dimensions(self, family: Family) -> dict[str, Dimension]:
        loss, positive = self.task.loss, not self._signed
        transforms = ["log" if loss.logarithmic else "none", "none", "log", "sqrt"]
        if self.task.baseline:
            usual = "log_residual" if loss.logarithmic else "relative"
            transforms = [usual, *transforms, "relative", "residual", "log_residual"]
        usable = [name for name in family.losses if positive or name not in LOG_LINKED]
        losses = sorted(usable, key=lambda name: name != loss.objective)
        dimensions: dict[str, Dimension] = {
            "target.transform": Choice((*dict.fromkeys(transforms),)),
            "target.loss": Choice((*losses,)),
        }
        return dimensions | ({"target.drift": Choice((False, True))} if self._may_drift else {})

    @property
    def _may_drift(self) -> bool:
        """A panel has its own baseline."""
        task = self.task
        if task.baseline or not (task.calendar and task.folds.forward):
            return False
        return is_long_enough(task.table.values(task.calendar))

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
        wanted = {f"{family.name}.{key}": value for key, value in sketch.params.items()}
        columns, fewest = len(self.task.profiles), self.task.kept_columns
        wanted["found.keep"] = min((s for s in _KEEP if s * columns >= fewest), default=1.0)
        wanted |= {f"found.{key}": value for key, value in sketch.found.items()}
        wanted |= {
            f"place.{place.name}": sketch.encodings.get("places") for place in self.task.places
        }
        wanted["target.drift"] = True
        wanted |= {f"target.{key}": value for key, value in sketch.target.items()}
        for slot in self.slots:
            encoding = sketch.encodings.get(slot.group) or family.prefers.get(slot.group)
            if slot.profile and slot.profile.name in self.look.jagged_columns:
                encoding = "robust+category" if family.dense else "raw+category"
            if encoding:
                wanted[slot.encoding(family.dense)] = treatments.suited(encoding, slot.profile)
            wanted[slot.cleaning(family.dense)] = treatments.usual_cleaning(
                slot.group, family.dense
            )
        return self.completed(family.name, wanted)

    def enqueued(self, recipe: Mapping[str, Any]) -> Point:
        """The point of a recipe that the user wrote. What it leaves out takes its default."""
        given = {key: value for key, value in flattened(recipe).items() if key not in FIXED_KEYS}
        family = str(given.get("model"))
        if family not in FAMILIES:
            raise InputError(f"An enqueued recipe needs its `model`. {suggest(family, FAMILIES)}")
        dimensions = self.dimensions(family)
        for key, value in given.items():
            if key not in dimensions:
                raise InputError(
                    f"A {family} recipe has no parameter {key!r}. {suggest(key, dimensions)}"
                )
            wishes.check_value(key, dimensions[key], value)
        plain = self.point(Sketch(family, target={"drift": False}))
        return self.completed(family, plain | given)

    def completed(self, family: str, wanted: Mapping[str, Any]) -> Point:
        """A point of `family` with those of the values that it can have, and defaults elsewhere."""
        point = {}
        for name, dimension in self.dimensions(family).items():
            value = wanted.get(name, dimension.default)
            if isinstance(dimension, Choice):
                point[name] = value if value in dimension.options else dimension.default
            else:
                rounded = round(value) if isinstance(dimension.low, int) else float(f"{value:.3g}")
                point[name] = min(max(rounded, dimension.low), dimension.high)
        if not point["found.crosses"]:
            point["found.encoding"] = _FOUND["encoding"].default
        if point.get("target.loss") in LOG_LINKED:
            # These take the logarithm themselves, and need amounts of 0 or more.
            point["target.transform"] = "none"
            point |= {"target.drift": False} if "target.drift" in point else {}
        return point

    def recipe(self, point: Point) -> Recipe:
        family, calendar = FAMILIES[point["model"]], self.task.calendar
        chosen = self._treatments(point, family.dense)
        drifts = point.get("target.drift") and any(
            each.column == calendar and each.encoding != treatments.DROP for each in chosen
        )
        return Recipe(
            family.name,
            {key: point[f"{family.name}.{key}"] for key in family.space},
            chosen,
            [point[f"place.{place.name}"] for place in self.task.places],
            {key: point[f"found.{key}"] for key in _FOUND},
            point.get("target.transform", "none"),
            point.get("target.loss", "log_loss"),
            recency=point.get("target.recency", 1),
            plugins={
                name: {key: point[f"plugin.{name}.{key}"] for key in each.space}
                for name, each in plugin.TREATMENTS.items()
            },
            drift=calendar if drifts else None,
        )

    def _treatments(self, point: Point, dense: bool) -> list[Treatment]:
        chosen: dict[str, Treatment] = {}
        for slot in self.slots:
            cleaning = point.get(slot.cleaning(dense), treatments.NONE)
            encoding = point[slot.encoding(dense)]
            chosen |= {column: Treatment(column, cleaning, encoding) for column in slot.columns}
        for name, options in self._options.items():
            chosen[name].forced = options.force
        for switch in self.task.switches:
            turned_on = switch.options[point[f"feature.{switch.name}"]]
            for column in (each for each in switch.columns if each in chosen):
                chosen[column].forced |= switch.own_treatment
                if column not in turned_on:
                    chosen[column].encoding = treatments.DROP
        return [chosen[column] for column in self.task.profiles]


def flattened(table: Mapping[str, Any]) -> dict[str, Any]:
    """TOML reads an unquoted `found.crosses = 5` as a table within a table."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        nested = flattened(value) if isinstance(value, Mapping) else None
        flat |= {key: value} if nested is None else {f"{key}.{k}": v for k, v in nested.items()}
    return flat


def _unclean(key: str) -> str:
    return key.removeprefix("clean.")


def distribution(dimension: Dimension) -> BaseDistribution:
    if isinstance(dimension, Choice):
        return CategoricalDistribution(dimension.options)
    if isinstance(dimension.low, int):
        return IntDistribution(dimension.low, int(dimension.high), log=dimension.log)
    return FloatDistribution(dimension.low, dimension.high, log=dimension.log)
