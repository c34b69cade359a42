"""Writing tables."""

from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import BinaryIO

import pandas as pd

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
        table.to_csv(where, index=False, lineterminator="\n", encoding="utf-8")
