"""What can be checked of the GPU's paths without one, and with one where there is."""

import numpy as np
import pytest
from helpers import automl, fold_of, mixed_table, plan_of, recipe_of

from automl import gpu
from automl.features.matrix import Matrix
from automl.models import FAMILIES, catboost, mlp
from automl.models.family import Training
from automl.models.mlp_training import Trainer
from automl.models.stages import Probe, Stages, checkpoints
from automl.trial.fit import Job, fit_fold
from automl.workers.bench import Bench, Wanted
from automl.workers.supplies import Supplies

PARAMS = {name: each.default for name, each in FAMILIES["mlp"].space.items()} | {"width": 16}


def trainer_of(library, loss, classes, dropout):
    random = np.random.default_rng(0)
    numbers = random.normal(size=(64, 4)).astype(np.float32)
    matrix = Matrix(numbers, random.integers(5, size=(64, 2)).astype(np.int32))
    labels = random.integers(classes or 4, size=64)
    data = Training(matrix, labels, random.uniform(0.5, 2, 64), classes, loss, 0)
    flatten = mlp.inputs.Flattener.fit(matrix, 10, 10)
    model = mlp.MLPModel(flatten, np.array([0, 2]), loss, [], [])
    arrays, params = model.arrays(matrix), PARAMS | {"dropout": dropout}
    start = mlp._initial_weights(model, arrays, data, params)
    return Trainer(start, arrays, data, params, library), start, arrays, data


LOSSES = [("l2", 0), ("l1", 0), ("huber", 0), ("poisson", 0), ("log_loss", 2), ("log_loss", 3)]


@pytest.mark.parametrize(("loss", "classes"), LOSSES)
def test_the_networks_gradients_are_those_of_autograd(loss, classes):
    torch = pytest.importorskip("torch")
    trainer, start, arrays, data = trainer_of(np, loss, classes, 0.0)
    trainer.backpropagate(*trainer._arrays)
    weights = {name: torch.tensor(each, requires_grad=True) for name, each in start.items()}
    first = mlp.embed(weights, *map(torch.tensor, arrays), torch)[1]
    functional, labels = torch.nn.functional, torch.tensor(data.labels)
    scores = mlp.through_layers(weights, first, functional.silu)
    if classes:
        scores = torch.hstack([0 * scores, scores]) if classes == 2 else scores
        losses = functional.cross_entropy(scores, labels, reduction="none")
    else:
        losses = {
            "l2": (scores[:, 0] - labels) ** 2,
            "l1": (scores[:, 0] - labels).abs(),
            "huber": functional.huber_loss(scores[:, 0], labels.float(), "none", 0.5),
            "poisson": scores[:, 0].exp() - labels * scores[:, 0],
        }[loss]
    (losses * torch.tensor(data.weights)).mean().backward()
    for name, each in weights.items():
        np.testing.assert_allclose(trainer.gradients[name], each.grad, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize(("loss", "classes"), LOSSES)
def test_the_network_trains_alike_on_torchs_tensors(loss, classes):
    libraries = (np, pytest.importorskip("torch"))
    ours, theirs = (trainer_of(each, loss, classes, 0.1)[0].train(20, 32) for each in libraries)
    for name, each in ours.items():
        np.testing.assert_allclose(theirs[name], each, atol=1e-4)


def test_catboost_stops_itself_where_it_calls_nothing_back():
    from catboost import CatBoost

    random = np.random.default_rng(0)
    matrix = Matrix(random.normal(size=(400, 3)).astype(np.float32), np.empty((400, 0), np.int32))
    labels = matrix.numbers[:, 0] + random.normal(size=400)
    train, valid = (
        catboost._pool(matrix.take(r), labels[r]) for r in (slice(200), slice(200, 400))
    )
    stages = Stages(matrix, checkpoints(5, 750), Probe(lambda _: 0.0, labels, 5))
    quiet = {"logging_level": "Silent", "allow_writing_files": False, "use_best_model": False}
    booster = CatBoost({"iterations": 750, "learning_rate": 0.2, "thread_count": 1} | quiet)
    catboost.fit_unwatched(booster, train, valid, stages)
    assert 5 < stages.probe.enough() <= booster.tree_count_ < 100


def test_a_gpu_that_fails_costs_no_trial_unless_it_was_asked_for(monkeypatch):
    def fit(data, params, stages, on_cpu=FAMILIES["lightgbm"].fit):
        if data.device == gpu.CUDA:
            raise RuntimeError("CUDA out of memory")
        return on_cpu(data, params, stages)

    monkeypatch.setattr(gpu, "has_gpu", lambda: True)
    monkeypatch.setattr(gpu, "FEWEST_ROWS", 0)
    monkeypatch.setattr(FAMILIES["lightgbm"], "runs_on_gpu", lambda: True)
    monkeypatch.setattr(FAMILIES["lightgbm"], "fit", fit)
    task = plan_of(mixed_table()).task
    job = Job(recipe_of(task), 0)
    assert Bench(Supplies(task, {}, device=gpu.AUTO), 10**7).fit(job).predictions
    with pytest.raises(RuntimeError, match="CUDA"):
        Bench(Supplies(task, {}, device=gpu.CUDA), 10**7).fit(job)


@pytest.mark.skipif(gpu.has_gpu(), reason="there is one")
def test_asking_for_a_gpu_that_is_not_there_is_an_error(project):
    assert "none was found" in automl(project, "run", "--device", "cuda", status=2).stderr


@pytest.mark.skipif(not gpu.has_gpu(), reason="needs an NVIDIA GPU")
@pytest.mark.parametrize("family", ["mlp", "xgboost", "catboost"])
def test_a_model_from_the_gpu_predicts_on_the_cpu(family):
    if not FAMILIES[family].runs_on_gpu():
        pytest.skip("this build has no CUDA")
    task = plan_of(mixed_table(2000)).task
    fitted = fit_fold(task, fold_of(task), Job(recipe_of(task, family, None), 0), gpu.CUDA)
    rounds, rows = max(fitted.predictions), task.folds.valid_rows(0)
    bench = Bench(Supplies(task, {"test": task.table.take(rows)}), 10**7)
    saved = bench.export(fitted.pipeline, rounds, Wanted(["test"])).predictions["test"]
    np.testing.assert_allclose(saved, fitted.predictions[rounds], atol=1e-4)
    assert np.mean(saved.argmax(axis=1) == task.truth[rows]) > 0.8
