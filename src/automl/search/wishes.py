"""The user's limits on the search space, checked against what there is."""

from collections.abc import Mapping
from typing import Any

from automl.declarations import ColumnOptions
from automl.errors import InputError, suggest
from automl.features import treatments
from automl.models import FAMILIES
from automl.models.family import Choice, Range
from automl.table.profile import Profile


def encodings_for(profile: Profile, dense: bool, options: ColumnOptions) -> tuple[str, ...]:
    wished = options.dense if dense else options.trees
    known = treatments.steps_of(profile.group, dense, profile)
    for step in (step for encoding in wished for step in encoding.split("+")):
        if step not in known:
            raise InputError(
                f"{step!r} is no encoding of {profile.name!r} for {'dense' if dense else 'tree'} "
                f"models. {suggest(step, known)}"
            )
    offered = wished or treatments.encodings(profile.group, dense, profile)
    return (
        tuple(each for each in offered if not (options.force and each == treatments.DROP))
        or offered
    )


def cleanings_for(profile: Profile, options: ColumnOptions) -> tuple[str, ...]:
    known = treatments.cleanings(profile.group)
    for cleaning in options.clean:
        if cleaning not in known:
            raise InputError(
                f"{cleaning!r} is no cleaning of {profile.name!r}. {suggest(cleaning, known)}"
            )
    return options.clean or treatments.cleanings(profile.group, profile)


def check_families(wishes: Mapping[str, Mapping[str, Any]]) -> None:
    for name, params in wishes.items():
        if name not in FAMILIES:
            raise InputError(f"There is no family {name!r} ([families]). {suggest(name, FAMILIES)}")
        for key in params:
            if key not in FAMILIES[name].space:
                raise InputError(
                    f"{name} has no hyperparameter {key!r}. {suggest(key, FAMILIES[name].space)}"
                )


def narrowed(name: str, dimension: Range | Choice, wish: Any) -> Range | Choice:
    """`dimension` fixed at a value, or limited to a list of options or a range [low, high]."""
    if wish is None:
        return dimension
    values = wish if isinstance(wish, list) else [wish]
    if isinstance(dimension, Choice):
        for value in values or [None]:
            check_value(name, dimension, value)
        return Choice(tuple(each for each in dimension.options if each in values))
    kind = int if isinstance(dimension.low, int) else float
    numeric = 0 < len(values) <= 2 and all(type(each) in (int, kind) for each in values)
    if not numeric or values[0] > values[-1] or (dimension.log and values[0] <= 0):
        raise InputError(
            f"{name} cannot be {wish!r}. Give one {'whole ' * (kind is int)}number"
            f"{' above 0' * dimension.log}, or a range such as "
            f"[{dimension.low}, {dimension.high}]."
        )
    low, high = kind(values[0]), kind(values[-1])
    return Range(low, high, min(max(dimension.default, low), high), dimension.log)


def check_value(name: str, dimension: Range | Choice, value: Any) -> None:
    if isinstance(dimension, Choice):
        if value not in dimension.options:
            raise InputError(
                f"{name} cannot be {value!r}. {suggest(str(value), map(str, dimension.options))}"
            )
    elif type(value) not in (int, float) or not dimension.low <= value <= dimension.high:
        raise InputError(
            f"{name} cannot be {value!r}: it lies from {dimension.low} to {dimension.high}. "
            "Another range can be set under [families]."
        )
