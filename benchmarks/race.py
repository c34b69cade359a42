"""Race contenders on task folders, one process at a time. Run it again to go on after a stop.

python benchmarks/race.py TASK... --contenders automl,catboost --budgets 24,60
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from results import print_tables, read_results
from tasks import Task

HERE = Path(__file__).resolve().parent
WORK = HERE / "work"
PATIENCE = 5
"""A contender fails if it has not ended within this many budgets."""

ABLATIONS = (
    "columns",
    "found",
    "pruning",
    "stack",
    "search",
    "sampler_for_tpe",
    "sampler_for_random",
)
AUTOGLUON = ("autogluon.tabular[lightgbm,catboost,xgboost,fastai,tabm,realmlp]",)
CONTENDERS = {
    # Name: the script, its argument, and what its own environment needs. Ours runs in this one.
    "automl": ("ours", "", ()),
    **{f"automl_no_{part}": ("ours", part, ()) for part in ABLATIONS},
    "autogluon_best_v150": ("with_autogluon", "best_quality_v150", AUTOGLUON),
    "autogluon_best": ("with_autogluon", "best_quality", AUTOGLUON),
    "autogluon_medium": ("with_autogluon", "medium_quality", AUTOGLUON),
    "lightautoml": ("with_lightautoml", "", ("lightautoml",)),
    "flaml": ("with_flaml", "", ("flaml[automl]", "catboost")),
    "catboost": ("with_catboost", "", ("catboost", "scikit-learn")),
    "optuna_lightgbm": ("with_optuna", "", ("optuna", "lightgbm", "scikit-learn", "pandas")),
}


def interpreter(script, requirements, base):
    if not requirements:
        return Path(sys.executable)
    folder = WORK / "environments" / script
    python = folder / ("Scripts" if os.name == "nt" else "bin") / "python"
    if not (folder / "ready").exists():
        subprocess.run([base, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements], check=True)
        (folder / "ready").touch()
    return python


def watch(command, folder, limit):
    """Runs `command` in `folder`. Returns its status, seconds, and two peaks in megabytes.

    The first sums resident memory over the processes. The second counts what they share once.
    """
    started, peaks = time.time(), np.zeros(2)
    with (folder / "output.log").open("a") as log:
        process = psutil.Popen(command, cwd=folder, stdout=log, stderr=subprocess.STDOUT)
        while process.poll() is None:
            with suppress(psutil.Error):
                tree = [process, *process.children(recursive=True)]
                usage = [each.memory_info() for each in tree]
                shared = [getattr(each, "shared", 0) for each in usage]
                resident = sum(each.rss for each in usage)
                peaks = np.maximum(peaks, [resident, resident - sum(shared) + max(shared)])
                if time.time() - started > limit:
                    for each in tree:
                        each.kill()
                process.wait(0.25)
    return process.returncode, time.time() - started, peaks / 1e6


def race(task, name, budget, folder, asked):
    script, argument, requirements = CONTENDERS[name]
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    python = interpreter(script, requirements, asked.peer_python)
    command = [python, HERE / "contenders" / f"{script}.py", task.folder, str(budget), argument]
    row = {"table": task.folder.name, "contender": name, "budget": budget}
    if script == "ours":
        # Ours is timed as the whole command; its script then only measures predicting.
        status, seconds, peaks = watch(
            our_command(task, budget, argument, asked.memory), folder, PATIENCE * budget
        )
        status = status or watch(command, folder, PATIENCE * budget)[0]
        if inside := re.search(r"Inside: (\S+) s", (folder / "output.log").read_text()):
            row["outside_percent"] = 100 * (1 - float(inside[1]) / seconds)
    else:
        status, seconds, peaks = watch(command, folder, PATIENCE * budget + 60)
    if status:
        return row | {"error": None}
    size = sum(path.stat().st_size for path in folder.glob("**/model/**/*") if path.is_file())
    row |= {"error": task.error(pd.read_csv(folder / "predictions.csv")), "seconds": seconds}
    timings = json.loads((folder / "timings.json").read_text())
    return row | {"peak_mb": peaks[0], "physical_mb": peaks[1], "model_mb": size / 1e6} | timings


def our_command(task, budget, ablation, memory):
    program = [HERE / "ablate.py", ablation] if ablation else [HERE / "overhead.py"]
    command = [sys.executable, *program, "run", task.file("train"), "--test", task.file("test")]
    flags = {"time-budget": budget, "study": "race", "config": task.config, "memory": memory}
    flags |= task.flags
    return command + [f"--{flag}={value}" for flag, value in flags.items() if value]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="+", type=Task.read)
    parser.add_argument("--contenders", default="automl", help=f"of {', '.join(CONTENDERS)}")
    parser.add_argument("--budgets", default="60", help="seconds, separated by commas")
    parser.add_argument("--memory", help="our --memory; the peers get the whole machine")
    parser.add_argument(
        "--peer-python", default=sys.executable, help="for peers that cannot use this Python"
    )
    parser.add_argument("--results", type=Path, default=WORK / "results.jsonl")
    asked = parser.parse_args()
    budgets = [int(each) for each in asked.budgets.split(",")]
    asked.results.parent.mkdir(parents=True, exist_ok=True)
    done = {(r["table"], r["contender"], r["budget"]) for r in read_results(asked.results)}
    for budget, name, task in product(budgets, asked.contenders.split(","), asked.tasks):
        if (task.folder.name, name, budget) not in done:
            folder = asked.results.with_suffix("").resolve() / f"{task.folder.name}-{name}-{budget}"
            line = json.dumps(race(task, name, budget, folder, asked))
            with asked.results.open("a") as results:
                print(line, file=results)
            print(line, flush=True)
    print_tables(read_results(asked.results))


if __name__ == "__main__":
    main()
