"""Tabular AutoML: the best predictions that a table, a target and a deadline can buy."""

import warnings
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from automl.estimators import AutoClassifier, AutoRegressor
    from automl.predictor import Predictor, load
    from automl.table.schema import DataWarning

__all__ = ["AutoClassifier", "AutoRegressor", "DataWarning", "Predictor", "load"]

_HOMES = {
    "AutoClassifier": "estimators",
    "AutoRegressor": "estimators",
    "DataWarning": "table.schema",
    "Predictor": "predictor",
    "load": "predictor",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that the command and the workers start quickly."""
    if name not in _HOMES:
        raise AttributeError(f"module 'automl' has no attribute {name!r}")
    # Optuna's progress bars, which are never shown here, complain in a notebook without widgets.
    warnings.filterwarnings("ignore", message="IProgress not found")
    return getattr(import_module(f"automl.{_HOMES[name]}"), name)
