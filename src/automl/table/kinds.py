"""Deciding each column's kind and format from its training cells."""

import re
from itertools import compress

import numpy as np
import pandas as pd

from automl.arrays import Array, finite, spread_rows
from automl.declarations import ColumnOptions
from automl.errors import InputError, listing
from automl.table import cells, dates
from automl.table.names import name_words
from automl.table.schema import ColumnSpec

_MOST = 0.95
_ID_WORDS = {"id", "uuid", "guid", "index", "key"}
_CODE_WORDS = _ID_WORDS - {"index"} | {"code", "zip", "zipcode", "postcode", "sku"}
_DATE_WORDS = {"date", "day", "dt", "dob"}
_SCALES = [
    scale.split(",")
    for scale in (
        "none,very low,low,medium,moderate,normal,high,very high,critical",
        "terrible,very poor,very bad,poor,bad,fair,average,good,very good,great,excellent",
        "strongly disagree,disagree,neutral,agree,strongly agree",
        "very dissatisfied,dissatisfied,neutral,satisfied,very satisfied",
        "never,rarely,seldom,occasionally,sometimes,often,frequently,usually,always",
        "none,mild,moderate,severe",
        "tiny,small,medium,large,huge",
        "xxs,xs,s,m,l,xl,xxl",
        "first,second,third,fourth,fifth",
        "monday,tuesday,wednesday,thursday,friday,saturday,sunday",
        "mon,tue,wed,thu,fri,sat,sun",
        "january,february,march,april,may,june,july,august,september,october,november,december",
        "jan,feb,mar,apr,may,jun,jul,aug,sep,oct,nov,dec",
    )
]
_LETTERED = re.compile(r"[A-Za-z]{1,3}-?\d[\d.]*")
_AMOUNT = re.compile(r"([<>]?)[\[(=$ ]*(\d+(?:\.\d+)?)(?:\+|[-\u2013 ].*|st|nd|rd|th)?")


def decide_kind(name: str, column: pd.Series, decimal: str, date_order: str | None) -> ColumnSpec:
    spec = _guess(name, column, decimal, date_order)
    if spec.kind == "date":
        spec.date_order = date_order
    return spec


def _guess(name: str, column: pd.Series, decimal: str, date_order: str | None) -> ColumnSpec:
    if column.dtype.kind == "M":
        return ColumnSpec(name, "date" if column.nunique(dropna=False) > 1 else "constant")
    if (plain := cells.plain_numbers(column, decimal, codes_too=False)) is not None:
        return _numeric_kind(name, plain)
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        order = cells.row_levels(pd.Series(column.dtype.categories))
        return ColumnSpec(name, "ordinal", order=order.tolist())
    codes, texts = cells.distinct_texts(column)
    if len(set(texts)) == 1:
        return ColumnSpec(name, "constant")
    filled = ~cells.are_gaps(texts)
    written = list(compress(texts, filled))
    if _are_numbers(written, np.bincount(codes)[filled], decimal):
        if any(map(re.compile(cells.CODE).match, written)) and "." not in "".join(written):
            unique = len(texts) == len(codes)
            return ColumnSpec(name, "id" if unique else "category", numeric_codes=not unique)
        numbers = cells.parse_numbers(texts, decimal)
        if len(texts) < len(codes) / 3 and _have_lettered_codes(texts, numbers):
            return ColumnSpec(name, "category", numeric_codes=True)
        spec = _numeric_kind(name, numbers[codes])
        own = cells.decimal_mark(column.to_frame())
        spec.decimal = None if own == decimal else own
        return spec
    if len(texts) <= 20 and set(cells.parse_booleans(filter(None, texts)).tolist()) == {0.0, 1.0}:
        return ColumnSpec(name, "boolean")
    if layout := dates.find_layout(name, pd.Series(written, dtype="str"), date_order):
        return ColumnSpec(name, "date", layout=layout)
    return _textual_kind(name, [text for text in texts if text], len(codes))


def declared_kind(
    name: str, column: pd.Series, options: ColumnOptions, decimal: str, date_order: str | None
) -> ColumnSpec:
    """The kind that the user gave, or else the guess, with the user's markers and caps."""
    column = cells.without_markers(column, [*options.missing])
    kind = options.kind or ("ordinal" if options.order else None)
    if options.min is not None or options.max is not None:
        kind = kind or "number"
    # The order of day and month is no question in a column that is declared to be no date.
    spec = decide_kind(
        name, column, decimal, date_order or (None if kind in (None, "date") else "dmy")
    )
    if options.order or (kind == "ordinal" and spec.kind != kind):
        spec = _declared_ordinal(name, column, options.order)
    elif kind and kind != spec.kind and spec.kind != "constant":
        numeric = kind == "category" and spec.kind == "number"
        spec = ColumnSpec(name, kind, numeric_codes=numeric)
    spec.missing, spec.caps = [*options.missing], [options.min, options.max]
    return spec


