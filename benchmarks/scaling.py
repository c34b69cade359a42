"""Time each kind of declared feature at two sizes, ten times apart: python benchmarks/scaling.py"""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from automl.features import place, text
from automl.features.cache import BlockCache
from automl.features.fold import Fold
from automl.settings import make_settings
from automl.task.files import Frames
from automl.task.plan import make_plan

SIZES = (20_000, 200_000)


def events(rows):
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "key_id": random.integers(rows // 20, size=rows),
            "day": pd.Timestamp("2022-01-01")
            + pd.to_timedelta(random.integers(900, size=rows), "D"),
            "amount": random.lognormal(size=rows),
            "y": random.normal(size=rows),
        }
    )


def planning(frame, **declared):
    settings = make_settings({"target": "y", "metric": "rmse"} | declared)
    return lambda: make_plan(Frames(frame), settings)


def in_a_fold(frame, make):
    task = planning(frame)().task
    return lambda: make(Fold(task, 0, BlockCache(10**9)))


def cases(rows, folder):
    """Declarations are timed as the whole plan, and encodings as one fold's blocks."""
    frame, random = events(rows), np.random.default_rng(1)
    side = frame.drop(columns="y").rename(columns={"day": "at"})
    side.to_parquet(folder / "log.parquet")
    side.drop_duplicates("key_id").to_parquet(folder / "side.parquet")
    log = {"file": folder / "log.parquet", "on": "key_id", "time": "at", "windows": [30], "last": 2}
    rollup = {"entity": "key_id", "period": "month", "rollup": {"y": "sum(amount)"}}
    yield "expression", planning(frame, features={"f": "amount / (1 + month(day))"})
    yield "join", planning(frame, joins=[{"file": folder / "side.parquet", "on": "key_id"}])
    yield "aggregate, as of each row", planning(frame, time="day", aggregates=[log])
    yield (
        "panel history",
        planning(frame, time="day", panel={"entity": "key_id", "period": "month"}),
    )
    yield "roll-up and history", planning(frame, time="day", panel=rollup)
    trips = frame.assign(
        **{n: random.uniform(40, 41, rows) for n in ("lat", "lon", "to_lat", "to_lon")}
    )
    for each in place.ENCODINGS:
        yield (
            f"place: {each}",
            in_a_fold(trips, lambda fold, each=each: place.place_blocks(fold, 1, each, False)),
        )
    notes = [" ".join(f"w{n}ing" for n in words) for words in random.integers(2000, size=(rows, 9))]
    stemmed = ("note", "words", "stemmed+stop_words", True)
    yield (
        "stems",
        in_a_fold(frame.assign(note=notes), lambda fold: text.text_blocks(fold, *stemmed)),
    )


def main():
    seconds = {}
    with tempfile.TemporaryDirectory() as folder:
        # The first, tiny size pays for the imports.
        for rows in (2000, *SIZES):
            for name, action in cases(rows, Path(folder)):
                started = time.perf_counter()
                action()
                seconds.setdefault(name, {})[rows] = time.perf_counter() - started
    table = pd.DataFrame(seconds).T[list(SIZES)]
    print(table.assign(ratio=table[SIZES[1]] / table[SIZES[0]]).round(3).to_string())


if __name__ == "__main__":
    main()
