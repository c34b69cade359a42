"""The candidates so far, their blend, and the best of each family."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from automl.arrays import Array
from automl.ensemble.blend import average, blender, thinned
from automl.task.task import Judge
from automl.trial.candidate import Candidate

REFINE, PROMOTE = "refine", "promote"
LAVISH = (REFINE, PROMOTE)
"""Origins of trials that were given far more time than a move gets."""

_MOST_CANDIDATES = 48
_FEWEST_CANDIDATES = 14
_MOST_CELLS = 20_000_000
_RECALLED = 6


@dataclass(frozen=True)
class Standings:
    candidates: Sequence[Candidate] = ()
    weights: dict[int, float] = field(default_factory=dict)
    """The blend's members, by trial number."""
    champions: dict[str, Candidate] = field(default_factory=dict)
    """Lavish trials are left out: a quick trial should not have to beat a slow one."""
    predictions: Array | None = None
    loss: float | None = None
    score: float | None = None
    dropped: Sequence[int] = ()
    """The trials that there was no room for, of those that these standings were made from."""

    @classmethod
    def of(
        cls, judge: Judge, candidates: Sequence[Candidate], contenders: Sequence[Candidate] = ()
    ) -> Standings:
        """Keeps a bounded number: the members, the champions, and then the best of the rest.

        The blend is chosen among the `contenders`, if there are any.
        """
        if not candidates:
            return cls()
        contenders = contenders or candidates
        predictions = [each.predictions for each in contenders]
        shares = thinned(judge, predictions, blender(judge, predictions).weights())
        weights = {c.number: float(w) for c, w in zip(contenders, shares, strict=True) if w}
        by_loss = sorted(candidates, key=lambda each: (each.origin in LAVISH, each.loss))
        champions = {each.recipe.family: each for each in reversed(by_loss)}
        best = min(candidates, key=lambda each: judge.metric.error(each.score))
        needed = {*weights, best.number, *(each.number for each in champions.values())}
        room = max(_FEWEST_CANDIDATES, min(_MOST_CANDIDATES, _MOST_CELLS // predictions[0].size))
        spare = _varied([each for each in by_loss if each.number not in needed])
        kept = needed | {each.number for each in spare[: max(0, room - len(needed))]}
        blend = average(judge.loss, predictions, shares)
        pool = [each for each in candidates if each.number in kept]
        dropped = [each.number for each in candidates if each.number not in kept]
        loss, score = judge.mean_loss(blend), judge.score(blend)
        return cls(pool, weights, champions, blend, loss, score, dropped)

    def joined_by(self, judge: Judge, newcomer: Candidate) -> Standings:
        """Blending the whole pool again would take as long as a small table's trials do.

        So the newcomer meets the members, and a few of the others in turn.
        """
        others = [each for each in self.candidates if each.number not in self.weights]
        turns = 1 + len(others) // _RECALLED
        contenders = [*self.members, *others[newcomer.number % turns :: turns], newcomer]
        return Standings.of(judge, [*self.candidates, newcomer], contenders)

    @property
    def members(self) -> list[Candidate]:
        return [each for each in self.candidates if each.number in self.weights]

    def family_weight(self, family: str) -> float:
        return sum(self.weights[m.number] for m in self.members if m.recipe.family == family)


def _varied(by_loss: list[Candidate]) -> list[Candidate]:
    """Each family's best, then each one's second, so that one family does not fill the pool."""
    seen: dict[str, int] = {}
    ranks = {}
    for each in by_loss:
        ranks[each.number] = seen[each.recipe.family] = seen.get(each.recipe.family, 0) + 1
    return sorted(by_loss, key=lambda each: ranks[each.number])
