"""Strong, varied recipes that are tried first, in order of what they tend to give per second."""

from dataclasses import dataclass

from automl.search.space import Sketch


@dataclass(frozen=True)
class Entry:
    name: str
    sketch: Sketch
    share: float
    """The most of the run's time that it may take."""


_FOUND = {"crosses": 10, "arithmetic": 5, "group_statistics": 2}
_WORDS = {"large_categories": "target+count+words+chars_svd", "texts": "lengths+words_score+words"}
_NEAR = {"places": "distances+rotations+neighbours"}

PORTFOLIO = (
    Entry("plain trees", Sketch("lightgbm", {"feature_fraction": 0.3}), 0.15),
    Entry("linear", Sketch("linear"), 0.12),
    Entry(
        "random splits on crosses",
        Sketch(
            "lightgbm",
            {"extra_trees": True, "num_leaves": 63, "feature_fraction": 0.3},
            _WORDS | _NEAR,
            _FOUND | {"crosses": 20},
        ),
        0.25,
    ),
    Entry("network", Sketch("mlp", encodings={"places": "distances+neighbours"}), 0.25),
    Entry("linear on crosses", Sketch("linear", found={"crosses": 30, "encoding": "native"}), 0.1),
    Entry("symmetric trees", Sketch("catboost", encodings=_NEAR), 0.25),
    Entry("extra trees", Sketch("extra_trees", encodings=_WORDS | _NEAR, found=_FOUND), 0.15),
    Entry("kernel", Sketch("svm"), 0.06),
    Entry("level-wise trees", Sketch("xgboost", encodings=_WORDS, found=_FOUND), 0.15),
    Entry(
        "small trees",
        Sketch("lightgbm", {"num_leaves": 6, "feature_fraction": 0.3, "bagging_fraction": 0.7}),
        0.1,
    ),
    Entry("forest", Sketch("random_forest"), 0.05),
    Entry("neighbours", Sketch("knn", found={"keep": 0.5}), 0.02),
    Entry("naive Bayes", Sketch("naive_bayes"), 0.005),
    Entry("one tree", Sketch("decision_tree"), 0.005),
)
