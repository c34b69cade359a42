"""Column names: their words, and finding one as a user typed it."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from automl.errors import InputError, suggest


def name_words(name: str) -> list[str]:
    """The words of a column name, however they are joined: "customerID" gives customer, id."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)]


class Header:
    """Finds columns by name. Case and spacing are overlooked where that is unambiguous."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = dict.fromkeys(names)

    @cached_property
    def _by_loose(self) -> dict[str, str]:
        counts = Counter(map(self._loose, self._names))
        return {self._loose(n): n for n in self._names if counts[self._loose(n)] == 1}

    @staticmethod
    def _loose(name: str) -> str:
        return "_".join(name.casefold().split())

    def find(self, name: str) -> str | None:
        return name if name in self._names else self._by_loose.get(self._loose(name))

    def require(self, name: str, asked_by: str) -> str:
        found = self.find(name)
        if found is None:
            raise InputError(
                f"There is no column {name!r} ({asked_by}). {suggest(name, self._names)}"
            )
        return found
