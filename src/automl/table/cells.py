"""How people spell gaps, numbers, booleans and levels, and what those spellings mean."""

import re
from collections.abc import Iterable
from math import isnan, nan
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from automl.arrays import Array, finite

GAPS = {"", "na", "n/a", "n.a.", "nan", "nat", "null", "#n/a", "<na>", "?", "\\n"}
"""Missing in a column of any kind."""

NUMERIC_GAPS = GAPS | {
    *("none", "nil", "missing", "unknown", "-", "--", "\u2013", "\u2014", "."),
    *("#div/0!", "#value!", "#ref!", "#num!", "#null!"),
}
"""Missing among numbers and dates. In a category these may be real levels."""

_TRUTH = dict.fromkeys(("true", "yes", "y", "t", "on", "1"), 1.0)
_TRUTH |= dict.fromkeys(("false", "no", "n", "f", "off", "0"), 0.0)

_ORNAMENTS = re.compile("[$\u20ac\u00a3\u00a5\u20b9%]|^(?:USD|EUR|GBP|CHF)|(?:USD|EUR|GBP|CHF)$")
_SPACED_THOUSANDS = re.compile("(?<=\\d)[ '\u2019\u00a0\u202f](?=\\d{3})")
_PLAIN = re.compile(r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf(?:inity)?)", re.IGNORECASE)
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}(?:\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}(?:\.\d{3})+(?:,\d*)?"),
}
_MOST_VOTERS = 500
_WHOLE = re.compile(r"(-?\d+)\.0+")

_EMPTY, _NA, _NULL = (pa.scalar(text, pa.large_string()) for text in ("", "NA", None))
_FIRST_CELLS = 100
CODE = r"^(?:0\d+|\d{17,})$"
"""Digits that are no amount: leading zeros, or more of them than a float holds."""


