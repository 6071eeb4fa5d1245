"""A registry's N is rounded only where exact counts would give away one from 1 to 4."""

import pytest

from cohortdb import CohortDB
from tests.builders import write_text
from tests.reports import pages
from tests.reports.subjects import subjects_of

CASES_BY_AGE = {40: (1003, 2011), 50: (307, 611), 60: (2, 101), 70: (0, 3), 80: (53, 29)}
"""The numbers of women with tumours of 10 mm and of 20 mm."""


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rounding")
    lines = ["Sex,Age,Tumor Size,Count"]
    for age, counts in CASES_BY_AGE.items():
        lines += [f"Female,{age},{size},{n}" for size, n in zip((10, 20), counts, strict=True) if n]
    db = CohortDB(folder / "cohort.duckdb")
    db.ingest(write_text(folder / "t.csv", "\n".join(lines)))
    db.define("all")
    for ages in ("40", "40-50", "40-60", "40-70", "80"):
        db.define(f"aged_{ages.replace('-', '_')}", age=ages)
    return db


@pytest.mark.parametrize(
    ("names", "texts"),
    [
        (["all", "aged_40"], ["4,120", "3,014"]),
        (["all", "aged_40", "aged_80"], ["4,120", "3,014", "82"]),
        (["aged_40_60", "aged_40_70"], ["about 4,035", "about 4,040"]),  # they differ by 3 cases
        (["aged_40_50", "aged_40_60"], ["about 3,930", "about 4,035"]),  # their first bins differ by 2
        (["aged_40_60", "aged_80"], ["about 4,035", "about 80"]),  # the attritions' total leaves 3 in neither
    ],
)
def test_n_is_exact_unless_a_small_count_would_follow(registry, names, texts):
    disclosures = [subject.disclosure for subject in subjects_of(registry, *names)]
    assert [disclosure.members_text for disclosure in disclosures] == texts
    for disclosure, text in zip(disclosures, texts, strict=True):
        assert f"{disclosure.attrition()[-1].n_left:,}" == text.removeprefix("about ")
        assert disclosure.count_text(1003) == "about 1,005"  # a group could be set against another cohort's N


def test_an_exact_n_does_not_undo_the_rounding_of_two_groups(registry):
    """Parts that read 1,000 and 2,010 could add up to 3,014 only as 1,002 and 2,012."""
    _, subject = subjects_of(registry, "all", "aged_40")
    assert subject.disclosure.parts([1002, 2012]) == [1000, 2015]
    assert subject.disclosure.parts([1001, 2013]) == [1000, 2015]


def test_the_unknown_sizes_do_not_reveal_a_small_step_that_the_attrition_merges_with_them(db):
    sizes_mm = [*range(10, 90), *[999] * 23, 450, 460]
    lines = [f"{size_mm},{'ab'[number % 2]}" for number, size_mm in enumerate(sizes_mm)]
    db.ingest(write_text("cases.csv", "\n".join(["size_mm,Arm", *lines])))
    db.define("all")
    db.compare("all", by="Arm")
    page = pages.own_part(db.report())
    assert [stage.n_left for stage in pages.attritions(page)[0]] == [105, 80]
    (row,) = [row for row in pages.inside("tr", page) if "Diameter: unknown" in row]
    assert pages.text_of(pages.inside("td", row)[1]) == "about 25"
    assert pages.table_cells(page, "Size unknown")[:2] == ["about 10", "about 10"]
