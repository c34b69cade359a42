"""The life of a local worker process."""

import gc
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil

from automl import memory
from automl.imports import lean_imports

_LONG_JOB = 0.25

_bench: Any = None


def start(parent: int) -> None:
    from loky import process_executor

    # These reach the whole process group, but it is the coordinator that decides what stops.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    # loky takes a worker that grows for one that leaks, and replaces it; ours grow a cache.
    process_executor._MAX_MEMORY_LEAK_SIZE = float("inf")
    warnings.simplefilter("ignore")


def _exit_with(parent: int) -> None:
    try:
        coordinator = psutil.Process(parent)
        while coordinator.is_running() and coordinator.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.25)
    finally:
        os._exit(1)


def warm_up(may_run_plugins: bool) -> None:
    """Import what the first fit needs, while the coordinator is still reading."""
    gc.disable()
    # pandas and LightGBM load Arrow if they find it. That is 50 MB, and no fit has a use for it.
    with lean_imports(may_run_plugins, "pyarrow"):
        import lightgbm  # noqa: F401
        import pandas  # noqa: F401
        import xgboost  # noqa: F401
    import automl.workers.bench  # noqa: F401

    gc.freeze()
    gc.enable()


def load(file: Path, cache_bytes: int) -> None:
    from automl.workers.bench import Bench
    from automl.workers.supplies import Supplies

    global _bench
    _bench = Bench.in_new_process(Supplies.mapped(file), cache_bytes)


def call(method: Callable[..., Any], *arguments: Any) -> Any:
    started = time.time()
    try:
        return method(_bench, *arguments)
    finally:
        # After a short job, taking the pages again would cost more than they are worth.
        if time.time() - started > _LONG_JOB:
            memory.give_back()
