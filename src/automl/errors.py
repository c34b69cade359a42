"""The two ways a command can end badly, and help for wording the message."""

from collections.abc import Iterable
from difflib import get_close_matches

ONE_TARGET = "A run predicts one target. Make a run for each, with the others under --ignore."


class AutoMLError(Exception):
    """The run could not give a usable model. The command exits with status 1."""


class InputError(AutoMLError, ValueError):
    """A mistake in the call or the data. The command exits with status 2."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or lists them when none is near."""
    names = list(known)
    by_folded = {each.casefold(): each for each in names}
    nearest = get_close_matches(name.casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return f"Choose from {listing(names, most=16)}."


def listing(names: Iterable[str], most: int = 6) -> str:
    """Names quoted and joined for a message, cut short after `most`."""
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
