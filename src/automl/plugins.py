"""Your own families, treatments and metrics, for a file that is named with --plugins.

from automl.plugins import Range, family

@family(space={"alpha": Range(0.01, 100.0, 1.0, log=True)}, dense=True)
def ridge(params, task):
    return Ridge(**params)
"""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from automl.errors import InputError
from automl.features.plugin import TREATMENTS, PluginTreatment
from automl.features.treatments import MENUS, steps_of
from automl.models import FAMILIES
from automl.models.family import Choice, Range
from automl.models.plugin import PluginFamily
from automl.pickled import run_module
from automl.task.metrics import METRICS, Metric, custom_metric

__all__ = ["Choice", "Range", "family", "metric", "treatment"]

_METRIC_MARK = "automl_metric"

Scoring = Callable[..., float]
Dimensions = Mapping[str, Range | Choice]


def family(
    *, space: Dimensions | None = None, dense: bool = True
) -> Callable[[Callable[..., Any]], PluginFamily]:
    """Marks `make(params, task)`, which returns a scikit-learn estimator, as a family.

    `task` is "classification" or "regression". A `dense` family gets scaled numbers without
    gaps; any other gets the trees' treatments, with gaps as NaN.
    """
    return lambda make: PluginFamily(make, space or {}, dense)


def treatment(
    *, groups: tuple[str, ...] = ("numbers",), space: Dimensions | None = None
) -> Callable[[Callable[..., Any]], PluginTreatment]:
    """Marks `make(params)`, which returns a scikit-learn transformer, as an encoding.

    It is offered for columns of these groups. Numbers and dates arrive as a (rows, 1) array with
    NaN for gaps, texts as a list of strings, and the other groups as a (rows, 1) array of strings.
    """
    if unknown := [group for group in groups if group not in MENUS]:
        raise InputError(
            f"There is no group of columns {unknown[0]!r}. Choose from {', '.join(MENUS)}."
        )
    return lambda make: PluginTreatment(make.__name__, make, groups, space or {})


def metric(*, maximise: bool, labels: bool = False) -> Callable[[Scoring], Scoring]:
    """Marks `score(y_true, y_pred)` as a metric. With `labels`, it is given class numbers."""

    def mark(score: Scoring) -> Scoring:
        # It stays the function that it was, so that it can still be called and pickled.
        vars(score)[_METRIC_MARK] = (maximise, labels)
        return score

    return mark


def marked_metric(value: Any) -> Metric | None:
    mark = getattr(value, _METRIC_MARK, None) if inspect.isfunction(value) else None
    return mark and custom_metric(value.__name__, value, *mark)


def read_source(path: Path | None) -> str | None:
    try:
        return path.read_text(encoding="utf-8-sig") if path else None
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the plug-ins in {path}: {error}") from error


def run_source(source: str) -> list[Any]:
    """Runs a plug-in file, and returns what it defines."""
    try:
        module = run_module(source)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"The plug-in file failed as it was loaded: {error!r}") from error
    return list(vars(module).values())


def register(defined: list[Any]) -> list[tuple[dict[str, Any], str]]:
    """Adds the plug-ins among `defined` to their registries, and returns where they went."""
    registries: dict[type, dict[str, Any]] = {
        PluginFamily: FAMILIES,
        PluginTreatment: TREATMENTS,
        Metric: METRICS,
    }
    distinct = {id(each): marked_metric(each) or each for each in defined}.values()
    plugins = [each for each in distinct if type(each) in registries]
    built_in_steps = {
        step for group in MENUS for dense in (False, True) for step in steps_of(group, dense)
    }
    for each in plugins:
        if each.name in registries[type(each)] or (
            isinstance(each, PluginTreatment) and each.name in built_in_steps
        ):
            raise InputError(
                f"The plug-in {each.name!r} has a name that is taken. Rename its function."
            )
    for each in plugins:
        registries[type(each)][each.name] = each
    return [(registries[type(each)], each.name) for each in plugins]


@contextmanager
def registered(source: str | None, *others: Any) -> Iterator[None]:
    """For one run, so that the next in this process does not inherit them."""
    added = register([*(run_source(source) if source else ()), *others])
    try:
        yield
    finally:
        for registry, name in added:
            del registry[name]
