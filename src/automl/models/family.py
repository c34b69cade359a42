"""What a model family must provide, and what it is given."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from automl.arrays import Array
from automl.features.matrix import Matrix
from automl.gpu import CPU
from automl.models.stages import Stages

Params = Mapping[str, Any]


@dataclass(frozen=True)
class Range:
    """A numeric hyperparameter. It takes whole numbers if its bounds are ints."""

    low: float
    high: float
    default: float
    log: bool = False


@dataclass(frozen=True)
class Choice:
    """The first option is the default."""

    options: tuple[Any, ...]

    @property
    def default(self) -> Any:
        return self.options[0]


@dataclass(frozen=True)
class Shape:
    """The size of a fit, for estimating its cost."""

    rows: int
    numbers: float
    codes: float
    sparse: float
    """Non-zero entries a row."""
    classes: int

    @property
    def width(self) -> float:
        return self.numbers + self.codes

    @property
    def outputs(self) -> int:
        """Scores that a model computes for each row: one, unless there are over two classes."""
        return self.classes if self.classes > 2 else 1


@dataclass
class Training:
    matrix: Matrix
    labels: Array
    """Class numbers, or amounts scaled to about one. Some classes may have no rows."""
    weights: Array
    classes: int
    """0 for regression."""
    loss: str
    seed: int
    device: str = CPU
    times: Array | None = None
    """Each row's place in time, where new rows will be later ones."""

    @property
    def outputs(self) -> int:
        return self.classes if self.classes > 2 else 1


class Model(ABC):
    """A fitted model. Subclasses are `@stored`."""

    @abstractmethod
    def predict(self, matrix: Matrix) -> Array:
        """(rows, classes) probabilities, or (rows, 1) amounts."""

    def cut(self, rounds: int) -> Self:
        """This model as it stood after `rounds`, one of the checkpoints that it reported."""
        return self


class Family(ABC):
    name: str
    space: Mapping[str, Range | Choice]
    dense: bool = False
    """Whether it needs scaled inputs without gaps. Otherwise it gets the trees' treatments."""
    losses: ClassVar[tuple[str, ...]] = ("l2",)
    """The regression losses that it can minimise."""
    prefers: ClassVar[Mapping[str, str]] = {}
    """Default encodings by group of columns, where they differ from the menu's."""
    rate: ClassVar[str | None] = None
    """The hyperparameter that trades accuracy for time, as a learning rate does."""
    most_paces: ClassVar[float] = 150
    """Where a probe stops even though it is still improving."""
    promise: ClassVar[float] = 1.0
    """How much of the search it deserves before any evidence."""
    keeps_every_stage: ClassVar[bool] = False
    """Whether its model holds a whole copy of its weights for each checkpoint, until it is cut."""
    watches_time_on_gpu: ClassVar[bool] = True
    """One that cannot stop there when its time is up uses a GPU only when asked to."""

    def runs_on_gpu(self) -> bool:
        """Whether the installed build of its library can. Its model still predicts on a CPU."""
        return False

    def suits(self, shape: Shape) -> bool:
        """Whether it is worth trying unasked on a table of this shape."""
        return True

    def pace(self, params: Params) -> float | None:
        """For a model that improves in rounds, how many make a noticeable step."""
        return 1 / params[self.rate] if self.rate else None

    @abstractmethod
    def seconds(self, shape: Shape, params: Params, rounds: float) -> float:
        """A rough cost of one fit on one core. A timed search corrects it by what it measures."""

    @abstractmethod
    def fit(self, data: Training, params: Params, stages: Stages) -> Model:
        """Fit on one thread. A model with a `pace` reports to `stages` after each round."""
