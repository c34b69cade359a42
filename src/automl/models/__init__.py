"""Model families. A new one is a file with a `Family`, and a line in `FAMILIES`.

Each imports its library only when it fits or predicts, so importing this package is quick.
"""

from automl.models.bayes import NaiveBayes
from automl.models.catboost import CatBoost
from automl.models.family import Family
from automl.models.forest import DecisionTree, ExtraTrees, RandomForest
from automl.models.knn import NearestNeighbours
from automl.models.lightgbm import LightGBM
from automl.models.linear import Linear
from automl.models.linear_trees import LinearTrees
from automl.models.mlp import MLP
from automl.models.svm import SVM
from automl.models.xgboost import XGBoost

FAMILIES: dict[str, Family] = {
    family.name: family
    for family in (
        LightGBM(),
        LinearTrees(),
        XGBoost(),
        CatBoost(),
        RandomForest(),
        ExtraTrees(),
        DecisionTree(),
        Linear(),
        SVM(),
        NearestNeighbours(),
        NaiveBayes(),
        MLP(),
    )
}
