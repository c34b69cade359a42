"""The blocks that a recipe asks of a fold."""

import math
from collections.abc import Iterator

from automl.features import cross, place, projection
from automl.features.fold import Fold
from automl.features.matrix import Block
from automl.features.scout import survey
from automl.features.treatments import DROP, column_blocks
from automl.models import FAMILIES
from automl.trial.recipe import Recipe


def recipe_blocks(fold: Fold, recipe: Recipe) -> Iterator[Block]:
    dense, found = FAMILIES[recipe.family].dense, recipe.found
    yield from column_blocks(fold, _kept_treatments(fold, recipe), dense, recipe.plugins)
    # What a trial drops must not come back inside another feature.
    used = {each.column for each in recipe.treatments if each.encoding != DROP}
    dropped = frozenset(fold.profiles.keys() - used)
    for index, encoding in enumerate(recipe.places):
        if encoding != DROP and not dropped & {fold.places[index].x, fold.places[index].y}:
            for step in encoding.split("+"):
                yield from fold.cached(place.place_blocks, index, step, dense)
    for rank in cross.best_ranks(fold, "crosses", found["crosses"], dropped):
        yield from fold.cached(cross.cross_blocks, rank, tuple(found["encoding"].split("+")), dense)
    for sort in ("arithmetic", "group_statistics"):
        for rank in cross.best_ranks(fold, sort, found[sort], dropped):
            yield from fold.cached(cross.numeric_blocks, sort, rank, dense)
    if found["pca"]:
        yield from fold.cached(projection.pca_blocks, found["pca"], dropped)
    if found["clusters"]:
        yield from fold.cached(projection.cluster_blocks, found["clusters"], dropped, dense)


def _kept_treatments(fold: Fold, recipe: Recipe) -> dict[str, tuple[str, str]]:
    kept = list(fold.profiles)
    if recipe.found["keep"] < 1:
        ranked = list(fold.cached(survey).column_importance())
        kept = ranked[: math.ceil(recipe.found["keep"] * len(ranked))]
    wanted = set(kept)
    return {
        each.column: (each.cleaning, each.encoding)
        for each in recipe.treatments
        if each.forced or each.column in wanted
    }
