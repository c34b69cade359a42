"""Everything up to the first trial: the table is read, the study opened, the workers supplied."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from automl import plugins
from automl.clock import Clock
from automl.explain.findings import Finding, find
from automl.report.progress import Progress
from automl.search import start
from automl.search.costs import Costs
from automl.search.ledger import Ledger
from automl.search.sampler import PortfolioSampler
from automl.search.space import Space
from automl.settings import Settings
from automl.store.database import failures_explained
from automl.store.folder import STUDIES, StudyFolder
from automl.store.identity import choose_folder, identity
from automl.task.columns import EmbeddingLimits
from automl.task.files import Frames, read_frames
from automl.task.plan import Plan, make_plan
from automl.task.task import Judge
from automl.workers import resources
from automl.workers.bench import Supplies
from automl.workers.crew import Crew
from automl.workers.local import Workers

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
class Request:
    """What a command or an estimator asks for, and what it lends to get it."""

    settings: Settings
    clock: Clock
    workers: Workers
    progress: Progress
    frames: Frames | None = None
    """In place of the files that the settings name."""
    folder: StudyFolder | None = None
    """In place of one under studies/."""

    def __post_init__(self) -> None:
        self.plugin_source = plugins.read_source(self.settings.plugins)

    @contextmanager
    def opened(self, make_sampler: Callable[..., PortfolioSampler]) -> Iterator[Session]:
        with plugins.registered(self.plugin_source):
            families = start.choose_families(self.settings.models, self.progress.note)
            plan = self._plan()

            def sampler(ranked: list[str], costs: Costs) -> PortfolioSampler:
                return make_sampler(
                    Space(plan.task, ranked, self.settings), costs, families, self.settings
                )

            # Refuses a mistaken declaration before a study is made for it.
            sampler([], Costs(plan.task, measured=False)).space.distributions()
            with self._study(plan) as folder:
                crew, judge = self._crew(plan, folder), Judge(plan.task, plan.metric)
                costs = self._costs(plan)
                ranked = self._ranked_columns(plan, folder, crew, costs)
                findings = self._findings(plan, ranked)
                with Ledger(folder, sampler(ranked, costs), judge) as ledger:
                    yield Session(plan, folder, ledger, judge, crew, ranked, findings)

    def _plan(self) -> Plan:
        cache = (STUDIES if self.folder is None else self.folder.path) / ".embeddings"
        limits = EmbeddingLimits(
            cache, (self.clock.started + self.clock.deadline) / 2, len(self.workers)
        )
        plan = make_plan(self.frames or read_frames(self.settings), self.settings, limits)
        roles = ("train", "labels", "test", "sample")
        if named := [f"{role} {path}" for role in roles if (path := getattr(self.settings, role))]:
            self.progress.note("Files: " + ", ".join(named))
        for note in plan.notes:
            self.progress.note(note)
        if self.clock.left < 0:
            self.progress.note(
                f"Warning: reading took {self.clock.elapsed:.0f} s, more than the budget, so the "
                f"run ends late. --time-budget {max(10, 10 * self.clock.elapsed):.0f}s would do."
            )
        self.progress.maximise = plan.metric.maximise
        return plan

    @contextmanager
    def _study(self, plan: Plan) -> Iterator[StudyFolder]:
        current, name = identity(plan), self.settings.study
        named = self.folder or (None if name is None else StudyFolder.named(name))
        folder, news = choose_folder(plan, current, named)
        with folder.locked(), self.clock.interruptible(), failures_explained(folder.database):
            self.progress.log_to(folder.path / "run.log")
            if self.folder is None:
                self.progress.note(f"Study: {folder.path.as_posix()} ({news})")
            settings = self.settings.remembered()
            folder.describe(identity=current, maximise=plan.metric.maximise, settings=settings)
            folder.mark_last()
            yield folder

    def _crew(self, plan: Plan, folder: StudyFolder) -> Crew:
        cells = len(plan.task.table) * len(plan.task.profiles)
        count, cache = resources.divide(resources.memory(self.settings), len(self.workers), cells)
        if count < len(self.workers):
            self.progress.note(f"Memory allows {count} of {len(self.workers)} workers (--memory)")
        unseen = {name: rows.table for name, rows in plan.unseen.items()}
        supplies = Supplies(plan.task, unseen, cache, self.plugin_source)
        self.workers.share(supplies, count, folder.scratch)
        return Crew(self.workers)

    def _costs(self, plan: Plan) -> Costs:
        costs = Costs(plan.task, measured=self.clock.budget is not None)
        costs.share = start.affordable_share(plan.task, self.clock, len(self.workers))
        if costs.share < 1:
            self.progress.note(f"To fit the budget, trials train on {costs.share:.0%} of the rows")
        return costs

    def _ranked_columns(
        self, plan: Plan, folder: StudyFolder, crew: Crew, costs: Costs
    ) -> list[str]:
        """Fixed at a study's start, so that its trials keep the same parameters."""
        if "ranked_columns" not in folder.description():
            ranked = start.rank_columns(plan.task, crew, self.clock, costs.share)
            folder.describe(ranked_columns=ranked)
        return list(folder.description()["ranked_columns"])

    def _findings(self, plan: Plan, ranked: list[str]) -> list[Finding]:
        findings = find(plan, [*dict.fromkeys([*ranked, *plan.task.profiles])][:_CHECKED_COLUMNS])
        for finding in findings:
            # The plan has already told of one that it acted on.
            if finding.kind not in plan.roles:
                self.progress.note(f"Warning ({finding.kind}): {finding.message}")
        return findings
