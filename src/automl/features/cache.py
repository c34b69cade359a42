"""Keeps what was computed for a fold, within a cap on memory."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from automl.features.matrix import size_of

T = TypeVar("T")

_ENTRY_BYTES = 2000


class BlockCache:
    """Forgets the least recently used entries first."""

    def __init__(self, capacity: int) -> None:
        self._capacity = self._room = capacity
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()

    def clear(self) -> None:
        self._entries.clear()
        self._room = self._capacity

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        value: T
        if key in self._entries:
            self._entries.move_to_end(key)
            value = self._entries[key][0]
            return value
        value = compute()
        size = _ENTRY_BYTES + sum(map(size_of, value if isinstance(value, list) else [value]))
        if size > self._capacity:
            return value
        self._entries[key] = (value, size)
        self._room -= size
        while self._room < 0:
            self._room += self._entries.popitem(last=False)[1][1]
        return value
