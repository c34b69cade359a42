"""The pipelines that the final model is made of, and their predictions for the test rows."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from automl.arrays import Array
from automl.clock import Clock
from automl.ensemble.combine import Selection
from automl.errors import AutoMLError
from automl.finish.incumbent import Incumbent
from automl.finish.orders import GROWTHS, Order, OrderBook
from automl.session import Session
from automl.task.folds import ALL_ROWS
from automl.trial.candidate import Candidate
from automl.trial.fit import Job
from automl.trial.pipeline import PackedPipeline
from automl.workers.bench import Bench, Export, Wanted
from automl.workers.crew import Ticket

_MOST_RESERVED = 0.35
_CHEAP_REFITS = 0.08
"""Where the one fold has trained on nearly all rows, refits may take this share, or are skipped."""
_REFIT_WEIGHT = 2
"""A refit counts for this many fold models in its member's average."""
_LEAST_SPARE, _SPARE_SHARE = 0.7, 0.05
_LENIENCE = 0.8
"""Seconds past the deadline that are better spent than a member lost."""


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
        self._task, self._judge, self._crew = session.plan.task, session.judge, session.crew
        self._clock, self._files, self.wanted = clock, session.ledger.files, wanted
        self._unseen_rows = sum(len(each.table) for each in session.plan.unseen.values())
        self._refits = incumbent.refits if incumbent else {}
        self._costs = session.ledger.sampler.costs
        self._book = OrderBook(
            self._task,
            self._unseen_rows + len(wanted.variations or ()),
            self._refits,
            self._costs.most_share,
            lean,
        )
        self._queue: list[Order] = []
        self._given: set[tuple[int, int]] = set()
        self._owed: set[tuple[int, int]] = set()
        """Orders of the saved model's members. Giving those up would make the study worse."""
        self._done: list[Piece] = []
        self._failures: list[str] = []
        self._cold_start = 0.0
        """The most that a fold's features have taken: what they take with nothing cached."""
        self._selecting: float | None = None
        self._spare: float | None = None
        """The seconds that were left after the last delivery."""
        self._growth, self._timed_out = 1.0, False
        self.warnings: list[str] = []

    def reserve(self, members: Sequence[Candidate], weights: Sequence[float]) -> float:
        """The seconds to keep back from the search."""
        if members and self._selecting is None:
            self._selecting = Selection.seconds(self._judge, members[0].predictions)
        if self._spare is not None:
            return max(self._selecting or 0, _MOST_RESERVED * self._spare) + self._closing_seconds()
        self._cold_start = max([self._cold_start, *(each.feature_seconds for each in members)])
        wanted = self._span(self._book.orders(members, weights, GROWTHS[0])) + self._cold_start / 2
        least = self._span([self._book.instead_of_refit(each)[0] for each in members])
        budget = self._clock.budget or 0
        if self._task.folds.is_one_sample and wanted > _CHEAP_REFITS * budget:
            wanted = 0
        most = _MOST_RESERVED * budget
        working = 1.1 * max(min(least, 2 * most), min(wanted, most))
        return (self._selecting or 0) + working + self._closing_seconds()

    def deliver(self, selection: Selection) -> None:
        """Gets the pieces, and narrows the selection to the members that have any."""
        delivered = self._make_pieces(selection)
        if not delivered:
            raise AutoMLError(f"No member could be saved: {self._failures[0]}. Try `automl blend`.")
        if len(delivered) < len(selection.members):
            kept = f"{len(delivered)} of {len(selection.members)} members"
            cause = self._failures[-1] if self._failures else "no time was left"
            self.warnings.append(f"only {kept} were saved ({cause}); `automl blend` saves all")
            selection.keep(delivered)

    def deliver_whole(self, selection: Selection) -> bool:
        """For a later selection, which needs only the pieces not yet made, but all its members."""
        orders = self._book.orders(selection.members, selection.weights, self._growth)
        missing = [order for order in orders if order.key not in self._given]
        if self._clock.interrupted or self._span(missing) > self._time_left():
            return False
        if is_whole := len(self._make_pieces(selection)) == len(selection.members):
            self.warnings.clear()
        return is_whole

    def _make_pieces(self, selection: Selection) -> set[int]:
        """Returns the trials that have any."""
        with ThreadPoolExecutor(1) as aside:
            # Worked out meanwhile, and remembered by the selection.
            combining = aside.submit(selection.ensemble)
            self._collect(selection)
            combining.result()
        delivered = {piece.member.number for piece in self.pieces(selection)}
        for number in delivered:
            _share_out([piece for piece in self._done if piece.member.number == number])
        return delivered

    def lends_spare_time(self) -> bool:
        """After a delivery: whether so much is left that the search should have most of it."""
        if not self._clock.budget or self._clock.interrupted or self._timed_out:
            return False
        self._spare = self._time_left()
        return self._spare > max(_LEAST_SPARE, _SPARE_SHARE * self._clock.budget)

    def pieces(self, selection: Selection) -> list[Piece]:
        """Fold by fold, so that a predictor holds one fold's shared features at a time."""
        own = [piece for piece in self._done if piece.member in selection.members]
        return sorted(own, key=lambda piece: (piece.fold, piece.member.number))

    def _collect(self, selection: Selection) -> None:
        """Gets at least one piece, however late, unless all fail."""
        predicting = self._book.predicting_seconds(selection.members[0])
        if self._clock.interrupted and not self._done and predicting > self._clock.left / 2:
            self.wanted, self._unseen_rows, self._book.predicted_rows = Wanted([]), 0, 0
            self.warnings.append("there was no time to predict the test file; `automl blend` will")
        self._queue = self._largest_orders(selection)
        self._owed = {order.key for order in self._queue if order.member.number in self._refits}
        self._owed -= self._given
        self._feed()
        while self._crew.busy and (self._owed or not self._done or self._time_left() > -_LENIENCE):
            self._crew.collect(0.05)
            self._feed()
        self._timed_out = self._crew.busy
        self._crew.abandon(restart=False)

    def _largest_orders(self, selection: Selection) -> list[Order]:
        for growth in GROWTHS if self._spare is None else [self._growth]:
            orders = self._book.orders(selection.members, selection.weights, growth)
            if self._span(orders) + self._cold_start * growth / 2 < 0.9 * self._time_left():
                break
        self._growth = growth
        return orders

    def _span(self, orders: Sequence[Order]) -> float:
        """The seconds that the workers need for them together."""
        seconds = [order.seconds for order in orders]
        return max([sum(seconds) / len(self._crew), *seconds])

    def _closing_seconds(self) -> float:
        """For what the coordinator does alone: writing the files, and exiting."""
        cells = (len(self._judge.truth) + self._unseen_rows) * self._task.outputs
        # A lean model is also loaded and timed here.
        return 0.6 + 3e-7 * cells + 2.0 * self._book.lean

    def _time_left(self) -> float:
        return self._clock.left - self._closing_seconds()

    def _feed(self) -> None:
        for slot in self._crew.free_slots():
            if order := self._next_order():
                self._given.add(order.key)
                self._crew.give(slot, self._ticket(order))

    def _next_order(self) -> Order | None:
        while self._queue:
            order, is_first = self._queue.pop(0), not (self._done or self._crew.busy)
            if order.key in self._given:
                continue
            if order.key in self._owed:
                return order
            if order.is_refit and not self._has_time_to_refit(order):
                self._fall_back(order.member)
            elif is_first or order.seconds < self._time_left() + _LENIENCE:
                return order
        return None

    def _has_time_to_refit(self, order: Order) -> bool:
        """Members that wait behind it must still get a fold model each."""
        others = sum(
            self._book.predicting_seconds(each.member) for each in self._queue if each.is_refit
        )
        return order.seconds + others / len(self._crew) < self._time_left()

    def _fall_back(self, member: Candidate) -> None:
        first, *others = self._book.instead_of_refit(member)
        self._queue = [first, *self._queue, *others]

    def _ticket(self, order: Order) -> Ticket:
        member = order.member
        ticket = partial(
            Ticket,
            done=partial(self._take, order),
            failed=partial(self._fail, order),
            seconds=order.seconds,
        )
        if not order.is_refit:
            stored = self._files.pipeline(member.number, order.fold)
            return ticket(Bench.export, (stored, member.recipe.rounds, self.wanted))
        if member.number in self._refits:
            return ticket(Bench.export, (self._refits[member.number], None, self.wanted))
        job = Job(order.refit_recipe(), ALL_ROWS, deadline=time.time() + self._time_left())
        job.is_outsized = self._costs.is_outsized(job.recipe)
        return ticket(Bench.refit, (job, self.wanted))

    def _take(self, order: Order, export: Export) -> None:
        self._owed.discard(order.key)
        self._done.append(Piece(order.member, order.fold, export.pipeline, export.predictions))

    def _fail(self, order: Order, cause: str) -> None:
        self._owed.discard(order.key)
        self._failures.append(cause)
        if order.is_refit:
            self._fall_back(order.member)


def _share_out(pieces: Sequence[Piece]) -> None:
    """A fold model counts for less still if it saw only a share of its rows."""
    refit = _REFIT_WEIGHT / pieces[0].member.recipe.share
    weights = [refit if piece.fold == ALL_ROWS else 1 for piece in pieces]
    for piece, weight in zip(pieces, weights, strict=True):
        piece.share = weight / sum(weights)
