"""A complete trial that is still worth keeping."""

from automl.arrays import Array
from automl.packing import stored
from automl.trial.recipe import Recipe


@stored
class Candidate:
    number: int
    recipe: Recipe
    origin: str
    predictions: Array
    """Out of fold, for the scored rows."""
    score: float
    loss: float
    fit_seconds: float
    """For one fold, at the recipe's rounds."""
    feature_seconds: float
    predict_seconds: float
    """For each row of a batch, with one fold's pipeline."""
    row_seconds: float
    """For a row on its own, where that was measured."""
    size: int
    """Bytes of one fold's model."""
    hurried: bool = False
    """Whether its rounds were limited by time rather than by its score."""
