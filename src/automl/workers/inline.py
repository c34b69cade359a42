"""The one worker of an untimed run on one core: this process, which saves starting another."""

from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from threadpoolctl import ThreadpoolController

from automl.workers.bench import Bench, Supplies


class InlineWorker:
    def __len__(self) -> int:
        return 1

    def share(self, supplies: Supplies, count: int, scratch: Path) -> None:
        self._bench, self._threads = Bench(supplies), ThreadpoolController()

    def submit(self, slot: int, method: Callable[..., Any], *arguments: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            with self._threads.limit(limits=1):
                future.set_result(method(self._bench, *arguments))
        except Exception as error:
            future.set_exception(error)
        return future

    def restart(self, slot: int) -> None:
        """Its jobs end before `submit` returns, so there is never one to stop."""

    def close(self) -> None:
        """It holds no process."""
