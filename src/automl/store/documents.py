"""The JSON files of a study, and the version of the stored format."""

import json
from pathlib import Path
from typing import Any

from automl.errors import InputError
from automl.files import replacing

FORMAT_VERSION = 2


def write_json(path: Path, content: dict[str, Any], **options: Any) -> None:
    with replacing(path) as partial:
        text = json.dumps({**content, "format_version": FORMAT_VERSION}, indent=1, **options)
        partial.write_text(text + "\n", encoding="utf-8")


def read_json(path: Path, **options: Any) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8")
        version = json.loads(text)["format_version"]
        content = None if version > FORMAT_VERSION else json.loads(text, **options)
    except (OSError, ValueError, KeyError, TypeError) as error:
        # Every other document is written afresh by a run.
        mend = "start a new --study" if path.name == "study.json" else "delete it and run again"
        raise InputError(
            f"Cannot read {path} ({error!r}). Restore it from a copy, or {mend}."
        ) from error
    if content is None:
        raise InputError(
            f"{path} is in format {version}, and this automl reads up to {FORMAT_VERSION}. "
            f"Upgrade to a release that reads format {version}."
        )
    return dict(content)
