"""How many cores and how much memory a run may use."""

from pathlib import Path

import psutil
from loky import cpu_count

from automl.settings import Settings

_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_MB = 2**20
_PROCESS = 400 * _MB
"""An interpreter with the libraries loaded."""
_BYTES_A_CELL = 32
"""A table's cell, as encoded and copied in the course of one fit."""


def cores(settings: Settings) -> int:
    """loky reads the container's quota and the process's affinity."""
    return settings.cpus or int(cpu_count())


def memory(settings: Settings) -> int:
    written = [path.read_text().strip() for path in map(Path, _CGROUP_LIMITS) if path.exists()]
    limits = [int(text) for text in written if text.isdigit()]
    return settings.memory or min([psutil.virtual_memory().available, *limits])


def divide(memory: int, workers: int, cells: int) -> tuple[int, int]:
    """How many workers fit, and the bytes that each may cache."""
    free = memory - _PROCESS - 24 * cells
    fitting = _PROCESS + _BYTES_A_CELL * cells
    count = max(1, min(workers, free // fitting))
    wanted = 48 * _MB + 110 * cells
    return count, max(16 * _MB, min(wanted, (free // count - fitting) // 2))
