"""The most that a file may hold. Each check is quick, and comes before the memory is spent."""

import io
import re
import zipfile
from functools import reduce

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

MOST_BYTES = 16 * 10**9
MOST_COLUMNS = 50_000
MOST_CELL_BYTES = 10**6

_MOST_EXPANSION = 200
"""An archive that grows more than this is no ordinary table, and is refused."""
_ALWAYS_UNPACKED = 200 * 10**6
_MOST_SHEET_CELLS = 50_000_000
_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]*(?<!/)><(?!/c>)')
_STATED_END = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')


def check_unpacked(size: int, packed: int) -> None:
    limit = min(MOST_BYTES, max(_ALWAYS_UNPACKED, _MOST_EXPANSION * packed))
    if size > limit:
        mend = (
            "Use a part of it" if limit == MOST_BYTES else "If that is right, save it as plain CSV"
        )
        raise ValueError(f"it holds over {limit / 1e9:.3g} GB. {mend}")


def check_memory(size: int, cells: int, memory: float) -> None:
    """Reading holds a file's bytes three times over, or once and then 16 for each cell."""
    needed = max(3 * size, size + 16 * cells)
    if needed > memory:
        raise ValueError(
            f"that takes {needed / 1e9:.2g} GB or more, and the run has {memory / 1e9:.2g} "
            "GB to spare. Use a part of it, or more memory (--memory)"
        )


def check_columns(count: int) -> None:
    if count > MOST_COLUMNS:
        raise ValueError(
            f"it has {count:,} columns, over the limit of {MOST_COLUMNS:,}. Keep fewer"
        )


def check_parquet(raw: bytes, memory: float) -> None:
    """A sparse table packs very well, so only the overall limit applies: at 8 bytes a cell."""
    from pyarrow.parquet import read_metadata

    facts = read_metadata(pa.BufferReader(raw))
    check_columns(facts.num_columns)
    stated = sum(facts.row_group(n).total_byte_size for n in range(facts.num_row_groups))
    check_unpacked(max(stated, 8 * facts.num_rows * facts.num_columns), MOST_BYTES)
    check_memory(len(raw), facts.num_rows * facts.num_columns, memory)


def check_workbook(raw: bytes) -> None:
    """A sheet is read as a rectangle, so one stray cell far from the others makes it huge."""
    if not zipfile.is_zipfile(io.BytesIO(raw)):
        return
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        check_unpacked(sum(each.file_size for each in archive.infolist()), len(raw))
        for name in (each for each in archive.namelist() if each.endswith("/sheet1.xml")):
            # The stated size also covers cells that are only formatted, and are not read.
            if _area(_STATED_END.findall(archive.open(name).read(5000))) > _MOST_SHEET_CELLS:
                _check_sheet(_FILLED_CELL.findall(archive.read(name)))


def _check_sheet(places: list[tuple[bytes, bytes]]) -> None:
    if _area(places) > _MOST_SHEET_CELLS:
        raise ValueError(
            f"its sheet reaches to {b''.join(places[-1]).decode()}, over the limit of "
            f"{_MOST_SHEET_CELLS:,} cells. Delete any stray cell, or save it as CSV"
        )


def _area(places: list[tuple[bytes, bytes]]) -> int:
    """Of the rectangle from A1 that holds these cells, given as letters and a number."""
    letters = max({each for each, _ in places}, key=lambda each: (len(each), each), default=b"")
    columns = reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)
    return columns * max((int(row) for _, row in places), default=0)


def check_cells(frame: pd.DataFrame) -> None:
    for name, column in frame.items():
        if isinstance(column.dtype, pd.StringDtype) and column.nbytes > MOST_CELL_BYTES:
            longest = pc.max(pc.binary_length(pa.array(column.array))).as_py() or 0
            if longest > MOST_CELL_BYTES:
                raise ValueError(
                    f"a cell of {str(name)[:40]!r} has {longest:,} bytes, over the limit of "
                    f"{MOST_CELL_BYTES:,}. Shorten it, or look for a stray quote"
                )
