"""SQL expressions over one row, evaluated by DuckDB with no access to files or the network."""

import json
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from automl.arrays import Array
from automl.errors import InputError
from automl.packing import stored
from automl.prepare.typist import Typist, typed_frame
from automl.table.names import Header
from automl.table.schema import Schema, warn

ROW = "__row"

_REFUSED = {
    "WINDOW": "a window function, which reads other rows. For a group's size, use the `count` "
    "encoding of its key; for more, [[aggregates]] or a [panel]",
    "SUBQUERY": "a subquery, which reads other rows",
    "STAR": "* or COLUMNS; name each column",
    "POSITIONAL_REFERENCE": "a column's position; name it",
}


@cache
def _database() -> Any:
    import duckdb

    locked = dict.fromkeys(
        ("enable_external_access", "autoinstall_known_extensions", "autoload_known_extensions"),
        False,
    )
    return duckdb.connect(config={**locked, "threads": 1, "lock_configuration": True})


def query(frame: pd.DataFrame, statement: str, what: str) -> pd.DataFrame:
    """The result of `statement` over `frame`, which it knows as `t`."""
    import duckdb

    with _database().cursor() as cursor:
        try:
            cursor.register("t", frame)
            result: pd.DataFrame = cursor.execute(statement).df()
        except duckdb.Error as error:
            cause = str(error).splitlines()[0].split("Error: ")[-1]
            if "GROUP BY" in cause:
                cause = "it uses an aggregate, which reads other rows"
            raise InputError(
                f"Cannot evaluate {what}: {cause.rstrip('.')}. Mend the expression."
            ) from error
    return result


@cache
def names_read(sql: str, what: str) -> list[str]:
    """The columns that `sql` reads. Refuses all but one expression over its own row."""
    with _database().cursor() as cursor:
        tree = json.loads(
            cursor.execute("SELECT json_serialize_sql(?)", [f"SELECT {sql}\n"]).fetchone()[0]
        )
    if tree["error"]:
        raise InputError(
            f"Cannot read {what}: {tree['error_message']}. It must be a SQL expression."
        )
    node = tree["statements"][0]["node"]
    single = len(tree["statements"]) == 1 and len(node.get("select_list", ())) == 1
    if not single or node["from_table"]["type"] != "EMPTY" or ";" in sql.replace("';'", ""):
        raise InputError(f"Cannot read {what}: it must be one expression, not a query.")
    parts = list(_walk(node))
    for part in parts:
        if part.get("class") in _REFUSED:
            raise InputError(f"Cannot use {what}: it has {_REFUSED[part['class']]}.")
    return [*dict.fromkeys(p["column_names"][0] for p in parts if p.get("class") == "COLUMN_REF")]


def _walk(node: Any) -> Iterator[dict[str, Any]]:
    if isinstance(node, dict):
        yield node
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _walk(child)


@stored
class Expression:
    sql: str
    what: str
    """Its name in messages."""
    inputs: Schema

    @classmethod
    def fit(
        cls, sql: str, what: str, frame: pd.DataFrame, typist: Typist, target: str | None
    ) -> Expression:
        """`target` is the column that it may not read."""
        header = Header(frame.columns)
        names = [header.require(name, f"read by {what}") for name in names_read(sql, what)]
        if target in names:
            raise InputError(
                f"Cannot use {what}: it reads the target {target!r}, which is unknown when "
                "predicting. For the target's past values, declare a [panel]."
            )
        expression = cls(sql, what, typist.schema(frame, dict.fromkeys(names)))
        if not expression(frame.head(50)).equals(expression(frame.head(50))):
            raise InputError(f"Cannot use {what}: it gives another value each time.")
        return expression

    def __call__(self, frame: pd.DataFrame) -> pd.Series:
        # Checked on every use, since a saved model may have come from anyone.
        names_read(self.sql, self.what)
        rows = typed_frame(self.inputs, frame).assign(**{ROW: np.arange(len(frame))})
        # Beside a plain column, DuckDB itself refuses any aggregate.
        result = query(rows, f"SELECT {ROW}, ({self.sql}\n) FROM t ORDER BY 1", self.what)
        if len(result) != len(frame):
            raise InputError(f"Cannot use {self.what}: it must give one value for each row.")
        values = result.iloc[:, 1].set_axis(frame.index)
        if values.dtype.kind == "m":
            return pd.to_timedelta(values).dt.total_seconds() / 86_400
        if values.dtype.kind == "f" and np.isinf(values).any():
            warn(f"Where {self.what} is infinite, as on dividing by zero, it counts as missing.")
            return values.replace([np.inf, -np.inf], np.nan)
        return values

    def amounts(self, frame: pd.DataFrame) -> Array:
        result = self(frame)
        if result.dtype.kind not in "iuf" and result.notna().any():
            raise InputError(f"Cannot use {self.what}: its value must be a number.")
        return result.to_numpy(np.float64, na_value=np.nan)

    def holds(self, frame: pd.DataFrame) -> Array:
        result = self(frame)
        if result.dtype.kind != "b" and result.notna().any():
            raise InputError(f"Cannot use {self.what}: it must be a condition, such as price > 0.")
        return result.to_numpy(bool, na_value=False)
