"""study.db: one ordinary Optuna study in SQLite."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import optuna
import sqlalchemy

from automl.errors import AutoMLError
from automl.files import replacing

_LOCK_PATIENCE = 30


def open_storage(path: Path) -> optuna.storages.RDBStorage:
    create(path)
    return _storage(path)


def create(path: Path) -> None:
    """Unless it is there. It has a write-ahead log, so that a dashboard can read during a run."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    if not path.exists():
        # Made aside, because a kill half way through would leave tables that Optuna refuses.
        with replacing(path) as partial:
            partial.unlink(missing_ok=True)
            _storage(partial).engine.dispose()
            with closing(connect(partial)) as connection:
                connection.execute("PRAGMA journal_mode=WAL")


def connect(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path.resolve(), timeout=_LOCK_PATIENCE, check_same_thread=False)
    connection.execute("PRAGMA synchronous=NORMAL")
    return connection


def _storage(path: Path) -> optuna.storages.RDBStorage:
    # A creator, since a URL would misread a folder with ? or % in its name.
    engine = {"creator": lambda: connect(path), "poolclass": sqlalchemy.pool.QueuePool}
    return optuna.storages.RDBStorage("sqlite://", engine_kwargs=engine)


@contextmanager
def failures_explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (
        sqlite3.Error,
        sqlalchemy.exc.DBAPIError,
        optuna.exceptions.StorageInternalError,
    ) as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        mend = (
            "Free some disk space, or close the program that is writing to it, and run again. "
            "Finished trials and the last model are kept."
            if isinstance(cause, sqlite3.OperationalError)
            else "Restore it from a copy, or start a new --study. The last model still predicts."
        )
        raise AutoMLError(f"Cannot use {path}: {cause}. {mend}") from error


def close_storage(storage: optuna.storages.RDBStorage) -> None:
    """Closing the last connection folds the log into study.db."""
    storage.remove_session()
    storage.engine.dispose()


def copy_in_memory(path: Path) -> optuna.Study:
    storage, copy = open_storage(path), optuna.storages.InMemoryStorage()
    try:
        name = storage.get_all_studies()[0].study_name
        optuna.copy_study(from_study_name=name, from_storage=storage, to_storage=copy)
    finally:
        close_storage(storage)
    return optuna.load_study(study_name=name, storage=copy)
