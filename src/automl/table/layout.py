"""Where the table lies among a file's cells: below its titles, and above its footer."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from automl.arrays import Array
from automl.table.cells import parse_numbers

HEAD_ROWS = 50

_FOOTER_ROWS = 10
_TOTAL = re.compile(r"(?:grand )?totals?:?", re.IGNORECASE)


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
    keep[_footer(cells, filled, np.flatnonzero(keep))] = False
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
    """The last of `rows`, where they are remarks and then a total. In doubt, a row is data."""
    whole = np.flatnonzero(filled[rows[-_FOOTER_ROWS:]].sum(axis=1) > 1)
    if not len(whole) or filled.shape[1] < 3:
        return rows[:0]
    end = max(0, len(rows) - _FOOTER_ROWS) + whole[-1] + 1
    if not all(
        _is_remark(cells.iloc[:, filled[row].argmax()], row, rows[:end]) for row in rows[end:]
    ):
        return rows[:0]
    last = rows[end - 1]
    return rows[end - _is_total(cells, np.flatnonzero(filled[last]), last, rows[: end - 1]) :]


def _is_remark(column: pd.Series, row: int, body: Array) -> bool:
    """Such as "Source: our survey", or "(120 rows)" under a column of single words."""
    text, others = column.iloc[row].strip(), column.iloc[body[-1000:]].str.strip()
    return any(mark in text and not others.str.contains(mark).any() for mark in (" ", ": "))


def _is_total(cells: pd.DataFrame, places: Array, row: int, body: Array) -> bool:
    """It says so, and some number in it is the sum of those above."""
    if len(body) < 2 or not _TOTAL.fullmatch(str(cells.iat[row, places[0]]).strip()):
        return False
    for place in places[1:]:
        texts = cells.iloc[np.append(body, row), place].str.strip().tolist()
        numbers = parse_numbers(texts, ".")
        if numbers[-1] and np.isclose(np.nansum(numbers[:-1]), numbers[-1], rtol=1e-3):
            return True
    return False
