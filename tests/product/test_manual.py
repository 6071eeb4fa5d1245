"""The manual's commands, queries and code run, and its references are current."""

import re
import shutil

import pytest

from cohortdb import CohortDB
from tests import references
from tests.builders import ROOT, column, write_text

README = ROOT / "README.md"


def blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"))


@pytest.fixture
def exports(demo):
    shutil.copytree(demo / "exports", "exports")


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md", "docs/aria.md", "docs/seer.md", "docs/review.md"])
def test_documented_commands(cli, db, exports, page):
    if page == "docs/review.md":
        db.ingest("exports/lung")
    lines = [line for block in blocks(page, "sh") for line in block.splitlines() if line.startswith("cohortdb ")]
    assert lines
    for line in lines:
        outcome = cli(line.removeprefix("cohortdb "))
        meets_broken_file = "exports/lung " in line
        assert (outcome.code, bool(outcome.out)) == (int(meets_broken_file), True), (line, outcome.err)


def test_documented_queries(demo):
    queries = blocks("docs/sql.md", "sql")[0].split(";")[:-1]
    assert [len(CohortDB(demo / "cohort.duckdb").sql(query)) > 0 for query in queries] == [True] * 12


def test_documented_python_and_study_file(db, exports):
    exec("\n".join(blocks("docs/python.md", "python")), {})
    db.run(write_text("study.toml", blocks("docs/study-file.md", "toml")[0]))
    assert column(db, "SELECT DISTINCT cohort FROM fit_results ORDER BY 1") == ["nsclc_70", "paper"]


@pytest.mark.parametrize("page", [README, *references.PAGES], ids=lambda page: page.name)
def test_references_are_current_and_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    assert text == references.up_to_date(text), "run: python -m tests.references"
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / (target or page.name)
        headings = re.findall(r"(?m)^#+ (.*)", linked.read_text(encoding="utf-8")) if anchor else []
        assert linked.exists()
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
    assert page == README or f"docs/{page.name}" in README.read_text(encoding="utf-8")


def test_every_command_has_help_with_an_example(cli):
    for name, _ in references.every_command():
        assert f"Example: cohortdb {name}" in " ".join(cli(f"{name} --help").out.split())


def test_ci_runs_the_readmes_test_command():
    assert blocks("README.md", "sh")[1].strip() in (ROOT / ".ci/run").read_text(encoding="utf-8")
