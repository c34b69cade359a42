"""Which pipelines the final model should have, and how long each will take to make."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from automl.task.folds import ALL_ROWS
from automl.task.task import Task
from automl.trial.candidate import Candidate
from automl.trial.recipe import Recipe

GROWTHS = tuple(2 ** (step / 4) for step in range(16, -1, -1))
"""A member that was searched on a share of the rows is refitted on this many times as many."""

_REFIT_ROUNDS = 1.1
_ROUNDS_BY_ROWS = 0.25
"""Rounds grow with the rows to this power."""
_FOLDS_BY_WEIGHT = 4
"""Fold models steady a member, but each costs as much to predict with as the refit does. With
one for each quarter of weight, the test error is that of keeping them all."""
_FOLDS_WITHOUT_REFIT = 3
_BYTES_A_SECOND = 2e7
_ENCODING_SECONDS_A_CELL = 1.5e-7


@dataclass(frozen=True)
class Order:
    """One pipeline of a member: a fold's, or one fitted on all rows."""

    member: Candidate
    fold: int
    seconds: float
    growth: float = 1.0

    @property
    def key(self) -> tuple[int, int]:
        return self.member.number, self.fold

    @property
    def is_refit(self) -> bool:
        return self.fold == ALL_ROWS

    def refit_recipe(self) -> Recipe:
        recipe = self.member.recipe
        rounds = recipe.rounds and round(recipe.rounds * _more_rounds(self.growth))
        return replace(recipe, rounds=rounds, share=min(1.0, recipe.share * self.growth))


@dataclass
class OrderBook:
    task: Task
    predicted_rows: int
    refitted: Collection[int]
    """The trials that the saved model already has a refit of."""
    most_share: Callable[[Recipe], float]
    """The share of the rows that memory allows."""
    lean: bool
    """Whether each member is to have one pipeline only."""

    def orders(
        self, members: Sequence[Candidate], weights: Sequence[float], growth: float
    ) -> list[Order]:
        """One fold model at once, so that there is a model; then the refits; then the others."""
        refits = [self._refit(member, growth) for member in members]
        if self.task.folds.forward or self.lean:
            return refits
        folds = [
            order
            for member, weight in zip(members, weights, strict=True)
            for order in self._of_folds(member, round(_FOLDS_BY_WEIGHT * weight))
        ]
        return [*folds[:1], *refits, *folds[1:]]

    def instead_of_refit(self, member: Candidate) -> list[Order]:
        return self._of_folds(member, 1 if self.lean else _FOLDS_WITHOUT_REFIT)

    def predicting_seconds(self, member: Candidate) -> float:
        """To load one of its pipelines and predict the rows."""
        a_row = member.predict_seconds + _ENCODING_SECONDS_A_CELL * len(self.task.profiles)
        return 0.005 + member.size / _BYTES_A_SECOND + self.predicted_rows * a_row

    @cached_property
    def _rows_over_a_folds(self) -> float:
        folds = self.task.folds
        sizes = [len(folds.train_rows(fold)) for fold in (ALL_ROWS, 0, folds.count - 1)]
        return 2 * sizes[0] / (sizes[1] + sizes[2])

    def _of_folds(self, member: Candidate, count: int) -> list[Order]:
        folds = self.task.folds
        usable = [folds.count - 1] if folds.forward else range(folds.count)
        return [Order(member, fold, self.predicting_seconds(member)) for fold in usable[:count]]

    def _refit(self, member: Candidate, growth: float) -> Order:
        predicting = self.predicting_seconds(member)
        if member.number in self.refitted:
            return Order(member, ALL_ROWS, predicting)
        recipe, by_fold = member.recipe, self._rows_over_a_folds
        growth = min(growth, min(1, self.most_share(recipe) / by_fold) / recipe.share)
        more_rows = growth * by_fold
        fitting = _more_rounds(growth) * member.fit_seconds + member.feature_seconds
        return Order(member, ALL_ROWS, predicting + more_rows * fitting, growth)


def _more_rounds(growth: float) -> float:
    return float(_REFIT_ROUNDS * growth**_ROUNDS_BY_ROWS)
