"""Where the next move goes: to the families and moves that have lately paid for their time."""

from collections.abc import Callable, Sequence

import numpy as np

from automl.arrays import Array
from automl.models import FAMILIES
from automl.search.history import Record
from automl.search.moves import MOVES
from automl.search.standings import Standings

_RECENT = 60


def family_odds(
    families: Sequence[str], standings: Standings, records: Sequence[Record], spent: Sequence[float]
) -> Array:
    """Families that have had less time than they have earned come first."""
    promise = np.array([FAMILIES[name].promise for name in families])
    earned = 0.5 * np.array([standings.family_weight(name) for name in families])
    earned += 0.2 * _gain_rates(families, records, lambda record: record.family)
    earned += 0.3 * promise / promise.sum()
    return _shares(earned * (earned / (_shares(np.array(spent)) + 0.01)) ** 2)


def move_odds(records: Sequence[Record]) -> Array:
    usual = _shares(np.array([frequency for _, frequency in MOVES.values()]))
    return _shares(0.7 * usual + 0.3 * _gain_rates([*MOVES], records, lambda record: record.origin))


def _gain_rates(
    keys: Sequence[str], records: Sequence[Record], key_of: Callable[[Record], str]
) -> Array:
    """Each key's share of the ensemble gain per second that recent moves have bought."""
    gains, seconds = np.zeros(len(keys)), np.zeros(len(keys))
    for record in records[-_RECENT:]:
        if record.origin in MOVES and key_of(record) in keys:
            gains[keys.index(key_of(record))] += max(record.gain, 0)
            seconds[keys.index(key_of(record))] += record.price
    return _shares(gains / (seconds + seconds.mean() / 2 + 1e-9))


def _shares(amounts: Array) -> Array:
    return np.asarray(amounts / (amounts.sum() or 1))
