"""How long a model that improves in rounds is trained.

No fold stops on its own score. A trial's first fold is a probe that sets how far all its folds
run; each reports its predictions at shared checkpoints; and the trial takes the one checkpoint
that is best over all folds. That count is then part of the recipe.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from automl.arrays import Array
from automl.features.matrix import Matrix

_GROWTH = 1.13
_FEW_ROWS = 2000
_FEWEST_PACES = 1.5
"""A model of fewer rounds is of no use, however little time it took."""
_KEPT_SPAN = 5
_KEPT_CELLS = 4_000_000


class CutShortError(Exception):
    """The deadline came before the fit ended."""


def check_deadline(deadline: float) -> None:
    if time.time() > deadline:
        raise CutShortError


def checkpoints(pace: float, last: int) -> list[int]:
    """Rounds that grow by a fixed ratio, ending at `last`."""
    rounds = [max(1, round(pace / 3))]
    while rounds[-1] < last:
        rounds.append(math.ceil(max(rounds[-1] * _GROWTH, rounds[-1] + pace / 5)))
    return [*rounds[:-1], last]


@dataclass
class Probe:
    """Decides when more rounds no longer pay. It alone sees validation labels."""

    loss: Callable[[Array], float]
    labels: Array
    """On the learner's scale, for a library that must score its own rounds."""
    pace: float
    stop_at: float = math.inf
    """The time by which the probe must have ended."""
    losses: dict[int, float] = field(default_factory=dict)
    hurried: bool = False
    """Whether the time stopped it while it was still improving."""
    _best: int = 0
    _last_time: float | None = None

    def goes_on(self, rounds: int, loss: float) -> bool:
        # Small validation sets are noisy, so they get more patience and no threshold.
        small = len(self.labels) < _FEW_ROWS
        self.losses[rounds] = loss
        if not self._best or self.losses[self._best] - loss > (0 if small else 2e-4 * abs(loss)):
            self._best = rounds
        patience = (
            max(0.6 * self._best, 2 * self.pace) if small else max(0.2 * self._best, self.pace / 2)
        )
        previous, self._last_time = self._last_time, time.time()
        next_step = _GROWTH * (self._last_time - (previous or self._last_time))
        is_late = (
            self._last_time + next_step >= self.stop_at and rounds >= _FEWEST_PACES * self.pace
        )
        self.hurried = is_late and rounds == self._best
        return rounds < self._best + patience and not is_late

    def enough(self) -> int:
        """How far the trial's other folds should run."""
        small = len(self.labels) < _FEW_ROWS
        wanted = 1.25 * self._best + self.pace if small else self._best + 1
        return min((each for each in self.losses if each >= wanted), default=max(self.losses))


@dataclass
class Stages:
    valid: Matrix
    checkpoints: list[int]
    probe: Probe | None = None
    deadline: float = math.inf
    predictions: dict[int, Array] = field(default_factory=dict)
    predict_seconds: float = 0.0
    """What one prediction of the validation rows takes, with all the rounds so far."""
    adds_up: bool = False
    """Set by a learner whose every prediction covers only the rounds since its last."""

    @property
    def last(self) -> int:
        return self.checkpoints[-1]

    def after(self, rounds: int, predict: Callable[[], Array]) -> bool:
        """Call after each round. Returns whether to train another."""
        self.check_deadline()
        if self.wants(rounds):
            self.keep(rounds, predict)
            if self.probe and not self.probe.goes_on(
                rounds, self.probe.loss(self.predictions[rounds])
            ):
                return False
        return rounds < self.last

    def is_late(self) -> bool:
        return time.time() > self.deadline

    def check_deadline(self) -> None:
        check_deadline(self.deadline)

    def wants(self, rounds: int) -> bool:
        near_end = self.probe is not None or rounds * _KEPT_SPAN >= self.last
        return near_end and len(self.valid) > 0 and rounds in self.checkpoints

    def keep(self, rounds: int, predict: Callable[[], Array]) -> None:
        started = time.perf_counter()
        latest = self.predictions[rounds] = predict()
        self.predict_seconds = time.perf_counter() - started + self.adds_up * self.predict_seconds
        while len(self.predictions) > max(4, _KEPT_CELLS // latest.size):
            del self.predictions[min(self.predictions)]
