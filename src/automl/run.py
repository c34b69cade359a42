"""The outline of a run: read, plan, search, combine, save, report."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

from automl import latency, plugins, results
from automl.clock import Clock
from automl.ensemble.combine import Selection
from automl.errors import AutoMLError
from automl.explain.findings import Finding, find
from automl.explain.pairs import PairSampler
from automl.finish import Finisher
from automl.report.content import report_content
from automl.report.page import save_report
from automl.report.progress import Progress
from automl.report.text import dashboard_note, last_screen
from automl.search import start
from automl.search.costs import Costs
from automl.search.history import STATES, Record
from automl.search.ledger import Ledger
from automl.search.loop import Limits, Search
from automl.search.sampler import PortfolioSampler
from automl.search.space import Space
from automl.search.standings import Standings
from automl.settings import Settings
from automl.store.database import failures_explained
from automl.store.folder import STUDIES, StudyFolder
from automl.store.identity import choose_folder, identity
from automl.table.variations import Variations
from automl.task.columns import EmbeddingLimits
from automl.task.files import Frames, read_frames
from automl.task.plan import Plan, make_plan
from automl.task.task import Judge
from automl.workers import resources
from automl.workers.bench import Supplies, Wanted
from automl.workers.crew import Crew
from automl.workers.local import Workers

_REPORTED_COLUMNS = 16
_CHECKED_COLUMNS = 200


@dataclass
class Session:
    """A study that is open for trials."""

    plan: Plan
    folder: StudyFolder
    ledger: Ledger
    judge: Judge
    crew: Crew
    ranked: list[str]
    findings: list[Finding]


@dataclass
class Run:
    settings: Settings
    clock: Clock
    workers: Workers
    progress: Progress
    frames: Frames | None = None
    """In place of the files that the settings name."""
    folder: StudyFolder | None = None
    """In place of one under studies/."""
    plugin_source: str | None = field(init=False)

    def __post_init__(self) -> None:
        self.plugin_source = plugins.read_source(self.settings.plugins)

    def execute(self, searches: bool = True) -> results.Result:
        """Without `searches`, only combines the trials that the study already has."""
        with self._session(PortfolioSampler) as session:
            finisher, row_seconds = self._finisher(session), self._row_seconds(session.plan)
            limits = Limits(self.clock, self.settings.trials, finisher.reserve, row_seconds)
            standings = self._search(session, limits, searches)
            result = self._finish(session, standings, finisher, row_seconds)
            results.save(result)
            self._report(session, result, finisher.wanted.variations)
        self.progress.stop_live()
        for line, style in last_screen(
            result.summary, session.folder.path if self.folder is None else None
        ):
            self.progress.note(line, style)
        return result

    def fit_pairs(self, column: str | None) -> None:
        """Adds the trials that `explain` lacks to the study. Its model stays as it is."""
        with self._session(partial(PairSampler, column=column)) as session:
            self._search(session, Limits(self.clock, None, lambda *_: 1.0), searches=True)
        self.progress.stop_live()

    @contextmanager
    def _session(self, make_sampler: Callable[..., PortfolioSampler]) -> Iterator[Session]:
        with plugins.registered(self.plugin_source):
            families = start.choose_families(self.settings.models, self.progress.note)
            plan = self._plan()
            # Refuses a mistaken declaration before a study is made for it.
            make_sampler(
                Space(plan.task, [], self.settings),
                Costs(plan.task, False),
                families,
                self.settings,
            ).space.distributions()
            with self._study(plan) as folder:
                crew, judge, costs = (
                    self._crew(plan, folder),
                    Judge(plan.task, plan.metric),
                    self._costs(plan),
                )
                if "ranked_columns" not in folder.description():
                    folder.describe(
                        ranked_columns=start.rank_columns(plan.task, crew, self.clock, costs.share)
                    )
                ranked = folder.description()["ranked_columns"]
                findings = self._findings(plan, ranked)
                sampler = make_sampler(
                    Space(plan.task, ranked, self.settings), costs, families, self.settings
                )
                with Ledger(folder, sampler, judge) as ledger:
                    yield Session(plan, folder, ledger, judge, crew, ranked, findings)

    def _plan(self) -> Plan:
        cache = STUDIES / ".embeddings" if self.folder is None else self.folder.path / ".embeddings"
        limits = EmbeddingLimits(cache, (self.clock.started + self.clock.deadline) / 2)
        plan = make_plan(self.frames or read_frames(self.settings), self.settings, limits)
        files = {
            role: getattr(self.settings, role) for role in ("train", "labels", "test", "sample")
        }
        if named := [f"{role} {path}" for role, path in files.items() if path]:
            self.progress.note("Files: " + ", ".join(named))
        for note in plan.notes:
            self.progress.note(note)
        if self.clock.left < 0:
            self.progress.note(
                f"Warning: reading took {self.clock.elapsed:.0f} s, more than the budget, so one "
                f"quick model is made, late. --time-budget {10 * self.clock.elapsed:.0f}s would do."
            )
        self.progress.maximise = plan.metric.maximise
        return plan

    @contextmanager
    def _study(self, plan: Plan) -> Iterator[StudyFolder]:
        current, name = identity(plan), self.settings.study
        folder = choose_folder(
            plan, current, self.folder or (StudyFolder.named(name) if name else None)
        )
        with folder.locked(), self.clock.interruptible(), failures_explained(folder.database):
            self.progress.log_to(folder.path / "run.log")
            state = "continued" if folder.exists() else "new"
            self.progress.note(f"Study: {folder.path.as_posix()} ({state}; --study)")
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
        unseen = {name: rows.table for name, rows in plan.unseen.items()}
        self.workers.share(
            Supplies(plan.task, unseen, cache, self.plugin_source), count, folder.scratch
        )
        return Crew(self.workers)

    def _costs(self, plan: Plan) -> Costs:
        costs = Costs(plan.task, measured=self.clock.budget is not None)
        costs.share = start.affordable_share(plan.task, self.clock, len(self.workers))
        if costs.share < 1:
            self.progress.note(
                f"To fit the budget, trials train on {costs.share:.0%} of each fold's rows"
            )
        return costs

    def _findings(self, plan: Plan, ranked: list[str]) -> list[Finding]:
        findings = find(plan, [*dict.fromkeys([*ranked, *plan.task.profiles])][:_CHECKED_COLUMNS])
        for finding in findings:
            if finding.kind not in plan.roles:
                self.progress.note(f"Warning ({finding.kind}): {finding.message}")
        return findings

    def _finisher(self, session: Session) -> Finisher:
        plan = session.plan
        rows = min(2500, 2_000_000 // len(plan.task.profiles), int(50 * (self.clock.budget or 60)))
        variations = Variations.of(plan.task.table, session.ranked[:_REPORTED_COLUMNS], rows)
        unseen_rows = sum(len(each.table) for each in plan.unseen.values())
        wanted = Wanted([*plan.unseen], variations)
        return Finisher(
            plan.task,
            wanted,
            unseen_rows,
            session.crew,
            self.clock,
            session.ledger.files,
            self.settings.max_latency is not None,
        )

    def _row_seconds(self, plan: Plan) -> float | None:
        return self.settings.max_latency and latency.allowance(plan, self.settings.max_latency)

    def _search(self, session: Session, limits: Limits, searches: bool) -> Standings:
        ledger = session.ledger
        for number in ledger.damaged:
            self.progress.note(f"Warning: the file of trial {number} is damaged, so it is left out")
        self.progress.start_live(ledger.records, session.folder.summary().get("timeline", []))
        search = Search(ledger, session.judge, session.crew, limits, self.progress)
        standings = search.run() if searches else search.standings
        if not standings.candidates:
            raise _nothing_finished(ledger.records, self.clock)
        self.progress.stage = "finishing"
        return standings

    def _finish(
        self, session: Session, standings: Standings, finisher: Finisher, row_seconds: float | None
    ) -> results.Result:
        selection = Selection(session.judge, standings.candidates, row_seconds)
        result = results.assemble(session.plan, session.folder, *finisher.finish(selection))
        facts = self._facts(session)
        if self.settings.max_latency:
            result, facts["latency_seconds"] = self._within_latency(
                result, selection, finisher, self.settings.max_latency
            )
        for warning in result.ensemble.warnings:
            self.progress.note(f"Warning: {warning}")
        if "test" in session.plan.unseen and "test" not in result.by_member:
            self.progress.note(
                "Warning: there was no time to predict the test file; `automl blend` will."
            )
        result.summary = results.describe(result, session.judge) | facts
        return result

    def _within_latency(
        self, result: results.Result, selection: Selection, finisher: Finisher, limit: float
    ) -> tuple[results.Result, float]:
        while (
            not latency.is_within(seconds := latency.measure(result, self.plugin_source), limit)
            and len(selection.members) > 1
        ):
            selection.drop_dearest()
            result = results.assemble(
                result.plan, result.folder, selection.ensemble(), finisher.pieces(selection)
            )
        if seconds > limit:
            self.progress.note("Warning: no model is within --max-latency; the quickest is kept")
        return result, seconds

    def _facts(self, session: Session) -> dict[str, Any]:
        records = session.ledger.records
        counts = {
            name: sum(each.state == state for each in records) for state, name in STATES.items()
        }
        return {
            "trials": counts | {"fold_fits": sum(record.folds for record in records)},
            "findings": [asdict(each) for each in session.findings],
            "timeline": self.progress.timeline,
            "settings": self.settings.model_dump(mode="json"),
        }

    def _report(
        self, session: Session, result: results.Result, variations: Variations | None
    ) -> None:
        session.ledger.set_note(dashboard_note(result.summary))
        content = report_content(result, session.judge, session.ranked, variations)
        save_report(session.folder, content, session.ledger.records)


def _nothing_finished(records: list[Record], clock: Clock) -> AutoMLError:
    causes = Counter(each.cause for each in records if each.cause and not each.was_interrupted)
    if causes and not clock.interrupted:
        cause, count = causes.most_common(1)[0]
        return AutoMLError(
            f"No trial succeeded, so there is no model. {count} of them failed with: {cause}"
        )
    return AutoMLError(
        "No trial has finished yet, so there is no model. `automl run` continues the study."
    )
