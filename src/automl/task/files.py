"""Finding and reading the training file, the test file and the sample submission."""

import math
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

import pandas as pd

from automl.errors import InputError, listing
from automl.settings import Settings
from automl.table.read import SUFFIXES, read_table
from automl.table.schema import warnings_added_to

DATA = Path("data")

_TRAIN, _TEST = (
    (f"{part}.*", f"{part}*features.*", f"{part}*values.*", f"x_{part}.*")
    for part in ("train", "test")
)
_LABELS = ("train*label*", "train*target*", "y_train.*")


@dataclass
class Frames:
    train: pd.DataFrame
    test: pd.DataFrame | None = None
    sample: pd.DataFrame | None = None
    warnings: list[str] = field(default_factory=list)
    """Those that reading raised."""


def with_files(settings: Settings) -> Settings:
    """`settings` with the files in data/ filled in, unless it names another training file."""
    train = settings.train or _only_file(_TRAIN, "TRAIN")
    if train is None:
        raise InputError(
            "There is no training file. Name one, as in `automl run table.csv --target COLUMN`, "
            "or put it in data/train.csv."
        )
    if train.resolve() not in [path.resolve() for path in _files_like(_TRAIN)]:
        return settings
    test = settings.test or _only_file(_TEST, "--test")
    sample = settings.sample or (_only_file(("*submission*",), "--sample") if test else None)
    is_whole = train.name.lower().startswith("train.")
    labels = settings.labels or _only_file(_LABELS[:1] if is_whole else _LABELS, "--labels")
    found = {"train": train, "test": test, "sample": sample, "labels": labels}
    return settings.model_copy(update=found)


def read_frames(settings: Settings, memory: float = math.inf) -> Frames:
    """A file that needs more than `memory` bytes to be read is refused."""
    if settings.train is None:
        raise InputError("There is no training file.")
    if settings.sample and not settings.test:
        raise InputError("--sample needs the rows to predict. Name them with --test.")
    messages: list[str] = []
    with warnings_added_to(messages):
        test, sample = (
            read_table(path, memory) if path else None for path in (settings.test, settings.sample)
        )
        train = read_table(settings.train, memory)
    return Frames(train, test, sample, messages)


def _files_like(patterns: tuple[str, ...]) -> list[Path]:
    """The tables that match the first pattern that any does."""
    tables = [path for path in sorted(DATA.glob("[!.~]*")) if path.suffix.lower() in SUFFIXES]
    matches = ([path for path in tables if fnmatch(path.name.lower(), each)] for each in patterns)
    return next(filter(None, matches), [])


def _only_file(patterns: tuple[str, ...], override: str) -> Path | None:
    found = _files_like(patterns)
    # An archive often lies beside the file that was unpacked from it.
    found = [path for path in found if path.with_suffix("") not in found]
    if len(found) > 1:
        names = listing(path.as_posix() for path in found)
        raise InputError(f"Several files could be meant: {names}. Name one as {override}.")
    return found[0] if found else None
