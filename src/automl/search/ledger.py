"""The search's view of the Optuna study: earlier trials, and the record of new ones."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import cast

import optuna
from optuna.trial import TrialState

from automl.features.plugin import TREATMENTS
from automl.models import FAMILIES
from automl.search.history import KILLED, Record, read_records
from automl.search.pruner import PairedPruner
from automl.search.sampler import PortfolioSampler
from automl.store import bulk
from automl.store.folder import StudyFolder
from automl.store.trials import TrialFiles
from automl.task.task import Judge
from automl.trial.recipe import Recipe


class Ledger(AbstractContextManager["Ledger"]):
    """Open it only while holding the folder's lock: it fails trials that were left running."""

    def __init__(self, folder: StudyFolder, sampler: PortfolioSampler, judge: Judge) -> None:
        self.sampler, self.pruner = sampler, PairedPruner(judge)
        self._storage = bulk.BatchingStorage(folder.database)
        self._distributions = self._storage.widen(sampler.space.distributions())
        unscored = self._storage.fail_unscored()
        existing = self._storage.get_all_studies()
        self.study = optuna.create_study(
            storage=cast(optuna.storages.BaseStorage, self._storage),
            study_name=existing[0].study_name if existing else folder.name,
            direction="maximize" if judge.metric.maximise else "minimize",
            sampler=sampler,
            pruner=self.pruner,
            load_if_exists=True,
        )
        self.study.set_user_attr("metric", judge.metric.name)
        self._fail_abandoned()
        self.records = read_records(folder)
        self.next_number = len(self.records)
        self.files = TrialFiles(folder.path / "trials")
        complete = [r.number for r in self.records if r.score is not None]
        loaded, unreadable = self.files.load(complete)
        self.damaged = unscored + unreadable
        # Those of a plug-in that this run was not given stay on disk, unused.
        self.candidates = [each for each in loaded if _can_be_fitted(each.recipe)]
        # What failed then may work now, with more time or memory.
        sound = [r for r in self.records if r.state != TrialState.FAIL]
        sampler.remember([record for record in sound if record.number not in self.damaged])
        self._saved_members = {each["trial"] for each in folder.summary().get("members", [])}

    def __exit__(self, *_: object) -> None:
        self._storage.close()

    def open(self, record: Record) -> optuna.Trial:
        self.next_number += 1
        self.records.append(record)
        trial = self.study.ask({name: self._distributions[name] for name in record.point})
        self._storage.flush()
        return trial

    def report(self, trial: optuna.Trial, fold: int, score: float) -> None:
        trial.report(score, fold)
        self._storage.flush()

    def close(self, trial: optuna.Trial, record: Record, last_score: float | None) -> None:
        """As in Optuna, a pruned trial's value is the score of its last fold."""
        for key, value in record.attributes().items():
            trial.set_user_attr(key, value)
        score = last_score if record.state == TrialState.PRUNED else record.score
        # `tell` would read the whole trial back twice, which takes longer than all the rest.
        values = None if score is None else [score]
        self._storage.set_trial_state_values(trial._trial_id, record.state, values)

    def protect(self, numbers: Iterable[int]) -> None:
        """These trials are members of a model that is about to be saved."""
        self._saved_members.update(numbers)

    def discard(self, numbers: Iterable[int]) -> None:
        """Removes these trials' files, but for those that the saved model is made of."""
        for number in set(numbers) - self._saved_members:
            self.files.remove(number)

    def set_note(self, markdown: str) -> None:
        """In the attributes where optuna-dashboard keeps one; importing it would take a second."""
        study_id = self._storage.get_study_id_from_name(self.study.study_name)
        version = self._storage.get_study_system_attrs(study_id).get("dashboard:note_ver", 0)
        self._storage.set_study_system_attr(study_id, "dashboard:note_str:0", markdown[:2000])
        self._storage.set_study_system_attr(study_id, "dashboard:note_ver", version + 1)

    def _fail_abandoned(self) -> None:
        for trial in self.study.get_trials(deepcopy=False, states=[TrialState.RUNNING]):
            self._storage.set_trial_user_attr(trial._trial_id, "cause", KILLED)
            self.study.tell(trial.number, state=TrialState.FAIL)


def _can_be_fitted(recipe: Recipe) -> bool:
    steps = {step for each in recipe.treatments for step in each.encoding.split("+")}
    return recipe.family in FAMILIES and steps & recipe.plugins.keys() <= TREATMENTS.keys()
