"""scikit-learn estimators over the same engine and settings as the command."""

import copy
import inspect
import re
import tempfile
import warnings
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import optuna
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from automl import plugins
from automl.arrays import Array
from automl.clock import Clock
from automl.errors import InputError, listing, suggest
from automl.finish import results
from automl.gpu import CUDA
from automl.predictor import Predictor, decide
from automl.report.leaderboard import leaderboard
from automl.report.page import summary_fragment
from automl.report.progress import Progress
from automl.run import run
from automl.session import Request
from automl.settings import Settings, make_settings
from automl.store.database import copy_in_memory
from automl.store.documents import read_json
from automl.store.folder import StudyFolder
from automl.table.read import as_frame
from automl.table.schema import DataWarning
from automl.task.files import Frames
from automl.task.labels import class_numbers, read_target
from automl.task.metrics import CLASSES
from automl.workers.inline import InlineWorker
from automl.workers.protocol import Workers
from automl.workers.resources import cores
from automl.workers.start import start_workers

_GIVEN_TO_FIT = ("train", "target", "test", "sample", "labels", "use_test_rows", "task")
_USUAL_NAMES = {"random_state": "seed", "n_jobs": "cpus", "scoring": "metric", "cv": "folds"}
_FALLBACK_NAMES = {"target": "y", "weight": "sample_weight", "group": "groups"}
_KEYWORDS = {
    name: field.default if isinstance(field.default, int) else None
    for name, field in Settings.model_fields.items()
    if name not in _GIVEN_TO_FIT
} | {"verbose": False}


