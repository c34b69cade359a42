"""Features: fitted inside one fold, stored as plain data, and replayed on any rows.

A feature is a small tree of stored nodes. Each node maps a `Table` to values (rows by columns)
or to keys (one 64-bit hash a row), and looks at one row at a time, so that a prediction never
depends on its batch.
"""

from automl.features import category, cross, date, number, place, plugin, projection, text, vectors

__all__ = [
    "category",
    "cross",
    "date",
    "number",
    "place",
    "plugin",
    "projection",
    "text",
    "vectors",
]
