"""What the search needs of a place where fits run."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from automl.workers.resources import Room

if TYPE_CHECKING:
    from automl.workers.supplies import Supplies


class Workers(Protocol):
    """Numbered slots that each run one `Bench` method at a time."""

    def slots(self) -> Sequence[int]:
        """Those that can be used now: at least one. On a cluster they come and go."""

    def share(self, supplies: Supplies, file: Path, note: Callable[[str], None]) -> Room:
        """Keep as many workers as memory allows, and give each a `Bench` with these supplies.

        They have been saved as `file`.
        """

    def submit(self, slot: int, method: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """The future never ends if the slot goes away."""

    def restart(self, slot: int) -> None:
        """End whatever the slot is doing and make it usable again."""

    def close(self) -> None: ...
