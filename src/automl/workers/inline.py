"""The one worker of an untimed run on one core: this process, which saves starting another."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from threadpoolctl import ThreadpoolController

from automl.workers import resources
from automl.workers.bench import Bench
from automl.workers.supplies import Supplies


class InlineWorker:
    def slots(self) -> Sequence[int]:
        return [0]

    def share(self, supplies: Supplies, file: Path, note: Callable[[str], None]) -> resources.Room:
        memory, held = resources.available_memory(), resources.own_bytes()
        room = resources.divide(memory, held, 1, supplies.needs)
        self._bench, self._threads = Bench(supplies, room.cache_bytes), ThreadpoolController()
        return room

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
