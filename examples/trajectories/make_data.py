"""Writes data/ in the working folder: invented journeys of a few legs around a city centre."""

from pathlib import Path

import numpy as np
import pandas as pd

JOURNEYS, TEST_JOURNEYS, CENTRE_KM = 3000, 600, 2

random = np.random.default_rng(0)
journeys, legs = [], []
for number in range(JOURNEYS):
    clock = pd.Timestamp("2025-03-01") + pd.Timedelta(minutes=20 * number)
    position, heading = random.normal(0, 3, 2), random.normal(0, 0.05, 2)
    for _ in range(random.integers(1, 5)):
        minutes = random.integers(2, 25)
        clock += pd.Timedelta(minutes=minutes)
        legs.append((f"j{number}", clock, *position.round(3), minutes))
        position = position + minutes * (heading + random.normal(0, 0.02, 2))
    minutes = random.choice([0, 10, 20, 40])
    end = position + minutes * (heading + random.normal(0, 0.02, 2))
    inside = "yes" if np.hypot(*end) < CENTRE_KM else "no"
    started = clock + pd.Timedelta(minutes=1)
    journeys.append((f"j{number}", started, *position.round(3), minutes, inside))

folder = Path("data")
folder.mkdir(exist_ok=True)
table = pd.DataFrame(
    journeys, columns=["journey", "started", "x", "y", "minutes", "ends_in_centre"]
)
table[:-TEST_JOURNEYS].to_csv(folder / "train.csv", index=False)
table[-TEST_JOURNEYS:].drop(columns="ends_in_centre").to_csv(folder / "test.csv", index=False)
pd.DataFrame(legs, columns=["journey", "ended", "from_x", "from_y", "minutes"]).to_csv(
    folder / "legs.csv", index=False
)
