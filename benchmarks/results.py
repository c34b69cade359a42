"""Print a race's results: python benchmarks/results.py RESULTS.jsonl"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

MEDIANS = ["seconds", "peak_mb", "physical_mb", "predict_seconds", "row_seconds", "model_mb"]
MEDIANS += ["outside_percent"]


def read_results(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def print_tables(rows):
    results = pd.DataFrame(rows).reindex(
        columns=["table", "contender", "budget", "error", *MEDIANS]
    )
    results["entry"] = results["contender"] + " " + results["budget"].astype(str) + "s"
    errors = results.pivot(index="table", columns="entry", values="error").astype(float)
    print(
        "\nTest error (NaN: failed or not run)\n" + errors.to_string(float_format="{:.5g}".format)
    )
    summary = results.groupby("entry")[MEDIANS].median()
    ratios = errors.div(errors.min(axis=1), axis=0)
    summary.insert(0, "ratio_to_best", np.exp(np.log(ratios).mean()))
    print(
        "\nGeometric mean error ratio, and medians\n"
        + summary.to_string(float_format="{:.4g}".format)
    )


if __name__ == "__main__":
    print_tables(read_results(Path(sys.argv[1])))