def _declared_ordinal(name: str, column: pd.Series, order: tuple[str, ...]) -> ColumnSpec:
    levels = sorted({cells.as_level(t.lower()) for t in cells.distinct_texts(column)[1] if t})
    ranked = [cells.as_level(level.strip().lower()) for level in order] or natural_order(levels)
    if unranked := [level for level in levels if level not in ranked]:
        raise InputError(
            f"The order of {name!r} lacks {listing(unranked)}. List every level in its `order`, "
            "lowest first, or name those under `missing`."
        )
    return ColumnSpec(name, "ordinal", order=ranked, ignores_case=True)


def natural_order(levels: list[str]) -> list[str]:
    """Lower-case `levels` from lowest to highest, or nothing if they have no evident order."""
    for scale in _SCALES:
        if set(levels) <= set(scale):
            return [level for level in scale if level in levels]
    matches = [match for level in levels if (match := _AMOUNT.fullmatch(level))]
    places = {(float(m[2]), {"<": -1, "": 0, ">": 1}[m[1]]): m[0] for m in matches}
    return [places[place] for place in sorted(places)] if len(places) == len(levels) else []


def _are_numbers(texts: list[str], counts: Array, decimal: str) -> bool:
    """Nearly all rows parse, and what does not is a stray word rather than more codes."""
    if not texts:
        return False
    sample = spread_rows(len(texts), 1000)
    parsed = ~np.isnan(cells.parse_numbers([texts[place] for place in sample], decimal))
    few_strays = (~parsed).sum() <= max(2, 0.02 * len(sample))
    return bool(few_strays and np.average(parsed, weights=counts[sample]) >= _MOST)


def _have_lettered_codes(texts: list[str], numbers: Array) -> bool:
    """Several, such as V57, among mostly whole numbers, such as the diagnoses 250 and 428."""
    lettered = [*filter(_LETTERED.fullmatch, compress(texts, np.isnan(numbers)))]
    return len(lettered) > 2 and bool(np.mean(numbers == np.round(numbers)) > 0.5)


def _numeric_kind(name: str, values: Array) -> ColumnSpec:
    words, some = name_words(name) or [""], finite(values[:: max(1, len(values) // 500)])
    # The usual case, which needs no look at the other rows.
    if "date" not in words and (some % 1 > 0).any() and np.nanmin(some) < np.nanmax(some):
        return ColumnSpec(name, "number")
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if len(distinct) + (counts.sum() < len(values)) <= 1:
        return ColumnSpec(name, "constant")
    if "date" in words and dates.SERIALS[0] < distinct[0] and distinct[-1] < dates.SERIALS[1]:
        return ColumnSpec(name, "date", layout=dates.SERIAL)
    if len(distinct) <= 2 or (distinct != np.round(distinct)).any():
        return ColumnSpec(name, "number")
    if _DATE_WORDS & set(words) and distinct[0] > 19000100 and distinct[-1] < 21000000:
        return ColumnSpec(name, "date")
    if _are_months(distinct) and (len(distinct) >= 12 or {"month", *_DATE_WORDS} & set(words)):
        return ColumnSpec(name, "date", layout="%Y%m")
    if len(distinct) == len(values):
        counts_rows = len(values) >= 20 and (np.diff(values) == 1).all() and values[0] in (0, 1)
        return ColumnSpec(name, "id" if counts_rows or words[-1] in _ID_WORDS else "number")
    if words[-1] in _CODE_WORDS or _are_scattered_codes(distinct, counts):
        return ColumnSpec(name, "category", numeric_codes=True)
    return ColumnSpec(name, "number")


def _are_months(distinct: Array) -> bool:
    """Such as 202401."""
    return bool(
        distinct[0] > 190000
        and distinct[-1] < 210000
        and np.isin(distinct % 100, range(1, 13)).all()
    )


def _are_scattered_codes(distinct: Array, counts: Array) -> bool:
    """Amounts repeat at round or small values. Codes repeat at arbitrary large ones."""
    if len(distinct) < 20 or distinct[0] < 0:
        return False
    commonest = np.argsort(-counts)[:10]
    arbitrary = (distinct[commonest] % 5 != 0) & (distinct[commonest] > 2200)
    return bool(arbitrary.sum() >= 6 and counts[commonest].mean() >= max(20, 6 * np.median(counts)))


def _textual_kind(name: str, texts: list[str], rows: int) -> ColumnSpec:
    lowered = {text.lower() for text in texts}
    if 3 <= len(lowered) <= 30 and (order := natural_order(sorted(lowered))):
        return ColumnSpec(name, "ordinal", order=order, ignores_case=True)
    words = np.mean([len(texts[place].split()) for place in spread_rows(len(texts), 1000)])
    if len(texts) > 30 and (words >= 8 or (words >= 2.5 and len(texts) > rows / 3)):
        return ColumnSpec(name, "text")
    if len(texts) == rows >= 20 and words < 1.5:
        return ColumnSpec(name, "id")
    # Case is overlooked only where that merges none of the training levels.
    return ColumnSpec(name, "category", ignores_case=len(lowered) == len(set(texts)))
