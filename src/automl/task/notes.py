"""What a plan tells its user."""

from automl.settings import Settings, flag


class Notes(list[str]):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings

    def choice(self, what: str, value: str, setting: str) -> None:
        """A guess comes with the flag that overrides it."""
        guessed = getattr(self._settings, setting) is None
        self.append(f"{what}: {value}" + (f" (guessed; {flag(setting)})" if guessed else ""))
