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
    share: float
    """Of each fold's training rows."""
    fit_seconds: float
    """For one fold, at the recipe's rounds."""
    feature_seconds: float
    predict_seconds: float
    """For one row, with one fold's pipeline."""
    size: int
    """Bytes of one fold's model."""
