"""Our Optuna sampler: the portfolio first, then moves from the trials that the blend values."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial, TrialState

from automl.models import FAMILIES
from automl.search.costs import Costs
from automl.search.history import Record
from automl.search.moves import MOVES, Mover
from automl.search.portfolio import PORTFOLIO, Entry
from automl.search.space import Point, Sketch, Space
from automl.search.standings import REFINE, Standings
from automl.trial.recipe import Recipe

_ATTEMPTS = 40
_FASTEST_RATE = 0.25
_MOVE_SHARE = 0.08
_REFINE_SHARE = 0.12
_REFINING_FROM = 0.7
_TRIAL_OVERHEAD = 0.08
_RECENT = 60
_MOST_FAILURES = 3


@dataclass
class Purse:
    """Seconds of one core."""

    total: float
    """For the whole search."""
    available: float
    """The most that one more trial may take."""
    progress: float
    """The share of the run that has passed."""


@dataclass
class Proposal:
    record: Record
    recipe: Recipe
    allowance: float
    """Seconds for each fold's learner."""


class PortfolioSampler(BaseSampler):
    def __init__(self, space: Space, costs: Costs, families: Sequence[str], named: bool) -> None:
        """Families that the user `named` are tried even if they cannot pay their way."""
        self._space, self._costs, self._families, self._named = space, costs, families, named
        self._folds = space.task.folds.count
        self._records: dict[int, Record] = {}
        self._seen: set[tuple[Any, ...]] = set()
        self._started: set[str] = set()
        self._spent: dict[str, float] = defaultdict(float)
        self._failures: dict[str, int] = defaultdict(int)
        self._proposed: Point = {}
        entered = {entry.sketch.family for entry in PORTFOLIO}
        extra = [Entry(name, Sketch(name), 0.2) for name in families if name not in entered]
        self._portfolio = [each for each in (*PORTFOLIO, *extra) if each.sketch.family in families]

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        return {}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        return {}

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        """A point is chosen whole by `propose`; Optuna then collects it value by value."""
        return self._proposed[param_name]

    def learn(self, record: Record) -> None:
        """Take in a finished trial, of this run or an earlier one."""
        if record.was_interrupted or record.family not in FAMILIES:
            return
        self._records[record.number] = record
        self._note_start(record)
        recipe = self._space.recipe(self._space.completed(record.family, record.point))
        self._costs.learn(record, recipe)
        spent = record.seconds if self._costs.measured else record.folds * self._costs.fold(recipe)
        record.price = _TRIAL_OVERHEAD + spent
        self._spent[record.family] += record.price
        failed = record.state == TrialState.FAIL
        self._failures[record.family] = self._failures[record.family] + 1 if failed else 0

    def propose(
        self, number: int, standings: Standings, purse: Purse, is_first: bool
    ) -> Proposal | None:
        """A new trial that the purse can pay for. The first one is proposed whatever it costs."""
        random = np.random.default_rng([self._space.task.seed, number])
        for record, share in self._ideas(number, standings, purse, random):
            proposal = self._afford(record, share, purse, is_first)
            if proposal and self._key(proposal.record) not in self._seen:
                self._note_start(proposal.record)
                self._proposed = proposal.record.point
                return proposal
        return None

    def _key(self, record: Record) -> tuple[Any, ...]:
        return (*self._space.completed(record.family, record.point).values(),)

    def _note_start(self, record: Record) -> None:
        self._seen.add(self._key(record))
        self._started.add(f"{REFINE} {record.parent}" if record.origin == REFINE else record.origin)

    def _ideas(
        self, number: int, standings: Standings, purse: Purse, random: np.random.Generator
    ) -> Iterator[tuple[Record, float]]:
        """Trials in order of preference, each with the share of the run that it may take."""
        for entry in self._portfolio:
            if entry.name not in self._started and self._is_open(entry.sketch.family):
                untried = self._named and entry.sketch.family not in self._spent
                share = max(entry.share, 1 / len(self._families)) if untried else entry.share
                yield Record(number, self._space.point(entry.sketch), entry.name), share
        if purse.progress > _REFINING_FROM:
            yield from self._refinements(number, standings)
        families = [
            name for name in self._families if name in standings.champions and self._is_open(name)
        ]
        if not families:
            return
        records = list(self._records.values())
        leaders = sorted(standings.champions.values(), key=lambda each: each.loss)
        donors = [
            self._records[each.number].point for each in leaders if each.number in self._records
        ]
        mover = Mover(self._space, random, records, donors)
        family_odds, move_odds = self._family_odds(families, standings), self._move_odds()
        for _ in range(_ATTEMPTS):
            family = families[random.choice(len(families), p=family_odds)]
            parent = self._parent(family, standings, random)
            move = [*MOVES][random.choice(len(MOVES), p=move_odds)]
            start = self._space.completed(family, parent.point)
            point = self._space.completed(family, start | MOVES[move][0](mover, start))
            if point != start:
                yield Record(number, point, move, parent.number), _MOVE_SHARE

    def _is_open(self, family: str) -> bool:
        return self._failures[family] < _MOST_FAILURES

    def _refinements(self, number: int, standings: Standings) -> Iterator[tuple[Record, float]]:
        """The blend's members again, learning more slowly."""
        for member in sorted(standings.members, key=lambda each: -standings.weights[each.number]):
            family, parent = FAMILIES[member.recipe.family], self._records[member.number]
            done = member.origin == REFINE or f"{REFINE} {member.number}" in self._started
            if (
                family.rate
                and family.name in self._families
                and not done
                and standings.weights[member.number] > 0.08
            ):
                rate = f"{family.name}.{family.rate}"
                point = self._space.completed(
                    family.name, parent.point | {rate: parent.point[rate] / 4}
                )
                yield Record(number, point, REFINE, member.number), _REFINE_SHARE

    def _parent(self, family: str, standings: Standings, random: np.random.Generator) -> Record:
        """The family's best, or one of its members in the blend."""
        odds = {
            m.number: standings.weights[m.number]
            for m in standings.members
            if m.recipe.family == family and m.origin != REFINE
        }
        best = standings.champions[family].number
        odds[best] = odds.get(best, 0) + sum(odds.values()) / 2 + 0.01
        chances = np.array([*odds.values()])
        return self._records[[*odds][random.choice(len(odds), p=chances / chances.sum())]]

    def _gain_rates(self, keys: Sequence[str], key_of: str) -> Any:
        """Each key's share of the ensemble gain per second that recent moves have bought."""
        recent = [r for r in list(self._records.values())[-_RECENT:] if r.origin in MOVES]
        gains, seconds = np.zeros(len(keys)), np.zeros(len(keys))
        for record in recent:
            if (key := getattr(record, key_of)) in keys:
                gains[keys.index(key)] += max(record.gain, 0)
                seconds[keys.index(key)] += record.price
        rates = gains / (seconds + seconds.mean() / 2 + 1e-9)
        return rates / (rates.sum() or 1)

    def _family_odds(self, families: list[str], standings: Standings) -> Any:
        """Families that have had less time than they have earned come first."""
        promise = np.array([FAMILIES[name].promise for name in families])
        earned = 0.5 * np.array([standings.family_weight(name) for name in families])
        earned += 0.2 * self._gain_rates(families, "family") + 0.3 * promise / promise.sum()
        spent = np.array([self._spent[name] for name in families])
        odds = earned * (earned / (spent / spent.sum() + 0.01)) ** 2
        return odds / odds.sum()

    def _move_odds(self) -> Any:
        usual = np.array([frequency for _, frequency in MOVES.values()])
        odds = 0.7 * usual / usual.sum() + 0.3 * self._gain_rates([*MOVES], "origin")
        return odds / odds.sum()

    def _afford(
        self, record: Record, share: float, purse: Purse, is_first: bool
    ) -> Proposal | None:
        """The trial with its learning rate raised as far as its time requires, if that suffices."""
        family, costs = FAMILIES[record.family], self._costs
        recipe = self._space.recipe(record.point)
        if not (self._named or family.suits(costs.shape(recipe))):
            return None
        parent = self._records.get(-1 if record.parent is None else record.parent)
        wanted = max(share * purse.total, 1.2 * parent.price if parent else 0)
        allowance = min(wanted, purse.available) / self._folds - costs.features(recipe)
        excess = costs.learner(recipe) / allowance if allowance > 0 else math.inf
        if family.rate and excess > 1:
            name = f"{family.name}.{family.rate}"
            rate = min(record.point[name] * excess, max(_FASTEST_RATE, record.point[name]))
            if parent and rate > parent.point[name] * (0.6 if record.origin == REFINE else 2):
                return None
            record = replace(
                record, point=self._space.completed(family.name, record.point | {name: rate})
            )
            recipe = self._space.recipe(record.point)
        # A model that improves in rounds is still of use when it is stopped somewhat early.
        slack = 2.0 if family.pace(recipe.params) else 1.0
        if costs.learner(recipe) > slack * allowance and not is_first:
            return None
        if parent:
            changed = [
                name for name, value in record.point.items() if parent.point.get(name) != value
            ]
            record.change = ", ".join(changed[:6]) + ", ..." * (len(changed) > 6)
        ceiling = purse.available / self._folds - costs.features(recipe)
        return Proposal(record, recipe, max(0.0, min(1.3 * allowance, ceiling)))
