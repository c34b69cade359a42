"""Study folders: their names, which one a command means, and one run in each at a time."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from automl.errors import InputError, listing, suggest
from automl.store.documents import read_json, write_json

STUDIES = Path("studies")


@dataclass(frozen=True)
class StudyFolder:
    path: Path

    @classmethod
    def named(cls, name: str) -> StudyFolder:
        name = name.removeprefix(f"{STUDIES}/").rstrip("/")
        if not re.fullmatch(r"\w(?:[\w .+-]{0,98}\w)?", name):
            raise InputError(
                f"{name!r} cannot name a study. Use letters and digits, with spaces, dots, "
                "+ or - between them."
            )
        return cls(STUDIES / name)

    @classmethod
    def existing(cls, name: str | None) -> StudyFolder:
        """The study of that name, or the one last run."""
        names = sorted(path.parent.name for path in STUDIES.glob("*/study.json"))
        if not names:
            raise InputError(f"There is no study in {STUDIES}/ here. Start one with `automl run`.")
        if name is None:
            last = STUDIES / ".last"
            name = last.read_text(encoding="utf-8") if last.exists() else ""
            if name not in names:
                name = max(names, key=lambda each: (STUDIES / each / "study.json").stat().st_mtime)
        folder = cls.named(name)
        if not folder.exists():
            raise InputError(f"There is no study {name!r}. {suggest(name, names)}")
        return folder

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def database(self) -> Path:
        return self.path / "study.db"

    @property
    def scratch(self) -> Path:
        return self.path / ".scratch"

    def exists(self) -> bool:
        return (self.path / "study.json").exists()

    def description(self) -> dict[str, Any]:
        """Its identity, its settings, and the columns that have parameters of their own."""
        return read_json(self.path / "study.json") if self.exists() else {}

    def settings(self) -> dict[str, Any]:
        """Those that it remembers. A study from release 0.1 scores all its folds at any size."""
        return {"all_folds": True} | self.description()["settings"] if self.exists() else {}

    def describe(self, **changes: Any) -> None:
        write_json(self.path / "study.json", self.description() | changes)

    def summary(self) -> dict[str, Any]:
        path = self.path / "summary.json"
        return read_json(path) if path.exists() else {}

    def require_trials(self) -> StudyFolder:
        if sources := self.summary().get("blend_of"):
            raise InputError(
                f"{self.name!r} is a blend, with no trials of its own. "
                f"Name one of its studies: {listing(sources)}."
            )
        return self

    def mark_last(self) -> None:
        if self.path.parent == STUDIES:
            (STUDIES / ".last").write_text(self.name, encoding="utf-8")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system frees the lock when its process ends, however that happens."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.path / ".lock", timeout=0).acquire()
        except Timeout as error:
            raise InputError(
                f"Another run is using the study {self.name!r}. Wait for it, or choose another "
                "name with --study."
            ) from error
        with held:
            self.scratch.mkdir(exist_ok=True)
            try:
                yield
            finally:
                shutil.rmtree(self.scratch, ignore_errors=True)
