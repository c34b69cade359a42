"""Fitted objects as bytes that hold data only: JSON, plain arrays and opaque blobs.

A packed value is Zstandard over an 8-byte length, a JSON tree of that length, and the buffers
that the tree points into. Unpacking builds nothing but the dataclasses marked `@stored`, so it
runs no code from the file. Their class and field names are part of the stored format.
"""

import json
from compression import zstd
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, dataclass_transform

import numpy as np

from automl.errors import InputError

_TYPES: dict[str, type] = {}
_ALIGNMENT = 8


@dataclass_transform(eq_default=False)
def stored[T](cls: type[T]) -> type[T]:
    """Make `cls` a dataclass that `pack` and `unpack` know. Tuples come back as lists."""
    if _TYPES.setdefault(cls.__name__, cls) is not cls:
        raise TypeError(f"two stored classes are named {cls.__name__}")
    return dataclass(eq=False)(cls)


def to_tree(value: Any) -> Any:
    """The JSON form of a stored object, for `json.dumps(default=...)`."""
    if isinstance(value, np.generic):
        return value.item()
    if not is_dataclass(value) or _TYPES.get(type(value).__name__) is not type(value):
        raise TypeError(f"{type(value).__name__} is not a stored class")
    return {"$": type(value).__name__} | {f.name: getattr(value, f.name) for f in fields(value)}


def from_tree(node: dict[str, Any], trusted: bool = False) -> Any:
    """The stored object that a JSON object describes, for `json.loads(object_hook=...)`."""
    if "$" not in node:
        return node
    cls = _TYPES[node.pop("$")]
    if getattr(cls, "runs_code", False) and not trusted:
        raise InputError(
            "This model holds objects of a plug-in, and loading them runs code. If you trust it, "
            "name the plug-in's file with --plugins (or `plugins=` in Python)."
        )
    return cls(**node)


def pack(value: Any) -> bytes:
    buffers: list[bytes | memoryview] = []
    size = 0

    def append(raw: bytes | memoryview) -> list[int]:
        nonlocal size
        start, padding = size, bytes(-len(raw) % _ALIGNMENT)
        buffers.extend((raw, padding))
        size += len(raw) + len(padding)
        return [start, start + len(raw)]

    def encode(node: Any) -> Any:
        if isinstance(node, np.ndarray):
            raw = node.ravel().view(np.uint8).data
            return {"$at": append(raw), "dtype": node.dtype.str, "shape": node.shape}
        return {"$at": append(node)} if isinstance(node, bytes) else to_tree(node)

    tree = json.dumps(value, default=encode).encode()
    tree += b" " * (-len(tree) % _ALIGNMENT)
    return compressed(b"".join([len(tree).to_bytes(8, "little"), tree, *buffers]))


def compressed(raw: bytes | memoryview) -> bytes:
    return zstd.compress(raw, 1)


def unpack(packed: bytes, trusted: bool = False) -> Any:
    """Only `trusted` bytes may hold a plug-in's objects, which are pickles."""
    raw = memoryview(zstd.decompress(packed))
    tree_end = 8 + int.from_bytes(raw[:8], "little")

    def decode(node: dict[str, Any]) -> Any:
        if "$at" not in node:
            return from_tree(node, trusted)
        start, end = node["$at"]
        piece = raw[tree_end + start : tree_end + end]
        if "dtype" not in node:
            return bytes(piece)
        return np.frombuffer(piece, node["dtype"]).reshape(node["shape"])

    return json.loads(bytes(raw[8:tree_end]), object_hook=decode)
