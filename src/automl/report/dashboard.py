"""optuna-dashboard for one study, on loopback: it has no login, and can delete studies."""

from socketserver import ThreadingMixIn
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server

import optuna
import optuna_dashboard

from automl.errors import InputError
from automl.store.database import open_storage
from automl.store.folder import StudyFolder

_USUAL_PORT = 8080


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True


class _Quiet(WSGIRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        pass


def make_dashboard(folder: StudyFolder, port: int | None) -> WSGIServer:
    """Without a `port`, the usual one if it is free, else any."""
    # Optuna's caching wrapper spares each poll a reload of every finished trial.
    app = optuna_dashboard.wsgi(optuna.storages.get_storage(open_storage(folder.database)))
    try:
        return make_server("127.0.0.1", _USUAL_PORT if port is None else port, app, _Server, _Quiet)
    except OSError as error:
        if port is None:
            return make_server("127.0.0.1", 0, app, _Server, _Quiet)
        raise InputError(
            f"Cannot listen on port {port}: {error.strerror}. Choose another --port."
        ) from error
