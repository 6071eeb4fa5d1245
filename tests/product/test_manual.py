"""The manual's references are current, and its links lead somewhere."""

import re

import pytest

from tests import references
from tests.builders import ROOT

README = ROOT / "README.md"


def blocks(page, language):
    """Give the text of each block of code in one language."""
    return re.findall(rf"(?s)```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"))


def anchors(page):
    """Give the name by which a link reaches each heading of a page."""
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", [README, *references.PAGES], ids=lambda page: page.name)
def test_references_are_current_and_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    assert text == references.up_to_date(text), "run: python -m tests.references"
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / (target or page.name)
        assert linked.exists()
        if anchor:
            assert anchor in anchors(linked)
    if page != README:
        assert f"docs/{page.name}" in README.read_text(encoding="utf-8")


def test_every_command_has_help_with_an_example(cli):
    for name, _ in references.every_command():
        help_text = " ".join(cli(f"{name} --help").out.split())
        assert f"Example: cohortdb {name}" in help_text


def test_ci_runs_the_readmes_test_command():
    test_command = blocks("README.md", "sh")[1].strip()
    assert test_command in (ROOT / ".ci/run").read_text(encoding="utf-8")
