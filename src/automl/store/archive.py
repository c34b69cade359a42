"""A model's parts in one file. They are compressed together, since many hold the same keys."""

import zipfile
from itertools import accumulate
from pathlib import Path

import zstandard

from automl.packing import compressed

Parts = dict[str, bytes]

_FAR_MATCHES = {"enable_ldm": True, "window_log": 27, "write_checksum": True}


def write_archive(path: Path, parts: Parts) -> dict[str, int]:
    """Returns the size of each part within it, in their order."""
    sizes = {name: zstandard.frame_content_size(part) for name, part in parts.items()}
    settings = zstandard.ZstdCompressionParameters.from_level(3, **_FAR_MATCHES)
    compressor = zstandard.ZstdCompressor(compression_params=settings)
    with compressor.stream_writer(path.open("wb"), size=sum(sizes.values())) as file:
        for part in parts.values():
            file.write(zstandard.decompress(part))
    return sizes


def read_archive(path: Path, sizes: dict[str, int]) -> Parts:
    whole = memoryview(zstandard.decompress(path.read_bytes()))
    ends = dict(zip(sizes, accumulate(sizes.values()), strict=True))
    return {name: compressed(whole[end - sizes[name] : end]) for name, end in ends.items()}


def read_format_1(path: Path) -> Parts:
    with zipfile.ZipFile(path) as file:
        return {name: file.read(name) for name in file.namelist()}
