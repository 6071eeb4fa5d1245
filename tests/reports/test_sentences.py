"""The methods and the findings say what was done, and what holds for the cohort."""

import re

import numpy as np

from cohortdb import __version__
from cohortdb.analyses.growth import tables as growth_tables
from cohortdb.reporting import methods
from tests.analysis.test_registry_fits import binned, grown_sizes_mm
from tests.builders import box, write_set, write_text
from tests.reports import pages
from tests.reports.subjects import subjects_of


def methods_text(db, name):
    return " ".join(methods.paragraphs(subjects_of(db, name)))


def test_the_methods_follow_the_sets_and_the_review(db):
    write_set("a/1.dcm", "A", {"GTV1": box(30), "GTV2": box(20, at=(90, 0))}, StudyDate="20200101")
    write_set("a/2.dcm", "B", {"GTV": box(24)}, StudyDate="20200101")
    write_set("a/3.dcm", "C", {"GTV": box(26)}, StudyDate="20200101")
    db.ingest("a", dataset="d")
    db.define("all")
    plain = methods_text(db, "all")
    assert "the largest primary lesion" in plain
    assert not re.search("review|rival|several sets", plain)
    assert methods.references(subjects_of(db, "all")) == []

    write_set("b/1.dcm", "D", {"GTV one": box(22), "GTV two": box(23)}, StudyDate="20200101")
    db.ingest("b", dataset="d")
    db.review("choose", "A", structure="GTV2", reviewer="Ann")
    for patient in ("B", "C"):
        db.review("accept", patient, reviewer="Ann")
        db.review("exclude", patient, reviewer="Bob", reason="contour error")
    db.review("accept", "C")
    text = methods_text(db, "all")
    for sentence in (
        "except that a reviewer chose the tumour instead for 1 patient.",
        "Dice coefficient [1] of 0.5 or more",
        "This applied to 1 patient of all.",
        "Where a patient had several sets of outlines",
        "assessed 2 of 4 tumours, and excluded 1.",
        "made by at least 2 reviewers.",
        "settled 1 disagreement",
        "still disagreed on 1 tumour.",
    ):
        assert sentence in text
    assert "Ann" not in text
    (reference,) = methods.references(subjects_of(db, "all"))
    assert reference.startswith("Dice LR.")
    assert __version__ in methods.how_to_cite()


def test_the_sentences_of_a_registry_hold_for_its_members(db):
    """The growth model's own sizes, with so many added at 8 mm that neither it nor a Weibull law fits."""
    sizes_mm = np.r_[grown_sizes_mm(20_000), np.full(2000, 8)]
    db.ingest(binned(sizes_mm, 1))
    db.define("all")
    assert any(
        f"diameters, {np.mean(sizes_mm < 10):.0%} are under 1 cm" in caution
        for caution in db.analyze("all", m=2.3).cautions
    )

    growth = db.growth("all", age=70, m=2.3, tumours=1000)
    assert "poorly" in growth.findings[0]
    assert "poorly" in growth_tables.fits(growth).title
    assert "poorly" in growth_tables.sensitivity(growth).title

    db.define("large", min_size=50)
    tiles = {headline.label: headline.estimate.value for headline in db.analyze("large").headlines()}
    assert np.isclose(tiles["Mean diameter"], sizes_mm[sizes_mm >= 50].mean() / 10, rtol=0.005)

    subjects = subjects_of(db, "all")
    numbers = re.findall(r"\[(\d+)\]", " ".join(methods.paragraphs(subjects)))
    references = methods.references(subjects)
    assert list(map(int, dict.fromkeys(numbers))) == list(range(1, len(references) + 1))
    assert not any("Cox" in reference for reference in references)


def test_a_caption_says_why_members_are_not_drawn(db):
    lines = [f"P{n},{20 + 3 * n},{'' if n == 0 else 2 + n**1.5}" for n in range(12)]
    db.ingest(write_text("t.csv", "\n".join(["patient,diameter_mm,volume_cm3", *lines])), read_as="sizes")
    db.define("all")
    text = pages.text_of(pages.own_part(db.report()))
    assert "N = 12." in text
    assert "N = 11 of the 12 members, without 1 with no volume." in text
    assert "dogs" not in text
