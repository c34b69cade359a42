"""Strong, varied recipes that are tried first, in order of what they tend to give per second."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from automl.search.space import Sketch, Space

_FEW_CASES, _RARE_SHARE = 1500, 0.05
_LEADING_COLUMNS = 3
_WIDE = 250


@dataclass(frozen=True)
class Entry:
    name: str
    sketch: Sketch
    share: float
    """The most of the run's time that it may take."""
    suits: Callable[[Space], bool] = lambda space: True


def _runs_forward(space: Space) -> bool:
    return space.task.folds.forward


def _wants_medians(space: Space) -> bool:
    """A median is the same on any scale, and Huber's loss gets near it in far fewer rounds."""
    return space.task.loss.objective == "l1" and not space.task.baseline


def _trusts_slopes(space: Space) -> bool:
    """Slopes in leaves can validate well on the next period, and then fail on later ones."""
    return not _runs_forward(space)


def _wants_slopes(objective: str) -> Callable[[Space], bool]:
    return lambda space: _trusts_slopes(space) and space.task.loss.objective == objective


def _wants_depth(space: Space) -> bool:
    return space.look.wants_depth


def _has_rare_event(space: Space) -> bool:
    """However many rows there are, such a table supports only as much as its few cases do."""
    task = space.task
    if task.target.is_regression:
        return False
    cases = len(task.truth) - int(np.bincount(task.truth).max())
    return cases < min(_FEW_CASES, _RARE_SHARE * len(task.truth))


def _is_wide(space: Space) -> bool:
    return len(space.task.profiles) > _WIDE


def _is_led_by_text(space: Space) -> bool:
    leading = space.look.ranked_columns[:_LEADING_COLUMNS]
    return any(space.task.profiles[name].group in ("texts", "phrases") for name in leading)


_FOUND = {"crosses": 10, "arithmetic": 5, "group_statistics": 2}
_RICH = {
    "phrases": "target+count+words_score+words",
    "texts": "lengths+words_score+words",
    "places": "distances+rotations+neighbours",
}
_NEAR = {"places": "distances+rotations+neighbours"}
_WEEKLY = {"dates": "elapsed+weekly+differences"}
_ROBUST = {"transform": "log", "loss": "huber"}
_RECENT = {"recency": 100}
_FEW_CROSSES = {"crosses": 10, "encoding": "target"}

_LETTERS = {"phrases": "native+words+chars", "texts": "lengths+words+chars"}
_LETTER_SCORES = {"phrases": "target+count+chars_score", "texts": "lengths+words_score+chars_score"}
_UNBINNED = {"numbers": "robust"}
_DEEP = {"num_leaves": 400, "feature_fraction": 0.7, "min_data_in_leaf": 5}
_SMALL = {"num_leaves": 6, "feature_fraction": 0.3, "bagging_fraction": 0.7}
_SMOOTH = {"frequency": 0.6, "dropout": 0.25}
_SLOPES = Sketch("linear_trees", {}, _NEAR, {"arithmetic": 5})

PORTFOLIO = (
    Entry("deep trees", Sketch("lightgbm", _DEEP, _NEAR), 0.3, _wants_depth),
    Entry("small trees", Sketch("lightgbm", _SMALL), 0.14, _has_rare_event),
    Entry(
        "plain trees",
        Sketch("lightgbm", {"feature_fraction": 0.35}, _NEAR),
        0.14,
        lambda space: not _wants_depth(space),
    ),
    Entry(
        "trees on logarithms",
        Sketch("lightgbm", {"feature_fraction": 0.4}, target=_ROBUST),
        0.2,
        _wants_medians,
    ),
    Entry("network", Sketch("mlp", {}, {"places": "distances+neighbours"}, _FEW_CROSSES), 0.25),
    Entry(
        "deep trees on crosses",
        Sketch("lightgbm", _DEEP | {"num_leaves": 200, "feature_fraction": 0.5}, _RICH, _FOUND),
        0.28,
        _wants_depth,
    ),
    Entry(
        "random splits on crosses",
        Sketch(
            "lightgbm",
            {"extra_trees": True, "num_leaves": 80, "feature_fraction": 0.2, "lambda_l2": 3},
            _RICH,
            _FOUND | {"crosses": 20},
        ),
        0.28,
    ),
    Entry("linear", Sketch("linear"), 0.1),
    Entry("linear on all columns", Sketch("linear", {}, _UNBINNED, {"keep": 1.0}), 0.1, _is_wide),
    Entry("network on few columns", Sketch("mlp", found={"keep": 0.05}), 0.1, _is_wide),
    Entry("linear on letters", Sketch("linear", {"alpha": 1}, _LETTERS), 0.08, _is_led_by_text),
    Entry(
        "small trees on letters",
        Sketch("lightgbm", _SMALL | {"feature_fraction": 0.5}, _LETTER_SCORES),
        0.12,
        _is_led_by_text,
    ),
    Entry(
        "recent rows",
        Sketch("lightgbm", {"feature_fraction": 0.5}, _NEAR, target=_RECENT),
        0.14,
        _runs_forward,
    ),
    Entry("recent linear", Sketch("linear", {}, _WEEKLY, target=_RECENT), 0.1, _runs_forward),
    Entry(
        "linear on crosses",
        Sketch("linear", {"alpha": 10}, {}, {"crosses": 30, "encoding": "native"}),
        0.1,
    ),
    Entry("sloping leaves", _SLOPES, 0.1, _wants_slopes("l2")),
    Entry(
        "sloping leaves on logarithms", replace(_SLOPES, target=_ROBUST), 0.1, _wants_slopes("l1")
    ),
    Entry("symmetric trees", Sketch("catboost", {}, _NEAR), 0.22),
    Entry("kernel", Sketch("svm"), 0.05),
    Entry("extra trees", Sketch("extra_trees", {}, _RICH, _FOUND), 0.1),
    Entry("plain network", Sketch("mlp", _SMOOTH, target={"drift": False}), 0.15),
    Entry("level-wise trees", Sketch("xgboost", {}, _RICH, _FOUND | {"keep": 1.0}), 0.12),
    Entry("small trees", Sketch("lightgbm", _SMALL), 0.08),
    Entry("sloping leaves", _SLOPES, 0.04, _trusts_slopes),
    Entry("forest", Sketch("random_forest"), 0.04),
    Entry("neighbours", Sketch("knn", found={"keep": 0.5}), 0.02),
    Entry("naive Bayes", Sketch("naive_bayes"), 0.005),
    Entry("one tree", Sketch("decision_tree"), 0.005),
)
