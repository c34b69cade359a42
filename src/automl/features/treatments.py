"""The treatments open to each group of columns, and the blocks that a treatment stands for.

A treatment is a cleaning and an encoding, each written as steps joined by "+".
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

from automl.features import category, date, levels, number, plugin, text, vectors
from automl.features.fold import Fold
from automl.features.matrix import Block
from automl.table.profile import Profile

DROP = "drop"
NONE = "none"


@dataclass(frozen=True)
class Menu:
    """The choices for one group of columns. The first of each list is the default."""

    trees: str
    dense: str
    cleanings: str = NONE


_MANY_FOR_TREES = (
    "target+count target count native native+target ordinal onehot ordinal+target+count"
)
_MANY_FOR_DENSE = (
    "native+target+count native target target+count onehot onehot+target count ordinal"
)
_SPELLINGS = "none normalised clustered pooled parts"

MENUS = {
    "numbers": Menu(
        "raw raw+category raw+fraction binned category",
        "robust standard minmax rank log sqrt raw binned robust+binned rank+binned log+binned "
        "rank+log category robust+category robust+fraction",
    ),
    "flags": Menu("raw", "minmax standard"),
    "ordinals": Menu(
        "ordinal native target ordinal+target onehot", "ordinal+native ordinal native target onehot"
    ),
    "categories": Menu(
        "native target ordinal onehot count target+count native+target ordinal+target",
        "native onehot target native+target count ordinal",
        "none normalised pooled",
    ),
    "large_categories": Menu(
        _MANY_FOR_TREES + " target+count+chars_score target+count+chars_svd target+count+words",
        _MANY_FOR_DENSE + " native+chars native+words native+target+count+chars_svd",
        _SPELLINGS,
    ),
    "phrases": Menu(
        "target+count+words_score target+count+words_score+words target+count+words+chars_svd "
        "target+count+chars_score target+count+words_score+words_svd target+count+chars "
        + _MANY_FOR_TREES,
        "native+target+count+words_score native+target+count+words_score+words_svd native+words "
        "native+chars native+words+chars target+count+words_svd native+target+count+chars_svd "
        + _MANY_FOR_DENSE,
        _SPELLINGS,
    ),
    "codes": Menu(_MANY_FOR_TREES + " native+ordinal", _MANY_FOR_DENSE, "none pooled"),
    "ids": Menu("target+count count target", "target+count count native", "parts"),
    "texts": Menu(
        "lengths+words_score lengths words_score lengths+words lengths+words_counts "
        "lengths+words_score+words lengths+words_score+words_svd lengths+words_score+chars_score "
        "lengths+words_svd lengths+chars_svd lengths+chars lengths+chars_counts "
        "lengths+words_score+target+count",
        "lengths+words_score+words_svd lengths lengths+words_score lengths+words lengths+chars "
        "lengths+words+chars lengths+words_counts lengths+chars_counts lengths+words_svd "
        "lengths+words_score+chars_score+chars_svd lengths+words+words_score",
        "none parts stemmed stop_words stemmed+stop_words",
    ),
    "images": Menu(
        "embedding+embedding_score embedding embedding_score",
        "embedding+embedding_score embedding embedding_score",
    ),
    "dates": Menu(
        "elapsed+parts+differences elapsed parts elapsed+parts elapsed+weekly+differences "
        "elapsed+cycles elapsed+parts+cycles+differences elapsed+parts+target elapsed+differences",
        "elapsed+parts+cycles+differences elapsed cycles parts+cycles elapsed+cycles "
        "elapsed+weekly+differences elapsed+weekly+cycles elapsed+parts+cycles+target",
    ),
}

PLACE_ENCODINGS = (
    *("distances+rotations", "distances", "distances+neighbours", "distances+clusters"),
    *("distances+rotations+neighbours", "distances+rotations+density"),
    *("distances+clusters+neighbours", DROP),
)


def encodings(group: str, dense: bool, profile: Profile | None = None) -> tuple[str, ...]:
    """The encodings for a group, narrowed to those that make sense for one column if given."""
    menu = MENUS[group]
    offered = (menu.dense if dense else menu.trees).split()
    offered += [f"{offered[0]}+{each}" for each in _extra_steps(group, profile)]
    offered += _extra_steps(group, profile)
    if profile is not None:
        offered = [*dict.fromkeys(filter(None, (suited(each, profile) for each in offered)))]
    return (*offered, DROP)


def _extra_steps(group: str, profile: Profile | None) -> list[str]:
    """What the user has brought: embeddings and plug-ins."""
    embedded = group == "texts" and profile is not None and profile.has_vectors
    plugged = [name for name, each in plugin.TREATMENTS.items() if group in each.groups]
    return [*(("+".join(vectors.ENCODINGS), *vectors.ENCODINGS) if embedded else ()), *plugged]


def steps_of(group: str, dense: bool, profile: Profile | None = None) -> list[str]:
    """The steps that a user may join into an encoding of their own."""
    return [*dict.fromkeys("+".join(encodings(group, dense, profile)).split("+"))]


def cleanings(group: str, profile: Profile | None = None) -> tuple[str, ...]:
    if group != "numbers":
        offered = MENUS[group].cleanings.split()
        return tuple(each for each in offered if profile is None or _suits(each, profile))
    sentinels = ["", "sentinel"] if profile is None or profile.sentinel is not None else [""]
    fills = ["", *(fill + flag for fill in number.IMPUTATIONS for flag in ("", "+flag"))]
    return tuple(
        "+".join(filter(None, (sentinel, outliers, fill))) or NONE
        for sentinel, outliers, fill in product(sentinels, ["", "clip", "replace"], fills)
        if profile is None or profile.has_gaps or sentinel or outliers == "replace" or not fill
    )


def usual_cleaning(group: str, dense: bool) -> str:
    if group == "numbers":
        return "median+flag" if dense else NONE
    return NONE if group == "phrases" else "parts"


def suited(encoding: str, profile: Profile | None) -> str:
    """`encoding` without the steps that make no sense for this column."""
    return "+".join(
        step for step in encoding.split("+") if profile is None or _suits(step, profile)
    )


def _suits(step: str, profile: Profile) -> bool:
    if step == "fraction":
        return profile.has_fractions
    if step in vectors.ENCODINGS:
        return profile.has_vectors
    if step == "parts" and profile.group != "dates":
        return profile.has_parts
    if step.startswith("words") and profile.group != "texts":
        return profile.words >= 1.5
    return True


def column_blocks(
    fold: Fold,
    treatments: Mapping[str, tuple[str, str]],
    dense: bool,
    plugins: Mapping[str, Mapping[str, Any]],
) -> Iterator[Block]:
    """The blocks for these (cleaning, encoding) pairs, by column name."""
    numeric: dict[tuple[str, str], list[str]] = defaultdict(list)
    for name, (cleaning, encoding) in treatments.items():
        profile = fold.profiles[name]
        steps = [step for step in suited(encoding, profile).split("+") if step not in ("", DROP)]
        for step in (each for each in steps if each in plugin.TREATMENTS):
            params = tuple(plugins.get(step, {}).items())
            yield from fold.cached(plugin.plugin_blocks, name, step, params, dense)
        steps = [step for step in steps if step not in plugin.TREATMENTS]
        if profile.group in ("numbers", "flags"):
            for step in steps + ["flag"] * bool(steps and cleaning.endswith("flag")):
                numeric[cleaning, step].append(name)
        elif profile.group == "dates":
            for step in steps:
                yield from fold.cached(date.date_blocks, name, step, dense)
        elif steps:
            yield from _textual_blocks(fold, profile, cleaning, steps, dense)
    for (cleaning, step), names in numeric.items():
        for batch in _batches(names, step):
            yield from fold.cached(
                number.number_blocks, batch, tuple(cleaning.split("+")), step, dense
            )


def _batches(names: list[str], step: str) -> list[tuple[str, ...]]:
    """Plain numbers are encoded many at a time, which keeps wide tables quick to predict."""
    return [(name,) for name in names] if step == "category" else [tuple(names)]


def _textual_blocks(
    fold: Fold, profile: Profile, cleaning: str, steps: list[str], dense: bool
) -> Iterator[Block]:
    name, of_levels = profile.name, tuple(step for step in steps if step in levels.ENCODINGS)
    if cleaning == "parts" and profile.has_parts:
        yield from fold.cached(category.part_blocks, name, of_levels or ("target", "count"), dense)
    if of_levels and profile.group != "ids":
        whole = NONE if cleaning == "parts" else cleaning
        yield from fold.cached(category.category_blocks, name, whole, of_levels, dense)
    for step in steps:
        if step in text.ENCODINGS:
            yield from fold.cached(
                text.text_blocks, name, step, NONE if cleaning == "parts" else cleaning, dense
            )
        elif step in vectors.ENCODINGS:
            yield from fold.cached(vectors.vector_blocks, name, step, dense)
