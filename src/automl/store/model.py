"""The model folder: model.json, and one archive of the packed parts that it names."""

from hashlib import blake2b
from pathlib import Path

from automl.ensemble.combiners import Combiner
from automl.errors import InputError
from automl.files import replacing
from automl.packing import from_tree, stored, to_tree
from automl.store.archive import Parts, read_archive, read_format_1, write_archive
from automl.store.documents import read_json, write_json
from automl.store.trials import DAMAGE
from automl.task.decision import Decision
from automl.task.target import Target
from automl.trial.target import Amounts, Classes


@stored
class Fit:
    """One pipeline of a member, with its parts given by name."""

    member: int
    fold: int
    share: float
    """Of the member's prediction."""
    preparation: str
    encoders: list[str]
    model: str
    target: Amounts | Classes


@stored
class Manifest:
    target: Target
    id_column: str | None
    metric: str
    logarithmic: bool
    """Whether a member's fits are averaged as logarithms."""
    combiner: Combiner
    decision: Decision | None
    intervals: str | None
    trials: list[int]
    """Each member's trial."""
    fits: list[Fit]
    """Those of one preparation stand together."""


def add_part(parts: Parts, part: bytes) -> str:
    """Parts are named by their content, so that one shared by several fits is kept once."""
    name = blake2b(part, digest_size=8).hexdigest()
    parts[name] = part
    return name


def save_model(folder: Path, manifest: Manifest, parts: Parts) -> None:
    """The earlier model stays whole until model.json is replaced, in one step."""
    folder.mkdir(exist_ok=True)
    archive = f"parts-{blake2b(''.join(parts).encode(), digest_size=6).hexdigest()}.zst"
    with replacing(folder / archive) as partial:
        sizes = write_archive(partial, parts)
    content = {"parts": archive, "sizes": sizes, "model": manifest}
    write_json(folder / "model.json", content, default=to_tree)
    for path in [*folder.glob("parts-*"), *folder.glob(".*.partial")]:
        if path.name != archive:
            path.unlink()


def load_model(folder: Path) -> tuple[Manifest, Parts]:
    content = read_json(folder / "model.json", object_hook=from_tree)
    try:
        archive = folder / Path(content["parts"]).name
        if content["format_version"] == 1:
            return content["model"], read_format_1(archive)
        return content["model"], read_archive(archive, content["sizes"])
    except DAMAGE as error:
        raise InputError(
            f"The model in {folder} is damaged ({error!r}). Copy the whole folder again, "
            "or rebuild it with `automl blend`."
        ) from error
