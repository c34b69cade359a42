"""Write large task folders, each also at a tenth of its size: python benchmarks/large.py FOLDER

Where the signal is known, task.json has the `best` error that any model could reach.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv
from sklearn.metrics import log_loss, roc_auc_score

PANEL = """
[panel]
entity = ["shop", "item"]
period = "month"
rollup = { y = "sum(units)" }
"""


def levels(random, prefix, count, rows, skew=2):
    """A column of codes, the low ones commoner, and an effect of unit size for each row."""
    codes = (count * random.random(rows) ** skew).astype(int)
    names = pd.Categorical.from_codes(codes, [f"{prefix}{code:x}" for code in range(count)])
    return names, random.normal(size=count)[codes]


def labelled(random, columns, scores):
    """With classes drawn from (rows, classes) scores, and each row's true chances."""
    chances = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
    labels = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    return pd.DataFrame(columns).assign(y=labels), chances


def of_log_odds(random, columns, odds):
    return labelled(random, columns, np.column_stack([0 * odds, odds]))


def tall(random, rows):
    """40 columns: 26 of fractions, 4 of counts, 8 of levels, a date and a flag."""
    x = random.normal(size=(26, rows)).round(3)
    columns = {f"x{place}": values for place, values in enumerate(x)}
    columns |= {f"n{place}": random.poisson(4**place, rows) for place in range(4)}
    odds = x[:8].T @ np.linspace(0.4, 0.05, 8) + 0.7 * x[8] * x[9] + 0.7 * np.sin(2 * x[10])
    odds += 0.6 * (x[11] > 0.5) * x[12] + 0.4 * np.abs(x[13]) - 0.1 * columns["n1"]
    effects = []
    for place, count in enumerate([3, 5, 8, 12, 20, 30, 2000, 20_000]):
        columns[f"c{place}"], effect = levels(random, "k", count, rows)
        effects.append(effect)
    odds += 0.3 * (effects[1] + effects[4] + effects[7]) + 0.4 * effects[6]
    odds += 0.4 * effects[2] * x[14]
    days = random.integers(0, 1000, rows)
    columns["day"] = pd.Categorical.from_codes(days, pd.date_range("2022-01-03", periods=1000).date)
    columns["flag"] = pd.Categorical.from_codes(random.integers(2, size=rows), ["no", "yes"])
    columns["x25"] = np.where(random.random(rows) < 0.2, np.nan, x[25])
    return of_log_odds(random, columns, odds + 0.5 * (days % 7 >= 5))


def wide(random, rows, width):
    x = random.normal(size=(width, rows)).round(2)
    odds = x[:: width // 20].T @ np.linspace(0.7, 0.1, 20) + np.abs(x[1])
    return of_log_odds(random, {f"x{place}": values for place, values in enumerate(x)}, odds)


def classes(random, rows):
    x = random.normal(size=(20, rows)).round(3)
    scores = np.vstack([x[:8], np.abs(x[8:10])]).T @ random.normal(0, 0.8, (10, 100))
    return labelled(random, {f"x{place}": values for place, values in enumerate(x)}, scores)


def many_levels(random, rows):
    """Of 3 million rows, a little over a million different users."""
    x = random.normal(size=(6, rows)).round(3)
    users, effect = levels(random, "u", rows * 2 // 5, rows)
    columns = {f"x{place}": values for place, values in enumerate(x)} | {"user": users}
    return of_log_odds(random, columns, x[0] + x[1] * x[2] + 0.4 * effect)


def write(folder, train, test, answers, task):
    folder.mkdir(parents=True, exist_ok=True)
    for name, part in {"train": train, "test": test, "answers": answers}.items():
        options = csv.WriteOptions(quoting_style="none")
        csv.write_csv(
            pa.Table.from_pandas(part, preserve_index=False), folder / f"{name}.csv", options
        )
    (folder / "task.json").write_text(json.dumps({"target": "y"} | task))


def write_classes(folder, make, rows):
    """The test file has a sixth as many rows."""
    table, chances = make(np.random.default_rng(0), rows + rows // 6)
    test, chances = table[rows:], chances[rows:]
    if chances.shape[1] == 2:
        best = 1 - roc_auc_score(test["y"], chances[:, 1])
        task = {"task": "binary", "metric": "roc_auc", "best": best}
    else:
        best = log_loss(test["y"], chances, labels=range(chances.shape[1]))
        task = {"task": "multiclass", "metric": "log_loss", "best": best}
    write(folder, table[:rows], test.drop(columns="y"), test[["y"]], task)


def write_sales(folder, events):
    """A log of 36 months. It rolls up to over three rows for each event."""
    random, series = np.random.default_rng(0), events // 9
    rates = random.lognormal(0, 0.7, series)
    rates *= events / 36 / rates.sum()
    counts = random.poisson(rates[:, None], (series, 37))
    which, month = np.divmod(np.repeat(np.arange(series * 36), counts[:, :36].ravel()), 36)
    firsts = pd.date_range("2021-01-01", periods=37, freq="MS").to_numpy().astype("datetime64[D]")
    days = np.datetime_as_string(firsts[month] + random.integers(28, size=len(month)))
    log = pd.DataFrame({"day": days, "shop": which % 60, "item": which // 60, "units": 1})
    every = np.arange(series)
    test = pd.DataFrame({"day": str(firsts[36]), "shop": every % 60, "item": every // 60})
    best = float(np.sqrt(np.mean((counts[:, 36] - rates) ** 2)))
    task = {"task": "regression", "metric": "rmse", "time": "day", "best": best}
    write(folder, log, test, pd.DataFrame({"y": counts[:, 36]}), task)
    (folder / "automl.toml").write_text(PANEL)


if __name__ == "__main__":
    for suffix, tenths in (("_tenth", 1), ("", 10)):
        root, rows = Path(sys.argv[1]), 300_000 * tenths
        write_classes(root / f"tall{suffix}", tall, rows)
        write_classes(root / f"wide{suffix}", lambda r, n, t=tenths: wide(r, n, 500 * t), 20_000)
        write_classes(root / f"classes{suffix}", classes, rows // 10)
        write_classes(root / f"levels{suffix}", many_levels, rows)
        write_sales(root / f"sales{suffix}", rows)
