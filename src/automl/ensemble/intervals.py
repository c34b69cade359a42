"""Conformal intervals for amounts, from the ensemble's out-of-fold errors."""

import numpy as np

from automl.arrays import Array
from automl.packing import stored
from automl.task.losses import Loss

_ROWS_A_BAND = 600
_MOST_BANDS = 6
_MOST_QUANTILES = 400


@stored
class Intervals:
    """Errors are kept apart by band of prediction, since larger amounts tend to miss by more."""

    edges: Array
    levels: list[Array]
    errors: list[Array]
    """For each band, its signed errors at those levels."""
    logarithmic: bool

    @classmethod
    def fit(cls, truth: Array, predictions: Array, logarithmic: bool) -> Intervals:
        link = Loss(logarithmic=logarithmic).link
        bands = int(np.clip(len(truth) // _ROWS_A_BAND, 1, _MOST_BANDS))
        edges = np.quantile(predictions, np.arange(1, bands) / bands)
        # Many equal predictions can leave a band nearly empty; then one band serves all.
        if np.bincount(edges.searchsorted(predictions), minlength=bands).min() < _ROWS_A_BAND / 3:
            edges = edges[:0]
        levels, errors = [], []
        for band in range(len(edges) + 1):
            own = np.sort(
                (link(truth) - link(predictions))[edges.searchsorted(predictions) == band]
            )
            ranks = np.unique(np.linspace(0, len(own) - 1, _MOST_QUANTILES).round().astype(int))
            # A new error falls below the one of rank r with chance (r + 1) / (n + 1).
            levels.append((ranks + 1) / (len(own) + 1))
            errors.append(own[ranks])
        return cls(edges, levels, errors, logarithmic)

    def around(self, predictions: Array, coverage: float) -> Array:
        """(rows, 2): the lower and the upper end."""
        tails, loss = [(1 - coverage) / 2, (1 + coverage) / 2], Loss(logarithmic=self.logarithmic)
        offsets = np.array(
            [np.interp(tails, *band) for band in zip(self.levels, self.errors, strict=True)]
        )
        offsets = np.clip(offsets, [-np.inf, 0], [0, np.inf])
        return loss.unlink(
            loss.link(predictions)[:, None] + offsets[self.edges.searchsorted(predictions)]
        )
