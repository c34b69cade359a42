"""How many cores and how much memory a run may use, and how workers divide the memory."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil
from loky import cpu_count

from automl.errors import InputError

if TYPE_CHECKING:
    from automl.settings import Settings

WINDOW = 4
"""Without a clock, trial n is sampled and pruned on the trials up to n - WINDOW alone. So no more
than this many fits run at once."""

_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_MB = 2**20
_PROCESS = 300 * _MB
"""An interpreter with the libraries loaded."""
_LEAST_CACHE, _LEAST_FIT = 16 * _MB, 64 * _MB
_PLANNED = 0.9
"""Of the limit. The rest is for the coordinator to grow into."""


@dataclass(frozen=True)
class Needs:
    """Bytes, for a usual recipe."""

    fit: int
    cache: int
    """To keep the blocks of the folds that a worker has lately fitted."""


@dataclass(frozen=True)
class Room:
    workers: int
    cache_bytes: int
    """What each may keep between fits."""
    fit_bytes: float = math.inf
    """What one fit may take, once that cache is emptied."""


def cores(settings: Settings) -> int:
    """loky reads the container's quota and the process's affinity."""
    return settings.cpus or int(cpu_count())


def own_bytes() -> int:
    return private_bytes(psutil.Process().memory_info())


def private_bytes(usage: Any) -> int:
    """Of a `memory_info`. Libraries and the mapped table are shared, where the system says."""
    return int(usage.rss - getattr(usage, "shared", 0))


def total_memory() -> int:
    """The machine's, or the container's if that is less."""
    written = [path.read_text().strip() for path in map(Path, _CGROUP_LIMITS) if path.exists()]
    limits = [int(text) for text in written if text.isdigit()]
    return min([psutil.virtual_memory().total, *limits])


def available_memory() -> int:
    """For this process and its workers together."""
    return min(total_memory(), psutil.virtual_memory().available + own_bytes())


def memory_for_reading(settings: Settings) -> int:
    """A small file is always read, so that `require_memory` can name an amount that would do."""
    return max(_LEAST_FIT, (settings.memory or total_memory()) - own_bytes())


def require_memory(memory: int, held: int) -> None:
    needed = (held + _PROCESS + _LEAST_FIT) / _PLANNED
    if memory < needed:
        raise InputError(
            f"--memory {memory / 1e9:.2g}GB is too little for this table and one worker. "
            f"Give {math.ceil(needed / 1e8) / 10}GB or more."
        )


def divide(memory: int, held: int, workers: int, needs: Needs) -> Room:
    """`held` bytes of the `memory` are taken already."""
    fitting = max(_LEAST_FIT, needs.fit)
    free = int(_PLANNED * memory) - held
    count = max(1, min(workers, free // (_PROCESS + fitting)))
    spare = max(_LEAST_FIT, free // count - _PROCESS)
    cache = min(24 * _MB + needs.cache, (spare - fitting) // 2)
    return Room(count, max(_LEAST_CACHE, cache), spare)
