"""report.html: one page that needs no network and no tool to read. It never fits anything."""

from collections import Counter
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from automl.errors import InputError
from automl.explain.choices import verdicts
from automl.files import replacing
from automl.report import charts, text
from automl.search.history import Record
from automl.store.documents import read_json, write_json
from automl.store.folder import StudyFolder


def save_report(folder: StudyFolder, content: dict[str, Any], records: list[Record]) -> None:
    write_json(folder.path / "report.json", content)
    write_page(folder, records)


def write_page(folder: StudyFolder, records: list[Record]) -> Path:
    if not (folder.path / "report.json").exists():
        raise InputError(
            f"The study {folder.name!r} has no finished run. Use `automl run` or `automl blend`."
        )
    summary = folder.summary()
    page = _template("report.html").render(
        name=folder.name,
        summary=summary,
        content=read_json(folder.path / "report.json"),
        families=_families(records, summary["maximise"]),
        choices=[each for each in verdicts(records, summary["maximise"]) if each.pairs],
        failures=Counter(record.cause for record in records if record.cause).most_common(),
    )
    with replacing(folder.path / "report.html") as partial:
        partial.write_text(page, encoding="utf-8")
    return folder.path / "report.html"


def summary_fragment(summary: dict[str, Any]) -> str:
    """For a notebook."""
    return str(_template("summary.html").render(summary=summary))


def _template(name: str) -> Any:
    environment = Environment(
        loader=PackageLoader("automl.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["figure"] = text.figure
    environment.globals |= {"charts": charts, "text": text}
    return environment.get_template(name)


def _families(records: list[Record], maximise: bool) -> list[dict[str, Any]]:
    families = []
    for name in dict.fromkeys(record.family for record in records if record.family):
        own = [record for record in records if record.family == name]
        scores = [record.score for record in own if record.score is not None]
        families.append(
            {
                "name": name,
                "best": (max if maximise else min)(scores, default=None),
                "states": Counter(record.outcome for record in own),
                "seconds": sum(record.seconds for record in own),
            }
        )
    return sorted(families, key=_best_first(maximise))


def _best_first(maximise: bool) -> Any:
    return lambda family: (family["best"] is None, (family["best"] or 0) * (-1 if maximise else 1))
