"""The parts of the manual that follow from the code. `python -m tests.references` rewrites them."""

import re

import typer.main

from cohortdb.cli import app
from cohortdb.display import cell_text
from cohortdb.flags import FLAGS
from cohortdb.store.views import fixed_views
from cohortdb.study import schema
from tests.builders import ROOT

PAGES = sorted((ROOT / "docs").glob("*.md"))


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def every_command(group=None, prefix=()):
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if hasattr(command, "commands"):
            yield from every_command(command, (*prefix, name))
        else:
            yield " ".join((*prefix, name)), command


def commands():
    def spelt(each):
        words = [*each.opts, *each.secondary_opts] if each.opts[0].startswith("-") else []
        return f"`{' '.join(filter(None, [', '.join(words), each.metavar]))}`"

    parts = []
    for name, command in every_command():
        text, _, example = command.help.partition("Example: ")
        options = [
            (spelt(each), each.help + (f" Default: {cell_text(each.default)}." if each.default else ""))
            for each in command.params
            if each.name != "db"
        ]
        parts += [f"## {name}", " ".join(text.split()), f"```text\n{example.strip()}\n```"]
        parts += [table(["", ""], options)] if options else []
    return "\n\n".join(parts)


def views():
    return "\n\n".join(
        f"### {name}\n\n{view.meaning}\n\n"
        + table(["Column", "Meaning"], [(f"`{c}`", m) for c, m in view.columns.items()])
        for name, view in fixed_views().items()
    )


def flags():
    return table(["Flag", "Meaning"], [(f"`{name}`", flag.meaning) for name, flag in FLAGS.items()])


def study_keys():
    def keys(model):
        return ", ".join(
            f"`{field.alias or name}`" for name, field in model.model_fields.items() if name not in schema.SECTIONS
        )

    titles = ["[[source]]", "[names.DATASET]", "[cohort.NAME]", "[analyze.COHORT]", "[growth.COHORT]", "[[report]]"]
    rows = [(f"`{title}`", keys(model)) for title, model in zip(titles, schema.SECTIONS.values(), strict=True)]
    return table(["Table", "Keys"], [("at the top", keys(schema.Study)), *rows])


def up_to_date(text):
    def fill(found):
        return f"<!-- generated: {found[1]} -->\n{globals()[found[1]]()}\n<!-- end -->"

    return re.sub(r"(?s)<!-- generated: (\w+) -->.*?<!-- end -->", fill, text)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(up_to_date(page.read_text(encoding="utf-8")), encoding="utf-8")
