"""Training the MLP: backpropagation and AdamW, on NumPy arrays or on torch's CUDA tensors.

For a network this small, torch's autograd is no quicker on a CPU, and importing it costs each
worker 200 MB and over a second. The tests check these gradients against it.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from automl.arrays import Array
from automl.models.family import Params, Training
from automl.models.mlp import Weights, embed, through_layers

_WARM_UP_STEPS = 20
_MEAN_DECAY, _SQUARE_DECAY = 0.9, 0.97
_AVERAGE_EVERY = 2
_AVERAGED_SHARE = 0.15
"""The running average of the weights looks back over this share of the steps so far."""
_QUICK = ("scales", "levels")
"""These learn at four times the rate."""
_TINY = 1e-12
"""Added to slopes. Numbers that decay towards zero would otherwise slow every step tenfold."""


def _softmax_slopes(scores: Any, labels: Any, library: Any) -> Any:
    raised = library.exp(scores - library.amax(scores, 1)[:, None])
    is_label = labels == library.arange(scores.shape[1], device=scores.device)
    return raised / raised.sum(1)[:, None] - library.asarray(is_label, dtype=scores.dtype)


SLOPES: dict[str, Callable[[Any, Any, Any], Any]] = {
    "l2": lambda scores, labels, library: 2 * (scores - labels),
    "l1": lambda scores, labels, library: library.sign(scores - labels),
    "huber": lambda scores, labels, library: (scores - labels).clip(-0.5, 0.5),
    "poisson": lambda scores, labels, library: library.exp(scores.clip(None, 20)) - labels,
    "binary": lambda scores, labels, library: 0.5 + 0.5 * library.tanh(scores / 2) - labels,
    "log_loss": _softmax_slopes,
}
"""Each loss's slope in the (rows, outputs) scores, given (rows, 1) labels."""


