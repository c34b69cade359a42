"""Our Optuna sampler: the portfolio first, then moves from the trials that the blend values."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial, TrialState

from automl.errors import InputError
from automl.models import FAMILIES
from automl.search import odds
from automl.search.costs import Costs
from automl.search.history import Record
from automl.search.moves import MOVES, Mover
from automl.search.portfolio import PORTFOLIO, Entry
from automl.search.pricing import SLOW_RATE, Idea, Pricer, Proposal, Purse
from automl.search.space import FIXED_KEYS, Point, Sketch, Space
from automl.search.standings import LAVISH, PROMOTE, REFINE, Standings
from automl.settings import Settings

_ENQUEUED = "enqueued"
_ATTEMPTS = 40
_MOVE_SHARE = 0.08
_REFINE_SHARE = 0.12
_REFINING_FROM = 0.7
_PROMOTING_FROM = 0.25
_PROMOTED_SHARE = 0.7
"""Of the time that is left. The rest is for the promoted model to predict the test rows."""
_PROMOTED = 4
_TRIAL_OVERHEAD = 0.15
"""Seconds."""
_MOST_FAILURES = 3
_REMEMBERED = 600
_MUCH_MORE = 4


class PortfolioSampler(BaseSampler):
    def __init__(
        self, space: Space, costs: Costs, families: Sequence[str], settings: Settings
    ) -> None:
        self.space, self.costs, self._families = space, costs, families
        self._named = bool(settings.models)
        """Families that the user named are tried even if they cannot pay their way."""
        self.pricer = Pricer(space, costs, tries_any=self._named)
        self.records: dict[int, Record] = {}
        self._seen: set[int] = set()
        self._started: set[str] = set()
        self._spent: dict[str, float] = defaultdict(float)
        self._counts: Counter[str] = Counter()
        self._failures: dict[str, int] = defaultdict(int)
        self._earlier_prices: dict[str, float] = {}
        self._proposed: Point = {}
        self._enqueued = [
            Idea(space.enqueued(each), _ENQUEUED, 1.0, exact={"seed": settings.seed} | _exact(each))
            for each in settings.enqueue
        ]
        usable = [entry for entry in PORTFOLIO if entry.suits(space)]
        entered = {entry.sketch.family for entry in (usable if self._named else PORTFOLIO)}
        plugged = [Entry(name, Sketch(name), 0.2) for name in families if name not in entered]
        self._portfolio = [
            e for e in (*usable[:1], *plugged, *usable[1:]) if e.sketch.family in families
        ]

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

    def remember(self, records: Sequence[Record]) -> None:
        """Take in the finished trials of earlier runs."""
        for place, record in enumerate(records):
            self.learn(record, is_recent=place >= len(records) - _REMEMBERED)
            if record.parent is None and record.number in self.records:
                self._started.discard(record.origin)
                self._earlier_prices[record.origin] = record.price

    def learn(self, record: Record, is_recent: bool = True) -> None:
        if record.was_interrupted or record.family not in FAMILIES:
            return
        self.records[record.number] = record
        # A trial on far fewer rows than this run can afford is worth making again.
        if record.share >= self.costs.share / 2:
            self._note_start(record)
        spent = record.seconds
        if is_recent or not self.costs.measured:
            recipe = self.pricer.recipe(
                self.space.completed(record.family, record.point), record.share
            )
            self.costs.learn(record, recipe)
            spent = spent if self.costs.measured else record.folds * self.costs.fold(recipe)
        record.price = _TRIAL_OVERHEAD + spent
        self._spent[record.family] += record.price
        self._counts[record.family] += 1
        failed = record.state == TrialState.FAIL and not record.was_too_slow
        self._failures[record.family] = self._failures[record.family] + 1 if failed else 0

    def propose(
        self, number: int, standings: Standings, purse: Purse, is_first: bool
    ) -> Proposal | None:
        """A new trial that the purse can pay for. The first one is proposed whatever it costs."""
        random = np.random.default_rng([self.space.task.seed, number])
        for idea in self.ideas(standings, purse, random):
            proposal = self.pricer.afford(number, idea, purse, is_first)
            if proposal is None:
                continue
            # A repeat is noted too, so that it is not priced again for every trial to come.
            is_new = _key(proposal.record) not in self._seen
            self._note_start(proposal.record)
            if is_new:
                self._proposed = proposal.record.point
                return proposal
        return None

    def is_new(self, point: Point) -> bool:
        return _key(Record(0, point, "")) not in self._seen

    def _note_start(self, record: Record) -> None:
        self._seen.add(_key(record))
        origin = record.origin
        self._started.add(f"{origin} {record.parent}" if origin in LAVISH else origin)

    def ideas(
        self, standings: Standings, purse: Purse, random: np.random.Generator
    ) -> Iterator[Idea]:
        """In order of preference."""
        yield from self._enqueued
        promotes = self.space.task.folds.is_one_sample and self.costs.share < 1
        if promotes and purse.progress > _PROMOTING_FROM:
            yield from self._promotions(standings, purse)
        for entry in self._portfolio:
            if entry.name not in self._started and self._is_open(entry.sketch.family):
                untried = self._named and entry.sketch.family not in self._spent
                share = max(entry.share, 1 / len(self._families)) if untried else entry.share
                share *= _PROMOTING_FROM if promotes else 1
                # An earlier run may have hurried it. With far more time it is fitted again.
                if share * purse.total > _MUCH_MORE * self._earlier_prices.get(entry.name, 0):
                    yield Idea(self.space.point(entry.sketch), entry.name, share)
        if purse.progress > _REFINING_FROM:
            yield from self._refinements(standings)
        yield from islice(self._moves(standings, purse, random), _ATTEMPTS)

    def _is_open(self, family: str) -> bool:
        return family in self._families and self._failures[family] < _MOST_FAILURES

    def _moves(
        self, standings: Standings, purse: Purse, random: np.random.Generator
    ) -> Iterator[Idea]:
        records = [*islice(reversed(self.records.values()), _REMEMBERED)][::-1]
        # A family whose trials were all pruned still gets its chances, from the last of them.
        best = {each.family: each for each in records if each.state == TrialState.PRUNED}
        leaders = sorted(standings.champions.values(), key=lambda each: each.loss)
        best |= {each.recipe.family: self.records[each.number] for each in leaders}
        families = sorted(filter(self._is_open, best))
        if not families:
            return
        donors = [self.records[each.number].point for each in leaders]
        mover = Mover(self.space, random, records, donors)
        # The quickest family must not win by luck, on sheer numbers of trials.
        spent = [max(self._spent[f], self._counts[f] * purse.least) for f in families]
        family_odds = odds.family_odds(families, standings, records, spent)
        move_odds = odds.move_odds(records)
        while True:
            family = families[random.choice(len(families), p=family_odds)]
            parent = self._parent(best[family], standings, random)
            move = [*MOVES][random.choice(len(MOVES), p=move_odds)]
            start = self.space.completed(family, parent.point)
            if changes := MOVES[move][0](mover, start):
                yield Idea(self.space.completed(family, start | changes), move, _MOVE_SHARE, parent)

    def _refinements(self, standings: Standings) -> Iterator[Idea]:
        """The blend's weightier members again, learning more slowly."""
        for member in sorted(standings.members, key=lambda each: -standings.weights[each.number]):
            family, parent = FAMILIES[member.recipe.family], self.records[member.number]
            rate = f"{family.name}.{family.rate}"
            done = member.origin == REFINE or f"{REFINE} {member.number}" in self._started
            if (
                parent.point.get(rate, 0) > 1.5 * SLOW_RATE
                and self._is_open(family.name)
                and not done
                and standings.weights[member.number] > 0.08
            ):
                slower = max(parent.point[rate] / 4, SLOW_RATE)
                point = self.space.completed(family.name, parent.point | {rate: slower})
                rows = max(parent.share, self.costs.share)
                yield Idea(point, REFINE, _REFINE_SHARE, parent, rows=rows)

    def _promotions(self, standings: Standings, purse: Purse) -> Iterator[Idea]:
        """The leading trials again, on as many more rows as time and memory allow."""
        leaders = {*standings.members, *standings.champions.values()}
        ranked = sorted(leaders, key=lambda c: (-standings.weights.get(c.number, 0), c.loss))
        seconds = _PROMOTED_SHARE * purse.available
        for leader in ranked[:_PROMOTED]:
            parent = self.records[leader.number]
            if f"{PROMOTE} {parent.number}" in self._started or not self._is_open(parent.family):
                continue
            point = self.space.completed(parent.family, parent.point)
            if affordable := self.pricer.with_most_rows(point, 2 * parent.share, seconds):
                point, rows = affordable
                yield Idea(point, PROMOTE, seconds / purse.total, parent, rows=rows)

    def _parent(self, best: Record, standings: Standings, random: np.random.Generator) -> Record:
        """A family's best, or one of its members in the blend."""
        own = [
            m
            for m in standings.members
            if m.recipe.family == best.family and m.origin not in LAVISH
        ]
        weights = {each.number: standings.weights[each.number] for each in own}
        weights[best.number] = weights.get(best.number, 0) + sum(weights.values()) / 2 + 0.01
        chances = np.array([*weights.values()])
        return self.records[[*weights][random.choice(len(weights), p=chances / chances.sum())]]


def _key(record: Record) -> int:
    """A user may enqueue one recipe under several seeds, and a promotion has only more rows."""
    difference = {_ENQUEUED: record.seed, PROMOTE: -record.share}.get(record.origin, 0)
    return hash((frozenset(record.point.items()), difference))


def _exact(recipe: Mapping[str, Any]) -> dict[str, int]:
    exact = {key: recipe[key] for key in FIXED_KEYS if key in recipe}
    for key, value in exact.items():
        if type(value) is not int or value < (key == "rounds"):
            raise InputError(
                f"An enqueued recipe's {key} cannot be {value!r}. Give a whole number."
            )
    return exact
