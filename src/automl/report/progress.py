"""Progress: a live line on a terminal, plain lines elsewhere, and everything in run.log."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from optuna.trial import TrialState
from rich.console import Console
from rich.live import Live
from rich.text import Text

from automl.clock import Clock
from automl.report.text import duration, figure, printable
from automl.search.history import Record
from automl.search.standings import Standings

_PLAIN_EVERY = 5.0
_TIMELINE_POINTS = 200


class Progress(AbstractContextManager["Progress"]):
    def __init__(
        self, clock: Clock, quiet: bool = False, reword: Callable[[str], str] = str
    ) -> None:
        self._clock, self._reword = clock, reword
        self._console = Console(
            quiet=quiet, highlight=False, markup=False, emoji=False, soft_wrap=True
        )
        self._live: Live | None = None
        self._log: Path | None = None
        self._unlogged: list[str] = []
        self._states: Counter[str] = Counter()
        self._scores = ""
        self._last_shown = 0.0
        self.maximise = False
        self.stage = "searching"
        self.timeline: list[list[float]] = []
        """Seconds over all the study's runs, the best single score, and the ensemble's."""
        self._earlier_seconds = 0.0
        self.warnings: list[str] = []

    def __exit__(self, *_: object) -> None:
        self.stop_live()

    def log_to(self, path: Path) -> None:
        self._log = path
        self._write(
            f"Run started {time.strftime('%Y-%m-%d %H:%M:%S', time.localtime(self._clock.started))}"
        )

    def start_live(self, earlier: list[Record], timeline: list[list[float]]) -> None:
        self._states.update(record.outcome for record in earlier)
        self.timeline = list(timeline)
        self._earlier_seconds = timeline[-1][0] if timeline else 0.0
        if self._console.is_terminal and not self._console.quiet:
            self._live = Live(
                get_renderable=self._line,
                console=self._console,
                refresh_per_second=2,
                transient=True,
            )
            self._live.start()

    def stop_live(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def note(self, message: str, style: str | None = None) -> None:
        shown = printable(self._reword(message))
        if message.startswith("Warning"):
            self.warnings.append(shown.partition(": ")[2])
            style = "yellow"
        self._console.print(shown, style=style)
        self._write(message)

    def trial_ended(self, record: Record, standings: Standings) -> None:
        self._states[record.outcome] += 1
        outcome = {
            TrialState.COMPLETE: f"scored {figure(record.score)}",
            TrialState.PRUNED: f"pruned after {record.folds} folds",
        }.get(record.state, f"{record.outcome}: {record.cause}")
        trial = f"Trial {record.number} ({record.family}, {record.origin})"
        self._write(f"{trial} {outcome} in {record.seconds:.1f} s")
        if standings.score is not None and record.state == TrialState.COMPLETE:
            self._note_scores(standings, standings.score)
        pause = max(_PLAIN_EVERY, self._clock.elapsed / 20)
        if not self._live and time.time() > self._last_shown + pause:
            self._last_shown = time.time()
            self._console.print(self._line())

    def _note_scores(self, standings: Standings, ensemble: float) -> None:
        best = (max if self.maximise else min)(standings.candidates, key=lambda each: each.score)
        single = f"best single {figure(best.score)} ({best.recipe.family})"
        self._scores = f" | {single} | ensemble {figure(ensemble)}"
        self.timeline.append(
            [round(self._earlier_seconds + self._clock.elapsed, 1), best.score, ensemble]
        )
        if len(self.timeline) > _TIMELINE_POINTS:
            self.timeline = self.timeline[::2]

    def _line(self) -> Text:
        clock, states = self._clock, self._states
        timing = (
            f"{duration(max(clock.left, 0))} left"
            if clock.budget
            else f"{duration(clock.elapsed)} in"
        )
        ended = f"{states['pruned']} pruned, {states['failed']} failed"
        stage = "stopping" if clock.interrupted else self.stage
        rest = f" | {stage} | {states.total()} trials ({ended}){self._scores}"
        return Text.assemble((timing, "bold"), rest)

    def _write(self, line: str) -> None:
        self._unlogged.append(f"{self._clock.elapsed:8.1f}  {printable(line)}\n")
        # A full disk should be reported by a write that matters.
        with suppress(OSError):
            if self._log:
                with self._log.open("a", encoding="utf-8") as log:
                    log.writelines(self._unlogged)
                self._unlogged.clear()