class Trainer:
    """All weights are views of one vector, so that a step of AdamW is a few long operations."""

    def __init__(
        self,
        start: Weights,
        arrays: tuple[Array, Array, Array],
        data: Training,
        params: Params,
        library: Any,
    ) -> None:
        self._library, self._device = library, data.device
        self._params, self._random = params, np.random.default_rng(data.seed)
        self._shapes = {name: start[name].shape for name in (*_QUICK, *start)}
        self._quick = sum(start[name].size for name in _QUICK)
        flat = np.concatenate([start[name].ravel() for name in self._shapes])
        self._flat, self._average = self._placed(flat), self._placed(flat.copy())
        self._gradient, self._means, self._squares = (self._placed(0 * flat) for _ in range(3))
        self._weights, self.gradients = self._named(self._flat), self._named(self._gradient)
        columns = [each[:, None].astype(np.float32) for each in (data.labels, data.weights)]
        self._arrays = [self._placed(each) for each in (*arrays, *columns)]
        self._slopes = SLOPES["binary" if data.classes == 2 else data.loss]
        self._steps, self._queue = 0, np.empty(0, np.int64)
        # Drawing a mask costs more than the layer itself, so masks are slices of one large draw.
        keep = 1 - params["dropout"]
        kept = self._random.random((4096, params["width"]), np.float32) < keep
        self._masks = self._placed(kept / np.float32(keep))

    def train(self, steps: int, batch_size: int) -> Weights:
        """Take more steps. Returns views of the averaged weights, which later steps may change."""
        for rows in self._batches(steps, batch_size):
            self.backpropagate(*(each[rows] for each in self._arrays))
            self._step()
        return self._named(np.asarray(self._library.asarray(self._average, device="cpu")))

    def backpropagate(self, numbers: Any, waves: Any, levels: Any, labels: Any, mass: Any) -> None:
        """Fills `gradients` for one batch, whose rows weigh `mass`."""
        library, weights, gradients = self._library, self._weights, self.gradients
        angles, first = embed(weights, numbers, waves, levels, library)
        inputs, gates = [first], [1]

        def activate(hidden: Any) -> Any:
            output, gate = self._silu_with_dropout(hidden)
            inputs.append(output)
            gates.append(gate)
            return output

        scores = through_layers(weights, first, activate)
        slopes = self._slopes(scores, labels, library) * (mass / len(mass)) + _TINY
        for layer in reversed(range(len(inputs))):
            library.matmul(inputs[layer].T, slopes, out=gradients[f"matrix{layer}"])
            gradients[f"bias{layer}"][:] = slopes.sum(0)
            slopes = slopes @ weights[f"matrix{layer}"].T
            if layer:
                slopes *= gates[layer]
        self._into_embeddings(slopes, numbers, waves, angles, levels)

    def _into_embeddings(
        self, slopes: Any, numbers: Any, waves: Any, angles: Any, levels: Any
    ) -> None:
        library, gradients = self._library, self.gradients
        scaled = numbers.shape[1]
        periodic = scaled + angles.shape[1] * angles.shape[2]
        gradients["scales"][:] = (slopes[:, :scaled] * numbers).sum(0)
        turning = library.sin(angles) * slopes[:, scaled:periodic].reshape(angles.shape)
        gradients["phases"][:] = -0.5 * turning.sum(0)
        gradients["frequencies"][:] = -0.5 * (turning * waves[:, None, :]).sum(0)
        count, width = self._shapes["levels"]
        cells = levels[:, :, None] * width + library.arange(width, device=self._device)
        sums = library.bincount(cells.ravel(), slopes[:, periodic:].ravel(), count * width)
        gradients["levels"][:] = sums.reshape(count, width)

    def _silu_with_dropout(self, hidden: Any) -> tuple[Any, Any]:
        """The activation, which takes the place of `hidden`, and its slope."""
        sigmoid = self._library.tanh(hidden * 0.5)
        sigmoid *= 0.5
        sigmoid += 0.5
        hidden *= sigmoid
        gate = 1 - sigmoid
        gate *= hidden
        gate += sigmoid
        if self._params["dropout"]:
            start = int(self._random.integers(len(self._masks) - len(hidden)))
            hidden *= self._masks[start : start + len(hidden)]
            gate *= self._masks[start : start + len(hidden)]
        return hidden, gate

    def _step(self) -> None:
        """AdamW, in place. The moments are plain decaying sums, and `scale` makes them means."""
        self._steps += 1
        steps, gradient = self._steps, self._gradient
        rate = self._params["learning_rate"] * min(1, steps / _WARM_UP_STEPS)
        scale = (1 - _MEAN_DECAY) / (1 - _MEAN_DECAY**steps)
        scale /= ((1 - _SQUARE_DECAY) / (1 - _SQUARE_DECAY**steps)) ** 0.5
        gradient += _TINY
        self._means *= _MEAN_DECAY
        self._means += gradient
        gradient *= gradient
        self._squares *= _SQUARE_DECAY
        self._squares += gradient
        change = self._library.sqrt(self._squares, out=gradient)
        change += 5e-8
        self._library.divide(self._means, change, out=change)
        change *= rate * scale
        change += rate * self._params["weight_decay"] * self._flat
        change[: self._quick] *= 4
        self._flat -= change
        if steps % _AVERAGE_EVERY == 0:
            share = min(1, _AVERAGE_EVERY / (_AVERAGED_SHARE * steps))
            self._average += share * (self._flat - self._average)

    def _batches(self, steps: int, size: int) -> Iterator[Any]:
        for _ in range(steps):
            if len(self._queue) < size:
                self._queue = self._placed(self._random.permutation(len(self._arrays[0])))
            rows, self._queue = self._queue[:size], self._queue[size:]
            yield rows

    def _placed(self, values: Array) -> Any:
        return self._library.asarray(np.ascontiguousarray(values), device=self._device)

    def _named(self, flat: Any) -> Weights:
        views, start = {}, 0
        for name, shape in self._shapes.items():
            end = start + int(np.prod(shape))
            views[name], start = flat[start:end].reshape(shape), end
        return views
