"""Write task folders with a known signal: python benchmarks/generate.py FOLDER"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

TASKS = {
    # Name: rows, columns of noise, classes (0 for amounts).
    "small_amounts": (2_000, 5, 0),
    "two_classes": (30_000, 10, 2),
    "ten_classes": (20_000, 10, 10),
    "wide": (4_000, 1_500, 2),
    "tall": (330_000, 20, 0),
}


def make_table(rows, noise, classes):
    """The signal lies in a ratio, a wave, a cross of two codes, a word and a weekday."""
    random = np.random.default_rng(0)
    words = np.array([f"w{number}" for number in range(500)])
    notes = random.zipf(1.4, (rows, 8)) % 500
    table = pd.DataFrame(random.normal(size=(rows, noise)).round(3)).add_prefix("noise")
    table = table.assign(
        debt=random.lognormal(8, 1, rows).round(),
        income=random.lognormal(9, 1, rows).round(),
        angle=random.uniform(0, 6, rows).round(3),
        shop_id=random.zipf(1.3, rows) % (rows // 20),
        plan=random.choice(list("abcdef"), rows),
        note=[" ".join(each) for each in words[notes]],
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 700, rows), "D"),
    )
    cells = table.groupby(["shop_id", "plan"]).ngroup()
    causes = np.column_stack(
        [
            np.tanh(np.log(table["debt"] / table["income"]) + 1),
            np.sin(3 * table["angle"]),
            random.normal(size=rows)[cells],
            random.normal(0, 0.4, 500)[notes].sum(axis=1),
            table["day"].dt.day_of_week >= 5,
        ]
    )
    scores = causes @ random.normal(size=(5, classes or 1))
    scores += random.gumbel(size=scores.shape)
    return table.assign(y=scores.argmax(axis=1) if classes else scores[:, 0].round(3))


def write_task(folder, table, classes):
    folder.mkdir(parents=True, exist_ok=True)
    split = len(table) * 7 // 10
    parts = {
        "train": table[:split],
        "test": table[split:].drop(columns="y"),
        "answers": table[split:][["y"]],
    }
    for name, part in parts.items():
        part.to_csv(
            folder / f"{name}.csv.gz",
            index=False,
            compression={"method": "gzip", "compresslevel": 1},
        )
    kind, metric = {0: ("regression", "rmse"), 2: ("binary", "roc_auc")}.get(
        classes, ("multiclass", "log_loss")
    )
    (folder / "task.json").write_text(json.dumps({"target": "y", "task": kind, "metric": metric}))


if __name__ == "__main__":
    for name, (rows, noise, classes) in TASKS.items():
        write_task(Path(sys.argv[1], name), make_table(rows, noise, classes), classes)
