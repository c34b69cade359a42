"""A sampler that fits the pairs that `explain` lacks: one good trial, changed in one choice."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from automl.explain.choices import concerns
from automl.features.treatments import DROP
from automl.models import FAMILIES
from automl.search.costs import Costs
from automl.search.sampler import Idea, PortfolioSampler, Purse
from automl.search.space import Point, Space
from automl.search.standings import Standings
from automl.settings import Settings

ORIGIN = "explain"

_MOST_ALTERNATIVES = 3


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
        boosted = [
            each for each in standings.champions.values() if FAMILIES[each.recipe.family].rate
        ]
        champion = min(boosted or standings.champions.values(), key=lambda each: each.loss)
        family = champion.recipe.family
        # A found feature could stand in for the one that is taken away.
        plain = dict.fromkeys(
            (
                "found.crosses",
                "found.arithmetic",
                "found.group_statistics",
                "found.pca",
                "found.clusters",
            ),
            0,
        )
        switches = {
            name: each.default
            for name, each in self.space.dimensions(family).items()
            if name.startswith("feature.")
        }
        base = self.space.completed(family, self.records[champion.number].point | plain | switches)
        changes = self._changes(base)
        first_round = 1 + max(
            sum(name.startswith("feature.") for name, _ in changes), min(len(changes), 8)
        )
        base = self.hastened(base, 0.7 * purse.total / first_round / self.space.task.folds.count)
        if not self.is_new(base) and not any(
            r.point == base and r.fold_scores for r in self.records.values()
        ):
            # It was tried, but pruned, so it has no scores to pair with.
            rate = next(name for name, value in base.items() if isinstance(value, float))
            base = self.space.completed(family, base | {rate: base[rate] * 1.02})
        return [
            base,
            *(self.space.completed(family, base | {name: value}) for name, value in changes),
        ]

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
