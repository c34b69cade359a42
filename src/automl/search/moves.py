"""Moves: the ways that a good trial is changed into a new one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import optuna

from automl.features.treatments import DROP
from automl.models import FAMILIES
from automl.models.family import Choice, Range
from automl.models.inputs import LOG_LINKED
from automl.search.history import Record
from automl.search.space import Dimension, Point, Sketch, Space, distribution

_TPE_NEEDS = 8
_TPE_REMEMBERS = 40


@dataclass
class Mover:
    """Each move returns the values that it changes, or nothing if it does not apply."""

    space: Space
    random: np.random.Generator
    records: Sequence[Record]
    donors: Sequence[Point]
    """The best point of each family."""

    def hyperparameters(self, parent: Point) -> Point:
        """TPE within the family once it has enough trials; until then, and at times, a nudge."""
        own = self._hyperparameters(parent["model"])
        past = [r for r in self.records if r.family == parent["model"] and r.loss is not None]
        if own and len(past) >= _TPE_NEEDS and self.random.random() < 0.5:
            return self._tpe(own, [r for r in past[-_TPE_REMEMBERS:] if set(own) <= set(r.point)])
        names = self.random.permutation([*own])[: self.random.integers(2, 5)].tolist()
        return {name: self._nudged(own[name], parent[name]) for name in names}

    def columns(self, parent: Point) -> Point:
        """Other choices for one to three columns, the more important ones more often."""
        dense, dimensions = FAMILIES[parent["model"]].dense, self.space.dimensions(parent["model"])
        odds = {f"place.{place.name}": 0.5 for place in self.space.task.places}
        for rank, slot in enumerate(self.space.slots):
            weight = (1 + rank) ** -0.5 if slot.profile else 0.5
            weight *= 0.1 if slot.group == "flags" else 1
            odds |= {slot.encoding(dense): weight, slot.cleaning(dense): weight / 2}
        names = [name for name in odds if name in dimensions]
        chances = np.array([odds[name] for name in names])
        count = min(len(names), int(self.random.choice([1, 1, 2, 3])))
        picked = self.random.choice(len(names), count, replace=False, p=chances / chances.sum())
        return {names[i]: self._other(dimensions[names[i]], parent[names[i]]) for i in picked}

    def found(self, parent: Point) -> Point:
        dimensions = self.space.dimensions(parent["model"])
        sorts = ["crosses", "arithmetic", "group_statistics", "encoding", "pca", "clusters"]
        picked = self.random.choice(
            sorts, self.random.integers(1, 3), p=[0.35, 0.25, 0.15, 0.13, 0.06, 0.06]
        )
        return {
            f"found.{s}": self._other(dimensions[f"found.{s}"], parent[f"found.{s}"])
            for s in picked
        }

    def drop(self, parent: Point) -> Point:
        """Fewer of the weakest columns, or one of the others less."""
        if self.random.random() < 0.6:
            keep = self.space.dimensions(parent["model"])["found.keep"]
            columns = len(self.space.task.profiles)
            usable = Choice(
                tuple(each for each in getattr(keep, "options", ()) if each * columns >= 3)
            )
            return {"found.keep": self._other(usable, parent["found.keep"])}
        names = [slot.encoding(FAMILIES[parent["model"]].dense) for slot in self.space.slots]
        used = [name for name in names if parent[name] != DROP]
        return {used[self.random.integers(len(used))]: DROP} if len(used) > 1 else {}

    def switch(self, parent: Point) -> Point:
        """One of the user's features on or off."""
        dimensions, switches = self.space.dimensions(parent["model"]), self.space.task.switches
        if not switches:
            return {}
        name = f"feature.{switches[self.random.integers(len(switches))].name}"
        return {name: self._other(dimensions[name], parent[name])}

    def target(self, parent: Point) -> Point:
        dimensions = self.space.dimensions(parent["model"])
        names = [name for name in dimensions if name.startswith("target.")]
        if not names:
            return {}
        name = names[self.random.integers(len(names))]
        change = {name: self._other(dimensions[name], parent[name])}
        # A loss with a log link allows no transform, so it has to go for one to be tried.
        linked = name == "target.transform" and parent["target.loss"] in LOG_LINKED
        return change | ({"target.loss": dimensions["target.loss"].default} if linked else {})

    def transfer(self, parent: Point) -> Point:
        """The features and target that did best under another family."""
        others = [donor for donor in self.donors if donor["model"] != parent["model"]]
        alike = [d for d in others if FAMILIES[d["model"]].dense == FAMILIES[parent["model"]].dense]
        if not others:
            return {}
        donor = (alike or others)[0]
        return {name: value for name, value in donor.items() if name in parent and name != "model"}

    def leap(self, parent: Point) -> Point:
        """Far from the parent: new hyperparameters over the family's default features."""
        own = self._hyperparameters(parent["model"])
        fresh = self.space.point(Sketch(parent["model"]))
        fresh = {
            name: value
            for name, value in fresh.items()
            if not name.startswith(parent["model"] + ".")
        }
        return (
            fresh
            | {name: self._nudged(each, each.default, 0.3) for name, each in own.items()}
            | self.found(parent)
        )

    def _hyperparameters(self, name: str) -> dict[str, Dimension]:
        """The learning rate is set by the time there is, so it is not among them."""
        rate = f"{name}.{FAMILIES[name].rate}"
        dimensions = self.space.dimensions(name).items()
        return {
            key: each
            for key, each in dimensions
            if key.startswith((f"{name}.", "plugin.")) and key != rate
        }

    def _other(self, dimension: Dimension, value: object) -> object:
        options = [each for each in getattr(dimension, "options", ()) if each not in (value, DROP)]
        return options[self.random.integers(len(options))] if options else value

    def _nudged(self, dimension: Dimension, value: float, spread: float = 0.2) -> object:
        if isinstance(dimension, Choice):
            return dimension.options[self.random.integers(len(dimension.options))]
        step = self.random.normal(0, spread)
        return _stepped(dimension, value, step)

    def _tpe(self, dimensions: dict[str, Dimension], past: Sequence[Record]) -> Point:
        sampler = optuna.samplers.TPESampler(
            n_startup_trials=0, seed=int(self.random.integers(2**31))
        )
        study = optuna.create_study(sampler=sampler)
        distributions = {name: distribution(each) for name, each in dimensions.items()}
        for record in past:
            point = self.space.completed(record.family, record.point)
            params = {name: point[name] for name in distributions}
            study.add_trial(
                optuna.trial.create_trial(
                    params=params, distributions=distributions, value=record.loss
                )
            )
        return study.ask(distributions).params


def _stepped(dimension: Range, value: float, step: float) -> float:
    if dimension.log:
        return float(value * (dimension.high / dimension.low) ** step)
    return value + step * (dimension.high - dimension.low)


MOVES: dict[str, tuple[Callable[[Mover, Point], Point], float]] = {
    "hyperparameters": (Mover.hyperparameters, 3.0),
    "columns": (Mover.columns, 2.5),
    "found": (Mover.found, 1.5),
    "drop": (Mover.drop, 0.8),
    "target": (Mover.target, 1.2),
    "transfer": (Mover.transfer, 0.6),
    "switch": (Mover.switch, 2.5),
    "leap": (Mover.leap, 1.0),
}
"""Each move, and how often it is made before any evidence."""
