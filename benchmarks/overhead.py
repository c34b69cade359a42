"""The time that a run spends inside the learners and the features. `race.py` runs ours by this.

python benchmarks/overhead.py run train.csv --time-budget 60s ...

Inside is the workers' CPU time in their jobs, less that of importing and of packing the results.
All else is outside: imports, reading, the coordinator, pipes, saving, and cores that stand idle.
"""

import atexit
import builtins
import sys
import tempfile
import time
from functools import partial
from importlib import import_module
from pathlib import Path

from loky import cpu_count


def timed(log, bench, method, *arguments):
    """Runs in a worker."""
    from automl.trial import fit

    outside, depth = 0.0, 0

    def set_aside(function, *arguments, **keywords):
        nonlocal outside, depth
        depth, started = depth + 1, time.process_time()
        try:
            return function(*arguments, **keywords)
        finally:
            depth -= 1
            outside += 0 if depth else time.process_time() - started

    pack, load, started = fit.pack, builtins.__import__, time.process_time()
    fit.pack, builtins.__import__ = partial(set_aside, pack), partial(set_aside, load)
    try:
        return method(bench, *arguments)
    finally:
        fit.pack, builtins.__import__ = pack, load
        with log.open("a") as file:
            print(time.process_time() - started - outside, file=file)


def report(log):
    inside = sum(map(float, log.read_text().split()))
    log.unlink()
    print(
        f"Inside: {inside / cpu_count():.2f} s for each core; "
        f"the coordinator used {time.process_time():.1f} s of one",
        file=sys.stderr,
    )


def metered_main():
    from automl.cli.main import main
    from automl.workers.local import LocalWorkers

    with tempfile.NamedTemporaryFile(delete=False) as file:
        log, submit = Path(file.name), LocalWorkers.submit
    # By the module's name, so that its code is not sent along with every job.
    job = partial(import_module("overhead").timed, log)
    LocalWorkers.submit = lambda self, slot, *arguments: submit(self, slot, job, *arguments)
    atexit.register(report, log)
    main()


if __name__ == "__main__":
    metered_main()
