"""A file becomes a frame with a checked header. Cells of text files stay text."""

import csv
import gzip
import io
import math
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Mapping
from functools import partial
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import charset_normalizer
import clevercsv
import pandas as pd
import pyarrow as pa

from automl.errors import InputError, listing
from automl.table import limits
from automl.table.layout import HEAD_ROWS, find_table

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".zip", *PARQUET, *WORKBOOKS)

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_HEAD_BYTES = 4_000_000


def read_table(path: Path, memory: float = math.inf) -> pd.DataFrame:
    """The table in a CSV, TSV, Parquet or Excel file, which may be gzipped or zipped."""
    try:
        suffix, raw = _unpacked(path, memory)
        if suffix in PARQUET:
            frame = _parquet_rows(raw, memory)
        elif suffix in WORKBOOKS:
            frame = find_table(_workbook_cells(raw))
        else:
            raw = _as_utf8(raw)
            frame = find_table(_text_cells(raw, memory))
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


def _unpacked(path: Path, memory: float) -> tuple[str, bytes]:
    suffix, read = path.suffix.lower(), partial(_read_within_limits, path.stat().st_size, memory)
    if suffix == ".gz":
        return Path(path.stem).suffix.lower(), read(gzip.open(path))
    if suffix != ".zip":
        return suffix, read(path.open("rb"))
    with zipfile.ZipFile(path) as archive:
        # macOS adds a hidden twin of each file to an archive.
        files = [n for n in archive.namelist() if n[-1] != "/" and Path(n).name[0] != "."]
        if len(files) != 1:
            raise ValueError(f"it holds {len(files)} files. Unpack it and name the one to read")
        return Path(files[0]).suffix.lower(), read(archive.open(files[0]))


def _read_within_limits(packed: int, memory: float, file: Any) -> bytes:
    whole = io.BytesIO()
    with file:
        while True:
            size = max(packed, whole.tell())
            limits.check_unpacked(size, packed)
            limits.check_memory(size, 0, memory)
            if not whole.write(file.read(1 << 24)):
                return whole.getvalue()


def _parquet_rows(raw: bytes, memory: float) -> pd.DataFrame:
    limits.check_parquet(raw, memory)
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


def _text_cells(text: bytes, memory: float) -> pd.DataFrame:
    head = text[:_HEAD_BYTES].decode(errors="ignore")
    if not head.strip() or "\0" in head:
        raise ValueError("it is empty, or is not text. Save it as CSV, Parquet or Excel")
    delimiter = _delimiter(head)
    csv.field_size_limit(_HEAD_BYTES)
    quoting = _quoting(text, delimiter)
    rows = csv.reader(io.StringIO(head, newline=None), delimiter=delimiter, quoting=quoting)
    width = max(map(len, islice(rows, HEAD_ROWS)))
    limits.check_columns(width)
    # Either count alone is too high, where texts hold separators or line breaks.
    count = min(text.count(delimiter.encode()), width * text.count(b"\n"))
    limits.check_memory(len(text), count, memory)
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
    lines = "\n".join(head[:20_000].splitlines()[:HEAD_ROWS])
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
