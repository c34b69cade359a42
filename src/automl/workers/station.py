"""What a run keeps on each Dask worker: local workers of its own, one for each of its threads.

A Dask thread cannot be stopped, and a crash in one would take the cluster's worker with it. So
the fits run in child processes, exactly as they do without a cluster.
"""

import multiprocessing
import platform
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from importlib.metadata import distributions
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import TYPE_CHECKING, Any

from distributed import get_worker, secede

from automl.gpu import require_gpu
from automl.workers.local import LocalWorkers
from automl.workers.resources import Room

if TYPE_CHECKING:
    from automl.workers.supplies import Supplies

_MUST_MATCH = "automl distributed numpy scipy scikit-learn lightgbm catboost xgboost xgboost-cpu"


def versions() -> dict[str, str]:
    """Of what decides how a fit turns out, or whether its result can be read."""
    found = {
        name.removesuffix("-cpu"): each.version
        for name in _MUST_MATCH.split()
        for each in reversed([*distributions(name=name)])
    }
    return {"Python": ".".join(platform.python_version_tuple()[:2])} | found


class Station:
    """It lives as the result of a task. When Dask drops that, its processes and files go too."""

    def __init__(self, device: str, may_run_plugins: bool) -> None:
        require_gpu(device)
        worker, owned = get_worker(), ExitStack()
        self._finalise = weakref.finalize(self, owned.close)
        # Dask's nanny makes workers daemons, which may have no children. Ours exit with it.
        multiprocessing.current_process().daemon = False
        folder = TemporaryDirectory(dir=worker.local_directory, ignore_cleanup_errors=True)
        self._file = Path(owned.enter_context(folder), "table")
        memory = worker.memory_manager.memory_limit
        self._local = LocalWorkers(worker.state.nthreads, memory, may_run_plugins)
        owned.callback(self._local.close)
        self._generations = [0 for _ in self._local.slots()]
        self._lock = Lock()

    def share(self, supplies: Supplies) -> Room:
        supplies.save(self._file)
        return self._local.share(supplies, self._file, lambda _: None)

    def renew(self, lane: int, generation: int) -> None:
        """Tasks may arrive in any order, so each says how often its lane has been restarted."""
        with self._lock:
            if generation > self._generations[lane]:
                self._generations[lane] = generation
                self._local.restart(lane)

    def call(
        self, lane: int, generation: int, method: Callable[..., Any], *arguments: Any
    ) -> tuple[Any, BaseException | None]:
        """The job's result, or its error."""
        # Waiting here must not keep a task for another lane from its thread.
        secede()
        self.renew(lane, generation)
        try:
            with self._lock:
                if generation < self._generations[lane]:
                    return None, None
                future = self._local.submit(lane, method, *arguments)
            return future.result(), None
        except Exception as error:
            return None, error

    def close(self) -> None:
        self._finalise()
