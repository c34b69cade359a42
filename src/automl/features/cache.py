"""Keeps what was computed for a fold, within a cap on memory."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from automl.features.matrix import size_of

_ENTRY_BYTES = 2000
_FREED = 0.1
"""Of the capacity, whenever it is full, since finding what to forget takes a pass over all."""


@dataclass(slots=True)
class _Entry:
    value: Any
    size: int
    worth: float
    """The seconds that it took, for each byte."""
    priority: float = 0.0


class BlockCache:
    """Forgets first what is large and quick to make again (the GreedyDual-Size policy).

    Trials go round the folds, so the least recently used entry is often the next one needed.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity = self._room = capacity
        self._entries: dict[Hashable, _Entry] = {}
        self._floor = 0.0
        """The priority of the last entry forgotten. As it rises, dear ones go too, if unused."""

    def clear(self) -> None:
        self._entries.clear()
        self._room = self._capacity

    def get[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        entry = self._entries.get(key) or self._add(key, compute)
        entry.priority = self._floor + entry.worth
        if self._room < 0:
            self._make_room()
        value: T = entry.value
        return value

    def _add(self, key: Hashable, compute: Callable[[], Any]) -> _Entry:
        started, value = perf_counter(), compute()
        size = _ENTRY_BYTES + sum(map(size_of, value if isinstance(value, list) else [value]))
        entry = _Entry(value, size, (perf_counter() - started) / size)
        if size <= (1 - _FREED) * self._capacity:
            self._entries[key] = entry
            self._room -= size
        return entry

    def _make_room(self) -> None:
        for key, entry in sorted(self._entries.items(), key=lambda item: item[1].priority):
            del self._entries[key]
            self._room += entry.size
            self._floor = entry.priority
            if self._room >= _FREED * self._capacity:
                break
