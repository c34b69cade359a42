"""What the search remembers of each trial, in memory and as Optuna's user attributes."""

from dataclasses import dataclass, field
from typing import Any

from optuna.trial import TrialState

from automl.store.bulk import StoredTrial, read_trials
from automl.store.folder import StudyFolder
from automl.workers.crew import CUT_SHORT

OUTCOMES = ("complete", "pruned", "failed", "unfinished")
STATES = {TrialState.COMPLETE: "complete", TrialState.PRUNED: "pruned", TrialState.FAIL: "failed"}
TOO_SLOW = "too slow for the time that was left"
TOO_SLOW_TO_PREDICT = "too slow for --max-latency"
KILLED = "the run was stopped before it ended"

_DETAILS = (
    "learner_seconds",
    "feature_seconds",
    "rounds_run",
    "share",
    "loss",
    "seed",
    "fold_scores",
)


@dataclass
class Record:
    number: int
    point: dict[str, Any]
    origin: str
    """The portfolio entry or the move that proposed it."""
    parent: int | None = None
    change: str = ""
    state: TrialState = TrialState.RUNNING
    score: float | None = None
    cause: str | None = None
    folds: int = 0
    rounds: int | None = None
    rounds_run: int | None = None
    share: float = 1.0
    seed: int = 0
    fold_scores: list[float] = field(default_factory=list)
    """Of a complete trial, at its final rounds."""
    learner_seconds: float = 0.0
    """For one fold, as is the next."""
    feature_seconds: float = 0.0
    loss: float | None = None
    """Its loss over all folds. For a pruned trial, as projected from the folds that it ran."""
    gain: float = 0.0
    """The share of the ensemble's loss that it removed."""
    price: float = 0.0
    """Its cost as the sampler counts it: measured in a timed run, else by formula."""

    @property
    def family(self) -> str:
        return str(self.point.get("model", ""))

    @property
    def seconds(self) -> float:
        return self.folds * (self.learner_seconds + self.feature_seconds)

    @property
    def was_interrupted(self) -> bool:
        return self.cause in (CUT_SHORT, KILLED)

    @property
    def was_too_slow(self) -> bool:
        return self.cause in (TOO_SLOW, TOO_SLOW_TO_PREDICT)

    @property
    def outcome(self) -> str:
        """Its state for a reader. To Optuna, a trial that ran out of time has failed too."""
        out_of_time = self.was_interrupted or self.cause == TOO_SLOW
        return "unfinished" if out_of_time else STATES.get(self.state, "running")

    def attributes(self) -> dict[str, Any]:
        """Each attribute is a write, so those that only a resumed search reads share one."""
        parent = "" if self.parent is None else f" from trial {self.parent}: {self.change}"
        details = {name: getattr(self, name) for name in (*_DETAILS, "parent", "folds", "rounds")}
        shown = {
            "origin": self.origin + parent,
            "seconds": round(self.seconds, 2),
            "cause": self.cause,
        }
        return {key: value for key, value in shown.items() if value is not None} | {
            "details": details
        }

    @classmethod
    def of(cls, trial: StoredTrial) -> Record:
        attributes = trial.attributes
        origin, _, rest = attributes.get("origin", "").partition(" from trial ")
        return cls(
            trial.number,
            trial.params,
            origin,
            change=rest.partition(": ")[2],
            state=trial.state,
            score=trial.value if trial.state == TrialState.COMPLETE else None,
            cause=attributes.get("cause"),
            **attributes.get("details", {}),
        )


def read_records(folder: StudyFolder) -> list[Record]:
    return [*map(Record.of, read_trials(folder.database))] if folder.database.exists() else []
