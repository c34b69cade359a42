import numpy as np
import pandas as pd
import pytest
from helpers import plan_of, recipe_of
from scipy.special import expit, softmax

from automl.ensemble import combine
from automl.ensemble.blend import MOST_MEMBERS, thinned
from automl.ensemble.combine import Selection
from automl.ensemble.combiners import Blend
from automl.search.standings import Standings
from automl.store.trials import TrialFiles
from automl.task.task import Judge
from automl.trial.candidate import Candidate

ROWS = 2000


def judge_of(truth, **settings):
    plan = plan_of(pd.DataFrame({"x": np.arange(len(truth)) % 7, "y": truth}), **settings)
    return Judge(plan.task, plan.metric)


def candidates(judge, predictions):
    recipe = recipe_of(judge.task)
    return [
        Candidate(n, recipe, "test", each, judge.score(each), judge.mean_loss(each), 0, 0, 0, 0, 0)
        for n, each in enumerate(predictions)
    ]


def chances(log_odds):
    return np.column_stack([expit(-log_odds), expit(log_odds)])


@pytest.mark.parametrize("metric", ["rmse", "mae"])
def test_independent_errors_are_weighted_by_their_precision(metric):
    random = np.random.default_rng(0)
    truth = random.normal(0, 10, ROWS)
    judge = judge_of(truth, metric=metric)
    guesses = [(truth + random.normal(0, spread, ROWS))[:, None] for spread in (1, 2, 50)]
    selection = Selection(judge, candidates(judge, guesses))
    assert [member.number for member in selection.members] == [0, 1]
    assert selection.weights == pytest.approx([0.8, 0.2], abs=0.04)


def test_under_absolute_error_a_member_that_chases_outliers_is_left_out():
    random = np.random.default_rng(0)
    is_exposed = random.random(ROWS) < 0.3
    outliers = is_exposed * (random.random(ROWS) < 0.1) * 60
    truth = random.normal(size=ROWS) + outliers
    judge = judge_of(truth, metric="mae")
    median, mean = candidates(judge, [np.zeros((ROWS, 1)), 6.0 * is_exposed[:, None]])
    assert Selection(judge, [median, mean]).weights[0] > 0.95
    assert Standings.of(judge, [median, mean]).loss <= 1.001 * median.loss


def test_the_weight_of_members_that_go_passes_to_their_like():
    random = np.random.default_rng(0)
    truth, shared = random.normal(0, 10, ROWS), random.normal(size=ROWS)
    judge = judge_of(truth)
    alike = [(truth + shared + random.normal(0, 0.05, ROWS))[:, None] for _ in range(40)]
    others = [(truth + random.normal(size=ROWS))[:, None] for _ in range(6)]
    weights = thinned(judge, alike + others, np.array([0.01] * 40 + [0.1] * 6))
    assert np.count_nonzero(weights) <= MOST_MEMBERS
    assert weights[:40].sum() == pytest.approx(0.4, abs=0.01)
    assert weights[40:] == pytest.approx([0.1] * 6, abs=0.01)


def test_near_copies_are_merged_and_a_slight_wild_member_is_not_imitated():
    random = np.random.default_rng(0)
    truth = random.normal(0, 10, ROWS)
    first, second, wild = (truth + random.normal(size=(3, ROWS)))[:, :, None]
    wild[0] = 1e5
    copies = [first + random.normal(0, 0.001, first.shape) for _ in range(14)]
    given = np.array([0.42, 0.5, 0.01] + [0.005] * 14)
    weights = thinned(judge_of(truth), [first, second, wild, *copies], given)
    assert weights == pytest.approx([0.495, 0.505] + [0] * 15, abs=0.002)


@pytest.mark.parametrize("seed", range(8))
def test_thinned_weights_are_always_a_blend(seed):
    random = np.random.default_rng(seed)
    judge = judge_of(random.random(30) < 0.5)
    distinct = [chances(random.normal(0, 5**step, 30)) for step in range(1 + seed % 4)]
    weights = thinned(judge, (distinct * 48)[:48], random.dirichlet([0.5] * 48))
    assert weights.sum() == pytest.approx(1)
    assert 0 < np.count_nonzero(weights) <= MOST_MEMBERS
    assert weights[weights != 0].min() >= 0.02


