"""Where the table lies among a file's cells: below its titles, and above its footer."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from automl.arrays import Array
from automl.table.cells import parse_numbers
from automl.table.schema import warn

HEAD_ROWS = 50

_FOOTER_ROWS = 10
_TOTAL = re.compile(r"(?:grand )?totals?:?", re.IGNORECASE)
_REMARK = re.compile(r"(?:sources?|notes?): |\(\d+ rows?\b", re.IGNORECASE)


def find_table(cells: pd.DataFrame) -> pd.DataFrame:
    """The rows under the header, less titles, footers, blank rows and unnamed empty columns."""
    if cells.empty:
        return cells
    lengths = (pc.binary_length(pa.array(column.array)) for _, column in cells.items())
    filled = np.array([np.asarray(each) > 0 for each in lengths]).T
    counts = filled.sum(axis=1)
    if not counts.any():
        return pd.DataFrame()
    # pandas leaves the name of a frame's index blank.
    top = counts[:HEAD_ROWS]
    header = _header_row(
        (top + (~filled[:HEAD_ROWS, 0] & (top == top.max() - 1) & (top > 0))).tolist()
    )
    # In a table of one column, an empty cell is a gap and not a blank row.
    keep = (counts > 0) | (filled.shape[1] == 1)
    keep[: header + 1] = False
    if len(footer := _footer(cells, filled, np.flatnonzero(keep))):
        keep[footer] = False
        first = _first_cell(cells, filled, footer[0])[:40]
        warn(f"The table's footer, from the row that starts with {first!r}, is skipped.")
    names = [str(name).strip() for name in cells.iloc[header]]
    used = [i for i, name in enumerate(names) if name or filled[keep, i].any()]
    last_named = max(i for i, name in enumerate(names) if name)
    if used and used[-1] > last_named:
        row = int(filled[keep, used[-1]].argmax()) + 1
        raise ValueError(
            f"row {row} has more cells than the header has names. "
            "Name every column, and quote cells that hold the separator"
        )
    end = header + 1 + int(keep.sum())
    rows = slice(header + 1, end) if keep[header + 1 : end].all() else keep
    body: pd.DataFrame = cells.iloc[rows] if len(used) == len(names) else cells.iloc[rows, used]
    return body.set_axis([names[i] or f"column_{i + 1}" for i in used], axis="columns")


def _header_row(filled: Sequence[int]) -> int:
    """Titles fill a cell or two; the header is the first row that fills most of the width."""
    return next(row for row, count in enumerate(filled) if count > max(filled) / 2)


def _footer(cells: pd.DataFrame, filled: Array, rows: Array) -> Array:
    """The last of `rows`, where they are a total and then remarks. In doubt, a row is data."""
    whole = np.flatnonzero(filled[rows[-_FOOTER_ROWS:]].sum(axis=1) > 1)
    if not len(whole) or filled.shape[1] < 3:
        return rows[:0]
    end = max(0, len(rows) - _FOOTER_ROWS) + whole[-1] + 1
    if _is_total(cells, np.flatnonzero(filled[rows[end - 1]]), rows[end - 1], rows[: end - 1]):
        return rows[end - 1 :]
    steps = np.diff(rows[: end + 1])
    for place in range(end, len(rows)):
        text = _first_cell(cells, filled, rows[place])
        is_set_off = rows[place] - rows[place - 1] > steps[:-1].max(initial=1) and " " in text
        if is_set_off or _REMARK.match(text):
            return rows[place:]
    return rows[:0]


def _first_cell(cells: pd.DataFrame, filled: Array, row: int) -> str:
    return str(cells.iat[row, int(filled[row].argmax())]).strip()


def _is_total(cells: pd.DataFrame, places: Array, row: int, body: Array) -> bool:
    """It says so, as no row above does, and some number in it is the sum of several above."""
    names = cells.iloc[:, places[0]]
    if not _TOTAL.fullmatch(names.iloc[row].strip()) or (names.iloc[body] == names.iloc[row]).any():
        return False
    for place in places[1:]:
        texts = cells.iloc[np.append(body, row), place].str.strip().tolist()
        *terms, total = np.nan_to_num(parse_numbers(texts, "."))
        if total and np.count_nonzero(terms) > 1 and np.isclose(sum(terms), total, rtol=1e-3):
            return True
    return False
