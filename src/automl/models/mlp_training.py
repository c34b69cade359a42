"""The part of the MLP that needs torch."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from torch.optim.adamw import adamw

from automl.arrays import Array
from automl.models.family import Params, Training
from automl.models.mlp import Weights, forward

_WARM_UP_STEPS = 20
_AVERAGE_EVERY = 2
_AVERAGED_SHARE = 0.15
"""The running average of the weights looks back over this share of the steps so far."""
_QUICK = ["scales", "levels"]
"""These learn at four times the rate."""

_LOSSES: dict[str, Any] = {
    "l2": lambda scores, labels: (scores[:, 0] - labels) ** 2,
    "l1": lambda scores, labels: (scores[:, 0] - labels).abs(),
    "huber": lambda scores, labels: functional.huber_loss(scores[:, 0], labels, "none", 0.5),
    "poisson": lambda scores, labels: scores[:, 0].clamp(max=20).exp() - labels * scores[:, 0],
    "binary": lambda scores, labels: functional.binary_cross_entropy_with_logits(
        scores[:, 0], labels, reduction="none"
    ),
    "log_loss": lambda scores, labels: functional.cross_entropy(scores, labels, reduction="none"),
}


class Trainer:
    def __init__(
        self, start: Weights, arrays: tuple[Array, Array, Array], data: Training, params: Params
    ) -> None:
        torch.set_num_threads(1)
        self._params, self._random = params, np.random.default_rng(data.seed)
        self._weights = {
            name: torch.tensor(each, requires_grad=True) for name, each in start.items()
        }
        self._average = {name: torch.tensor(each) for name, each in start.items()}
        labels = data.labels.astype(np.int64 if data.classes > 2 else np.float32)
        self._arrays = (*arrays, labels, data.weights.astype(np.float32))
        self._loss = _LOSSES["binary" if data.classes == 2 else data.loss]
        self._moments = {
            name: (torch.zeros_like(each), torch.zeros_like(each), torch.zeros(()))
            for name, each in self._average.items()
        }
        self._steps = 0
        self._queue = np.empty(0, np.int64)
        # Drawing a mask costs more than the layer itself, so masks are slices of one large draw.
        keep = 1 - params["dropout"]
        self._masks = torch.tensor(
            (self._random.random((4096, params["width"]), np.float32) < keep) / keep,
            dtype=torch.float32,
        )

    def train(self, steps: int, batch_size: int) -> Weights:
        """Take more steps. Returns views of the averaged weights, which later steps change."""
        # Weights that decay towards zero would otherwise slow every step tenfold.
        torch.set_flush_denormal(True)
        try:
            for rows in self._batches(steps, batch_size):
                self._learn(*(torch.from_numpy(each[rows]) for each in self._arrays))
        finally:
            torch.set_flush_denormal(False)
        return {name: each.numpy() for name, each in self._average.items()}

    def _learn(self, numbers: Any, waves: Any, levels: Any, labels: Any, weights: Any) -> None:
        vectors = self._weights["levels"].index_select(0, levels.reshape(-1))
        scores = forward(self._weights, numbers, waves, vectors, torch, self._activate)
        (self._loss(scores, labels) @ weights / len(labels)).backward()
        self._step()

    def _batches(self, steps: int, size: int) -> Iterator[Array]:
        for _ in range(steps):
            if len(self._queue) < size:
                self._queue = self._random.permutation(len(self._arrays[0]))
            rows, self._queue = self._queue[:size], self._queue[size:]
            yield rows

    def _activate(self, hidden: Any) -> Any:
        hidden = functional.silu(hidden)
        if not self._params["dropout"]:
            return hidden
        start = int(self._random.integers(len(self._masks) - len(hidden)))
        return hidden * self._masks[start : start + len(hidden)]

    def _step(self) -> None:
        self._steps += 1
        rate = self._params["learning_rate"] * min(1, self._steps / _WARM_UP_STEPS)
        with torch.no_grad():
            self._update([name for name in self._weights if name not in _QUICK], rate)
            self._update(_QUICK, 4 * rate)
            if self._steps % _AVERAGE_EVERY == 0:
                share = min(1, _AVERAGE_EVERY / (_AVERAGED_SHARE * self._steps))
                for name, average in self._average.items():
                    average.lerp_(self._weights[name], share)

    def _update(self, names: list[str], rate: float) -> None:
        """The functional AdamW: the class imports torch's compiler, which takes over a second."""
        tensors = [self._weights[name] for name in names]
        means, squares, counts = ([self._moments[name][i] for name in names] for i in range(3))
        adamw(
            tensors,
            [tensor.grad.contiguous() for tensor in tensors],
            means,
            squares,
            [],
            counts,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.97,
            lr=rate,
            weight_decay=self._params["weight_decay"],
            eps=1e-8,
            maximize=False,
        )
        for tensor in tensors:
            tensor.grad = None
