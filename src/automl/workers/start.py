"""Starting the workers that the settings ask for."""

from importlib.util import find_spec
from typing import Any

from automl.errors import InputError
from automl.gpu import require_gpu
from automl.settings import Settings
from automl.workers.local import LocalWorkers
from automl.workers.protocol import Workers
from automl.workers.resources import WINDOW, cores


def start_workers(settings: Settings, client: Any = None) -> Workers:
    """`client` is a `distributed.Client` to use in place of connecting to the cluster."""
    if settings.cluster is None:
        require_gpu(settings.device)
        count = cores(settings) if settings.seconds else min(cores(settings), WINDOW)
        return LocalWorkers(count, settings.memory, settings.plugins is not None)
    if not find_spec("distributed"):
        raise InputError("--cluster needs its extra: pip install '.[cluster]' in the project.")
    from automl.workers.cluster import ClusterWorkers

    return ClusterWorkers(settings, client)
