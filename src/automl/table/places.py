"""Pairs of columns that are coordinates."""

from dataclasses import field

import numpy as np

from automl.packing import stored
from automl.table.columns import Table
from automl.table.names import name_words

_LATITUDES = {"lat", "latitude"}
_LONGITUDES = {"lon", "lng", "long", "longitude"}
_MOST_PLACES = 3


@stored
class Place:
    name: str
    x: str
    y: str
    on_globe: bool = True
    """Whether x and y are degrees of longitude and latitude."""
    landmarks: list[list[float]] = field(default_factory=list)
    """Points (x, y) whose distance is a feature."""


def find_places(table: Table, numbers: list[str]) -> list[Place]:
    """Latitudes and longitudes in range, whose names are otherwise the same."""

    def named(words: set[str], limit: float) -> dict[str, str]:
        return {
            "_".join(word for word in name_words(name) if word not in words): name
            for name in numbers
            if words & set(name_words(name)) and np.mean(np.abs(table.values(name)) > limit) < 0.01
        }

    latitudes, longitudes = named(_LATITUDES, 90), named(_LONGITUDES, 360)
    pairs = [rest for rest in latitudes if rest in longitudes][:_MOST_PLACES]
    return [Place(rest or "place", longitudes[rest], latitudes[rest]) for rest in pairs]
