"""A model's parts in one file. They are compressed together, since many hold the same keys."""

import zipfile
from compression import zstd
from itertools import accumulate
from pathlib import Path

from automl.packing import compressed

Parts = dict[str, bytes]

_FAR_MATCHES: dict[int, int] = {
    zstd.CompressionParameter.enable_long_distance_matching: 1,
    zstd.CompressionParameter.window_log: 27,
    zstd.CompressionParameter.checksum_flag: 1,
}


def write_archive(path: Path, parts: Parts) -> dict[str, int]:
    """Returns the size of each part within it, in their order."""
    with zstd.ZstdFile(path, "w", options=_FAR_MATCHES) as file:
        return {name: file.write(zstd.decompress(part)) for name, part in parts.items()}


def read_archive(path: Path, sizes: dict[str, int]) -> Parts:
    whole = memoryview(zstd.decompress(path.read_bytes()))
    ends = dict(zip(sizes, accumulate(sizes.values()), strict=True))
    return {name: compressed(whole[end - sizes[name] : end]) for name, end in ends.items()}


def read_format_1(path: Path) -> Parts:
    with zipfile.ZipFile(path) as file:
        return {name: file.read(name) for name in file.namelist()}