def test_standings_that_grow_one_by_one_blend_as_well_as_the_whole_pool():
    random = np.random.default_rng(0)
    truth, errors = random.normal(size=ROWS), random.normal(size=(6, ROWS))
    judge, standings = judge_of(truth), Standings()
    pool = candidates(judge, [(truth + random.random(6) @ errors)[:, None] for _ in range(40)])
    for newcomer in pool:
        standings = standings.joined_by(judge, newcomer)
    assert standings.candidates == pool
    assert standings.loss < 1.01 * Standings.of(judge, pool).loss


def test_the_stack_is_used_only_when_it_wins(monkeypatch):
    random = np.random.default_rng(0)
    log_odds = random.normal(0, 2, ROWS)
    judge = judge_of(random.logistic(size=ROWS) < log_odds, metric="log_loss")

    def ensemble(scale):
        return Selection(judge, candidates(judge, [chances(scale * log_odds)])).ensemble()

    assert isinstance(ensemble(1).combiner, Blend)
    assert ensemble(0.3).combiner.weights[0] == pytest.approx(1 / 0.3, rel=0.2)
    monkeypatch.setattr(combine, "fit_stack", lambda *_: 1 / 0)
    assert isinstance(ensemble(0.3).combiner, Blend)
    assert "stack failed" in ensemble(0.3).warnings[0]


def test_a_stack_rescales_shrunken_amounts():
    truth = np.random.default_rng(0).normal(50, 10, ROWS)
    judge = judge_of(truth)
    ensemble = Selection(judge, candidates(judge, [truth[:, None] / 2])).ensemble()
    assert ensemble.combiner([np.array([[30.0]])])[0, 0] == pytest.approx(60, abs=1)


def test_the_estimate_is_chance_when_the_best_of_many_guesses_is_not():
    estimates, bests = [], []
    for seed in range(12):
        random = np.random.default_rng(seed)
        judge = judge_of(random.random(300) < 0.5)
        pool = candidates(judge, [chances(random.normal(0, 0.3, 300)) for _ in range(40)])
        estimates.append(Selection(judge, pool).ensemble().estimate.value)
        bests.append(max(each.score for each in pool))
    assert np.mean(bests) > 0.56
    assert np.mean(estimates) == pytest.approx(0.5, abs=0.025)


def test_the_pool_of_candidates_stays_bounded_and_keeps_the_best():
    random = np.random.default_rng(0)
    truth = random.normal(size=200)
    judge = judge_of(truth)
    pool = candidates(judge, [(truth + random.normal(0, 1 + n, 200))[:, None] for n in range(200)])
    kept = [each.number for each in Standings.of(judge, pool).candidates]
    assert len(kept) == 48
    assert 0 in kept


def test_a_users_metric_may_fail_on_resamples_that_lack_a_rare_class(tmp_path):
    (tmp_path / "m.py").write_text("from sklearn.metrics import log_loss")
    truth = np.array([0, 1] * 100 + [2] * 3)
    judge = judge_of(truth, metric=f"{tmp_path}/m.py:log_loss:min")
    pool = candidates(judge, [np.eye(3)[truth] * share + (1 - share) / 3 for share in (0.7, 0.1)])
    assert Selection(judge, pool).ensemble().estimate.value < 0.3


@pytest.mark.parametrize("classes", [3, 100])
def test_the_blend_of_many_classes_is_as_good_as_an_exact_one(classes):
    random = np.random.default_rng(0)
    scores = random.normal(0, 3, (ROWS, classes))
    judge = judge_of((scores + random.gumbel(size=scores.shape)).argmax(1), task="multiclass")
    scores = scores[:, np.array(judge.task.target.classes, int)]
    guesses = [
        softmax(bold * scores + random.normal(0, 2, scores.shape), 1) for bold in (1, 1, 3, 3)
    ]
    shares = np.linspace(0, 1, 21)
    exact = min(judge.score(np.average(guesses, 0, [s, s, 1 - s, 1 - s])) for s in shares)
    assert Standings.of(judge, candidates(judge, guesses)).score < 1.005 * exact


def test_large_predictions_are_kept_in_files_and_not_in_memory(tmp_path):
    judge, files = judge_of(np.arange(ROWS)), TrialFiles(tmp_path)
    (candidate,) = candidates(judge, [np.ones((ROWS, 1))])
    candidate.predictions = values = np.random.default_rng(0).random((ROWS, 200))
    files.save(candidate, [])
    for each in (candidate, *files.load([0])[0]):
        assert isinstance(each.predictions.base, np.memmap)
        np.testing.assert_array_equal(each.predictions, values)
    assert [path.name for path in tmp_path.iterdir()] == ["0.zip"]
