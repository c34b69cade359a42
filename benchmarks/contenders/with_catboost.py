"""A baseline: CatBoost with its defaults, stopped if it reaches the budget."""

import time
from types import SimpleNamespace

from catboost import CatBoostClassifier, CatBoostRegressor
from common import (
    BUDGET,
    IS_REGRESSION,
    as_numbers_and_texts,
    read,
    report,
    save,
    timed,
    training_data,
)

features, labels, classes = training_data()
features, texts = as_numbers_and_texts(features)
model = (CatBoostRegressor if IS_REGRESSION else CatBoostClassifier)(silent=True)
deadline = time.time() + BUDGET
in_time = SimpleNamespace(after_iteration=lambda _: time.time() < deadline)
_, seconds = timed(lambda: model.fit(features, labels, cat_features=texts, callbacks=[in_time]))
save(model)
predict = model.predict if IS_REGRESSION else model.predict_proba
report(lambda rows: predict(as_numbers_and_texts(rows)[0]), read("test"), classes, seconds=seconds)
