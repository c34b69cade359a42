"""Plot error against time: python benchmarks/plot.py PICTURE RESULTS.jsonl..."""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from results import read_results

results = pd.DataFrame([row for name in sys.argv[2:] for row in read_results(Path(name))]).dropna(
    subset="error"
)
at_a_minute = results[(results["contender"] != "automl") & (results["budget"] == 60)]
results["ratio"] = results["error"] / results["table"].map(
    at_a_minute.groupby("table")["error"].min()
)
means = results.groupby(["contender", "budget"])["ratio"].agg(
    lambda each: np.exp(np.log(each).mean())
)

figure, axes = plt.subplots(figsize=(7, 3.8), dpi=110, layout="constrained")
label_height = 0
for name, own in sorted(means.groupby("contender"), key=lambda each: each[1].iloc[-1]):
    budgets = own.index.get_level_values("budget")
    colour = "#2458d3" if name == "automl" else "#6b7685"
    axes.plot(budgets, own, "o-", color=colour)
    # A line above the last label, at least.
    label_height = max(own.iloc[-1], label_height + 0.05 * np.ptp(means))
    axes.text(1.07 * budgets[-1], label_height, name, color=colour, va="center")
axes.axhline(1, color="#b9c0ca", linestyle="--", linewidth=1)
ticks = sorted(results["budget"].unique())
axes.set(xscale="log", xlim=(0.8 * ticks[0], 2.6 * ticks[-1]), xlabel="budget, seconds")
axes.set_ylabel("test error over the best peer's at 60 s")
axes.set_xticks(ticks, ticks)
axes.minorticks_off()
axes.spines[["top", "right"]].set_visible(False)
figure.savefig(sys.argv[1])
