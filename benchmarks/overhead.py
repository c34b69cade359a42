"""The share of the cores' time that a run spends outside the learners and the features.

python benchmarks/overhead.py run train.csv --time-budget 60s ...

Inside is the workers' CPU time in their jobs, less that of packing the results. All else is
outside: imports, reading, the coordinator, pipes, saving, and cores that stand idle.
"""

import atexit
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import psutil
from loky import cpu_count

from automl.cli.main import main
from automl.workers.local import LocalWorkers


def timed(log, method, *arguments):
    """Runs in a worker."""
    from automl.trial import fit

    pack, packing = fit.pack, []

    def timed_pack(value):
        started = time.process_time()
        packed = pack(value)
        packing.append(time.process_time() - started)
        return packed

    fit.pack, started = timed_pack, time.process_time()
    try:
        return method(*arguments)
    finally:
        fit.pack = pack
        with log.open("a") as file:
            print(time.process_time() - started - sum(packing), file=file)


def report(log):
    seconds = time.time() - psutil.Process().create_time()
    inside = sum(map(float, log.read_text().split()))
    log.unlink()
    print(
        f"Outside: {1 - inside / (cpu_count() * seconds):.1%} of {seconds:.1f} s; "
        f"the coordinator used {time.process_time():.1f} s of a core",
        file=sys.stderr,
    )


if __name__ == "__main__":
    with tempfile.NamedTemporaryFile(delete=False) as file:
        log, submit = Path(file.name), LocalWorkers.submit
    LocalWorkers.submit = lambda self, slot, method, *arguments: submit(
        self, slot, partial(timed, log, method), *arguments
    )
    atexit.register(report, log)
    main()
