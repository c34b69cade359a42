"""Hands jobs to workers and collects what comes of them, crashes and overruns included."""

import math
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from dataclasses import dataclass, field
from typing import Any

from automl.models.stages import CutShortError
from automl.workers.protocol import Workers

CUT_SHORT = "cut short by the end of the run"

_SHORT_JOB = 0.3
_POLL = 0.2


@dataclass
class Ticket:
    method: Callable[..., Any]
    arguments: tuple[Any, ...]
    done: Callable[[Any], None]
    failed: Callable[[str], None]
    """Takes the cause."""
    seconds: float
    """Expected."""
    limit: float = math.inf
    """Seconds after which the worker is killed."""
    fold: int | None = None
    started: float = 0.0
    future: Future[Any] = field(default_factory=Future)


class Crew:
    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self._queues: dict[int, deque[Ticket]] = defaultdict(deque)
        self.warm_folds: dict[int, set[int | None]] = defaultdict(set)
        """The folds whose blocks each worker has cached."""

    def __len__(self) -> int:
        return len(self._workers.slots())

    @property
    def busy(self) -> bool:
        return any(self._queues.values())

    def backlog(self) -> float:
        """The seconds of work handed out and not yet done."""
        now = time.time()
        return sum(
            max(0.0, sum(ticket.seconds for ticket in queue) - (now - queue[0].started))
            for queue in self._queues.values()
            if queue
        )

    def free_slots(self) -> Iterator[int]:
        """Idle workers; then those on a short job, so that they need not wait for their next."""
        for depth in (0, 1, 2):
            for slot in self._workers.slots():
                queue = self._queues[slot]
                if len(queue) == depth and sum(ticket.seconds for ticket in queue) < _SHORT_JOB:
                    yield slot

    def give(self, slot: int, ticket: Ticket) -> None:
        try:
            ticket.future = self._workers.submit(slot, ticket.method, *ticket.arguments)
        except BrokenExecutor as error:
            ticket.future = Future()
            ticket.future.set_exception(error)
        ticket.started = time.time()
        self._queues[slot].append(ticket)
        self.warm_folds[slot].add(ticket.fold)

    def collect(self, timeout: float = _POLL) -> None:
        """Wait briefly for a job to end, and call back for all that have."""
        firsts = [queue[0].future for queue in self._queues.values() if queue]
        wait(firsts, timeout, FIRST_COMPLETED)
        present = set(self._workers.slots())
        for slot, queue in [*self._queues.items()]:
            while queue and queue[0].future.done():
                self._settle(slot)
            if slot not in present:
                self._hand_on(slot)
            elif queue and time.time() - queue[0].started > queue[0].limit:
                self._replace(slot, f"ran past its limit of {queue[0].limit:.0f} s")

    def abandon(self, restart: bool = True) -> None:
        """Fail every job still out. Without `restart`, the workers are of no more use."""
        for slot, queue in self._queues.items():
            tickets = list(queue)
            queue.clear()
            if tickets and restart:
                self._restart(slot)
            for ticket in tickets:
                ticket.failed(CUT_SHORT)

    def _settle(self, slot: int) -> None:
        queue = self._queues[slot]
        error = queue[0].future.exception()
        if isinstance(error, BrokenExecutor):
            self._replace(slot, "the worker died: it crashed, or ran out of memory")
            return
        ticket = queue.popleft()
        if queue:
            queue[0].started = time.time()
        if error is None:
            ticket.done(ticket.future.result())
        elif isinstance(error, CutShortError):
            ticket.failed(CUT_SHORT)
        else:
            ticket.failed(f"{type(error).__name__}: {str(error).strip()[:300]}")

    def _hand_on(self, slot: int) -> None:
        """A worker that has left the cluster is not its jobs' fault, so others run them."""
        self.warm_folds.pop(slot, None)
        for ticket in self._queues.pop(slot):
            self.give(min(self._workers.slots(), key=lambda s: len(self._queues[s])), ticket)

    def _replace(self, slot: int, cause: str) -> None:
        culprit, *innocent = self._queues[slot]
        self._queues[slot].clear()
        self._restart(slot)
        for ticket in innocent:
            self.give(slot, ticket)
        culprit.failed(cause)

    def _restart(self, slot: int) -> None:
        self._workers.restart(slot)
        self.warm_folds[slot].clear()
