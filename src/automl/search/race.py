"""One trial in flight: the folds it has run, and what they add up to."""

from dataclasses import replace
from statistics import median

import numpy as np
from optuna import Trial

from automl.arrays import Array
from automl.models import FAMILIES
from automl.packing import pack, unpack
from automl.search.pricing import Proposal
from automl.search.standings import Standings
from automl.task.task import Judge
from automl.trial.candidate import Candidate
from automl.trial.fit import FoldFit
from automl.trial.pipeline import PackedPipeline


class Race:
    def __init__(
        self, trial: Trial, proposal: Proposal, judge: Judge, first_fold: int, seconds: float
    ) -> None:
        self.trial, self.record, self.recipe = trial, proposal.record, proposal.recipe
        self.allowance, self.prunable, self._judge = proposal.allowance, proposal.prunable, judge
        self._asked_rounds = proposal.recipe.rounds
        """Those that the user enqueued, which are not chosen again."""
        folds = len(judge.fold_rows)
        self.waiting = [(first_fold + step) % folds for step in range(folds)]
        self.running = 0
        self.fits: dict[int, FoldFit] = {}
        self.last_score: float | None = None
        self.seconds = seconds
        """Expected of each fold to come."""
        self.standings: Standings | None = None
        """What it is judged against, where that must not depend on timing."""

    @property
    def is_complete(self) -> bool:
        return len(self.fits) == len(self._judge.fold_rows)

    def add(self, fold: int, fit: FoldFit) -> None:
        if not self.fits:
            self.recipe = replace(self.recipe, rounds=fit.rounds)
        self.fits[fold] = fit
        record = self.record
        record.folds, record.rounds_run = len(self.fits), self.recipe.rounds
        record.learner_seconds = median(
            each.seconds_at(record.rounds_run) for each in self.fits.values()
        )
        record.feature_seconds = float(
            np.mean([each.timing.features for each in self.fits.values()])
        )
        self.seconds = record.learner_seconds + record.feature_seconds

    def shorten(self, share: float) -> bool:
        """After the probe, run the other folds for at most this share of its rounds, if it can."""
        known = next(iter(self.fits.values())).predictions
        most = share * (self.recipe.rounds or 0)
        rounds = max((each for each in known if each and each <= most), default=None)
        if rounds is None or len(self.fits) > 1 or self.running:
            return False
        self.seconds -= self.record.learner_seconds * (1 - rounds / (self.recipe.rounds or 1))
        self.recipe = replace(self.recipe, rounds=rounds)
        return True

    def best_stage(self) -> tuple[int | None, Array, Array]:
        """The rounds that are best over the folds so far, those folds' rows, and predictions."""
        judge, fits = self._judge, self.fits
        shared = set.intersection(*(set(fit.predictions) for fit in fits.values()))
        shared = {self._asked_rounds} if self._asked_rounds in shared else shared
        for fold, fit in fits.items():
            for rounds in shared - set(fit.losses):
                rows = judge.fold_rows[fold]
                loss = np.nan_to_num(judge.mean_loss(fit.predictions[rounds], rows))
                fit.losses[rounds] = judge.weights[rows].sum() * loss
        best = min(
            sorted(shared, key=lambda n: n or 0),
            key=lambda n: sum(fit.losses[n] for fit in fits.values()),
        )
        rows = np.concatenate([judge.fold_rows[fold] for fold in fits])
        order = np.argsort(rows, kind="stable")
        return best, rows[order], np.vstack([fit.predictions[best] for fit in fits.values()])[order]

    def pipelines(self, rounds: int | None) -> list[PackedPipeline]:
        """Each fold's, to be kept. Boosters are cut only when used: that needs their libraries."""
        pipelines = [self.fits[fold].pipeline for fold in sorted(self.fits)]
        if rounds and FAMILIES[self.recipe.family].keeps_every_stage:
            return [replace(p, model=pack(unpack(p.model).cut(rounds))) for p in pipelines]
        return pipelines

    def candidate(self) -> Candidate:
        rounds, _, predictions = self.best_stage()
        judge, fits = self._judge, list(self.fits.values())
        decided = predictions
        if judge.metric.needs_labels and (judge.metric.balance or judge.metric.ordered):
            decided = judge.tuned_decision(predictions)(predictions)
        self.record.fold_scores = [judge.score(decided[rows], rows) for rows in judge.parts]
        predicting = sum(fit.timing.predict for fit in fits) / len(predictions)
        return Candidate(
            self.record.number,
            replace(self.recipe, rounds=rounds),
            self.record.origin,
            predictions,
            judge.score(decided),
            judge.mean_loss(predictions),
            median(fit.seconds_at(rounds) for fit in fits),
            self.record.feature_seconds,
            predicting,
            fits[0].timing.one_row,
            len(fits[0].pipeline.model),
            fits[0].hurried,
        )
