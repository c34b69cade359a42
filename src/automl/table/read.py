"""A file becomes a frame with a checked header. Cells of text files stay text."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import charset_normalizer
import clevercsv
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from automl.errors import InputError, listing
from automl.table import limits

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".zip", *PARQUET, *WORKBOOKS)

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_HEAD_ROWS = 50
_HEAD_BYTES = 4_000_000


def read_table(path: Path) -> pd.DataFrame:
    """The table in a CSV, TSV, Parquet or Excel file, which may be gzipped or zipped."""
    try:
        suffix, raw = _unpacked(path)
        if suffix in PARQUET:
            frame = _parquet_rows(raw)
        elif suffix in WORKBOOKS:
            frame = _below_header(_workbook_cells(raw))
        else:
            raw = _as_utf8(raw)
            frame = _below_header(_text_cells(raw))
        limits.check_cells(frame)
    except FileNotFoundError as error:
        raise InputError(f"There is no file {path}. Check the path.") from error
    except (OSError, ValueError, EOFError, csv.Error, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {str(error).strip().rstrip('.')}.") from error
    return with_checked_names(frame, str(path))


def as_frame(rows: Any) -> pd.DataFrame:
    """Rows as a caller may hold them: a frame, an array, a dict, a list of dicts, or a path."""
    if isinstance(rows, str | PathLike):
        return read_table(Path(rows))
    if isinstance(rows, Mapping) and not any(map(pd.api.types.is_list_like, rows.values())):
        rows = [rows]
    frame = rows.to_pandas() if hasattr(rows, "to_pandas") else pd.DataFrame(rows)
    return with_checked_names(frame, "The table")


def with_checked_names(frame: pd.DataFrame, source: str) -> pd.DataFrame:
    """`frame` under trimmed text names, numbered from 0. Refuses repeated names and no rows."""
    names = [str(name).strip() for name in frame.columns]
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise InputError(
            f"{source} has more than one column named {listing(repeated)}. Rename them."
        )
    if frame.empty:
        raise InputError(f"{source} has no rows. It needs a header and at least one row under it.")
    return frame.set_axis(names, axis="columns").reset_index(drop=True)


def _unpacked(path: Path) -> tuple[str, bytes]:
    suffix = path.suffix.lower()
    if suffix == ".gz":
        return Path(path.stem).suffix.lower(), _read_within_limit(gzip.open(path), path)
    if suffix != ".zip":
        return suffix, _read_within_limit(path.open("rb"), path)
    with zipfile.ZipFile(path) as archive:
        # macOS adds a hidden twin of each file to an archive.
        files = [n for n in archive.namelist() if n[-1] != "/" and Path(n).name[0] != "."]
        if len(files) != 1:
            raise ValueError(f"it holds {len(files)} files. Unpack it and name the one to read")
        return Path(files[0]).suffix.lower(), _read_within_limit(archive.open(files[0]), path)


def _read_within_limit(file: Any, path: Path) -> bytes:
    whole, size = io.BytesIO(), path.stat().st_size
    with file:
        limits.check_unpacked(size, size)
        while chunk := file.read(1 << 24):
            whole.write(chunk)
            limits.check_unpacked(whole.tell(), size)
    return whole.getvalue()


def _parquet_rows(raw: bytes) -> pd.DataFrame:
    limits.check_parquet(raw)
    frame = pd.read_parquet(io.BytesIO(raw))
    return frame.reset_index(drop=not any(frame.index.names))


def _workbook_cells(raw: bytes) -> pd.DataFrame:
    from python_calamine import CalamineError

    limits.check_workbook(raw)
    try:
        sheet = pd.read_excel(
            io.BytesIO(raw), engine="calamine", header=None, dtype=str, na_filter=False
        )
    except CalamineError as error:
        raise ValueError(f"it is not a workbook that opens ({error}). Save it again") from error
    return sheet


def _as_utf8(raw: bytes) -> bytes:
    readings = charset_normalizer.from_bytes(raw, cp_isolation=_ENCODINGS, threshold=1.0)
    # Bytes that are valid UTF-8 are UTF-8, however odd their characters look to the library.
    return str(min(readings, key=lambda each: _ENCODINGS.index(each.encoding), default="")).encode()


def _text_cells(text: bytes) -> pd.DataFrame:
    head = text[:_HEAD_BYTES].decode(errors="ignore")
    if not head.strip() or "\0" in head:
        raise ValueError("it is empty, or is not text. Save it as CSV, Parquet or Excel")
    delimiter = _delimiter(head)
    csv.field_size_limit(_HEAD_BYTES)
    quoting = _quoting(text, delimiter)
    rows = csv.reader(io.StringIO(head, newline=None), delimiter=delimiter, quoting=quoting)
    width = max(map(len, islice(rows, _HEAD_ROWS)))
    limits.check_columns(width)
    try:
        cells = pd.read_csv(
            io.BytesIO(text),
            sep=delimiter,
            names=range(width),
            # Under this type no Python object is made of a cell, which is three times as quick.
            dtype=pd.ArrowDtype(pa.large_string()),
            na_filter=False,
            quoting=quoting,
            skipinitialspace=True,
            # In chunks, a wide table costs a conversion for each column of each chunk.
            low_memory=width < 100,
        )
    except pd.errors.ParserError as error:
        cause = str(error).split("error: ")[-1].strip()
        raise ValueError(f"{cause}. Look for a stray {delimiter!r} or quote there") from error
    return pd.DataFrame({place: pd.array(pa.array(c.array), "str") for place, c in cells.items()})


def _delimiter(head: str) -> str:
    lines = "\n".join(head[:20_000].splitlines()[:_HEAD_ROWS])
    # The detector weighs every quoting style it sees a hint of, so it is shown only the
    # separators and the double quotes that CSV files really use. A comma in prose is none.
    outline = re.sub(r"[^,;\t|\n\"\d. ]+", "a", lines)
    if all(";" in line for line in outline.splitlines()[:-1]):
        outline = outline.replace("a, a", "a")
    dialect = clevercsv.Detector().detect(outline, delimiters=[",", ";", "\t", "|"])
    return (dialect.delimiter if dialect else "") or ","


def _quoting(text: bytes, delimiter: str) -> Literal[0, 3]:
    """A quote that opens a cell and is never properly closed would swallow the rows below it."""
    edge = re.escape(delimiter) + r"\r\n"
    opening = rf'(?:(?<![^{edge}])|(?<=[{edge}] ))"'
    pieces = ['[^"]++', rf'{opening}(?:[^"]++|"")*+"(?![^{edge}])', rf'(?!{opening})"']
    if delimiter != "\t":
        # Such as `"Big" sale`, which ends on its own line and so does no harm.
        pieces.append(r'"(?:[^"\r\n]++|"")*+"')
    sound = re.compile(f"(?:{'|'.join(pieces)})*+".encode()).match(text, 0, text.rfind(b'"') + 2)
    if sound is None or text[sound.end() : sound.end() + 1] != b'"':
        return csv.QUOTE_MINIMAL
    # Many programs write TSV with no quoting at all.
    if delimiter == "\t":
        return csv.QUOTE_NONE
    line = text.count(b"\n", 0, sound.end()) + 1
    raise ValueError(f"a quote on line {line} is not closed. Mend it")


def _below_header(cells: pd.DataFrame) -> pd.DataFrame:
    """The rows under the header, less titles, blank rows and unnamed empty columns."""
    if cells.empty:
        return cells
    lengths = (pc.binary_length(pa.array(column.array)) for _, column in cells.items())
    filled = np.array([np.asarray(each) > 0 for each in lengths]).T
    counts = filled.sum(axis=1)
    if not counts.any():
        return pd.DataFrame()
    # pandas leaves the name of a frame's index blank.
    top = counts[:_HEAD_ROWS]
    header = _header_row(
        (top + (~filled[:_HEAD_ROWS, 0] & (top == top.max() - 1) & (top > 0))).tolist()
    )
    # In a table of one column, an empty cell is a gap and not a blank row.
    keep = (counts > 0) | (filled.shape[1] == 1)
    keep[: header + 1] = False
    names = [str(name).strip() for name in cells.iloc[header]]
    used = [i for i, name in enumerate(names) if name or filled[keep, i].any()]
    last_named = max(i for i, name in enumerate(names) if name)
    if used and used[-1] > last_named:
        row = int(filled[keep, used[-1]].argmax()) + 1
        raise ValueError(
            f"row {row} has more cells than the header has names. "
            "Name every column, and quote cells that hold the separator"
        )
    rows = slice(header + 1, None) if keep[header + 1 :].all() else keep
    body: pd.DataFrame = cells.iloc[rows] if len(used) == len(names) else cells.iloc[rows, used]
    return body.set_axis([names[i] or f"column_{i + 1}" for i in used], axis="columns")


def _header_row(filled: Sequence[int]) -> int:
    """Titles fill a cell or two; the header is the first row that fills most of the width."""
    return next(row for row, count in enumerate(filled) if count > max(filled) / 2)
