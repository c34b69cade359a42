"""Reading and writing study.db many rows at a time.

Optuna's storage spends a query and half a millisecond on each parameter that it writes or reads.
That would leave one coordinator unable to feed a few dozen workers, and make a study of 10,000
trials take most of a minute to open. The tests hold these rows to what Optuna itself reads.
"""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    distribution_to_json,
    json_to_distribution,
)
from optuna.trial import FrozenTrial, TrialState, create_trial

from automl.store import database

_NOW = "strftime('%Y-%m-%d %H:%M:%f000', 'now')"
_TRIAL = "trials (number, study_id, state, datetime_start)"
_VALUE = "trial_values (trial_id, objective, value, value_type)"
_PARAMETER = "trial_params (trial_id, param_name, param_value, distribution_json)"
_REPORT = "trial_intermediate_values (trial_id, step, intermediate_value, intermediate_value_type)"
_ATTRIBUTE = "trial_user_attributes (trial_id, key, value_json)"


@dataclass
class StoredTrial:
    number: int
    state: TrialState
    value: float | None
    params: dict[str, Any] = field(default_factory=dict)
    attributes: dict[str, Any] = field(default_factory=dict)


class BatchingStorage:
    """Optuna's storage, with a trial's small writes kept until `flush` or any other call."""

    def __init__(self, path: Path) -> None:
        self._storage, self._connection = database.open_storage(path), database.connect(path)
        self._rows: dict[str, list[tuple[Any, ...]]] = defaultdict(list)
        self._as_json: dict[str, str] = {}
        self._unread: dict[int, FrozenTrial] = {}
        """New trials. `ask` reads each back at once."""

    def __getattr__(self, name: str) -> Any:
        self.flush()
        return getattr(self._storage, name)

    def get_all_trials(self, study_id: int, deepcopy: bool = True, states: Any = None) -> Any:
        """Each `ask` scans for trials that other programs have enqueued, which we never run."""
        if states == (TrialState.WAITING,):
            return []
        self.flush()
        return self._storage.get_all_trials(study_id, deepcopy, states)

    def create_new_trial(self, study_id: int) -> int:
        trial = create_trial(state=TrialState.RUNNING)
        with self._connection as connection:
            (trial.number,) = connection.execute("SELECT count(*) FROM trials").fetchone()
            insert = f"INSERT INTO {_TRIAL} VALUES (?, ?, 'RUNNING', {_NOW})"
            trial._trial_id = connection.execute(insert, (trial.number, study_id)).lastrowid or 0
        self._unread[trial._trial_id] = trial
        return trial._trial_id

    def get_trial(self, trial_id: int) -> FrozenTrial:
        self.flush()
        return self._unread.pop(trial_id, None) or self._storage.get_trial(trial_id)

    def set_trial_state_values(
        self, trial_id: int, state: TrialState, values: Sequence[float] | None = None
    ) -> bool:
        """Ends a trial, in one transaction with all that is still to be written of it."""
        for value in values or ():
            self._rows[_VALUE].append((trial_id, 0, value, "FINITE"))
        update = f"UPDATE trials SET state = ?, datetime_complete = {_NOW} WHERE trial_id = ?"
        self._connection.execute(update, (state.name, trial_id))
        self.flush()
        return True

    def set_trial_param(
        self, trial_id: int, name: str, value: float, distribution: BaseDistribution
    ) -> None:
        """A name has one distribution throughout a run."""
        if name not in self._as_json:
            self._as_json[name] = distribution_to_json(distribution)
        self._rows[_PARAMETER].append((trial_id, name, value, self._as_json[name]))

    def set_trial_intermediate_value(self, trial_id: int, step: int, value: float) -> None:
        self._rows[_REPORT].append((trial_id, step, value, "FINITE"))

    def set_trial_user_attr(self, trial_id: int, key: str, value: Any) -> None:
        self._rows[_ATTRIBUTE].append((trial_id, key, json.dumps(value)))

    def flush(self) -> None:
        with self._connection:
            while self._rows:
                table, rows = self._rows.popitem()
                marks = ", ".join("?" * len(rows[0]))
                self._connection.executemany(f"REPLACE INTO {table} VALUES ({marks})", rows)

    def widen(self, wanted: Mapping[str, BaseDistribution]) -> dict[str, BaseDistribution]:
        """`wanted`, with the choices that earlier trials had, and those trials changed to match.

        Optuna wants a parameter's choices to be the same in every trial. It stores a value as its
        place among them, so new ones go at the end.
        """
        merged = dict(wanted)
        with self._connection:
            for name, old in _distributions(self._connection).items():
                if isinstance(old, CategoricalDistribution):
                    new = getattr(wanted.get(name), "choices", ())
                    merged[name] = CategoricalDistribution([*dict.fromkeys([*old.choices, *new])])
                    if merged[name] != old:
                        self._connection.execute(
                            "UPDATE trial_params SET distribution_json = ? WHERE param_name = ?",
                            (distribution_to_json(merged[name]), name),
                        )
        return merged

    def fail_unscored(self) -> list[int]:
        """Complete trials that have lost their score, which Optuna cannot read. Returns them."""
        unscored = (
            "state = 'COMPLETE' AND trial_id NOT IN "
            "(SELECT trial_id FROM trial_values WHERE value IS NOT NULL)"
        )
        with self._connection as connection:
            found = connection.execute(f"SELECT number FROM trials WHERE {unscored}").fetchall()
            connection.execute(f"UPDATE trials SET state = 'FAIL' WHERE {unscored}")
            connection.execute("DELETE FROM trial_values WHERE value IS NULL")
        return [number for (number,) in found]

    def close(self) -> None:
        self._connection.close()
        database.close_storage(self._storage)


def read_trials(path: Path) -> list[StoredTrial]:
    with database.failures_explained(path), closing(database.connect(path)) as connection:
        # One transaction, since a run may be adding trials meanwhile.
        connection.execute("BEGIN")
        trials = {
            key: StoredTrial(number, TrialState[state], value)
            for key, number, state, value in connection.execute(
                "SELECT trial_id, number, state, value "
                "FROM trials LEFT JOIN trial_values USING (trial_id) ORDER BY trial_id"
            )
        }
        # Each name is kept once, and not once for every trial.
        readers = {n: (n, d.to_external_repr) for n, d in _distributions(connection).items()}
        for key, name, value in connection.execute(
            "SELECT trial_id, param_name, param_value FROM trial_params ORDER BY param_id"
        ):
            shared_name, read = readers[name]
            trials[key].params[shared_name] = read(value)
        for key, name, written in connection.execute(
            "SELECT trial_id, key, value_json FROM trial_user_attributes"
        ):
            trials[key].attributes[name] = json.loads(written)
    return [*trials.values()]


def _distributions(connection: Connection) -> dict[str, BaseDistribution]:
    """Each parameter's latest. Only a number's bounds differ between trials."""
    rows = connection.execute(
        "SELECT param_name, distribution_json FROM trial_params "
        "WHERE param_id IN (SELECT max(param_id) FROM trial_params GROUP BY param_name)"
    )
    return {name: json_to_distribution(written) for name, written in rows}
