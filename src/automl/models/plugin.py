"""A user's scikit-learn estimator as a family."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from automl.arrays import Array, one_hot, softmax
from automl.features.matrix import Matrix
from automl.models import inputs
from automl.models.family import Choice, Family, Model, Params, Range, Shape, Training
from automl.models.stages import Stages
from automl.packing import stored
from automl.pickled import Pickled


@stored
class PluginModel(Model):
    estimator: Pickled
    flatten: inputs.Flattener | None
    classes: int

    def predict(self, matrix: Matrix) -> Array:
        estimator, features = self.estimator.value, _features(matrix, self.flatten)
        if not self.classes:
            return np.asarray(estimator.predict(features), np.float64).reshape(-1, 1)
        if hasattr(estimator, "predict_proba"):
            seen = estimator.predict_proba(features)
        elif hasattr(estimator, "decision_function"):
            seen = softmax(2 * estimator.decision_function(features).reshape(len(features), -1))
        else:
            return one_hot(estimator.predict(features), self.classes)
        probabilities = np.zeros((len(features), self.classes))
        probabilities[:, estimator.classes_] = seen
        return probabilities


class PluginFamily(Family):
    def __init__(
        self, make: Callable[..., Any], space: Mapping[str, Range | Choice], dense: bool
    ) -> None:
        self.name, self.space, self.dense, self._make = make.__name__, space, dense, make

    def seconds(self, shape: Shape, params: Params, rounds: float) -> float:
        """Nothing is known of it until it has been timed."""
        return 0.01 + 1e-7 * shape.rows * shape.width

    def fit(self, data: Training, params: Params, stages: Stages) -> Model:
        from sklearn.utils.validation import has_fit_parameter

        estimator = self._make(dict(params), "classification" if data.classes else "regression")
        settings = estimator.get_params()
        estimator.set_params(
            **{
                n: data.seed
                for n, v in settings.items()
                if n.endswith("random_state") and v is None
            }
        )
        flatten = inputs.Flattener.fit(data.matrix, 30, 300) if self.dense else None
        features = _features(data.matrix, flatten)
        if not np.ptp(data.weights):
            estimator.fit(features, data.labels)
        elif has_fit_parameter(estimator, "sample_weight"):
            estimator.fit(features, data.labels, sample_weight=data.weights)
        else:
            rows = _repeated_by_weight(data.weights)
            estimator.fit(features[rows], data.labels[rows])
        return PluginModel(Pickled.of(estimator), flatten, data.classes)


def _repeated_by_weight(weights: Array) -> Array:
    """Row numbers, each as often as its weight says, with the fractions carried to its like."""
    order = np.argsort(weights, kind="stable")
    counts = np.diff(np.round(weights[order].cumsum()), prepend=0).astype(int)
    return np.sort(np.repeat(order, counts))


def _features(matrix: Matrix, flatten: inputs.Flattener | None) -> Array:
    return flatten(matrix) if flatten else inputs.side_by_side(matrix.numbers, matrix.codes)
