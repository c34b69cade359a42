"""The loop that spends the budget. It alone writes to the study."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np
from optuna.trial import TrialState

from automl import memory
from automl.arrays import Array
from automl.clock import Clock
from automl.search.history import TOO_SLOW, TOO_SLOW_TO_PREDICT, Record
from automl.search.ledger import Ledger
from automl.search.pricing import Purse
from automl.search.race import Race
from automl.search.standings import Standings
from automl.task.task import Judge
from automl.trial.candidate import Candidate
from automl.trial.fit import FoldFit, Job
from automl.workers.bench import Bench
from automl.workers.crew import CUT_SHORT, Crew, Ticket
from automl.workers.resources import WINDOW

_UNTIMED_SECONDS = 600.0
"""What a run without a budget sizes its trials for."""
_DEAR_SHARE = 0.03
_LEAST_SHARE, _AMPLE = 0.008, 3.0
"""A trial should be worth this share of the time, or else these seconds. Hundreds of slighter ones
would keep the coordinator busy, and overfit a small table."""
_GRACE = 1.0
"""Seconds that a late fit is waited for. A new worker would take about as long to start."""
_RESTART = 2.5
_MOST_FAILURES_AT_START = 8


class Watcher(Protocol):
    def trial_ended(self, record: Record, standings: Standings) -> None: ...


@dataclass
class Limits:
    clock: Clock
    trials: int | None
    reserve: Callable[[Sequence[Candidate], Sequence[float]], float]
    """The seconds that finishing will take with these members and weights."""
    row_seconds: float | None = None
    """The most that a trial may take to predict one row."""


class Search:
    def __init__(
        self, ledger: Ledger, judge: Judge, crew: Crew, limits: Limits, watcher: Watcher
    ) -> None:
        self._ledger, self._costs, self._judge = ledger, ledger.sampler.costs, judge
        self._crew, self._limits, self._watcher = crew, limits, watcher
        self._clock, self._timed = limits.clock, limits.clock.budget is not None
        self._folds = len(judge.fold_rows)
        self._races: list[Race] = []
        self._unabsorbed: dict[int, tuple[Record, Candidate | None]] = {}
        self._first_number = ledger.next_number
        self._total = len(crew) * max(self._clock.left, 1) if self._timed else _UNTIMED_SECONDS
        self._failures = 0
        self._out_of_ideas = False
        self.standings, self._reserve = Standings(), 0.0
        self._adopt(Standings.of(judge, ledger.candidates))

    def run(self) -> Standings:
        """May be called again, if finishing has left time over."""
        self._out_of_ideas = False
        self._set_reserve()
        while not self._is_over():
            for slot in self._crew.free_slots():
                self._feed(slot)
            if not self._crew.busy:
                break
            self._crew.collect()
        self._wind_down()
        self._absorb(math.inf)
        return self.standings

    @property
    def _end(self) -> float:
        """When the search must stop. With no model yet it goes on: late is better than nothing."""
        return self._clock.deadline - self._reserve if self.standings.candidates else math.inf

    def _adopt(self, standings: Standings) -> None:
        self.standings = standings
        self._ledger.discard(standings.dropped)
        self._set_reserve()

    def _set_reserve(self) -> None:
        members, weights = self.standings.members, self.standings.weights
        self._reserve = self._limits.reserve(members, [weights[each.number] for each in members])

    def _is_over(self) -> bool:
        hopeless = not self.standings.candidates and self._failures >= _MOST_FAILURES_AT_START
        return self._clock.interrupted or hopeless or time.time() > self._end

    def _wind_down(self) -> None:
        """Fits that watch the deadline end by themselves, and keep their worker's cache."""
        patience = time.time() + _GRACE
        for race in self._races:
            race.waiting.clear()
        while self._crew.busy and time.time() < patience:
            self._crew.collect(0.05)
        self._crew.abandon()
        for race in list(self._races):
            self._fail(race, CUT_SHORT)

    def _feed(self, slot: int) -> None:
        warm = self._crew.warm_folds[slot]
        if job := self._next_fold(warm):
            self._launch(slot, *job)
        elif race := self._start(warm):
            self._launch(slot, race, race.waiting[0])

    def _next_fold(self, warm: set[int | None]) -> tuple[Race, int] | None:
        """Of a trial under way: a fold whose blocks this worker holds, else one that none does."""
        ready = filter(self._may_go_on, self._races)
        jobs = [
            (race, fold) for race in ready for fold in race.waiting[: None if self._timed else 1]
        ]
        held = set().union(*self._crew.warm_folds.values())
        return min(
            jobs, key=lambda job: 0 if job[1] in warm else 1 + (job[1] in held), default=None
        )

    def _may_go_on(self, race: Race) -> bool:
        """The probe runs alone. So does every fold, where the order of results must be fixed."""
        return bool(race.waiting) and not (race.running and not (self._timed and race.fits))

    def _start(self, warm: set[int | None]) -> Race | None:
        number, limit = self._ledger.next_number, self._limits.trials
        if self._out_of_ideas or (limit and number - self._first_number >= limit):
            return None
        if not self._timed:
            if any(race.record.number <= number - WINDOW for race in self._races):
                return None
            self._absorb(number - WINDOW)
        is_first = not (self.standings.candidates or self._races)
        proposal = self._ledger.sampler.propose(number, self.standings, self._purse(), is_first)
        if proposal is None and not self._timed and not self._races and self._unabsorbed:
            self._absorb(math.inf)
            return self._start(warm)
        if proposal is None:
            self._out_of_ideas = bool(self._races)
            return None
        race = Race(
            self._ledger.open(proposal.record),
            proposal,
            self._judge,
            self._first_fold(number, warm),
            self._costs.fold(proposal.recipe),
        )
        race.standings = None if self._timed else self.standings
        self._races.append(race)
        return race

    def _first_fold(self, number: int, warm: set[int | None]) -> int:
        """It changes from trial to trial, so that no one fold decides what is pruned."""
        if self._judge.task.folds.forward:
            return self._folds - 1
        choices = sorted(fold for fold in warm if fold is not None) if self._timed else []
        return choices[number % len(choices)] if choices else number % self._folds

    def _purse(self) -> Purse:
        if not self._timed:
            done = (self._ledger.next_number - self._first_number) / (self._limits.trials or 1)
            return Purse(self._total, self._total, done)
        progress = self._clock.elapsed / (self._clock.budget or 1)
        # A more thorough trial is slower to predict.
        least = min(_LEAST_SHARE * self._total, _AMPLE) if self._limits.row_seconds is None else 0
        return Purse(self._total, self._room(), progress, least)

    def _room(self, besides: Race | None = None) -> float:
        """The seconds of one core that a trial can have, when its first fold runs alone."""
        left = self._clock.left - self._reserve
        owed = self._crew.backlog() + sum(
            len(r.waiting) * r.seconds for r in self._races if r is not besides
        )
        turns = 1 + math.ceil((self._folds - 1) / len(self._crew))
        return 0.9 * min(left * len(self._crew) - owed, left * self._folds / turns)

    def _launch(self, slot: int, race: Race, fold: int) -> None:
        race.waiting.remove(fold)
        race.running += 1
        job = Job(race.recipe, fold, times_one_row=self._limits.row_seconds is not None)
        job.is_outsized = self._costs.is_outsized(race.recipe)
        ticket = Ticket(
            Bench.fit,
            (job,),
            partial(self._take, race, fold),
            partial(self._fail, race),
            race.seconds,
            fold=fold,
        )
        if self._timed:
            job.probe_seconds, job.deadline = race.allowance, self._end
            ticket.limit = self._time_limit(race)
        self._crew.give(slot, ticket)

    def _time_limit(self, race: Race) -> float:
        """Generous, except near the end: a worker that is killed must restart before the finish."""
        least = max(2 * race.seconds, 0 if race.fits else 1.2 * race.allowance) + 2
        generous = max(10.0, 4 * race.seconds, 0.1 * self._total / len(self._crew))
        return max(least, min(generous, self._end - _RESTART - time.time()))

    def _take(self, race: Race, fold: int, fit: FoldFit) -> None:
        race.running -= 1
        self._out_of_ideas = False
        if race not in self._races:
            return
        race.add(fold, fit)
        race.record.rounds, rows, predictions = race.best_stage()
        score = self._judge.score(fit.predictions[race.record.rounds], self._judge.fold_rows[fold])
        if math.isfinite(score):
            race.last_score = score
            self._ledger.report(race.trial, fold, score)
        if race.is_complete:
            self._complete(race)
        elif self._is_too_slow_to_predict(fit):
            self._fail(race, TOO_SLOW_TO_PREDICT)
        # Once every fold has been handed out, pruning would save nothing.
        elif race.prunable and race.waiting and self._should_prune(race, rows, predictions):
            self._close(race, TrialState.PRUNED)
        elif self._timed and len(race.fits) == 1 and race.waiting:
            self._fit_into_time(race)

    def _should_prune(self, race: Race, rows: Array, predictions: Array) -> bool:
        record, standings = race.record, race.standings or self.standings
        per_fold = race.seconds if self._timed else self._costs.fold(race.recipe)
        is_dear = per_fold * self._folds > _DEAR_SHARE * self._total
        if not self._ledger.pruner.weigh(
            record.number, record.family, rows, predictions, standings, is_dear
        ):
            return False
        if rival := standings.champions.get(record.family):
            ours, theirs = (
                self._judge.mean_loss(p, rows) for p in (predictions, rival.predictions[rows])
            )
            record.loss = rival.loss + max(0, ours - theirs)
        return race.trial.should_prune()

    def _is_too_slow_to_predict(self, fit: FoldFit) -> bool:
        """Until some trial is quick enough, one that is the quickest so far goes on."""
        if self._limits.row_seconds is None:
            return False
        timed = filter(None, (each.row_seconds for each in self.standings.candidates))
        quickest = min(timed, default=math.inf)
        return fit.timing.one_row > max(self._limits.row_seconds, quickest)

    def _fit_into_time(self, race: Race) -> None:
        """The probe has shown what a fold costs. Shorten the trial, or give it up, if need be."""
        spare = self._room(besides=race) / 0.9 / len(race.waiting) - race.record.feature_seconds / 2
        share = spare / race.record.learner_seconds
        if (
            share < 1
            and not race.shorten(max(share, 0.4))
            and share < 0.8
            and self.standings.candidates
        ):
            self._fail(race, TOO_SLOW)

    def _complete(self, race: Race) -> None:
        candidate = race.candidate()
        if not np.isfinite([candidate.score, candidate.loss]).all():
            self._fail(race, f"the metric gave {candidate.score}")
            return
        race.record.score, race.record.loss = candidate.score, candidate.loss
        self._ledger.files.save(candidate, race.pipelines(candidate.recipe.rounds))
        self._close(race, TrialState.COMPLETE, candidate)
        memory.give_back()

    def _fail(self, race: Race, cause: str) -> None:
        self._out_of_ideas = False
        if race in self._races:
            self._failures += 1
            # A signal to the whole process group may take a worker with it.
            race.record.cause = CUT_SHORT if self._clock.interrupted else cause
            self._close(race, TrialState.FAIL)

    def _close(self, race: Race, state: TrialState, candidate: Candidate | None = None) -> None:
        self._races.remove(race)
        race.record.state = state
        self._ledger.close(race.trial, race.record, race.last_score)
        self._unabsorbed[race.record.number] = (race.record, candidate)
        if self._timed:
            self._absorb(math.inf)

    def _absorb(self, up_to: float) -> None:
        """Let finished trials count in the standings and for the sampler, in order of number."""
        for number in sorted(each for each in self._unabsorbed if each <= up_to):
            record, candidate = self._unabsorbed.pop(number)
            if candidate is not None:
                before = self.standings.loss
                self._adopt(self.standings.joined_by(self._judge, candidate))
                if before and self.standings.loss is not None:
                    record.gain = (before - self.standings.loss) / abs(before)
            self._ledger.sampler.learn(record)
            self._watcher.trial_ended(record, self.standings)
