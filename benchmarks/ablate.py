"""`automl` with one part of the search switched off: python benchmarks/ablate.py PART run ...

Every decision is made in the coordinating process, so changing it there is enough.
"""

import sys

import optuna
from overhead import metered_main

from automl.ensemble import combine
from automl.models.family import Choice
from automl.search import moves, pruner, sampler, space
from automl.search.portfolio import PORTFOLIO
from automl.search.pricing import Idea
from automl.trial.recipe import FOUND_SORTS


def columns():
    """Every column keeps the treatment that the portfolio gives it."""
    for name in ("columns", "drop"):
        del moves.MOVES[name]


def found():
    for name in FOUND_SORTS:
        space._FOUND[name] = Choice((0,))


def pruning():
    pruner.PairedPruner.weigh = lambda *_: False


def stack():
    combine._stack_if_better = lambda judge, predictions, blend, blended: (blend, blended)


def search():
    """The portfolio alone, again and again under other seeds, for the same time."""

    def again(self, standings, random):
        entries = [each for each in PORTFOLIO if each.suits(self.space)]
        while standings.champions:
            entry = entries[random.integers(len(entries))]
            if entry.sketch.family in standings.champions:
                point = self.space.point(entry.sketch)
                # The sampler repeats no point, so one hyperparameter moves by a hair.
                name = next(key for key, value in point.items() if isinstance(value, float))
                point[name] *= random.uniform(0.9, 1)
                yield Idea(self.space.completed(point["model"], point), "again", entry.share)

    sampler.PortfolioSampler._moves = again
    pruning()


def _sampled_by(optuna_sampler):
    """One of Optuna's own samplers over the whole space, with no portfolio."""
    study, told = optuna.create_study(sampler=optuna_sampler), set()

    def ideas(self, standings, purse, random):
        distributions = self.space.distributions() | {
            "model": space.distribution(Choice(tuple(self._families)))
        }
        for record in self.records.values():
            if record.loss is not None and record.number not in told:
                told.add(record.number)
                own = {name: distributions[name] for name in record.point}
                study.add_trial(
                    optuna.trial.create_trial(
                        params=record.point, distributions=own, value=record.loss
                    )
                )
        for _ in range(20):
            trial = study.ask({"model": distributions["model"]})
            family = trial.params["model"]
            point = {
                name: trial._suggest(name, distributions[name])
                for name in self.space.dimensions(family)
            }
            study.tell(trial, state=optuna.trial.TrialState.FAIL)
            yield Idea(self.space.completed(family, point), "sampled", 0.15)

    sampler.PortfolioSampler.ideas = ideas


PARTS = {
    **{part.__name__: part for part in (columns, found, pruning, stack, search)},
    "sampler_for_tpe": lambda: _sampled_by(optuna.samplers.TPESampler(seed=0)),
    "sampler_for_random": lambda: _sampled_by(optuna.samplers.RandomSampler(seed=0)),
}

if __name__ == "__main__":
    PARTS[sys.argv.pop(1)]()
    metered_main()
