"""After the search: refit the members, cut their models to size, and predict the test rows."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

from automl.arrays import Array
from automl.clock import Clock
from automl.ensemble.combine import Ensemble, Selection
from automl.errors import AutoMLError
from automl.store.trials import TrialFiles
from automl.task.folds import ALL_ROWS
from automl.task.task import Task
from automl.trial.candidate import Candidate
from automl.trial.fit import Job
from automl.trial.pipeline import PackedPipeline
from automl.workers.bench import Bench, Export
from automl.workers.crew import Crew, Ticket

_MOST_RESERVED = 0.3
_REFIT_SHARE = 0.4
"""Of a member's prediction; its fold models share the rest."""
_REFIT_ROUNDS = 1.1
_BYTES_A_SECOND = 2e7
_ENCODING_SECONDS_A_CELL = 1.5e-7


@dataclass
class Order:
    """One pipeline of a member that the model could use: a fold's, or one fitted on all rows."""

    member: Candidate
    fold: int
    seconds: float


@dataclass
class Piece:
    """An order, delivered."""

    member: Candidate
    fold: int
    pipeline: PackedPipeline
    test_predictions: Array | None
    share: float = 0.0
    """Of the member's prediction."""


class Finisher:
    """The model is made of as many pieces as the time allows, the most valuable first."""

    def __init__(
        self, task: Task, test_rows: int, crew: Crew, clock: Clock, files: TrialFiles
    ) -> None:
        self._task, self._crew, self._clock, self._files = task, crew, clock, files
        self.test_rows = test_rows
        self._queue: list[Order] = []
        self._done: list[Piece] = []
        self._failures: list[str] = []

    def closing_seconds(self) -> float:
        """For what the coordinator does alone: the estimate, and writing the files."""
        cells = (len(self._task.table) + self.test_rows) * self._task.outputs
        return 0.5 + 2e-6 * cells

    def reserve(self, members: Sequence[Candidate]) -> float:
        """The seconds to keep back from the search."""
        orders = self._orders(members)
        needed = sum(order.seconds for order in orders[: len(members)]) / len(self._crew)
        longest = max((order.seconds for order in orders), default=0)
        wanted = max(longest, sum(order.seconds for order in orders) / len(self._crew))
        most = _MOST_RESERVED * (self._clock.budget or 0)
        return self.closing_seconds() + 0.3 + 1.1 * max(min(needed, 2 * most), min(wanted, most))

    def finish(self, selection: Selection) -> tuple[Ensemble, list[Piece]]:
        """The ensemble of those members that got a piece, and the pieces, fold by fold."""
        with ThreadPoolExecutor(1) as aside:
            combining = aside.submit(selection.ensemble)
            self._deliver(selection.members)
            ensemble = combining.result()
        if not self._done:
            raise AutoMLError(f"No member could be saved: {self._failures[0]}. Try `automl blend`.")
        delivered = {piece.member.number for piece in self._done}
        if len(delivered) < len(selection.members):
            selection.keep(delivered)
            ensemble = selection.ensemble()
        for number in delivered:
            own = [piece for piece in self._done if piece.member.number == number]
            for piece, share in zip(own, self._shares(own), strict=True):
                piece.share = share
        used = [piece for piece in self._done if piece.share]
        return ensemble, sorted(used, key=lambda piece: (piece.fold, piece.member.number))

    def _deliver(self, members: Sequence[Candidate]) -> None:
        """Gets at least one piece, however late, unless all fail."""
        self._queue = self._orders(members)
        if self._clock.interrupted and self._queue[0].seconds > self._clock.left / 2:
            self.test_rows = 0
            self._queue = self._orders(members)
        self._feed()
        while self._crew.busy and not (self._done and self._time_left() < -0.3):
            self._crew.collect(0.05)
            self._feed()
        self._crew.abandon(restart=False)

    def _time_left(self) -> float:
        return self._clock.left - self.closing_seconds()

    def _orders(self, members: Sequence[Candidate]) -> list[Order]:
        """First one piece for each member, then the refits, then the other folds."""
        folds = self._task.folds
        stored = [folds.count - 1] if folds.forward else range(folds.count)
        by_fold = [[self._order(member, fold) for member in members] for fold in stored]
        refits = (
            []
            if self._clock.interrupted and not folds.forward
            else [self._order(m, ALL_ROWS) for m in members]
        )
        return [*by_fold[0], *refits, *(order for orders in by_fold[1:] for order in orders)]

    def _order(self, member: Candidate, fold: int) -> Order:
        encoding = _ENCODING_SECONDS_A_CELL * len(self._task.profiles)
        seconds = (
            0.005
            + member.size / _BYTES_A_SECOND
            + self.test_rows * (member.predict_seconds + encoding)
        )
        if fold == ALL_ROWS:
            growth = 1.5 if self._task.folds.forward else 1.25
            seconds += (
                growth * _REFIT_ROUNDS * member.fit_seconds
                + 2 * encoding * len(self._task.table) * member.share
            )
        return Order(member, fold, seconds)

    def _feed(self) -> None:
        for slot in self._crew.free_slots():
            if self._done or self._crew.busy:
                self._queue = [order for order in self._queue if order.seconds < self._time_left()]
            if self._queue:
                self._crew.give(slot, self._ticket(self._queue.pop(0)))

    def _ticket(self, order: Order) -> Ticket:
        member, predict = order.member, self.test_rows > 0
        ticket = partial(
            Ticket,
            done=partial(self._take, order),
            failed=self._failures.append,
            seconds=order.seconds,
        )
        if order.fold != ALL_ROWS:
            pipeline = self._files.pipeline(member.number, order.fold)
            return ticket(Bench.export, (pipeline, member.recipe.rounds, predict))
        rounds = member.recipe.rounds and round(member.recipe.rounds * _REFIT_ROUNDS)
        job = Job(
            replace(member.recipe, rounds=rounds),
            ALL_ROWS,
            self._task.seed + member.number,
            member.share,
        )
        job.deadline = time.time() + self._time_left()
        return ticket(Bench.refit, (job, predict))

    def _take(self, order: Order, export: Export) -> None:
        self._done.append(Piece(order.member, order.fold, export.pipeline, export.test_predictions))

    def _shares(self, pieces: Sequence[Piece]) -> list[float]:
        """How one member's finished pieces are averaged."""
        folds = sum(piece.fold != ALL_ROWS for piece in pieces)
        if folds == len(pieces):
            return [1 / folds] * folds
        # A forward fold has not seen the latest rows, so the refit replaces it.
        refit = 1.0 if self._task.folds.forward else max(_REFIT_SHARE, 1 - 0.3 * folds)
        return [refit if piece.fold == ALL_ROWS else (1 - refit) / folds for piece in pieces]
