"""The deadline of a run."""

import math
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import current_thread, main_thread

_AFTER_INTERRUPT = 7.0


class Clock:
    """Times are seconds since 1970, so that workers can read them too."""

    def __init__(self, budget: float | None, started: float | None = None) -> None:
        self.started = time.time() if started is None else started
        self.budget = budget
        self.deadline = self.started + (budget or math.inf)
        self._interrupted_at = math.inf

    @property
    def interrupted(self) -> bool:
        return self._interrupted_at < math.inf

    @property
    def elapsed(self) -> float:
        return time.time() - self.started

    @property
    def left(self) -> float:
        return self.deadline - time.time()

    def interrupt(self) -> None:
        """Stop searching now, and leave a few seconds to save the best model so far."""
        self._interrupted_at = min(self._interrupted_at, time.time())
        self.deadline = min(self.deadline, time.time() + _AFTER_INTERRUPT)

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """Meanwhile, Ctrl-C and SIGTERM interrupt this clock. A second one ends the run at once."""

        def handle(*_: object) -> None:
            if time.time() > self._interrupted_at + 1:
                raise KeyboardInterrupt
            self.interrupt()

        signals = (signal.SIGINT, signal.SIGTERM) if current_thread() is main_thread() else ()
        earlier = {number: signal.signal(number, handle) for number in signals}
        try:
            yield
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)
