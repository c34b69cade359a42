"""Does the headline estimate hold? python benchmarks/honesty.py

Twenty seeds each of noise and of known signal, at two sizes. The true score is the saved model's
AUC on 20,000 new rows.
"""

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.metrics import roc_auc_score

from automl import AutoClassifier

TRIALS = {200: 30, 5000: 12}
"""By rows."""
NEW_ROWS = 20_000
SEEDS = range(20, 40)
"""The interval's widening was chosen on the twenty before these."""


def make_table(rows, strength, random):
    x, codes = random.normal(size=(rows, 7)).round(3), random.integers(12, size=rows)
    odds = x[:, 0] + 0.7 * x[:, 1] * x[:, 2] + np.sin(2 * x[:, 3]) + 0.4 * (codes % 3 - 1)
    table = pd.DataFrame(x).add_prefix("x").assign(code=[f"k{each}" for each in codes])
    return table, (strength * odds + random.logistic(size=rows) > 0).astype(int)


def one_run(rows, strength, seed):
    random = np.random.default_rng([rows, strength, seed])
    (table, labels), (new, answers) = (make_table(n, strength, random) for n in (rows, NEW_ROWS))
    model = AutoClassifier(trials=TRIALS[rows], seed=seed, cpus=1).fit(table, labels)
    true = roc_auc_score(answers, model.predict_proba(new)[:, 1])
    estimate = model.summary_["estimate"]
    chances = model.oof_.iloc[:, -1].to_numpy()
    plain = [
        roc_auc_score(labels[at], chances[at]) for at in random.integers(rows, size=(200, rows))
    ]
    width = estimate["high"] - estimate["low"]
    return {
        "rows": rows,
        "labels": "signal" if strength else "noise",
        "uncorrected": model.summary_["out_of_fold_score"] - true,
        "optimism": estimate["value"] - true,
        "width": width,
        "covered": estimate["low"] <= true <= estimate["high"],
        "width_over_plain": width / np.ptp(np.quantile(plain, [0.025, 0.975])),
    }


if __name__ == "__main__":
    cases = [(rows, strength, seed) for rows in TRIALS for strength in (0, 1) for seed in SEEDS]
    runs = pd.DataFrame(Parallel(-1)(delayed(one_run)(*case) for case in cases))
    print(runs.groupby(["rows", "labels"]).mean().to_string(float_format="{:.4f}".format))
    print(f"Covered: {runs['covered'].sum()} of {len(runs)}")
    print(f"Widest against a plain bootstrap: {runs['width_over_plain'].max():.2f}")
