"""The pipelines that the final model is made of, and their predictions for the test rows."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

from automl.arrays import Array
from automl.clock import Clock
from automl.ensemble.combine import Selection
from automl.errors import AutoMLError
from automl.finish.incumbent import Incumbent
from automl.session import Session
from automl.task.folds import ALL_ROWS
from automl.trial.candidate import Candidate
from automl.trial.fit import Job
from automl.trial.pipeline import PackedPipeline
from automl.workers.bench import Bench, Export, Wanted
from automl.workers.crew import Ticket

_MOST_RESERVED = 0.35
_REFIT_ROUNDS = 1.1
_GROWTHS = (16, 11, 8, 5.6, 4, 2.8, 2, 1.4, 1)
_ROUNDS_BY_ROWS = 0.25
"""Rounds grow with the rows to this power."""
_REFIT_WEIGHT = 2
"""A refit counts for this many fold models in its member's average."""
_FOLDS_BY_WEIGHT = 4
"""Fold models steady a member, but each costs as much to predict with as the refit does. With
one for each quarter of weight, the test error is that of keeping them all."""
_FOLDS_WITHOUT_REFIT = 3
_LENIENCE = 0.8
"""Seconds past the deadline that are better spent than a member lost."""
_BYTES_A_SECOND = 2e7
_ENCODING_SECONDS_A_CELL = 1.5e-7


@dataclass
class Order:
    """One pipeline of a member that the model could use: a fold's, or one fitted on all rows."""

    member: Candidate
    fold: int
    seconds: float
    growth: float = 1.0
    """For a refit: how many times the member's share of the rows it trains on."""


@dataclass
class Piece:
    """An order, delivered."""

    member: Candidate
    fold: int
    pipeline: PackedPipeline
    predictions: dict[str, Array]
    share: float = 0.0
    """Of the member's prediction."""


