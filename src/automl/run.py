"""The outline of a run: read, plan, search, combine, save, report."""

import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from automl import results
from automl.clock import Clock
from automl.ensemble.combine import Ensemble, Selection
from automl.errors import AutoMLError
from automl.finish import Finisher, Piece
from automl.report.leaderboard import STATES
from automl.report.progress import Progress
from automl.report.text import last_screen
from automl.search import start
from automl.search.costs import Costs
from automl.search.history import Record
from automl.search.ledger import Ledger
from automl.search.loop import Limits, Search
from automl.search.sampler import PortfolioSampler
from automl.search.space import Space
from automl.settings import Settings
from automl.store.folder import StudyFolder
from automl.store.identity import choose_folder, identity
from automl.store.model import Manifest, Parts, add_fit
from automl.table.schema import DataWarning
from automl.task.files import Frames, read_frames
from automl.task.plan import Plan, make_plan
from automl.task.task import Judge
from automl.workers import resources
from automl.workers.crew import Crew
from automl.workers.local import Workers


@dataclass
class Run:
    settings: Settings
    clock: Clock
    workers: Workers
    progress: Progress
    searches: bool = True
    """False only combines the trials that the study already has."""

    def execute(
        self, frames: Frames | None = None, folder: StudyFolder | None = None
    ) -> results.Result:
        families = start.choose_families(self.settings.models, self.progress.note)
        plan = self._plan(frames or read_frames(self.settings))
        with self._study(plan, folder) as folder:
            crew, judge = self._crew(plan, folder), Judge(plan.task, plan.metric)
            costs = Costs(plan.task, measured=self.clock.budget is not None)
            space = self._space(plan, folder, crew, costs)
            sampler = PortfolioSampler(space, costs, families, named=bool(self.settings.models))
            with Ledger(folder, space, sampler, judge) as ledger:
                finisher = Finisher(plan.task, len(plan.test or ()), crew, self.clock, ledger.files)
                selection = self._search(ledger, costs, judge, crew, finisher)
                result = self._finish(plan, folder, selection, finisher)
                result.summary |= self._facts(judge, ledger.records)
            results.save(result)
        self.progress.stop_live()
        for line, style in last_screen(result.summary, folder.path):
            self.progress.note(line, style)
        return result

    def _plan(self, frames: Frames) -> Plan:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", DataWarning)
            plan = make_plan(frames, self.settings)
        plan.notes += [
            f"Warning: {each.message}" for each in caught if each.category is DataWarning
        ]
        files = {role: getattr(self.settings, role) for role in ("train", "test", "sample")}
        if named := [f"{role} {path}" for role, path in files.items() if path]:
            self.progress.note("Files: " + ", ".join(named))
        for note in plan.notes:
            self.progress.note(note, "yellow" if note.startswith("Warning") else None)
        self.progress.maximise = plan.metric.maximise
        return plan

    @contextmanager
    def _study(self, plan: Plan, named: StudyFolder | None) -> Iterator[StudyFolder]:
        current = identity(plan)
        if self.settings.study and not named:
            named = StudyFolder.named(self.settings.study)
        folder = choose_folder(plan, current, named)
        with folder.locked(), self.clock.interruptible():
            self.progress.log_to(folder.path / "run.log")
            self.progress.note(
                f"Study: {folder.path.as_posix()} ({'continued' if folder.exists() else 'new'}; --study)"
            )
            folder.describe(
                identity=current, maximise=plan.metric.maximise, settings=self.settings.remembered()
            )
            folder.mark_last()
            yield folder

    def _crew(self, plan: Plan, folder: StudyFolder) -> Crew:
        cells = len(plan.task.table) * len(plan.task.profiles)
        count, cache = resources.divide(resources.memory(self.settings), len(self.workers), cells)
        if count < len(self.workers):
            self.progress.note(f"Memory allows {count} of {len(self.workers)} workers (--memory)")
        self.workers.share((plan.task, plan.test, cache), count, folder.scratch)
        return Crew(self.workers)

    def _space(self, plan: Plan, folder: StudyFolder, crew: Crew, costs: Costs) -> Space:
        costs.share = start.affordable_share(plan.task, self.clock, len(crew))
        if costs.share < 1 and self.searches:
            self.progress.note(
                f"To fit the budget, trials train on {costs.share:.0%} of each fold's rows"
            )
        if "own_columns" not in folder.description():
            folder.describe(
                own_columns=start.survey_columns(plan.task, crew, self.clock, costs.share)
            )
        return Space(plan.task, folder.description()["own_columns"])

    def _search(
        self, ledger: Ledger, costs: Costs, judge: Judge, crew: Crew, finisher: Finisher
    ) -> Selection:
        for number in ledger.damaged:
            self.progress.note(
                f"Warning: the file of trial {number} is damaged, so it is left out", "yellow"
            )
        self.progress.start_live(ledger.records)
        limits = Limits(self.clock, self.settings.trials, finisher.reserve)
        search = Search(ledger, costs, judge, crew, limits, self.progress)
        candidates = (search.run() if self.searches else search.standings).candidates
        if not candidates:
            raise _nothing_finished(ledger.records, self.clock)
        self.progress.stage = "finishing"
        return Selection(judge, candidates)

    def _finish(
        self, plan: Plan, folder: StudyFolder, selection: Selection, finisher: Finisher
    ) -> results.Result:
        ensemble, pieces = finisher.finish(selection)
        for warning in ensemble.warnings:
            self.progress.note(f"Warning: {warning}", "yellow")
        if plan.test is not None and not finisher.test_rows:
            self.progress.note(
                "There was no time to predict the test file: `automl blend` will.", "yellow"
            )
        manifest, parts = _manifest(plan, ensemble, pieces)
        tests = [piece.test_predictions for piece in pieces if piece.test_predictions is not None]
        return results.Result(
            plan, folder, ensemble, manifest, parts, tests or None, results.describe(plan, ensemble)
        )

    def _facts(self, judge: Judge, records: list[Record]) -> dict[str, Any]:
        counts = {
            name: sum(record.state == state for record in records) for state, name in STATES.items()
        }
        return {
            "constant_score": judge.constant_score(),
            "trials": counts | {"fold_fits": sum(record.folds for record in records)},
            "settings": self.settings.model_dump(mode="json"),
        }


def _manifest(plan: Plan, ensemble: Ensemble, pieces: list[Piece]) -> tuple[Manifest, Parts]:
    parts: Parts = {}
    places = {member.number: place for place, member in enumerate(ensemble.members)}
    fits = [add_fit(parts, places[p.member.number], p.fold, p.share, p.pipeline) for p in pieces]
    task = plan.task
    return Manifest(
        plan.schema,
        task.target,
        plan.id_column,
        plan.metric.name,
        task.loss.logarithmic,
        ensemble.combiner,
        ensemble.decision,
        fits,
    ), parts


def _nothing_finished(records: list[Record], clock: Clock) -> AutoMLError:
    causes = Counter(
        record.cause for record in records if record.cause and not record.was_interrupted
    )
    if causes and not clock.interrupted:
        cause, count = causes.most_common(1)[0]
        return AutoMLError(
            f"No trial succeeded, so there is no model. {count} of them failed with: {cause}"
        )
    return AutoMLError(
        "No trial has finished yet, so there is no model. `automl run` continues the study."
    )
