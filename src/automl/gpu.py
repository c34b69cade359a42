"""Whether this machine has a GPU, and which fits are sent to it."""

import ctypes
import os
from functools import cache

from automl.errors import InputError

CPU, CUDA, AUTO = "cpu", "cuda", "auto"

FEWEST_ROWS = 100_000
"""Under `auto`, a smaller fit stays on the CPU: launching kernels would outweigh its work."""


@cache
def has_gpu() -> bool:
    """Asks NVIDIA's driver, which takes a moment where importing torch takes seconds."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int()
    failed = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    return not failed and count.value > 0


def require_gpu(device: str) -> None:
    if device == CUDA and not has_gpu():
        raise InputError(
            "--device cuda needs an NVIDIA GPU and its driver, and none was found. "
            "Leave it out to use the CPU."
        )


def torch_has_cuda() -> bool:
    try:
        import torch
    except ImportError:
        return False
    return bool(torch.cuda.is_available())
