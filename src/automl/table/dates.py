"""Dates: one format for a whole column, and instants as seconds since 1970 in UTC."""

import re

import numpy as np
import pandas as pd

from automl.arrays import Array, spread_rows
from automl.errors import InputError

ISO = "ISO8601"
SERIAL = "serial"
"""Days as spreadsheets count them, which is what an unformatted date cell exports."""
SERIALS = (20_000, 70_000)
_SERIAL_OF_1970 = 25_569

_DAY_FIRST = tuple(f"%d{s}%m{s}{year}" for s in "/-." for year in ("%Y", "%y"))
_MONTH_FIRST = tuple(f"%m{s}%d{s}{year}" for s in "/-" for year in ("%Y", "%y"))
_NAMED_MONTH = tuple(
    layout.format(month)
    for month in ("%b", "%B")
    for layout in (
        "%d {} %Y",
        "{} %d, %Y",
        "{} %d %Y",
        "%d-{}-%Y",
        "%d-{}-%y",
        "{} %Y",
        "{}-%Y",
        "%d{}%Y",
    )
)
_TIMES = ("", " %H:%M:%S", " %H:%M", " %H:%M:%S.%f", " %I:%M:%S %p", " %I:%M %p", " %H:%M:%S %z")
_YEAR_FIRST = r"\d{4}[-/.]\d{1,2}(?:[-/.]\d|$)|(?:19|20)\d{6}(?:T|$)"
_YEAR_LAST = r"\d{1,2}[-/.]\d{1,2}[-/.]\d{2}"
_WITH_MONTH_NAME = (
    r"(?:\d{1,2}[ -]?)?(?i:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-zA-Z]*[ -]?\d"
)
_MOST = 0.95
_LAST_SHORT_YEAR = 2040


def seconds(instants: pd.Series) -> Array:
    """Typed instants as seconds. Those without a zone are taken as they stand."""
    elapsed = pd.to_datetime(instants, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")
    return elapsed.dt.total_seconds().to_numpy(np.float64, na_value=np.nan)


def parse_dates(texts: pd.Series, layout: str) -> Array:
    """Seconds, with NaN for what does not fit. Spreadsheets drop a time of 00:00, so may we."""
    if layout == SERIAL:
        days = pd.to_numeric(texts, errors="coerce").to_numpy(np.float64, na_value=np.nan)
        return np.asarray(np.round((days - _SERIAL_OF_1970) * 86_400))
    texts = texts.str.removesuffix(" UTC")
    instants = pd.to_datetime(texts, format=layout, errors="coerce", utc=True)
    if "%y" in layout:
        instants = instants.mask(
            instants.dt.year > _LAST_SHORT_YEAR, instants - pd.DateOffset(years=100)
        )
    parsed = seconds(instants)
    day = layout.split(" %H")[0].split(" %I")[0]
    if day != layout and np.isnan(parsed).any():
        return np.where(np.isnan(parsed), parse_dates(texts, day), parsed)
    return parsed


def find_layout(name: str, texts: pd.Series, order: str | None) -> str | None:
    """The format that fits the distinct, filled `texts`, or None if they are not dates."""
    sample = texts.iloc[spread_rows(len(texts), 50)]
    fitting = [each for each in _candidates(sample) if _share_parsed(sample, each) >= 0.8]
    shares = {each: _share_parsed(texts, each) for each in fitting}
    best = [each for each in fitting if shares[each] == max(shares.values()) >= _MOST]
    by_order = {order_of(each): each for each in reversed(best)}
    if "dmy" not in by_order or "mdy" not in by_order:
        return best[0] if best else None
    if order is None:
        raise InputError(
            f"Dates in column {name!r}, such as {texts.iloc[0]!r}, could have the day or the "
            "month first. Write them year first, or run with --date-order dmy or mdy."
        )
    return by_order[order]


def replay(name: str, texts: pd.Series, filled: Array, layout: str, order: str | None) -> Array:
    """Seconds by the training file's layout, and by their own for cells spelled another way."""
    parsed = parse_dates(texts, layout)
    failed = np.isnan(parsed) & filled
    if not failed.any():
        return parsed
    serials = pd.to_numeric(texts[failed], errors="coerce").between(*SERIALS).all()
    own = SERIAL if serials else find_layout(name, texts[failed], order_of(layout) or order)
    if own is None:
        return parsed
    if {order_of(own), order_of(layout)} != {"dmy", "mdy"}:
        return np.where(failed, parse_dates(texts, own), parsed)
    # Day and month are swapped only for a file that plainly has them so, not for a slip or two.
    return parse_dates(texts, own) if failed.sum() >= max(3, 0.2 * filled.sum()) else parsed


def order_of(layout: str) -> str | None:
    return {"%d%m": "dmy", "%m%d": "mdy"}.get(layout[:2] + layout[3:5])


def _candidates(sample: pd.Series) -> list[str]:
    shapes = (
        (_YEAR_FIRST, ("%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d")),
        (_YEAR_LAST, _DAY_FIRST + _MONTH_FIRST),
        (_WITH_MONTH_NAME, _NAMED_MONTH),
    )
    written = sample.tolist()
    for shape, days in shapes:
        if sum(bool(re.match(shape, text)) for text in written) > 0.8 * len(written):
            times = _TIMES[1:] if sample.str.contains(":").any() else _TIMES[:1]
            iso = [ISO] if shape == _YEAR_FIRST else []
            return iso + [day + time for day in days for time in times]
    return []


def _share_parsed(texts: pd.Series, layout: str) -> float:
    return float(np.mean(~np.isnan(parse_dates(texts, layout))))
