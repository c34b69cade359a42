"""study.db: one ordinary Optuna study in SQLite."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import optuna
import sqlalchemy
from optuna.distributions import BaseDistribution, CategoricalDistribution

from automl.errors import AutoMLError
from automl.files import replacing

_LOCK_PATIENCE = 30


def open_storage(path: Path) -> optuna.storages.RDBStorage:
    """With a write-ahead log, so that a dashboard can read while the search writes."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    if not path.exists():
        # Made aside, because a kill half way through would leave tables that Optuna refuses.
        with replacing(path) as partial:
            partial.unlink(missing_ok=True)
            _storage(partial).engine.dispose()
            _set_journal(partial, "WAL")
    return _storage(path)


def _storage(path: Path) -> optuna.storages.RDBStorage:
    def connect() -> sqlite3.Connection:
        connection = sqlite3.connect(path.resolve(), _LOCK_PATIENCE, check_same_thread=False)
        connection.execute("PRAGMA synchronous=NORMAL")
        return connection

    # A creator, since a URL would misread a folder with ? or % in its name.
    engine: dict[str, Any] = {"creator": connect, "poolclass": sqlalchemy.pool.QueuePool}
    return optuna.storages.RDBStorage("sqlite://", engine_kwargs=engine)


def _set_journal(path: Path, mode: str) -> None:
    with closing(sqlite3.connect(path, _LOCK_PATIENCE)) as connection:
        connection.execute(f"PRAGMA journal_mode={mode}")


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
        raise AutoMLError(
            f"Cannot use {path}: {cause}. Free some disk space, or close the program that is "
            "writing to it, and run again. Finished trials and the last model are kept."
        ) from error


def close_storage(storage: optuna.storages.RDBStorage) -> None:
    """Closing the last connection folds the log into study.db."""
    storage.remove_session()
    storage.engine.dispose()


def read_trials(path: Path) -> list[optuna.trial.FrozenTrial]:
    with failures_explained(path):
        storage = open_storage(path)
        try:
            studies = storage.get_all_studies()
            return [t for study in studies for t in storage.get_all_trials(study._study_id, False)]
        finally:
            close_storage(storage)


def copy_in_memory(path: Path) -> optuna.Study:
    storage, copy = open_storage(path), optuna.storages.InMemoryStorage()
    try:
        name = storage.get_all_studies()[0].study_name
        optuna.copy_study(from_study_name=name, from_storage=storage, to_storage=copy)
    finally:
        close_storage(storage)
    return optuna.load_study(study_name=name, storage=copy)


def widen(path: Path, wanted: Mapping[str, BaseDistribution]) -> dict[str, BaseDistribution]:
    """`wanted`, with the choices that earlier trials had, and the study rewritten to match.

    Optuna freezes a parameter's choices, so new ones need the trials copied to a new file.
    """
    trials = read_trials(path)
    earlier = {name: each for trial in trials for name, each in trial.distributions.items()}
    merged = dict(wanted)
    for name, old in earlier.items():
        if isinstance(old, CategoricalDistribution):
            new = getattr(wanted.get(name), "choices", ())
            merged[name] = CategoricalDistribution([*dict.fromkeys([*old.choices, *new])])
    grown = {
        n
        for n, old in earlier.items()
        if isinstance(old, CategoricalDistribution) and merged[n] != old
    }
    if grown:
        for trial in trials:
            trial.distributions |= {name: merged[name] for name in grown & set(trial.params)}
        _rewrite(path, trials)
    return merged


def _rewrite(path: Path, trials: list[optuna.trial.FrozenTrial]) -> None:
    old = open_storage(path)
    study = old.get_all_studies()[0]
    close_storage(old)
    # Leaving WAL mode empties the log, which would otherwise be replayed into the new file.
    _set_journal(path, "DELETE")
    with replacing(path) as partial:
        partial.unlink(missing_ok=True)
        new = _storage(partial)
        study_id = new.create_new_study(study.directions, study.study_name)
        for key, value in study.user_attrs.items():
            new.set_study_user_attr(study_id, key, value)
        for trial in trials:
            new.create_new_trial(study_id, trial)
        close_storage(new)
        _set_journal(partial, "WAL")
