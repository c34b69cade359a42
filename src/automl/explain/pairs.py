"""A sampler that fits the pairs that `explain` lacks: one good trial, changed in one choice."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from automl.explain.choices import concerns
from automl.features.treatments import DROP
from automl.models import FAMILIES
from automl.search.costs import Costs
from automl.search.pricing import Idea, Purse
from automl.search.sampler import PortfolioSampler
from automl.search.space import Point, Space
from automl.search.standings import Standings
from automl.settings import Settings
from automl.trial.recipe import FOUND_SORTS

ORIGIN = "explain"

_MOST_ALTERNATIVES = 3
_FIRST_ROUND = 8
"""The base is made quick enough for this many variants, or for every declared feature."""


class PairSampler(PortfolioSampler):
    def __init__(
        self,
        space: Space,
        costs: Costs,
        families: Sequence[str],
        settings: Settings,
        column: str | None,
    ) -> None:
        super().__init__(space, costs, families, settings)
        self._column = column
        self._points: list[Point] = []

    def ideas(
        self, standings: Standings, purse: Purse, random: np.random.Generator
    ) -> Iterator[Idea]:
        if not self._points and standings.champions:
            self._points = self._plan(standings, purse)
        # One seed for all, so that luck differs as little as it can between the two of a pair.
        exact = {"seed": self.space.task.seed}
        return (
            Idea(point, ORIGIN, 1.0, exact=exact) for point in self._points if self.is_new(point)
        )

    def _plan(self, standings: Standings, purse: Purse) -> list[Point]:
        """The base, then its variants: declared features first, then a round over the columns."""
        base = self._base(standings)
        family, changes = base["model"], self._changes(base)
        declared = sum(name.startswith("feature.") for name, _ in changes)
        fits = (1 + max(declared, min(len(changes), _FIRST_ROUND))) * self.space.task.folds.count
        base = self.pricer.hastened(base, 0.7 * purse.total / fits)
        is_scored = any(each.point == base and each.fold_scores for each in self.records.values())
        if not (self.is_new(base) or is_scored):
            # It was pruned, so it has no scores to pair with. A near copy can be fitted.
            name = next(name for name, value in base.items() if isinstance(value, float))
            base = self.space.completed(family, base | {name: base[name] * 1.02})
        return [base, *(self.space.completed(family, base | dict([each])) for each in changes)]

    def _base(self, standings: Standings) -> Point:
        """The best boosted trial, with every switch on.

        Without found features, since one could stand in for what is taken away.
        """
        champions = standings.champions.values()
        boosted = [each for each in champions if FAMILIES[each.recipe.family].rate]
        best = min(boosted or champions, key=lambda each: each.loss)
        point = self.records[best.number].point
        kept = {name: value for name, value in point.items() if not name.startswith("feature.")}
        return self.space.completed(
            best.recipe.family, kept | {f"found.{s}": 0 for s in FOUND_SORTS}
        )

    def _changes(self, base: Point) -> list[tuple[str, Any]]:
        dimensions = self.space.dimensions(base["model"])
        switched = {
            f"trees.{column}" for each in self.space.task.switches for column in each.columns
        }
        declared, rounds = [], []
        for name, dimension in dimensions.items():
            others = [each for each in getattr(dimension, "options", ()) if each != base[name]]
            if self._column is not None and not concerns(name, self._column):
                continue
            if name.startswith("feature."):
                declared += [(name, each) for each in others]
            elif name.startswith(("trees", "dense", "place.", "clean.")):
                others.sort(key=lambda each: (each == DROP) == (name in switched))
                most = None if self._column else _MOST_ALTERNATIVES
                rounds.append([(name, each) for each in others[:most]])
        rounds.sort(key=lambda each: any(name.startswith("clean.") for name, _ in each))
        return declared + [change for turn in zip_longest(*rounds) for change in turn if change]