class Finisher:
    """The model is made of as many pieces as the time allows, the most valuable first."""

    def __init__(
        self,
        session: Session,
        clock: Clock,
        wanted: Wanted,
        incumbent: Incumbent | None,
        lean: bool,
    ) -> None:
        """A `lean` model has one piece for each member."""
        self._task, self._judge, self._crew = session.plan.task, session.judge, session.crew
        self._clock, self._files, self._lean = clock, session.ledger.files, lean
        self.wanted = wanted
        self._unseen_rows = sum(len(each.table) for each in session.plan.unseen.values())
        self._refits = incumbent.refits if incumbent else {}
        self._queue: list[Order] = []
        self._given: set[tuple[int, int]] = set()
        self._done: list[Piece] = []
        self._saved_orders: list[Order] = []
        self._lost: set[tuple[int, int]] = set()
        self._failures: list[str] = []
        self._cold_start = 0.0
        """The most that a fold's features have taken: what they take with nothing cached."""
        self._selecting: float | None = None
        self.warnings: list[str] = []

    def reserve(self, members: Sequence[Candidate], weights: Sequence[float]) -> float:
        """The seconds to keep back from the search."""
        if members and self._selecting is None:
            self._selecting = Selection.seconds(self._judge, members[0].predictions)
        self._cold_start = max([self._cold_start, *(each.feature_seconds for each in members)])
        seconds = [order.seconds for order in self._orders(members, weights, _GROWTHS[0])]
        wanted = max([sum(seconds) / len(self._crew), *seconds]) + self._cold_start / 2
        least = sum(self._fold_orders(each, 1)[0].seconds for each in members) / len(self._crew)
        most = _MOST_RESERVED * (self._clock.budget or 0)
        working = 1.1 * max(min(least, 2 * most), min(wanted, most))
        return (self._selecting or 0) + working + self._closing_seconds()

    def deliver(self, selection: Selection) -> None:
        """Gets the pieces, and narrows the selection to the members that have any."""
        with ThreadPoolExecutor(1) as aside:
            # Worked out meanwhile, and remembered by the selection.
            combining = aside.submit(selection.ensemble)
            self._collect(selection)
            combining.result()
        if not self._done:
            raise AutoMLError(f"No member could be saved: {self._failures[0]}. Try `automl blend`.")
        delivered = {piece.member.number for piece in self._done}
        if len(delivered) < len(selection.members):
            kept = f"{len(delivered)} of {len(selection.members)} members"
            self.warnings.append(f"there was time to save only {kept}; `automl blend` saves all")
            selection.keep(delivered)
        for number in delivered:
            self._share_out([piece for piece in self._done if piece.member.number == number])

    def pieces(self, selection: Selection) -> list[Piece]:
        """Fold by fold, so that a predictor holds one fold's shared features at a time."""
        own = [piece for piece in self._done if piece.member in selection.members]
        return sorted(own, key=lambda piece: (piece.fold, piece.member.number))

    def _collect(self, selection: Selection) -> None:
        """Gets at least one piece, however late, unless all fail."""
        quickest = self._fold_orders(selection.members[0], 1)[0]
        if self._clock.interrupted and quickest.seconds > self._clock.left / 2:
            self.wanted, self._unseen_rows = Wanted([]), 0
            self.warnings.append("there was no time to predict the test file; `automl blend` will")
        self._queue = self._grown_orders(selection)
        self._saved_orders = [order for order in self._queue if self._is_saved(order)]
        self._feed()
        while self._crew.busy and not self._is_over():
            self._crew.collect(0.05)
            self._feed()
        self._crew.abandon(restart=False)

    def _is_over(self) -> bool:
        settled = {(piece.member.number, piece.fold) for piece in self._done} | self._lost
        owed = [o for o in self._saved_orders if (o.member.number, o.fold) not in settled]
        return bool(self._done) and not owed and self._time_left() < -_LENIENCE

    def _closing_seconds(self) -> float:
        """For what the coordinator does alone: writing the files, and exiting."""
        cells = (len(self._task.table) + self._unseen_rows) * self._task.outputs
        # A lean model is also loaded and timed here.
        return 0.6 + 2e-6 * cells + 2.0 * self._lean

    def _time_left(self) -> float:
        return self._clock.left - self._closing_seconds()

    def _orders(
        self, members: Sequence[Candidate], weights: Sequence[float], growth: float
    ) -> list[Order]:
        """One fold model at once, so that there is a model; then the refits; then the others."""
        refits = [self._order(member, ALL_ROWS, growth) for member in members]
        folds = [
            order
            for member, weight in zip(members, weights, strict=True)
            for order in self._fold_orders(member, round(_FOLDS_BY_WEIGHT * weight))
        ]
        if self._task.folds.forward or self._lean:
            return refits
        return [*folds[:1], *refits, *folds[1:]]

    def _grown_orders(self, selection: Selection) -> list[Order]:
        """Members that were searched on a share of the rows are refitted on as many as fit."""
        for growth in _GROWTHS:
            orders = self._orders(selection.members, selection.weights, growth)
            seconds = [order.seconds for order in orders]
            if (
                max(sum(seconds) / len(self._crew), *seconds) + self._cold_start * growth / 2
                < 0.9 * self._time_left()
            ):
                break
        return orders

    def _fold_orders(self, member: Candidate, count: int) -> list[Order]:
        folds = self._task.folds
        usable = [folds.count - 1] if folds.forward else range(folds.count)
        return [self._order(member, fold) for fold in usable[:count]]

    def _order(self, member: Candidate, fold: int, growth: float = 1.0) -> Order:
        encoding = _ENCODING_SECONDS_A_CELL * len(self._task.profiles)
        seconds = 0.005 + member.size / _BYTES_A_SECOND
        seconds += (self._unseen_rows + len(self.wanted.variations or ())) * (
            member.predict_seconds + encoding
        )
        if fold != ALL_ROWS or member.number in self._refits:
            return Order(member, fold, seconds)
        growth = min(growth, 1 / member.recipe.share)
        folds = self._task.folds
        more_rows = growth * (1.4 if folds.forward else 1 + 1 / max(1, folds.count - 1))
        fitting = _REFIT_ROUNDS * growth**_ROUNDS_BY_ROWS * member.fit_seconds
        return Order(member, fold, seconds + more_rows * (fitting + member.feature_seconds), growth)

    def _feed(self) -> None:
        for slot in self._crew.free_slots():
            if order := self._next_order():
                self._given.add((order.member.number, order.fold))
                self._crew.give(slot, self._ticket(order))

    def _next_order(self) -> Order | None:
        while self._queue:
            order = self._queue.pop(0)
            if (order.member.number, order.fold) in self._given:
                continue
            if self._is_saved(order):
                return order
            if order.fold == ALL_ROWS and not self._has_time_to_refit(order):
                self._fall_back(order.member)
            elif order.seconds < self._time_left() + _LENIENCE or not (
                self._done or self._crew.busy
            ):
                return order
        return None

    def _is_saved(self, order: Order) -> bool:
        """The saved model's members are not given up for time: that would make the study worse."""
        return order.member.number in self._refits

    def _has_time_to_refit(self, order: Order) -> bool:
        """Members that wait behind it must still get a fold model each."""
        waiting = [each.member for each in self._queue if each.fold == ALL_ROWS]
        owed = sum(self._fold_orders(member, 1)[0].seconds for member in waiting)
        return order.seconds + owed / len(self._crew) < self._time_left()

    def _fall_back(self, member: Candidate) -> None:
        first, *others = self._fold_orders(member, 1 if self._lean else _FOLDS_WITHOUT_REFIT)
        self._queue = [first, *self._queue, *others]

    def _ticket(self, order: Order) -> Ticket:
        member, wanted = order.member, self.wanted
        done, failed = partial(self._take, order), partial(self._fail, order)
        if order.fold != ALL_ROWS:
            stored = self._files.pipeline(member.number, order.fold)
            arguments = (stored, member.recipe.rounds, wanted)
            return Ticket(Bench.export, arguments, done, failed, order.seconds)
        if member.number in self._refits:
            arguments = (self._refits[member.number], None, wanted)
            return Ticket(Bench.export, arguments, done, failed, order.seconds)
        recipe = member.recipe
        rounds = recipe.rounds and round(
            recipe.rounds * _REFIT_ROUNDS * order.growth**_ROUNDS_BY_ROWS
        )
        job = Job(
            replace(recipe, rounds=rounds, share=min(1.0, recipe.share * order.growth)), ALL_ROWS
        )
        job.deadline = time.time() + self._time_left()
        return Ticket(Bench.refit, (job, wanted), done, failed, order.seconds)

    def _take(self, order: Order, export: Export) -> None:
        self._done.append(Piece(order.member, order.fold, export.pipeline, export.predictions))

    def _fail(self, order: Order, cause: str) -> None:
        self._failures.append(cause)
        self._lost.add((order.member.number, order.fold))
        if order.fold == ALL_ROWS:
            self._fall_back(order.member)

    def _share_out(self, pieces: Sequence[Piece]) -> None:
        weights = [
            _REFIT_WEIGHT / piece.member.recipe.share if piece.fold == ALL_ROWS else 1
            for piece in pieces
        ]
        for piece, weight in zip(pieces, weights, strict=True):
            piece.share = weight / sum(weights)
