"""Fitting an idea for a trial to the time and the memory that there are."""

from collections.abc import Mapping
from dataclasses import dataclass

from automl.models import FAMILIES
from automl.search.costs import Costs
from automl.search.history import Record
from automl.search.space import Point, Space
from automl.search.standings import REFINE
from automl.trial.recipe import Recipe

SLOW_RATE = 0.0125
"""A slower one gains next to nothing, and is slow to predict. Only refining goes this far."""

_FASTEST_RATE = 0.25
_PROMOTED_RATE = 0.15
"""More rows beat a slower rate, until the rate would have to pass this."""
_PROMOTED_ROWS = (1.0, 0.85, 0.7, 0.5, 0.35, 0.25, 0.18, 0.12, 0.08, 0.05)


@dataclass
class Purse:
    """Seconds of one core."""

    total: float
    """For the whole search."""
    available: float
    """The most that one more trial may take."""
    progress: float
    """The share of the run that has passed."""
    least: float = 0.0
    """What a trial should be worth."""


@dataclass
class Idea:
    point: Point
    origin: str
    share: float
    """The most of the run's time that it may take."""
    parent: Record | None = None
    exact: Mapping[str, int] | None = None
    """For a trial to be run as it stands and in full: its rounds and seed, where it has any."""
    rows: float | None = None
    """Its share of the rows, where that is not the usual one."""


@dataclass
class Proposal:
    record: Record
    recipe: Recipe
    allowance: float
    """Seconds for each fold's learner."""
    prunable: bool


@dataclass
class Pricer:
    space: Space
    costs: Costs
    tries_any: bool
    """Whether a family is tried even on a table that does not suit it."""

    def recipe(self, point: Point, rows: float | None = None) -> Recipe:
        recipe = self.space.recipe(point)
        recipe.share = rows or self.costs.share
        return recipe

    def afford(self, number: int, idea: Idea, purse: Purse, is_first: bool) -> Proposal | None:
        """The idea as a trial, at a higher rate if need be. The first is always affordable."""
        costs, folds = self.costs, self.space.task.folds.count
        family, asked = FAMILIES[idea.point["model"]], self.recipe(idea.point, idea.rows)
        if not (self.tries_any or idea.exact is not None or family.suits(costs.shape(asked))):
            return None
        wanted = max(idea.share * purse.total, 1.2 * idea.parent.price if idea.parent else 0)
        ceiling = purse.available / folds - (featuring := costs.features(asked))
        allowance = min(wanted / folds - featuring, ceiling)
        if (point := self._paced(idea, allowance)) is None:
            return None
        if idea.exact is None:
            point = self._slowed(point, min(purse.least / folds, allowance), idea.rows)
        recipe, exact = self.recipe(point, idea.rows), idea.exact or {}
        recipe.seed = exact.get("seed", self.space.task.seed + 1000 * number) % 2**31
        recipe.rounds = exact.get("rounds") if family.pace(recipe.params) else None
        # A model that improves in rounds is still of use when it is stopped somewhat early.
        slack = 2.0 if family.pace(recipe.params) and not recipe.rounds else 1.0
        fits = (
            costs.learner(recipe) <= slack * allowance and costs.most_share(recipe) >= recipe.share
        )
        if not (fits or is_first):
            return None
        record = _record(number, point, idea, recipe)
        return Proposal(record, recipe, max(0.0, min(1.3 * allowance, ceiling)), idea.exact is None)

    def hastened(self, point: Point, seconds: float, rows: float | None = None) -> Point:
        """With its learning rate raised, within reason, until a fold's learner takes `seconds`."""
        family = FAMILIES[point["model"]]
        excess = self.costs.learner(self.recipe(point, rows)) / max(seconds, 1e-9)
        if family.rate is None or excess <= 1:
            return point
        name = f"{family.name}.{family.rate}"
        rate = min(point[name] * excess, max(_FASTEST_RATE, point[name]))
        return self.space.completed(family.name, point | {name: rate})

    def _slowed(self, point: Point, seconds: float, rows: float | None) -> Point:
        """With its learning rate halved, within reason, while a fold's learner fits `seconds`."""
        family = FAMILIES[point["model"]]
        name = f"{family.name}.{family.rate}"
        while family.rate and point[name] >= 4 * SLOW_RATE:
            slower = self.space.completed(family.name, point | {name: point[name] / 2})
            if slower == point or self.costs.learner(self.recipe(slower, rows)) > seconds:
                break
            point = slower
        return point

    def with_most_rows(
        self, point: Point, fewest: float, seconds: float
    ) -> tuple[Point, float] | None:
        """The largest share of the rows that it can be fitted on in time, at a calm enough rate."""
        family, most = FAMILIES[point["model"]], self.costs.most_share(self.recipe(point))
        rate = f"{family.name}.{family.rate}"
        for rows in (each for each in _PROMOTED_ROWS if fewest <= each <= most):
            learning = seconds - self.costs.features(self.recipe(point, rows))
            # More rows go on paying for more rounds than the costs have seen so far.
            learning *= (self.costs.share / rows) ** 0.2
            quick = self.hastened(point, learning, rows)
            is_calm = not family.rate or quick[rate] <= max(_PROMOTED_RATE, point[rate])
            if is_calm and self.costs.learner(self.recipe(quick, rows)) < 1.05 * learning:
                return quick, rows
        return None

    def _paced(self, idea: Idea, seconds: float) -> Point | None:
        """Its point, hastened. None for a child too fast to be compared with its parent."""
        point = idea.point
        if (
            idea.exact is not None
            or (point := self.hastened(point, seconds, idea.rows)) == idea.point
        ):
            return point
        rate = f"{point['model']}.{FAMILIES[point['model']].rate}"
        most = idea.parent and idea.parent.point[rate] * (0.6 if idea.origin == REFINE else 2)
        return None if most and point[rate] > most else point


def _record(number: int, point: Point, idea: Idea, recipe: Recipe) -> Record:
    record = Record(number, point, idea.origin, share=recipe.share, seed=recipe.seed)
    if parent := idea.parent:
        changed = [name for name, value in point.items() if parent.point.get(name) != value]
        record.parent = parent.number
        record.change = ", ".join(changed[:6]) + ", ..." * (len(changed) > 6)
    return record
