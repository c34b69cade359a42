"""The outline of a run: read and plan, search, combine, save, report."""

from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

from automl import memory
from automl.clock import Clock
from automl.ensemble.combine import Selection
from automl.errors import AutoMLError
from automl.explain.pairs import PairSampler
from automl.finish import latency, results
from automl.finish.incumbent import Incumbent, find_incumbent
from automl.finish.pieces import Finisher
from automl.report.content import report_content, variations_for
from automl.report.page import save_report
from automl.report.text import dashboard_note, duration, last_screen
from automl.search.history import OUTCOMES, Record
from automl.search.loop import Limits, Search
from automl.search.sampler import PortfolioSampler
from automl.search.standings import Standings
from automl.session import Request, Session
from automl.workers.bench import Wanted

_CLOSING_SECONDS = 1.0


def run(request: Request, searches: bool = True) -> results.Result:
    """Without `searches`, only combines the trials that the study already has."""
    settings, clock, progress = request.settings, request.clock, request.progress
    with request.opened(PortfolioSampler) as session:
        plan, folder, ledger = session.plan, session.folder, session.ledger
        incumbent = find_incumbent(folder, ledger.candidates)
        row_seconds = settings.max_latency and latency.allowance(plan, settings.max_latency)
        wanted = Wanted([*plan.unseen], variations_for(plan, session.ranked, clock.budget))
        finisher = Finisher(session, clock, wanted, incumbent, lean=row_seconds is not None)

        limits = Limits(clock, settings.trials, finisher.reserve, row_seconds)
        search = _start_search(request, session, limits)
        select = partial(_select, request, session, row_seconds, incumbent if searches else None)
        selection = select(search.run() if searches else search.standings)
        finisher.deliver(selection)
        if searches and not settings.trials:
            selection = _use_spare_time(request, session, search, finisher, select) or selection
        result = _finish(request, session, selection, finisher)
        results.save(result)

        ledger.set_note(dashboard_note(result.summary))
        content = report_content(result, session.judge, session.ranked, finisher.wanted.variations)
        save_report(folder, content, ledger.records)
    progress.stop_live()
    for line, style in last_screen(result.summary, None if request.folder else folder.path):
        progress.note(line, style)
    return result


def fit_pairs(request: Request, column: str | None) -> int:
    """Adds trials that `explain` lacks to the study, and counts them. The model stays as it is."""
    with request.opened(partial(PairSampler, column=column)) as session:
        earlier = session.ledger.next_number
        limits = Limits(request.clock, None, lambda *_: _CLOSING_SECONDS)
        if not _start_search(request, session, limits).run().candidates:
            raise _nothing_finished(session.ledger.records, request.clock)
    return sum(record.score is not None for record in session.ledger.records[earlier:])


def _start_search(request: Request, session: Session, limits: Limits) -> Search:
    ledger, progress = session.ledger, request.progress
    for number in ledger.damaged:
        progress.note(f"Warning: trial {number} is damaged, so it is left out")
    progress.start_live(ledger.records, session.folder.summary().get("timeline", []))
    return Search(ledger, session.judge, session.crew, limits, progress)


def _select(
    request: Request,
    session: Session,
    row_seconds: float | None,
    incumbent: Incumbent | None,
    standings: Standings,
) -> Selection:
    """The best ensemble of these trials, or the saved one if that validates better."""
    if not standings.candidates:
        raise _nothing_finished(session.ledger.records, request.clock)
    request.progress.stage = "finishing"
    selection = Selection(session.judge, standings.candidates, row_seconds)
    error = session.plan.metric.error
    if (
        incumbent
        and row_seconds is None
        and error(incumbent.estimate.value) < error(selection.ensemble().estimate.value)
    ):
        selection.restore(incumbent.members, incumbent.weights, incumbent.estimate)
        request.progress.note("No new ensemble validates better, so the study keeps its members.")
    session.ledger.protect(member.number for member in selection.members)
    memory.give_back()
    return selection


def _use_spare_time(
    request: Request,
    session: Session,
    search: Search,
    finisher: Finisher,
    select: Callable[[Standings], Selection],
) -> Selection | None:
    """Finishing often takes less than was kept back for it. Returns any later selection."""
    delivered = None
    while finisher.lends_spare_time():
        earlier, candidates = session.ledger.next_number, search.standings.candidates
        request.progress.stage = "searching"
        standings = search.run()
        if session.ledger.next_number == earlier:
            early = duration(request.clock.left)
            request.progress.note(f"The search ends {early} early: it has no new trial that fits.")
            break
        if standings.candidates is not candidates:
            later = select(standings)
            delivered = later if finisher.deliver_whole(later) else delivered
    return delivered


def _finish(
    request: Request, session: Session, selection: Selection, finisher: Finisher
) -> results.Result:
    plan, limit, facts = session.plan, request.settings.max_latency, _facts(request, session)

    def assemble() -> results.Result:
        return results.assemble(
            plan, session.folder, selection.ensemble(), finisher.pieces(selection)
        )

    result, warnings = assemble(), finisher.warnings
    if limit:
        result, seconds = latency.trimmed(result, selection, assemble, limit, request.plugin_source)
        facts["latency_seconds"] = seconds
        warnings += ["no model is within --max-latency; the quickest is kept"] * (seconds > limit)
    if result.ensemble.members[0].hurried:
        request.progress.note("The leading model was still improving: run again with more time.")
    if failures := Counter(r.cause for r in session.ledger.records if r.outcome == "failed"):
        cause, count = failures.most_common(1)[0]
        request.progress.note(f"Of the trials that failed, {count} did so with: {cause}")
    for warning in warnings + result.ensemble.warnings:
        request.progress.note(f"Warning: {warning}")
    result.summary = results.describe(result, session.judge) | facts
    return result


def _facts(request: Request, session: Session) -> dict[str, Any]:
    records = session.ledger.records
    outcomes = Counter(record.outcome for record in records)
    counts = {name: outcomes[name] for name in OUTCOMES}
    return {
        "trials": counts | {"fold_fits": sum(record.folds for record in records)},
        "findings": [asdict(each) for each in session.findings],
        "timeline": request.progress.timeline,
        "settings": request.settings.model_dump(mode="json"),
    }


def _nothing_finished(records: list[Record], clock: Clock) -> AutoMLError:
    causes = Counter(each.cause for each in records if each.cause and not each.was_interrupted)
    if causes and not clock.interrupted:
        cause, count = causes.most_common(1)[0]
        return AutoMLError(
            f"No trial succeeded, so there is no model. {count} failed with: {cause}"
        )
    return AutoMLError("No trial has finished, so there is no model yet. `automl run` goes on.")