class _AutoEstimator(BaseEstimator):  # type: ignore[misc]
    def __init__(self, **settings: Any) -> None:
        if unknown := settings.keys() - _KEYWORDS.keys():
            name = min(unknown)
            mend = suggest(_USUAL_NAMES.get(name, name), _KEYWORDS)
            raise TypeError(f"There is no keyword {name!r}. {mend}")
        for name, value in (_KEYWORDS | settings).items():
            setattr(self, name, value)

    # scikit-learn and editors read the keywords from here, so that `Settings` is their one home.
    __init__.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)]
        + [
            inspect.Parameter(n, inspect.Parameter.KEYWORD_ONLY, default=d)
            for n, d in _KEYWORDS.items()
        ]
    )

    def __setstate__(self, state: dict[str, Any]) -> None:
        """One that an earlier release pickled lacks the keywords that have come since."""
        super().__setstate__(_KEYWORDS | state)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.non_deterministic = self.time_budget is not None or self.trials is None
        return tags

    def __sklearn_clone__(self) -> Self:
        """A Dask client cannot be copied, so clones share it."""
        twin = copy.copy(self)
        twin.cluster = None
        cloned: Self = BaseEstimator.__sklearn_clone__(twin)
        return cloned.set_params(cluster=self.cluster)  # type: ignore[no-any-return]

    def __getstate__(self) -> dict[str, Any]:
        return dict(super().__getstate__()) | {"cluster": _address(self.cluster)}

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Runs a search on the rows of `X`, which stay as they are.

        Rows that share a value of `groups` are kept in one fold. Nothing is written outside a
        temporary folder unless `study` is named.
        """
        started = Clock(None).started
        frame = self._frame(X, reset=True)
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        check_consistent_length(frame, y, sample_weight, groups)
        given = {
            key: value for key, value in self.get_params(deep=False).items() if value is not None
        }
        labels, implied = self._labels(y)
        frame = _with_roles(frame, given, y, labels, sample_weight, groups)
        try:
            self._run(frame, implied | given, started)
        except InputError as error:
            raise InputError(_in_keywords(str(error))) from error.__cause__
        return self

    def _labels(self, y: Any) -> tuple[Array, dict[str, Any]]:
        """The labels as one column, and the settings that follow from them."""
        raise NotImplementedError

    def _run(self, frame: pd.DataFrame, given: dict[str, Any], started: float) -> None:
        verbose, own_metric = given.pop("verbose"), given.get("metric")
        if callable(own_metric):
            if plugins.marked_metric(own_metric) is None:
                raise InputError(
                    "A function as `metric` needs its direction. Define it under "
                    "@automl.plugins.metric(maximise=False), or True if higher is better."
                )
            given["metric"] = own_metric.__name__
        client = None if isinstance(given.get("cluster", ""), str) else given["cluster"]
        settings = make_settings(given | {"cluster": _address(given.get("cluster"))})
        clock = Clock(settings.seconds, started)
        with ExitStack() as stack:
            stack.enter_context(plugins.registered(None, own_metric))
            # Windows does not remove a file that is still mapped.
            temporary = partial(tempfile.TemporaryDirectory, ignore_cleanup_errors=True)
            scratch = None if settings.study else stack.enter_context(temporary())
            workers = stack.enter_context(closing(_workers(settings, client)))
            progress = stack.enter_context(Progress(clock, not verbose, _in_keywords))
            folder = StudyFolder(Path(scratch, "study")) if scratch else None
            request = Request(settings, clock, workers, progress, Frames(frame), folder)
            self._keep(run(request), request.plugin_source)
        self.predictor_.cpus = cores(settings)
        for message in [] if verbose else progress.warnings:
            warnings.warn(message, DataWarning, stacklevel=3)

    def _keep(self, result: results.Result, plugin_source: str | None) -> None:
        folder = result.folder
        self.predictor_ = Predictor(result.manifest, result.parts, plugin_source)
        self.summary_ = result.summary
        self.study_: optuna.Study = copy_in_memory(folder.database)
        self.leaderboard_ = pd.DataFrame(leaderboard(folder)).drop(columns="params")
        self.oof_ = results.out_of_fold(result.plan, result.ensemble.predictions)
        self.oof_.index = result.plan.train.index[result.plan.task.folds.scored]
        effects = read_json(folder.path / "report.json")["effects"]
        self.importances_ = pd.Series(
            {each["column"]: each["importance"] for each in effects}, dtype=float
        )
        self.report_html_ = (folder.path / "report.html").read_text(encoding="utf-8")

    @property
    def feature_importances_(self) -> Array:
        """`importances_` in the order of the columns, with 0 for all but the leading ones."""
        return self.importances_.reindex(self._names, fill_value=0.0).to_numpy()

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        """Frames are matched by column name, and arrays by position."""
        if not reset:
            check_is_fitted(self)
        is_frame = hasattr(X, "columns")
        if not is_frame:
            X = check_array(
                X, dtype=None, ensure_all_finite=False, ensure_min_samples=2 if reset else 1
            )
        frame = as_frame(X)
        if reset:
            self._names = list(frame.columns)
            validate_data(self, frame if is_frame else X, skip_check_array=True)
        elif not is_frame:
            if X.shape[1] != self.n_features_in_:
                raise InputError(
                    f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                    f"{self.n_features_in_} features as input."
                )
            frame.columns = pd.Index(self._names)
        return frame

    def _outputs(self, X: Any) -> Array:
        frame = self._frame(X, reset=False)
        return self.predictor_.outputs(frame)

    def _repr_html_inner(self) -> str:
        fitted = summary_fragment(self.summary_) if hasattr(self, "summary_") else ""
        return fitted + str(super()._repr_html_inner())

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_inner()}


class AutoClassifier(ClassifierMixin, _AutoEstimator):  # type: ignore[misc]
    """`automl run` for classes. Its keywords are the flags and the tables of automl.toml.

    After `fit` it has `summary_`, `study_`, `leaderboard_`, `oof_`, `importances_`,
    `report_html_` and `predictor_`.
    """

    def _labels(self, y: Any) -> tuple[Array, dict[str, Any]]:
        labels = _as_column(y)
        known = np.array(
            labels[~(pd.isna(labels) | pd.Series(labels).isin([np.inf, -np.inf]))].tolist()
        )
        check_classification_targets(known)
        self.classes_ = np.unique(known)
        if len(self.classes_) < 2:
            raise InputError("y has only one class, so there is nothing to learn.")
        read, _ = read_target(pd.Series(np.repeat(self.classes_, 2), name="y"), ".", CLASSES, None)
        if len(read.classes) < len(self.classes_):
            raise InputError(
                f"Some of the labels {listing(map(str, self.classes_), 12)} differ only in case or "
                "spacing, or are read as missing. Spell each class in one plain way."
            )
        if len(self.classes_) > 2:
            return labels, {"task": "multiclass"}
        return labels, {"task": "binary", "positive": str(self.classes_[1])}

    def _keep(self, result: results.Result, plugin_source: str | None) -> None:
        super()._keep(result, plugin_source)
        self._places = class_numbers(result.manifest.target, pd.Series(self.classes_))

    def predict(self, X: Any) -> Array:
        """Labels, by the threshold or class weights that suit the metric."""
        outputs = self._outputs(X)
        return np.asarray(
            self.classes_[np.argsort(self._places)[decide(self.predictor_.manifest, outputs)]]
        )

    def predict_proba(self, X: Any) -> Array:
        return self._outputs(X)[:, self._places]


class AutoRegressor(RegressorMixin, _AutoEstimator):  # type: ignore[misc]
    """`automl run` for amounts. It has the keywords and attributes of `AutoClassifier`."""

    def _labels(self, y: Any) -> tuple[Array, dict[str, Any]]:
        return _as_column(y), {"task": "regression"}

    def predict(self, X: Any) -> Array:
        return self._outputs(X)[:, 0]

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Array:
        """(rows, 2): limits that hold about this share of the true amounts."""
        frame = self._frame(X, reset=False)
        return self.predictor_.predict_interval(frame, coverage)


def _in_keywords(message: str) -> str:
    """Messages name flags; a caller in Python has keywords."""
    return re.sub(r"(?<![\w'])--([a-z-]+)", lambda m: f"`{m[1].replace('-', '_')}`", message)


def _as_column(y: Any) -> Array:
    """In a list of texts, NumPy would turn a NaN into one more."""
    column = np.asarray(y)
    column = np.asarray(y, object) if column.dtype.kind == "U" else column
    return np.asarray(column_or_1d(column, warn=True))


def _address(cluster: Any) -> Any:
    """A `distributed.Client`'s, or whatever else was given."""
    return getattr(getattr(cluster, "scheduler", None), "address", cluster)


def _workers(settings: Settings, client: Any) -> Workers:
    # Only another process can be stopped at a deadline, or at a limit on memory.
    is_limited = settings.seconds or settings.memory
    is_plain = not (is_limited or settings.cluster or settings.device == CUDA)
    return InlineWorker() if is_plain and cores(settings) == 1 else start_workers(settings, client)


def _with_roles(
    frame: pd.DataFrame, given: dict[str, Any], y: Any, labels: Array, weights: Any, groups: Any
) -> pd.DataFrame:
    """The frame with a column for each of these, whose names are added to `given`."""
    for role, source, values in (
        ("target", y, labels),
        ("weight", weights, weights),
        ("group", groups, groups),
    ):
        if values is not None:
            name = str(getattr(source, "name", None) or _FALLBACK_NAMES[role]).strip()
            column = _as_column(values)
            # Groups that are one of the columns take that column out of the features.
            is_own = role == "group" and name in frame and np.array_equal(frame[name], column)
            given[role] = name if is_own else _unused_name(name, frame)
            frame = frame.assign(**{given[role]: column})
    return frame


def _unused_name(name: str, frame: pd.DataFrame) -> str:
    return _unused_name(f"{name}_", frame) if name in frame.columns else name
