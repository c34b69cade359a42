"""What the search needs to know about a column to offer it sensible treatments."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from automl.arrays import spread_rows
from automl.table.columns import Table

if TYPE_CHECKING:
    from automl.table.schema import ColumnSpec

FEW_LEVELS = 30
SENTINELS = (0, -1, -9, -99, -999, -9999, 99, 999, 9999)

_SAMPLE_ROWS = 250_000
_PART = re.compile(r"[^\W\d_]+|\d+")


@dataclass(frozen=True)
class Profile:
    name: str
    group: str
    """Columns of one group take the same treatments, and the lesser ones share a choice."""
    levels: int
    has_gaps: bool = False
    has_fractions: bool = False
    sentinel: float | None = None
    """A value at one end of the range that may stand for "missing"."""
    has_parts: bool = False
    """Levels are built from parts that repeat, as in B/12/P."""
    words: float = 0.0
    """The mean number of words in a cell."""
    has_vectors: bool = False


def split_parts(text: str) -> list[str]:
    return _PART.findall(text)


def profile_column(spec: ColumnSpec, table: Table) -> Profile | None:
    """The column's profile, or None if it can yield no features."""
    if spec.kind in ("number", "boolean", "date"):
        return _profile_values(spec, table)
    used = np.unique(table.codes(spec.name))
    texts = table.levels(spec.name).texts
    sample = [texts[code] for code in used[spread_rows(len(used), 1000)] if texts[code]]
    words = float(np.mean([len(text.split()) for text in sample] or [0]))
    has_vectors = table.levels(spec.name).vectors is not None
    has_parts = len(used) > FEW_LEVELS and words < 8 and _have_parts(sample)
    if (spec.kind == "id" and not has_parts) or (spec.kind == "image" and not has_vectors):
        return None
    group = _group(spec, len(used), words)
    return Profile(
        spec.name, group, len(used), has_parts=has_parts, words=words, has_vectors=has_vectors
    )


def _group(spec: ColumnSpec, levels: int, words: float) -> str:
    if spec.kind != "category":
        return f"{spec.kind}s"
    if levels <= FEW_LEVELS:
        return "categories"
    return "codes" if spec.numeric_codes else "phrases" if words >= 2 else "large_categories"


def _profile_values(spec: ColumnSpec, table: Table) -> Profile:
    values = table.values(spec.name)
    gaps = np.isnan(values)
    has_gaps = bool(gaps.any())
    filled = values[~gaps] if has_gaps else values
    sample = filled[:: len(filled) // _SAMPLE_ROWS or 1]
    if len(sample) < len(filled):
        # A sample may miss the rare values of a column that is mostly one.
        sample = np.append(sample, [filled.min(), filled.max()])
    distinct, counts = np.unique(sample, return_counts=True)
    if spec.kind == "date":
        return Profile(spec.name, "dates", len(distinct), has_gaps)
    if len(distinct) <= 2:
        return Profile(spec.name, "flags", len(distinct), has_gaps)
    suspects = [
        end for end in (0, -1) if distinct[end] in SENTINELS and counts[end] > 2 * np.median(counts)
    ]
    zero_spike = counts[distinct == 0].sum() > 20 * np.median(counts)
    sentinel = float(distinct[suspects[-1]]) if suspects else 0.0 if zero_spike else None
    has_fractions = bool((distinct != np.round(distinct)).any())
    return Profile(spec.name, "numbers", len(distinct), has_gaps, has_fractions, sentinel)


def _have_parts(sample: list[str]) -> bool:
    split = [parts for text in sample if len(parts := split_parts(text)) > 1]
    if len(split) < 0.7 * len(sample):
        return False
    return any(len({parts[place] for parts in split}) < len(split) / 2 for place in (0, 1))
