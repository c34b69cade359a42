"""`automl blend A B`: one model from the members of studies with the same rows and folds."""

from dataclasses import replace

from automl.ensemble.combine import Estimate, Selection
from automl.errors import InputError
from automl.finish import results
from automl.predictor import Predictor
from automl.report.content import report_content
from automl.report.page import save_report
from automl.store.archive import Parts
from automl.store.folder import StudyFolder
from automl.store.identity import difference, identity
from automl.store.model import Fit, load_model
from automl.store.trials import TrialFiles
from automl.task.plan import Plan
from automl.task.task import Judge
from automl.trial.candidate import Candidate


def merge(folders: list[StudyFolder], plan: Plan, plugin_source: str | None) -> results.Result:
    """`plan` is the first study's. The result is a study folder named A+B, with no trials."""
    own, judge = identity(plan), Judge(plan.task, plan.metric)
    own["columns"] = {}
    fits: dict[int, list[Fit]] = {}
    candidates: list[Candidate] = []
    available: Parts = {}
    for folder in folders:
        if why := difference(own, folder.description()["identity"]):
            raise InputError(
                f"{folder.name!r} differs from {folders[0].name!r} in {why}. "
                "Only studies with the same rows, folds and metric can be blended."
            )
        manifest, parts = load_model(folder.path / "model")
        available |= parts
        for place, member in enumerate(_members(folder)):
            fits[id(member)] = [fit for fit in manifest.fits if fit.member == place]
            candidates.append(member)
    ensemble = Selection(judge, candidates).ensemble()
    ensemble.estimate = _with_earlier_optimism(ensemble.estimate, folders)
    chosen = [
        replace(fit, member=place)
        for place, m in enumerate(ensemble.members)
        for fit in fits[id(m)]
    ]
    chosen.sort(key=lambda fit: (fit.preparation, fit.fold))
    parts = {
        name: available[name]
        for fit in chosen
        for name in (fit.preparation, fit.model, *fit.encoders)
    }
    manifest = results.make_manifest(plan, ensemble, chosen, parts)
    predictor = Predictor(manifest, parts, plugin_source)
    predicted = {
        name: predictor.member_outputs(rows.frame)[0] for name, rows in plan.unseen.items()
    }
    folder = StudyFolder.named("+".join(each.name for each in folders))
    result = results.Result(plan, folder, ensemble, manifest, parts, predicted)
    result.summary = results.describe(result, judge) | {"blend_of": [each.name for each in folders]}
    result.summary["settings"] = folders[0].summary()["settings"]
    with folder.locked():
        folder.describe(**folders[0].description())
        results.save(result)
        ranked = folder.description()["ranked_columns"]
        save_report(folder, report_content(result, judge, ranked, None), [])
    folder.mark_last()
    return result


def _members(folder: StudyFolder) -> list[Candidate]:
    numbers = [member["trial"] for member in folder.summary().get("members", [])]
    found = {each.number: each for each in TrialFiles(folder.path / "trials").load(numbers)[0]}
    if not numbers or len(found) < len(numbers):
        raise InputError(
            f"The model of {folder.name!r} is older than its trials. "
            f"Run `automl blend {folder.name}` first."
        )
    return [
        replace(found[number], origin=f"{folder.name}: {found[number].origin}")
        for number in numbers
    ]


def _with_earlier_optimism(estimate: Estimate, folders: list[StudyFolder]) -> Estimate:
    """The members were themselves chosen on these rows, among many more trials."""
    summaries = [folder.summary() for folder in folders]
    shift = max(
        (each["estimate"]["value"] - each["out_of_fold_score"] for each in summaries), key=abs
    )
    return Estimate(estimate.value + shift, estimate.low + shift, estimate.high + shift)
