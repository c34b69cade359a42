"""An object of a plug-in: the one thing in a model that is not plain data."""

import pickle
import sys
import warnings
from functools import cached_property
from typing import Any, ClassVar

from automl.errors import InputError
from automl.packing import stored


@stored
class Pickled:
    runs_code: ClassVar = True

    data: bytes
    versions: dict[str, str]

    @classmethod
    def of(cls, value: Any) -> "Pickled":
        import cloudpickle

        names = sorted({"numpy", "sklearn", type(value).__module__.partition(".")[0]})
        versions = {name: str(getattr(sys.modules.get(name), "__version__", "")) for name in names}
        pickled = cls(
            cloudpickle.dumps(value), {name: each for name, each in versions.items() if each}
        )
        pickled.__dict__["value"] = value
        return pickled

    @cached_property
    def value(self) -> Any:
        saved_with = ", ".join(f"{name} {version}" for name, version in self.versions.items())
        try:
            value = pickle.loads(self.data)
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
