"""Writes reference.md from the definitions in the code: python docs/make_reference.py"""

from pathlib import Path

import click

from automl.cli.main import automl
from automl.features import place, treatments
from automl.models import FAMILIES
from automl.models.family import Choice
from automl.settings import Settings, flag, section_in
from automl.task.metrics import METRICS


def table(header, rows):
    lines = [header, *rows]
    cells = [
        " | ".join(str(cell).replace("|", "\\|").replace("*", "\\*") for cell in line)
        for line in lines
    ]
    return "\n".join(
        [f"| {cells[0]} |", "|---" * len(header) + "|", *(f"| {c} |" for c in cells[1:])]
    )


def code(names):
    return ", ".join(f"`{name}`" for name in names)


def commands():
    for name, command in automl.commands.items():
        context = click.Context(command, info_name=name)
        usage = " ".join(command.collect_usage_pieces(context))
        yield f"### `automl {name} {usage}`\n\n{command.get_short_help_str(200)}"
        takes_settings = any(each.name == "config" for each in command.params)
        own = [
            each
            for each in command.params
            if not (takes_settings and each.name in Settings.model_fields)
        ]
        records = filter(None, (each.get_help_record(context) for each in own))
        yield table(
            ["Flag", "Meaning"], [(f"`{spelling}`", meaning) for spelling, meaning in records]
        )


def settings():
    yield "`run` and `inspect` take these as flags and as keys of `automl.toml`."
    rows = []
    for name, field in Settings.model_fields.items():
        spelling = "TRAIN" if name == "train" else f"{flag(name)} {field.title}".strip()
        rows.append(
            (f"`{name}`", "" if field.title is None else f"`{spelling}`", field.description)
        )
    yield table(["Key", "Flag", "Meaning"], rows)
    yield from sections(Settings, "")


def sections(model, prefix):
    for name, field in model.model_fields.items():
        if section := section_in(field.annotation):
            yield f"### Keys under `{prefix}{name}`"
            yield table(
                ["Key", "Meaning"],
                [(f"`{k}`", f.description) for k, f in section.model_fields.items()],
            )
            yield from sections(section, f"{name}.")


def steps():
    yield (
        "A category has up to 30 levels. One with more is a code if its levels are numbers, a "
        "phrase if they average two words, and else a large category. A flag has two values."
    )
    yield table(
        ["Group", "Cleaning steps", "Steps for trees", "Steps for dense models"],
        [
            (
                group,
                code(dict.fromkeys("+".join(treatments.cleanings(group)).split("+"))),
                *(code(treatments.steps_of(group, dense)) for dense in (False, True)),
            )
            for group in treatments.MENUS
        ],
    )
    yield (
        "`_score` is a cross-fitted linear model of the target. Embedded texts also get "
        f"`embedding` and `embedding_score`. Places get {code(place.ENCODINGS)}."
    )


def families():
    def span(each):
        if isinstance(each, Choice):
            return " or ".join(map(str, each.options))
        return f"{each.low:g} to {each.high:g}" + " (log)" * each.log

    yield table(
        ["Family", "Inputs", "Regression losses", "Hyperparameters"],
        [
            (
                f"`{name}`",
                "dense" if f.dense else "trees",
                ", ".join(f.losses),
                "; ".join(f"`{k}` {span(e)}" for k, e in f.space.items()),
            )
            for name, f in FAMILIES.items()
        ],
    )


def metrics():
    yield table(
        ["Metric", "Tasks", "Better", "Scores"],
        [
            (
                f"`{name}`",
                ", ".join(m.kinds),
                "higher" if m.maximise else "lower",
                "labels" if m.needs_labels else "values or probabilities",
            )
            for name, m in METRICS.items()
        ],
    )


def reference():
    parts = {
        "Commands": commands,
        "Settings": settings,
        "Metrics": metrics,
        "Treatments": steps,
        "Families": families,
    }
    blocks = ["# Reference", "`make_reference.py` writes this page from the code."]
    for title, part in parts.items():
        blocks += [f"## {title}", *part()]
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(reference(), encoding="utf-8")
