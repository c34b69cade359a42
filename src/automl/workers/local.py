"""Workers as processes on this machine."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from threading import Event, Thread
from typing import TYPE_CHECKING, Any

import psutil
from loky import ProcessPoolExecutor

from automl.workers import process, resources

if TYPE_CHECKING:
    from automl.workers.supplies import Supplies

_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
_THRIFTY = {"MALLOC_MMAP_THRESHOLD_": str(4 << 20), "MALLOC_TRIM_THRESHOLD_": str(8 << 20)}
"""Left alone, glibc keeps freed arrays of up to 32 MB, which adds a fifth to a large fit's peak."""
_LEAST_PAUSE, _MOST_PAUSE = 0.1, 1.0
"""Seconds between two looks at the memory: near the limit, and far from it."""
_GROWTH_A_SECOND = 8e9
"""Bytes that a worker might fill."""
_TOLERATED = 0.95
"""Of the memory limit. A fit may go on growing between two looks."""


class LocalWorkers:
    """Each has an executor of its own: killing one then leaves the others whole."""

    def __init__(self, count: int, memory: int | None, may_run_plugins: bool) -> None:
        self._asked_memory, self._may_run_plugins = memory, may_run_plugins
        self._not_ours = resources.own_bytes() if memory else 0
        """A notebook's own data does not count against the memory that it grants."""
        self._loading: tuple[Path, int] | None = None
        self._closed = Event()
        self._pids: dict[int, Future[int]] = {}
        self._executors = [self._start(slot) for slot in range(count)]

    def slots(self) -> Sequence[int]:
        return range(len(self._executors))

    def share(self, supplies: Supplies, file: Path, note: Callable[[str], None]) -> resources.Room:
        memory, count = self._asked_memory or resources.available_memory(), len(self._executors)
        held = resources.own_bytes() - self._not_ours + supplies.table_bytes
        if self._asked_memory:
            resources.require_memory(memory, held)
        room = resources.divide(memory, held, count, supplies.needs)
        if room.workers < count:
            note(f"Memory allows {room.workers} of {count} workers (--memory)")
        while len(self._executors) > room.workers:
            _stop(self._executors.pop())
        self._loading = (file.resolve(), room.cache_bytes)
        for executor in self._executors:
            executor.submit(process.load, *self._loading)
        limit = self._asked_memory or resources.total_memory()
        Thread(target=self._watch, args=(limit, supplies.table_bytes), daemon=True).start()
        return room

    def submit(self, slot: int, method: Callable[..., Any], *arguments: Any) -> Future[Any]:
        future: Future[Any] = self._executors[slot].submit(process.call, method, *arguments)
        return future

    def restart(self, slot: int) -> None:
        _stop(self._executors[slot])
        self._executors[slot] = self._start(slot)

    def close(self) -> None:
        self._closed.set()
        for executor in self._executors:
            _stop(executor)

    def _start(self, slot: int) -> Any:
        executor = ProcessPoolExecutor(
            1, initializer=process.start, initargs=(os.getpid(),), env=_ONE_THREAD | _THRIFTY
        )
        self._pids[slot] = executor.submit(os.getpid)
        # While this process holds the worker's end of the pipe too, half an answer from a killed
        # worker would be waited on for ever.
        executor._result_queue._writer.close()
        executor.submit(process.warm_up, self._may_run_plugins)
        if self._loading:
            executor.submit(process.load, *self._loading)
        return executor

    def _watch(self, memory: int, table_bytes: int) -> None:
        """Past the limit the largest worker is killed, before the system picks a victim itself."""
        pause = _LEAST_PAUSE
        while not self._closed.wait(pause):
            sizes = self._sizes()
            held = resources.own_bytes() - self._not_ours + table_bytes
            spare = _TOLERATED * memory - held - sum(sizes.values())
            until_full = spare / (_GROWTH_A_SECOND * len(self._executors))
            pause = min(max(_LEAST_PAUSE, until_full), _MOST_PAUSE)
            if sizes and spare < 0:
                with suppress(psutil.Error):
                    max(sizes, key=sizes.__getitem__).kill()

    def _sizes(self) -> dict[psutil.Process, int]:
        sizes = {}
        for pid in [self._pids[slot] for slot in self.slots()]:
            with suppress(psutil.Error):
                if pid.done() and not pid.exception():
                    worker = psutil.Process(pid.result())
                    sizes[worker] = resources.private_bytes(worker.memory_info())
        return sizes


def _stop(executor: Any) -> None:
    queue = executor._call_queue
    executor.shutdown(kill_workers=True)
    # Its thread frees the queue's semaphores. If we exit half way through, loky warns of a leak.
    if thread := getattr(queue, "_thread", None):
        thread.join(0.2)
