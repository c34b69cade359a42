"""A baseline: Optuna's TPE over LightGBM on a holdout, then one fit on all rows."""

import lightgbm
import optuna
import pandas as pd
from common import (
    BUDGET,
    IS_REGRESSION,
    TASK,
    as_numbers_and_texts,
    read,
    report,
    save,
    timed,
    training_data,
)
from sklearn.model_selection import train_test_split

features, labels, classes = training_data()
features, texts = as_numbers_and_texts(features)
levels = {column: pd.Index(features[column].unique()) for column in texts}
places = [features.columns.get_loc(column) for column in texts]
Learner = lightgbm.LGBMRegressor if IS_REGRESSION else lightgbm.LGBMClassifier


def encoded(frame):
    return frame.assign(**{c: levels[c].get_indexer(frame[c]) for c in texts}).to_numpy(float)


def objective(trial):
    learner = Learner(
        n_estimators=2000,
        learning_rate=trial.suggest_float("learning_rate", 0.02, 0.3, log=True),
        num_leaves=trial.suggest_int("num_leaves", 4, 200, log=True),
        min_child_samples=trial.suggest_int("min_child_samples", 2, 100, log=True),
        colsample_bytree=trial.suggest_float("colsample_bytree", 0.3, 1),
        reg_lambda=trial.suggest_float("reg_lambda", 0.01, 30, log=True),
        verbosity=-1,
    )
    stop = lightgbm.early_stopping(30, verbose=False)
    learner.fit(
        train,
        train_labels,
        eval_set=[(valid, valid_labels)],
        categorical_feature=places,
        callbacks=[stop],
    )
    trial.set_user_attr("rounds", learner.best_iteration_)
    return min(learner.best_score_["valid_0"].values())


def fit():
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
    study.optimize(objective, timeout=0.85 * BUDGET)
    best = Learner(
        n_estimators=study.best_trial.user_attrs["rounds"], verbosity=-1, **study.best_params
    )
    return best.fit(encoded(features), labels, categorical_feature=places)


train, valid, train_labels, valid_labels = train_test_split(
    encoded(features), labels, test_size=0.2, random_state=0, shuffle=not TASK.get("time")
)
model, seconds = timed(fit)
save(model)
predict = model.predict if IS_REGRESSION else model.predict_proba
report(
    lambda rows: predict(encoded(as_numbers_and_texts(rows)[0])),
    read("test"),
    classes,
    seconds=seconds,
)
