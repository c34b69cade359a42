"""Which columns become features, and of what kind."""

import time
from collections import Counter
from dataclasses import dataclass, replace

import pandas as pd

from automl.errors import InputError
from automl.prepare.embed import Embedder, EmbeddingLimits, OutOfTimeError
from automl.prepare.preparation import Preparation
from automl.settings import Settings
from automl.table.columns import Table
from automl.table.names import Header
from automl.table.places import Place, find_places
from automl.table.profile import Profile, profile_column
from automl.table.schema import ColumnSpec, Schema


@dataclass
class Features:
    table: Table
    profiles: dict[str, Profile]
    places: list[Place]


def type_features(
    frames: list[pd.DataFrame],
    specs: dict[str, ColumnSpec],
    preparation: Preparation,
    settings: Settings,
    limits: EmbeddingLimits,
    notes: list[str],
) -> Features:
    """Types the first frame, and completes `preparation`. The others will be predicted."""
    varied = [spec for spec in specs.values() if spec.kind != "constant"]
    table = replace(preparation.schema, columns=varied).apply(frames[0])
    for embedder in _embedders(varied, settings):
        if _embed(embedder, table, frames[1:], specs[embedder.column], limits, notes):
            preparation.embedders.append(embedder)
    profiles = {spec.name: p for spec in varied if (p := profile_column(spec, table))}
    if not profiles:
        raise InputError(
            "No column is left to learn from: the others are ids, constants, ignored, or "
            "absent from the test file. Check the files and --ignore."
        )
    counts = Counter(spec.kind for spec in specs.values())
    described = ", ".join(f"{count:,} {kind}" for kind, count in counts.most_common())
    notes.append(f"Table: {len(table):,} rows; columns: {described}")
    preparation.schema.columns = [specs[name] for name in profiles]
    table = replace(table, columns={name: table.columns[name] for name in profiles})
    places = _places(table, profiles, settings)
    notes += [f"Coordinates: {place.y!r} and {place.x!r}" for place in places]
    return Features(table, profiles, places)


def _embedders(specs: list[ColumnSpec], settings: Settings) -> list[Embedder]:
    models = settings.embeddings.model_dump() if settings.embeddings else {}
    for spec in specs:
        if spec.kind == "image" and not models.get("image"):
            raise InputError(
                f"{spec.name!r} holds images. Name a model as `image` under [embeddings]."
            )
    return [
        Embedder(s.name, models[s.kind], s.kind == "image") for s in specs if models.get(s.kind)
    ]


def _embed(
    embedder: Embedder,
    table: Table,
    others: list[pd.DataFrame],
    spec: ColumnSpec,
    limits: EmbeddingLimits,
    notes: list[str],
) -> bool:
    """The rows to be predicted are embedded now too, so that all of it is inside the limit."""
    levels, started = table.levels(spec.name), time.time()
    later = [Schema([spec]).apply(frame).levels(spec.name).texts for frame in others]
    try:
        vectors = embedder(sum(later, levels.texts), limits)
    except OutOfTimeError as error:
        notes.append(
            f"Warning: {spec.name!r} is not embedded: that needs about {error.args[0]:.0f} s more, "
            "and may take half the budget. What is done is kept for the next run."
        )
        return False
    levels.vectors = vectors[: len(levels.texts)]
    notes.append(f"Embedded {spec.name!r} with {embedder.model} in {time.time() - started:.0f} s")
    return True


def _places(table: Table, profiles: dict[str, Profile], settings: Settings) -> list[Place]:
    numbers = [name for name, profile in profiles.items() if profile.group == "numbers"]
    header, places = Header(numbers), []
    for name, each in settings.places.items():
        x, y = (
            header.require(axis, f"a number for the place {name!r}") for axis in (each.x, each.y)
        )
        places.append(
            Place(name, x, y, each.globe, [[*point] for point in each.landmarks.values()])
        )
    declared = {place.x for place in places}
    found = find_places(table, [name for name in numbers if name not in declared])
    return places + [place for place in found if place.name not in settings.places]
