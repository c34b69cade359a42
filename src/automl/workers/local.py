"""Workers as processes on this machine."""

import os
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from loky import ProcessPoolExecutor

from automl.workers import process

if TYPE_CHECKING:
    from automl.workers.bench import Supplies

_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


class Workers(Protocol):
    """Numbered slots that each run one `Bench` method at a time, in the order submitted."""

    def __len__(self) -> int: ...

    def share(self, supplies: "Supplies", count: int, scratch: Path) -> None:
        """Keep at most `count` workers, and give each a `Bench` with these supplies."""

    def submit(self, slot: int, method: Callable[..., Any], *arguments: Any) -> Future[Any]: ...

    def restart(self, slot: int) -> None:
        """End whatever the slot is doing and make it usable again."""

    def close(self) -> None: ...


class LocalWorkers:
    """Each has an executor of its own: killing one then leaves the others whole."""

    def __init__(self, count: int) -> None:
        self._shared: Path | None = None
        self._executors = [self._start() for _ in range(count)]

    def __len__(self) -> int:
        return len(self._executors)

    def share(self, supplies: "Supplies", count: int, scratch: Path) -> None:
        import joblib

        while len(self._executors) > count:
            self._executors.pop().shutdown(kill_workers=True)
        self._shared = scratch.resolve() / "table"
        joblib.dump(supplies, self._shared)
        for executor in self._executors:
            executor.submit(process.load, str(self._shared))

    def submit(self, slot: int, method: Callable[..., Any], *arguments: Any) -> Future[Any]:
        future: Future[Any] = self._executors[slot].submit(process.call, method, *arguments)
        return future

    def restart(self, slot: int) -> None:
        self._executors[slot].shutdown(kill_workers=True)
        self._executors[slot] = self._start()

    def close(self) -> None:
        for executor in self._executors:
            executor.shutdown(kill_workers=True)

    def _start(self) -> Any:
        executor = ProcessPoolExecutor(
            1, initializer=process.start, initargs=(os.getpid(),), env=_ONE_THREAD
        )
        executor.submit(process.warm_up)
        if self._shared:
            executor.submit(process.load, str(self._shared))
        return executor