def plain_numbers(column: pd.Series, decimal: str, codes_too: bool = True) -> Array | None:
    """The column's values if every cell is an ordinary number or empty: the common, fast case."""
    if column.dtype.kind in "iuf":
        # A nullable column's gaps become NaN. `to_numpy` would first search any column for gaps.
        return np.asarray(column.array, np.float64)
    if column.dtype.kind == "m":
        return pd.to_timedelta(column).dt.total_seconds().to_numpy(np.float64, na_value=np.nan)
    if decimal != "." or not isinstance(column.dtype, pd.StringDtype):
        return None
    texts = pa.array(column.array, pa.large_string())
    try:
        pc.cast(_with_nulls(texts[:20]), pa.float64())  # a failing cast still reads every cell
        numbers: Array = pc.cast(_with_nulls(texts), pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    return numbers if codes_too or not _has_codes(texts) else None


def fractions(column: pd.Series, decimal: str) -> Array | None:
    """The values of a column of text that is plainly of fractions, and so neither codes nor ids."""
    first = plain_numbers(column.iloc[:_FIRST_CELLS], decimal) if column.dtype == "str" else None
    has_any = first is not None and (finite(first) % 1 > 0).any()
    return plain_numbers(column, decimal) if has_any else None


def _with_nulls(texts: Any) -> Any:
    gaps = pc.or_(pc.equal(texts, _EMPTY), pc.equal(texts, _NA))
    return pc.if_else(gaps, _NULL, texts) if pc.any(gaps).as_py() else texts


def _has_codes(texts: Any) -> bool:
    if pc.any(pc.match_substring(texts[:_FIRST_CELLS], ".")).as_py():
        return False
    suspects = pc.or_(pc.starts_with(texts, "0"), pc.greater(pc.binary_length(texts), 16))
    return bool(pc.any(pc.match_substring_regex(pc.unique(texts.filter(suspects)), CODE)).as_py())


def distinct_texts(column: pd.Series, as_typed: bool = False) -> tuple[Array, list[str]]:
    """Each row's index into the column's distinct cells, and those cells as trimmed text.

    Every spelling of a gap becomes "". Unless `as_typed`, look-alike characters such as
    full-width digits take their usual form. Different cells may give the same text.
    """
    try:
        codes, distinct = pd.factorize(column.array, use_na_sentinel=False)
    except TypeError, NotImplementedError:  # lists and dictionaries cannot be hashed
        codes, distinct = pd.factorize(column.map(str), use_na_sentinel=False)
    texts = ("" if cell is None else str(cell).strip() for cell in distinct.tolist())
    texts = (text if as_typed else normalize("NFKC", text) for text in texts)
    return codes, ["" if len(text) < 5 and text.lower() in GAPS else text for text in texts]


def without_markers(column: pd.Series, markers: list[str]) -> pd.Series:
    """`column` with gaps where it has one of `markers`, in any letter case."""
    if not markers:
        return column
    codes, texts = distinct_texts(column)
    wanted = {as_level(marker.strip().lower()) for marker in markers}
    return column.mask(np.array([as_level(text.lower()) in wanted for text in texts])[codes])


def row_levels(column: pd.Series) -> Array:
    """Each row's cell as a level, for matching keys and groups."""
    codes, texts = distinct_texts(column)
    levels: Array = np.array([as_level(text) for text in texts], object)[codes]
    return levels


def are_gaps(texts: Iterable[str]) -> Array:
    """Which texts mean "missing" in a column of numbers or dates."""
    return np.array([text.lower() in NUMERIC_GAPS for text in texts], bool)


def as_level(text: str) -> str:
    """A code is the same level whether saved as 7 or as 7.0."""
    return whole[1] if text[-1:] == "0" and (whole := _WHOLE.fullmatch(text)) else text


def parse_booleans(texts: Iterable[str]) -> Array:
    return np.array([_TRUTH.get(as_level(text).lower(), nan) for text in texts])


def parse_numbers(texts: list[str], decimal: str) -> Array:
    """Floats, with NaN for what is no number. `decimal` settles cells such as 1.234.

    The other decimal mark is used when the column's own cells fit it better.
    """
    numbers = np.array([_number(text, decimal) for text in texts])
    if any(texts[place] for place in np.flatnonzero(np.isnan(numbers))):
        other = np.array([_number(text, "," if decimal == "." else ".") for text in texts])
        if np.isnan(other).sum() < np.isnan(numbers).sum():
            return other
    return numbers


def decimal_mark(frame: pd.DataFrame) -> str | None:
    """The decimal mark that most of a table's columns of numbers show in their first rows."""
    rows = max(20, 10_000 // max(1, frame.shape[1]))
    voters = frame.iloc[: min(rows, 300), :_MOST_VOTERS]
    marks = [_shown_mark(column) for column in voters.to_numpy(object).T]
    lead = marks.count(".") - marks.count(",")
    return "." if lead > 0 else "," if lead < 0 else None


def _shown_mark(cells: Array) -> str | None:
    """The mark under which all the cells are numbers, if they are not under the other."""
    marked = {cell for cell in cells if isinstance(cell, str) and ("," in cell or "." in cell)}
    texts = [cell.strip() for cell in marked if cell.strip().lower() not in NUMERIC_GAPS]
    fitting = [mark for mark in ".," if not any(isnan(_number(text, mark)) for text in texts)]
    return fitting[0] if len(fitting) == 1 else None


def _number(text: str, decimal: str) -> float:
    if decimal == "." and _PLAIN.fullmatch(text):
        return float(text)
    bare = _SPACED_THOUSANDS.sub("", _ORNAMENTS.sub("", text).strip()).replace("\u2212", "-")
    if bare[:1] == "(" and bare[-1] == ")":
        bare = "-" + bare[1:-1]
    thousands = "," if decimal == "." else "."
    if thousands in bare and not _GROUPED[decimal].fullmatch(bare):
        return nan
    bare = bare.replace(thousands, "").replace(decimal, ".").replace("- ", "-")
    return float(bare) / (100 if "%" in text else 1) if _PLAIN.fullmatch(bare) else nan
