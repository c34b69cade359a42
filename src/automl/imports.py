"""Keeping libraries from loading others that they can do without."""

import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager

SCIKIT_LEARN = () if platform.machine() == "aarch64" else ("sklearn",)
"""LightGBM and XGBoost load it for their estimator classes: 60 MB, and over half a second. Only a
plug-in may want those. On ARM, older glibc cannot load its OpenMP runtime after theirs."""


@contextmanager
def lean_imports(may_run_plugins: bool, *also_hidden: str) -> Iterator[None]:
    """Meanwhile scikit-learn seems not to be installed. For our own processes, never a user's."""
    names = (*also_hidden, *(() if may_run_plugins else SCIKIT_LEARN))
    absent = [name for name in names if name not in sys.modules]
    sys.modules.update(dict.fromkeys(absent))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in absent:
            del sys.modules[name]
