"""Workers on a Dask cluster, which they may join or leave at any time."""

import logging
import time
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from threading import Event, Thread
from typing import TYPE_CHECKING, Any

import distributed

from automl.errors import InputError
from automl.settings import Settings
from automl.workers.local import LocalWorkers
from automl.workers.resources import Room
from automl.workers.station import Station, versions

if TYPE_CHECKING:
    from automl.workers.supplies import Supplies

_CONNECTING_SECONDS = 5
_MOST_WAITING_SECONDS = 60
_CLOSING_SECONDS = 0.5
_BYTES_A_SECOND = 10**7
_LOOK_EVERY = 0.5
_AT_HOME = -1
"""The slot on this machine, which is used only while the cluster has no worker."""


@dataclass
class _Lane:
    """One process of the station on the Dask worker at `address`."""

    address: str
    station: Any
    number: int
    generation: int = 0


class ClusterWorkers:
    def __init__(self, settings: Settings, client: Any = None) -> None:
        self._settings, self._owns_client = settings, client is None
        self._client = client or _connect(str(settings.cluster))
        self._has_plugins = settings.plugins is not None
        self._stations: dict[str, Any] = {}
        self._lanes: dict[int, _Lane] = {}
        self._numbers, self._closed = count(), Event()
        self._home: LocalWorkers | None = None
        self._patience = min(_MOST_WAITING_SECONDS, (settings.seconds or float("inf")) / 4)
        try:
            self._threads = self._await_workers()
            _require_same_versions("scheduler", lambda: self._client.run_on_scheduler(versions))
            with ThreadPoolExecutor(len(self._threads)) as pool:
                [*pool.map(self._open, self._threads)]
        except BaseException:
            self.close()
            raise
        self._is_supplied = False

    def slots(self) -> Sequence[int]:
        if not self._is_supplied:
            return range(sum(self._threads.values()))
        return [*self._lanes] or [_AT_HOME]

    def share(self, supplies: Supplies, file: Path, note: Callable[[str], None]) -> Room:
        self._supplies, self._file, self._note = supplies, file, note
        with ThreadPoolExecutor(len(self._threads)) as pool:
            rooms = [*filter(None, pool.map(self._supply, [*self._stations]))]
        self._is_supplied = True
        note(
            f"Cluster: {len(self._lanes)} cores on {len(rooms)} of its {len(self._threads)} workers"
        )
        Thread(target=self._watch, daemon=True).start()
        return min(rooms, key=lambda room: room.fit_bytes) if rooms else self._start_at_home()

    def submit(self, slot: int, method: Callable[..., Any], *arguments: Any) -> Future[Any]:
        if slot == _AT_HOME:
            if self._home is None:
                self._start_at_home()
            return self._at_home.submit(0, method, *arguments)
        future: Future[Any] = Future()
        if lane := self._lanes.get(slot):
            job = (replace(lane), future, method, *arguments)
            Thread(target=self._deliver, args=job, daemon=True).start()
        return future

    def restart(self, slot: int) -> None:
        if slot == _AT_HOME:
            self._at_home.restart(0)
        elif lane := self._lanes.get(slot):
            lane.generation += 1
            # This fails only when the scheduler is gone, which `_watch` is about to find.
            with suppress(Exception):
                distributed.fire_and_forget(self._on_lane(lane, Station.renew))

    def close(self) -> None:
        self._closed.set()
        stations, self._stations, self._lanes = self._stations, {}, {}
        if self._home:
            self._home.close()
        # If these fail the cluster is gone, or will drop the stations when we disconnect.
        with suppress(Exception):
            ending = [self._task(at, Station.close, each) for at, each in stations.items()]
            distributed.wait(ending, _CLOSING_SECONDS)
        with suppress(Exception):
            if self._owns_client:
                self._client.close(_CLOSING_SECONDS)
            else:
                self._client.cancel([*stations.values()])

    def _await_workers(self) -> dict[str, int]:
        try:
            self._client.wait_for_workers(1, self._patience)
        except TimeoutError as error:
            raise InputError(
                f"The cluster has had no worker for {self._patience:.0f} s. "
                f"Start one with `dask worker {self._settings.cluster}`."
            ) from error
        return dict(self._client.nthreads())

    def _open(self, address: str) -> None:
        """The station's processes import their libraries while the table is still being read."""
        _require_same_versions(
            f"worker {address}", lambda: self._client.run(versions, workers=[address])[address]
        )
        station = self._task(address, Station, self._settings.device, self._has_plugins)
        self._stations[address] = station
        with suppress(TimeoutError):
            self._await(station, address)
        if station.status == "error":
            raise InputError(f"On the cluster's worker {address}: {station.exception()}")

    def _supply(self, address: str) -> Room | None:
        """A worker that fails here is done without."""
        try:
            if address not in self._stations:
                self._open(address)
            if (station := self._stations.get(address)) is None:
                raise TimeoutError("it is busy")
            [table] = self._client.scatter([self._supplies], workers=[address], hash=False)
            sharing = self._task(address, Station.share, station, table)
            self._await(sharing, address, self._supplies.table_bytes / _BYTES_A_SECOND)
            room: Room = sharing.result()
        except Exception as error:
            self._stations.pop(address, None)
            self._note(f"Warning: the cluster's worker {address} is not used: {error}")
            return None
        for number in range(room.workers):
            self._lanes[next(self._numbers)] = _Lane(address, station, number)
        return room

    def _await(self, future: Any, address: str, transfer_seconds: float = 0.0) -> None:
        """Dask would wait for ever for a worker that has died, or is busy with others' tasks."""
        limit = time.time() + self._patience + transfer_seconds
        while not future.done():
            if self._closed.is_set() or address not in self._present() or time.time() > limit:
                self._stations.pop(address, None)
                raise TimeoutError("it is busy, or has left")
            time.sleep(0.05)

    def _present(self) -> set[str]:
        try:
            return set(self._client.nthreads())
        except Exception:
            return set()

    def _watch(self) -> None:
        known = set(self._threads)
        while not self._closed.wait(_LOOK_EVERY):
            present = self._present()
            for address in known - present:
                self._drop(address)
            for address in present - known:
                self._note(f"The cluster's worker {address} joins")
                Thread(target=self._supply, args=(address,), daemon=True).start()
            known = present

    def _drop(self, address: str) -> None:
        if (station := self._stations.pop(address, None)) is not None:
            for slot in [slot for slot, lane in [*self._lanes.items()] if lane.address == address]:
                self._lanes.pop(slot, None)
            self._note(f"The cluster's worker {address} has left; others take over its fits")
            # Its tasks, which could run nowhere else, are cancelled with it.
            with suppress(Exception):
                station.cancel()

    def _on_lane(self, lane: _Lane, function: Callable[..., Any], *arguments: Any) -> Any:
        place = (lane.station, lane.number, lane.generation)
        return self._task(lane.address, function, *place, *arguments)

    def _deliver(self, lane: _Lane, future: Future[Any], *job: Any) -> None:
        """If its worker has left, the future stays open, and the crew hands the job on."""
        try:
            result, error = self._on_lane(lane, Station.call, *job).result()
        except Exception as failure:
            if lane.address not in self._stations or lane.address not in self._present():
                self._drop(lane.address)
                return
            result, error = None, failure
        if error is None:
            future.set_result(result)
        else:
            future.set_exception(error)

    def _task(self, address: str, function: Callable[..., Any], *arguments: Any) -> Any:
        return self._client.submit(function, *arguments, workers=[address], pure=False)

    @property
    def _at_home(self) -> LocalWorkers:
        self._home = self._home or LocalWorkers(1, self._settings.memory, self._has_plugins)
        return self._home

    def _start_at_home(self) -> Room:
        self._note("Warning: the cluster has no worker, so one core of this machine stands in")
        return self._at_home.share(self._supplies, self._file, self._note)


def _connect(address: str) -> Any:
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            return distributed.Client(address, timeout=_CONNECTING_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address} ({error}). Check --cluster, and that "
            "`dask scheduler` is running there."
        ) from error


def _require_same_versions(who: str, ask: Callable[[], dict[str, str]]) -> None:
    ours = versions()
    try:
        theirs = ask()
    except Exception as error:
        raise InputError(
            f"The cluster's {who} cannot run automl ({error!r}). Install automl "
            f"{ours['automl']} with the extra `cluster` there."
        ) from error
    if differing := [name for name in ours if theirs.get(name) != ours[name]]:
        listed = ", ".join(f"{n} {theirs.get(n, 'missing')} (here {ours[n]})" for n in differing)
        raise InputError(f"The cluster's {who} has {listed}. Install the same versions on all.")
