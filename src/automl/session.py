"""Everything up to the first trial: the table is read, the study opened, the workers supplied."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial

from automl import gpu, memory, plugins
from automl.clock import Clock
from automl.explain.findings import Finding, find
from automl.features.look import FirstLook
from automl.prepare.embed import EmbeddingLimits
from automl.report.progress import Progress
from automl.search import start
from automl.search.costs import Costs
from automl.search.ledger import Ledger
from automl.search.sampler import PortfolioSampler
from automl.search.space import Space
from automl.settings import Settings
from automl.store import database
from automl.store.folder import STUDIES, StudyFolder
from automl.store.identity import choose_folder, identity
from automl.task.files import Frames, read_frames
from automl.task.plan import Plan, make_plan
from automl.task.task import Judge
from automl.workers import resources
from automl.workers.crew import Crew
from automl.workers.protocol import Workers
from automl.workers.supplies import Supplies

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
            families = start.choose_families(self.settings.models)
            plan = self._plan()

            def sampler(look: FirstLook, costs: Costs) -> PortfolioSampler:
                return make_sampler(
                    Space(plan.task, look, self.settings), costs, families, self.settings
                )

            # Refuses a mistaken declaration before a study is made for it.
            sampler(FirstLook(), Costs(plan.task, measured=False)).space.distributions()
            with self._study(plan) as folder:
                costs, crew = self._supply_workers(plan, folder), Crew(self.workers)
                judge = Judge(plan.task, plan.metric)
                look = self._first_look(plan, folder, crew, costs)
                findings = self._findings(plan, look.ranked_columns)
                with Ledger(folder, sampler(look, costs), judge) as ledger:
                    yield Session(plan, folder, ledger, judge, crew, look.ranked_columns, findings)

    @property
    def _device(self) -> str:
        """A GPU's sums depend on timing, so a run that is to be repeatable has to ask for one."""
        is_repeatable = self.settings.device == gpu.AUTO and self.clock.budget is None
        return gpu.CPU if is_repeatable else self.settings.device

    def _plan(self) -> Plan:
        cache = (STUDIES if self.folder is None else self.folder.path) / ".embeddings"
        half_way = (self.clock.started + self.clock.deadline) / 2
        limits = EmbeddingLimits(cache, half_way, resources.cores(self.settings), self._device)
        spare = resources.memory_for_reading(self.settings)
        plan = make_plan(self.frames or read_frames(self.settings, spare), self.settings, limits)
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
        explained = database.failures_explained(folder.database)
        with folder.locked(), self.clock.interruptible(), explained:
            self.progress.log_to(folder.path / "run.log")
            if self.folder is None:
                self.progress.note(f"Study: {folder.path.as_posix()} ({news})")
            settings = self.settings.remembered()
            folder.describe(identity=current, maximise=plan.metric.maximise, settings=settings)
            folder.mark_last()
            yield folder

    def _supply_workers(self, plan: Plan, folder: StudyFolder) -> Costs:
        """Returns what fits will cost, on as many rows as the time and the memory allow."""
        task, note = plan.task, self.progress.note
        workers = len(self.workers.slots())
        task.kept_columns = start.affordable_columns(task, self.clock, workers)
        share = start.affordable_share(task, self.clock, workers)
        unseen = {name: rows.table for name, rows in plan.unseen.items()}
        supplies = Supplies(task, unseen, self.plugin_source, self._device, share)
        supplies.save(file := folder.scratch / "table")
        plan.share_mapped_numbers()
        memory.give_back()
        costs = Costs(task, measured=self.clock.budget is not None)
        costs.room = self.workers.share(supplies, file, note)
        costs.share = start.share_in_memory(supplies, costs.room)
        if costs.share < 1:
            limit = "the budget" if costs.share == share else "the memory"
            note(f"To fit {limit}, trials start on {costs.share:.0%} of the rows")
        return costs

    def _first_look(self, plan: Plan, folder: StudyFolder, crew: Crew, costs: Costs) -> FirstLook:
        """Fixed at a study's start, so that its trials keep the same parameters."""
        if "ranked_columns" not in folder.description():
            meanwhile = partial(database.create, folder.database)
            look = start.take_first_look(plan.task, crew, self.clock, costs.share, meanwhile)
            folder.describe(**asdict(look))
        described = folder.description()
        return FirstLook(**{key: described[key] for key in asdict(FirstLook()) if key in described})

    def _findings(self, plan: Plan, ranked: list[str]) -> list[Finding]:
        findings = find(plan, [*dict.fromkeys([*ranked, *plan.task.profiles])][:_CHECKED_COLUMNS])
        for finding in findings:
            # The plan has already told of one that it acted on.
            if finding.kind not in plan.roles:
                self.progress.note(f"Warning ({finding.kind}): {finding.message}")
        return findings
