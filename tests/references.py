"""The parts of the manual that follow from the code. `python -m tests.references` rewrites them."""

import re

import typer.main

from cohortdb import analyses
from cohortdb.cli import make_app
from cohortdb.cohorts.definition import CohortOptions
from cohortdb.curation.names import NameOptions
from cohortdb.flags import Flag
from cohortdb.spelling import study_key
from cohortdb.store.views import fixed_views
from cohortdb.study.sections import Heading, ReportSection, SourceSection
from tests.builders import ROOT

PAGES = sorted((ROOT / "docs").glob("*.md"))


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def every_command(group=None, prefix=()):
    for name, command in (group or typer.main.get_command(make_app())).commands.items():
        if hasattr(command, "commands"):
            yield from every_command(command, (*prefix, name))
        else:
            yield " ".join((*prefix, name)), command


def usage(parameter):
    names = [*parameter.opts, *parameter.secondary_opts] if parameter.opts[0].startswith("-") else []
    return f"`{' '.join(filter(None, [', '.join(names), parameter.metavar]))}`"


def meaning(parameter):
    default = getattr(parameter, "show_default", None)
    return f"{parameter.help} Default: {default}." if isinstance(default, str) else parameter.help


def commands():
    parts = []
    for name, command in every_command():
        text, _, example = command.help.partition("Example: ")
        parts += [f"## {name}", " ".join(text.split()), f"```text\n{example.strip()}\n```"]
        options = [(usage(parameter), meaning(parameter)) for parameter in command.params if parameter.name != "db"]
        if options:
            parts.append(table(["", ""], options))
    return "\n\n".join(parts)


def own_columns(view):
    """Leave out the columns that `lesions` takes from `structure_metrics`."""
    inherited = fixed_views()["structure_metrics"].columns if view.name == "lesions" else {}
    return {name: meaning for name, meaning in view.columns.items() if name not in inherited}


def views():
    return "\n\n".join(
        f"### {name}\n\n{view.meaning}\n\n"
        + table(["Column", "Meaning"], [(f"`{c}`", m) for c, m in own_columns(view).items()])
        for name, view in fixed_views().items()
    )


def flags():
    return table(["Flag", "Meaning"], [(f"`{flag}`", flag.meaning) for flag in Flag])


def study_keys():
    models = {
        "at the top": Heading,
        "`[[source]]`": SourceSection,
        "`[names.DATASET]`": NameOptions,
        "`[cohort.NAME]`": CohortOptions,
        **{f"`[{name}.COHORT]`": analysis.options_model for name, analysis in analyses.load_all().items()},
        "`[[report]]`": ReportSection,
    }
    rows = [(title, ", ".join(f"`{study_key(key)}`" for key in model.options())) for title, model in models.items()]
    return table(["Table", "Keys"], rows)


def up_to_date(text):
    def fill(found):
        return f"<!-- generated: {found[1]} -->\n{globals()[found[1]]()}\n<!-- end -->"

    return re.sub(r"(?s)<!-- generated: (\w+) -->.*?<!-- end -->", fill, text)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(up_to_date(page.read_text(encoding="utf-8")), encoding="utf-8")
