"""Every finished run's submission, numbered, with its estimate and its public score."""

import shutil
import time
from typing import Any

from automl.errors import InputError, suggest
from automl.files import replacing
from automl.store.documents import read_json, write_json
from automl.store.folder import StudyFolder
from automl.task.metrics import METRICS


def submissions(folder: StudyFolder) -> list[dict[str, Any]]:
    path = folder.path / "submissions.json"
    return list(read_json(path)["submissions"]) if path.exists() else []


def keep_submission(folder: StudyFolder, summary: dict[str, Any]) -> None:
    kept = submissions(folder)
    (folder.path / "submissions").mkdir(exist_ok=True)
    taken = [path.stem for path in folder.path.glob("submissions/*.csv")]
    taken += [each["name"] for each in kept]
    name = f"{max(map(int, filter(str.isdecimal, taken)), default=0) + 1:03}"
    with replacing(folder.path / "submissions" / f"{name}.csv") as partial:
        shutil.copyfile(folder.path / "submission.csv", partial)
    entry = {"name": name, "time": time.strftime("%Y-%m-%d %H:%M"), "public": None}
    entry |= {key: summary[key] for key in ("metric", "estimate", "members")}
    write_json(folder.path / "submissions.json", {"submissions": [*kept, entry]})


def record_public_score(folder: StudyFolder, name: str, score: float) -> None:
    kept = submissions(folder)
    names = [each["name"] for each in kept]
    wanted = name.rpartition("/")[2].removesuffix(".csv").zfill(3)
    if wanted not in names:
        raise InputError(
            f"The study {folder.name!r} has no submission {name!r}. {suggest(wanted, names)}"
        )
    metric = METRICS.get(kept[0]["metric"])
    if metric and not metric.bounds[0] <= score <= metric.bounds[1]:
        raise InputError(
            f"{score:g} is no value of {metric.name}. Write a share as 0.79, not as 79."
        )
    kept[names.index(wanted)]["public"] = score
    write_json(folder.path / "submissions.json", {"submissions": kept})
