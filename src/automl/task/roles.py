"""Which column is the target, the id, the group and so on, and which are left to be features."""

from dataclasses import replace

from automl.errors import ONE_TARGET, InputError, listing
from automl.prepare import history
from automl.prepare.preparer import Preparer
from automl.prepare.typist import Typist
from automl.settings import Settings, flag
from automl.table.names import Header
from automl.table.schema import ColumnSpec
from automl.task.notes import Notes
from automl.task.submission import Sample

_BESIDES_TARGET = ("id", "group", "time", "weight", "fold_column")


class Roles:
    """Looks at the rows as they stand, so it also sees the columns that have been added."""

    def __init__(
        self, rows: Preparer, settings: Settings, typist: Typist, sample: Sample | None
    ) -> None:
        self._rows, self._settings, self._typist, self._sample = rows, settings, typist, sample
        asked_by = f"--target, in {settings.train or 'the training table'}"
        if _names_several(settings.target or "", self._header):
            raise InputError(ONE_TARGET)
        named = settings.target and self._header.require(settings.target, asked_by)
        self.columns = {"target": named or self._guess_target()}
        """By role."""

    @property
    def _header(self) -> Header:
        return Header(self._rows.train.columns)

    @property
    def folds_are_chosen(self) -> bool:
        return bool(self._settings.folds or {"fold_column", "time", "group"} & set(self.columns))

    @property
    def as_typed(self) -> list[str]:
        """Columns whose spelling may matter: those with a role, declared ones, and keys."""
        settings, panel = self._settings, self._settings.panel
        keys = [each.on for each in settings.joins] + [each.on for each in settings.aggregates]
        keys += [panel.entity, *(panel.levels or ())] if panel else []
        named = [*self.columns.values(), *settings.columns, *(name for key in keys for name in key)]
        return named + (self._sample.keys if self._sample else [])

    def assign_named(self) -> None:
        train, test, target = self._rows.train, self._rows.test, self.columns["target"]
        for role in _BESIDES_TARGET:
            if (name := getattr(self._settings, role)) is not None:
                # A rolled-up log has no id, but the rows to predict may.
                also = test.columns if role == "id" and test is not None else ()
                self.columns[role] = Header([*also, *train.columns]).require(name, flag(role))
                if self.columns[role] == target:
                    raise InputError(f"{target!r} is the target, so it cannot be {flag(role)} too.")

    def feature_specs(self, decided: dict[str, ColumnSpec]) -> dict[str, ColumnSpec]:
        """The kinds of the columns that may be features, keeping those already `decided`."""
        train, panel = self._rows.train, self._settings.panel
        unused = self._unused() | set(self._absent_from_test())
        specs = {
            n: decided.get(n) or self._typist.spec(train, n)
            for n in train.columns
            if n not in unused
        }
        for name in map(Header(specs).find, panel.entity if panel else ()):
            if name and specs[name].kind == "number":
                specs[name] = replace(specs[name], kind="category", numeric_codes=True)
        return specs

    def choose_id(self, specs: dict[str, ColumnSpec], notes: Notes) -> None:
        name, train = self.columns.get("id") or self._guess_id(specs), self._rows.train
        if name is None:
            return
        self.columns["id"] = name
        notes.choice("Id", repr(name), "id")
        if name not in specs or specs[name].kind == "date" or name == self.columns.get("time"):
            return
        # A sample's key that repeats in training, such as a store, is still a feature.
        if self._settings.id or train[name].nunique() > 0.9 * len(train):
            specs[name] = ColumnSpec(name, "id")

    def note_left_out(self, featureless: list[str], notes: Notes) -> None:
        """Once every column is there, a name that matches none is a mistake."""
        header, unused = self._header, self._unused()
        for name in self._settings.ignore:
            header.require(name, "--ignore")
        for name in self._settings.columns:
            header.require(name, "under [columns]")
        if absent := [name for name in self._absent_from_test() if name not in unused]:
            notes.append(
                f"Warning: left out, because the test file lacks them: {listing(absent, 20)}"
            )
        if featureless := [name for name in featureless if name != self.columns.get("id")]:
            notes.append(f"Left out as constants or ids: {listing(featureless)}")

    def _guess_target(self) -> str:
        settings, sample = self._settings, self._sample
        if settings.panel and settings.panel.rollup:
            return next(iter(settings.panel.rollup))
        if sample and len(sample.values) == 1 and (named := self._header.find(sample.values[0])):
            return named
        named_roles = filter(None, (getattr(settings, role) for role in _BESIDES_TARGET))
        taken = Header([*settings.ignore, *named_roles])
        absent = [name for name in self._absent_from_test() if not taken.find(name)]
        if len(absent) != 1:
            choices = listing(absent or self._rows.train.columns, most=12)
            raise InputError(
                f"Which column is to be predicted? Name one of {choices} with --target."
            )
        return absent[0]

    def _guess_id(self, specs: dict[str, ColumnSpec]) -> str | None:
        keys = self._sample.keys if self._sample and len(self._sample.keys) == 1 else []
        guesses = [*map(self._header.find, keys), *(n for n, s in specs.items() if s.kind == "id")]
        if (test := self._rows.test) is not None and self._settings.panel:
            own = [name for name in test.columns if name not in self._rows.train]
            guesses += [name for name in own if self._typist.spec(test, name).kind == "id"]
        return next(filter(None, guesses), None)

    def _absent_from_test(self) -> list[str]:
        if self._rows.test is None:
            return []
        test = Header(self._rows.test.columns)
        return [name for name in self._rows.train.columns if test.find(name) is None]

    def _unused(self) -> set[str]:
        settings = self._settings
        ignored = [*settings.ignore, *(n for n, each in settings.columns.items() if each.ignore)]
        ignored += history.past_only(settings.panel) if settings.panel else []
        # A group is new in every validation fold, so its name can teach nothing.
        unused = {name for role, name in self.columns.items() if role not in ("id", "time")}
        return unused | set(filter(None, map(self._header.find, ignored)))


def _names_several(text: str, header: Header) -> bool:
    return not header.find(text) and all(header.find(name.strip()) for name in text.split(","))
