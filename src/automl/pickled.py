"""An object of a plug-in: the one thing in a model that is not plain data."""

import io
import pickle
import sys
import sysconfig
import warnings
from collections.abc import Iterator
from functools import cached_property, reduce
from types import CodeType, ModuleType
from typing import Any, ClassVar

from automl.errors import InputError
from automl.packing import stored

_MODULE = "automl_plugins"
_PYTHON = sysconfig.get_python_version()


def run_module(source: str) -> ModuleType:
    """Runs a plug-in file under the module name that its pickles know."""
    module = sys.modules[_MODULE] = ModuleType(_MODULE)
    vars(module)["__code__"] = code = compile(source, "plugins", "exec")
    exec(code, vars(module))
    return module


@stored
class Pickled:
    runs_code: ClassVar = True

    data: bytes
    versions: dict[str, str]

    def __post_init__(self) -> None:
        # By the time that the value is wanted, another model may have run its own file.
        self._plugins = sys.modules.get(_MODULE)

    @classmethod
    def of(cls, value: Any) -> Pickled:
        import cloudpickle

        names = sorted({"numpy", "sklearn", type(value).__module__.partition(".")[0]})
        versions = {name: str(getattr(sys.modules.get(name), "__version__", "")) for name in names}
        known = {name: each for name, each in versions.items() if each}
        pickled = cls(cloudpickle.dumps(value), known | {"Python": _PYTHON})
        pickled.__dict__["value"] = value
        return pickled

    @cached_property
    def value(self) -> Any:
        saved_with = ", ".join(f"{name} {version}" for name, version in self.versions.items())
        try:
            value = _Loader(self.data, self._plugins, self.versions.get("Python")).load()
        except Exception as error:
            raise InputError(
                f"A plug-in's object does not load ({error!r}). It needs the plug-in file that it "
                f"was fitted with, and was saved with {saved_with}."
            ) from error
        if any(
            getattr(sys.modules.get(n), "__version__", v) != v for n, v in self.versions.items()
        ):
            warnings.warn(
                f"A plug-in's object was saved with {saved_with}; refit it to be safe.",
                stacklevel=2,
            )
        return value


class _Loader(pickle.Unpickler):
    """Lambdas and inner functions are pickled as bytecode, which crashes any other Python.

    So where another Python wrote them, they are taken from the plug-in file as compiled here.
    """

    def __init__(self, data: bytes, plugins: Any, python: str | None) -> None:
        super().__init__(io.BytesIO(data))
        self._plugins, self._is_foreign = plugins, python != _PYTHON

    def find_class(self, module: str, name: str) -> Any:
        if module == _MODULE:
            return reduce(getattr, name.split("."), self._plugins)
        found = super().find_class(module, name)
        if self._is_foreign and (module, name) == ("cloudpickle.cloudpickle", "_builtin_type"):
            return lambda kind: self._compiled_here if kind == "CodeType" else found(kind)
        return found

    def _compiled_here(self, *fields: Any) -> CodeType | None:
        """`fields` are `CodeType`'s. Finding none is a fault only if a function is made of it."""
        names, place = fields[8], (fields[11], fields[13], fields[16])
        alike = [
            code
            for code in _nested_in(self._plugins.__code__)
            if (code.co_name, code.co_firstlineno, code.co_freevars) == place
        ]
        if len(alike) > 1:
            alike = [code for code in alike if code.co_names == names]
        return alike[0] if len(alike) == 1 else None


def _nested_in(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested_in(constant)
