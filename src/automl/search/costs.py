"""How long a recipe will take: each family's formula, corrected by what the run has measured."""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from statistics import median

from automl.features.levels import MOST_TREE_INDICATORS
from automl.models import FAMILIES
from automl.models.family import Shape
from automl.search.history import Record
from automl.task.task import Task
from automl.trial.recipe import FOUND_SORTS, Recipe
from automl.workers.resources import Room

_BYTES_A_CELL = 12
"""A fit holds its matrix twice in float32, and then its bins or what is being encoded."""

_REMEMBERED = 5
_FEATURE_SECONDS_A_CELL = 1.2e-7
_JOB_SECONDS = 0.005
_WIDTHS = {
    "drop": 0,
    "binned": 4,
    "lengths": 4,
    "parts": 5,
    "weekly": 2,
    "cycles": 8,
    "svd": 30,
    "embedding": 50,
    "rotations": 6,
    "clusters": 12,
    "neighbours": 6,
    "distances": 2,
    "differences": 1,
}


class Costs:
    """Seconds for one fold. Without `measured`, no clock has any say."""

    def __init__(self, task: Task, measured: bool) -> None:
        self._task, self.measured = task, measured
        self._rows = sum(len(task.folds.train_rows(f)) for f in (0, task.folds.count - 1)) // 2
        self._classes = len(task.target.classes)
        self._signals = 1 if self._classes <= 2 else min(self._classes, 8)
        self._sizes = {
            n: (min(p.levels, MOST_TREE_INDICATORS), p.words) for n, p in task.profiles.items()
        }
        """All that a column's width depends on. A wide table has many that are alike."""
        self._speeds: dict[str, deque[float]] = defaultdict(_latest)
        self._paces: dict[str, deque[float]] = defaultdict(_latest)
        self._feature_speeds = _latest(1.0)
        self.room = Room(workers=1, cache_bytes=0)
        self.share = 1.0
        """Of each fold's training rows that trials are first fitted on."""

    def learn(self, record: Record, recipe: Recipe) -> None:
        if not record.learner_seconds:
            return
        pace = FAMILIES[recipe.family].pace(recipe.params)
        if pace and record.rounds_run:
            self._paces[recipe.family].append(record.rounds_run / pace)
        if self.measured:
            shape = self.shape(recipe)
            formula = FAMILIES[recipe.family].seconds(shape, recipe.params, record.rounds_run or 0)
            self._speeds[recipe.family].append(record.learner_seconds / formula)
            self._feature_speeds.append(record.feature_seconds / _feature_formula(shape))

    def rounds(self, recipe: Recipe) -> float:
        """How many the folds are likely to run."""
        family = FAMILIES[recipe.family]
        boosted = [
            each for name, seen in self._paces.items() if FAMILIES[name].rate for each in seen
        ]
        seen = self._paces.get(family.name) or (boosted if family.rate else [])
        paces = _recent(seen, default=min(20, 5 + self._rows / 1500) if family.rate else 3.5)
        return recipe.rounds or paces * (family.pace(recipe.params) or 0)

    def learner(self, recipe: Recipe) -> float:
        others = _recent([_recent(each) for each in self._speeds.values()])
        speed = _recent(self._speeds.get(recipe.family, []), default=max(1.0, others))
        family = FAMILIES[recipe.family]
        return speed * family.seconds(self.shape(recipe), recipe.params, self.rounds(recipe))

    def features(self, recipe: Recipe) -> float:
        return _JOB_SECONDS + _recent(self._feature_speeds) * _feature_formula(self.shape(recipe))

    def fold(self, recipe: Recipe) -> float:
        return self.features(recipe) + self.learner(recipe)

    def most_share(self, recipe: Recipe) -> float:
        """The share of the rows on which it would fill a worker's memory."""
        return recipe.share * self.room.fit_bytes / self._bytes(recipe)

    def is_outsized(self, recipe: Recipe) -> bool:
        """Whether its worker should empty the cache: it needs the room, or has far more rows."""
        is_tight = self._bytes(recipe) + self.room.cache_bytes > self.room.fit_bytes
        return is_tight or recipe.share > 1.5 * self.share

    def _bytes(self, recipe: Recipe) -> float:
        shape = self.shape(recipe)
        # Labels, weights, row numbers and scores add to each row.
        cells = shape.rows * (shape.width + 2 * shape.sparse + 3 * shape.outputs + 8)
        return _BYTES_A_CELL * cells

    def shape(self, recipe: Recipe) -> Shape:
        dense, found = FAMILIES[recipe.family].dense, recipe.found
        totals = [0.0, 0.0, 0.0]
        alike = Counter((each.encoding, self._sizes[each.column]) for each in recipe.treatments)
        steps = [(*key, count * found["keep"]) for key, count in alike.items()]
        steps += [(found["encoding"], (MOST_TREE_INDICATORS, 0), found["crosses"])]
        steps += [(encoding, (MOST_TREE_INDICATORS, 0), 1) for encoding in recipe.places]
        for encoding, size, times in steps:
            for step in encoding.split("+"):
                place, width = self._width(step, *size, dense)
                totals[place] += width * times
        totals[0] += sum(found[sort] for sort in FOUND_SORTS if sort != "crosses")
        return Shape(
            max(2, round(self._rows * recipe.share)), totals[0], totals[1], totals[2], self._classes
        )

    def _width(self, step: str, levels: int, words: float, dense: bool) -> tuple[int, float]:
        """Whether a step adds numbers (0), codes (1) or sparse entries (2), and about how many."""
        unit, _, form = step.partition("_")
        if step in ("native", "category"):
            return 1, 1
        if step == "target" or form == "score":
            return 0, self._signals
        if step == "onehot":
            return (2, 1) if dense else (0, levels)
        if unit in ("words", "chars") and form != "svd":
            tokens = words * (2 if unit == "words" else 10)
            return (2, tokens) if dense else (0, 16 * (unit == "chars" or words >= 1.5))
        return 0, _WIDTHS.get(form or step, 1)


def _feature_formula(shape: Shape) -> float:
    return _FEATURE_SECONDS_A_CELL * shape.rows * (1 + shape.width + shape.sparse)


def _latest(*values: float) -> deque[float]:
    return deque(values, _REMEMBERED)


def _recent(values: Sequence[float], default: float = 1.0) -> float:
    return median([*values][-_REMEMBERED:]) if values else default
