"""Measures the predictor of the study that `automl run` has just left here."""

import pandas as pd
from common import IS_REGRESSION, file, report

import automl

model = automl.load("studies/race")
test = pd.read_csv(file("test"), low_memory=False, keep_default_na=False, na_values=["", "NA"])
predict = model.predict if IS_REGRESSION else model.predict_proba
report(predict, test, model.manifest.target.classes, on_logarithms=False)
