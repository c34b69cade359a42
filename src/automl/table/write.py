"""Writing tables."""

from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from automl.errors import InputError
from automl.files import replacing
from automl.table.read import PARQUET, WORKBOOKS


def check_output(path: Path, inputs: Iterable[Path]) -> None:
    if not path.parent.is_dir():
        raise InputError(
            f"There is no folder {path.parent} to write {path.name} in. Create it first."
        )
    if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
        raise InputError(f"{path} is the file being read, and would be lost. Choose another name.")
    if path.suffix.lower() in (*PARQUET, *WORKBOOKS, ".zip", ".gz"):
        raise InputError(
            f"Predictions are written as CSV, so {path.name} would not open. End it in .csv."
        )


def write_csv(where: Path | BinaryIO, table: pd.DataFrame) -> None:
    if isinstance(where, Path):
        # A device or a pipe cannot be replaced, only written to.
        in_place = where.exists() and not where.is_file()
        with (
            nullcontext(where) if in_place else replacing(where.resolve()) as path,
            path.open("wb") as file,
        ):
            write_csv(file, table)
    else:
        _write_rows(where, table)


def _write_rows(file: BinaryIO, table: pd.DataFrame) -> None:
    """Arrow writes numbers ten times as fast as pandas. It quotes all texts or none."""
    names = [str(name) for name in table.columns]
    columns = [pa.array(c if c.dtype.kind in "iuf" else c.astype("str")) for _, c in table.items()]
    texts = [each for each in columns if pa.types.is_large_string(each.type)]
    in_header, in_rows = _quoting([pa.array(names)]), _quoting(texts)
    options = csv.WriteOptions(quoting_header=in_header, quoting_style=in_rows)
    csv.write_csv(pa.table(columns, names), file, options)


def _quoting(texts: list[Any]) -> str:
    marked = (pc.any(pc.match_substring_regex(each, '[,"\r\n]')).as_py() for each in texts)
    return "needed" if any(marked) else "none"
