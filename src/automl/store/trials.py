"""A file for each trial that is still worth keeping: its predictions and its fold models."""

import zipfile
from collections.abc import Collection, Sequence
from compression.zstd import ZstdError
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from automl.files import replacing
from automl.packing import pack, unpack
from automl.trial.candidate import Candidate
from automl.trial.pipeline import PackedPipeline

DAMAGE = (OSError, zipfile.BadZipFile, ZstdError, KeyError, ValueError, EOFError)

_MOST_HELD_BYTES = 2_000_000


class TrialFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(exist_ok=True)

    def save(self, candidate: Candidate, pipelines: Sequence[PackedPipeline]) -> None:
        with (
            replacing(self._path(candidate.number)) as partial,
            zipfile.ZipFile(partial, "w") as file,
        ):
            file.writestr("candidate", pack(candidate))
            for fold, pipeline in enumerate(pipelines):
                file.writestr(f"fold{fold}", pack(pipeline))
        self._map_predictions(candidate)

    def pipeline(self, number: int, fold: int) -> PackedPipeline:
        with zipfile.ZipFile(self._path(number)) as file:
            pipeline: PackedPipeline = unpack(file.read(f"fold{fold}"))
        return pipeline

    def load(self, complete: Collection[int]) -> tuple[list[Candidate], list[int]]:
        """The candidates among those trials, and the numbers of any whose file is damaged."""
        candidates, damaged = [], []
        for number in sorted(set(self._numbers()) & set(complete)):
            try:
                with zipfile.ZipFile(self._path(number)) as file:
                    if file.testzip():
                        raise zipfile.BadZipFile
                    candidates.append(unpack(file.read("candidate")))
            except DAMAGE:
                damaged.append(number)
            else:
                self._map_predictions(candidates[-1])
        return candidates, damaged

    def remove(self, number: int) -> None:
        self._path(number).unlink(missing_ok=True)

    def _map_predictions(self, candidate: Candidate) -> None:
        """Large ones move to a nameless file, so that the pool's size is no burden on memory."""
        held = candidate.predictions
        if held.nbytes > _MOST_HELD_BYTES:
            with TemporaryFile(dir=self._folder) as file:
                file.write(held.tobytes())
                file.flush()
                candidate.predictions = np.asarray(np.memmap(file, held.dtype, "r", 0, held.shape))

    def _numbers(self) -> list[int]:
        return [int(path.stem) for path in self._folder.glob("*.zip") if path.stem.isdecimal()]

    def _path(self, number: int) -> Path:
        return self._folder / f"{number}.zip"
