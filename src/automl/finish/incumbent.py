"""The model that a study already has. A new one must beat it, and may reuse its refits."""

from dataclasses import dataclass

from automl.ensemble.combine import Estimate
from automl.errors import InputError
from automl.store.folder import StudyFolder
from automl.store.model import load_model
from automl.task.folds import ALL_ROWS
from automl.trial.candidate import Candidate
from automl.trial.pipeline import PackedPipeline


@dataclass
class Incumbent:
    members: list[Candidate]
    weights: list[float]
    estimate: Estimate
    refits: dict[int, PackedPipeline]
    """By trial number."""


def find_incumbent(folder: StudyFolder, candidates: list[Candidate]) -> Incumbent | None:
    """None unless the saved model is whole, and all its members are still candidates."""
    try:
        summary, (manifest, parts) = folder.summary(), load_model(folder.path / "model")
    except InputError:
        return None
    members, known = summary.get("members", []), {each.number: each for each in candidates}
    if [each["trial"] for each in members] != manifest.trials or not set(manifest.trials) <= set(
        known
    ):
        return None
    refits = {
        manifest.trials[fit.member]: PackedPipeline(
            [parts[name] for name in fit.encoders], parts[fit.model], fit.target
        )
        for fit in manifest.fits
        if fit.fold == ALL_ROWS
    }
    weights = [each["weight"] for each in members]
    return Incumbent(
        [known[number] for number in manifest.trials],
        weights,
        Estimate(**summary["estimate"]),
        refits,
    )
