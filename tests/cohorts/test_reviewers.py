"""Several reviewers, reports of different ages, and outlines that are exported again."""

import json
from datetime import datetime, timedelta
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cohortdb.reviews.questions import Question
from cohortdb.store.models import Review
from tests.builders import column, ellipsoid, rows, write_set, write_text

NUMBERS = count(1)
STATE = "SELECT review, list_filter(flags, lambda flag: flag LIKE 'review%') FROM structure_metrics WHERE is_chosen"


def made(decision, *seen, reviewer=None, browser=None):
    """Make a decision that knows of some others. Without a browser, it is from the shell."""
    number = next(NUMBERS)
    return Review(
        review_id=number,
        reading_id=1 if browser else None,
        pseudonym="P",
        contour_hash="h",
        roi_name=None,
        decision=decision,
        category=None,
        note=None,
        decided_at=datetime(2030, 1, 1),
        decision_id=f"id{number}",
        seen=[other.decision_id for other in seen],
        reviewer=reviewer,
        browser=browser,
    )


def outcome(*decisions):
    question = Question("P", frozenset("h"), decisions)
    verdict = question.outcome.decision if question.outcome else None
    return "disputed" if question.is_disputed and verdict == "exclude" else verdict


@pytest.mark.parametrize(
    ("first", "second", "has_seen", "expected"),
    [
        ({"browser": "1"}, {"browser": "1"}, True, "accept"),
        ({"browser": "1"}, {"browser": "2"}, True, "disputed"),
        ({"browser": "1"}, {"browser": "2"}, False, "disputed"),
        ({"browser": "1", "reviewer": "A"}, {"browser": "2", "reviewer": "a"}, True, "accept"),
        ({"browser": "1", "reviewer": "A"}, {"browser": "2", "reviewer": "A"}, False, "disputed"),
        ({"browser": "1", "reviewer": "A"}, {"browser": "1", "reviewer": "B"}, True, "disputed"),
        ({"browser": "1"}, {"browser": "1", "reviewer": "A"}, True, "accept"),
        ({"browser": "1", "reviewer": "A"}, {}, True, "accept"),
        ({"reviewer": "A"}, {"reviewer": "B"}, True, "disputed"),
        ({}, {"browser": "1"}, True, "accept"),
        ({}, {"browser": "1"}, False, "exclude"),
        ({}, {"browser": "1", "reviewer": "A"}, True, "disputed"),
        ({}, {"browser": "1", "reviewer": "A"}, False, "exclude"),
    ],
    ids=str,
)
def test_an_acceptance_after_an_exclusion(first, second, has_seen, expected):
    exclusion = made("exclude", **first)
    acceptance = made("accept", *[exclusion] if has_seen else [], **second)
    assert outcome(exclusion, acceptance) == expected


def test_a_reviewer_withdraws_only_their_own():
    exclusion = made("exclude", reviewer="A")
    acceptance = made("accept", exclusion, reviewer="B")
    assert outcome(exclusion, acceptance, made("clear", exclusion, acceptance, reviewer="B")) == "exclude"
    assert outcome(exclusion, acceptance, made("clear", exclusion, acceptance, reviewer="A")) == "accept"
    assert outcome(exclusion, acceptance, made("clear", exclusion, acceptance)) is None


MAKERS = st.sampled_from([{}, {"reviewer": "A"}, {"browser": "1"}, {"browser": "2", "reviewer": "A"}, {"browser": "3"}])


@given(st.lists(st.tuples(st.sampled_from(["accept", "exclude", "clear"]), MAKERS, st.integers(0, 6))), st.randoms())
def test_neither_clocks_nor_the_order_of_arrival_decide(steps, random):
    decisions = []
    for decision, maker, n_seen in steps:
        decisions.append(made(decision, *decisions[:n_seen] if "browser" in maker else decisions, **maker))
    expected = outcome(*decisions)
    random.shuffle(decisions)
    for number, decision in enumerate(decisions):
        decision.review_id = number
        decision.decided_at += timedelta(days=random.randint(-999, 999))
    assert outcome(*decisions) == expected


@pytest.fixture
def db(db):
    rois = {"GTV": ellipsoid(), "GTV small": ellipsoid((20, 16, 14), at=(60, 0, 0)), "Mass": ellipsoid(at=(-60, 0, 0))}
    db.ingest(write_set("RS", rois=rois))
    return db


def test_a_dispute_is_shown_until_the_shell_settles_it(db, cli):
    db.define("all")
    db.review("exclude", "P1", reason="other", reviewer="first")
    assert "is disputed" in cli("review accept P1 --reviewer second").out
    assert rows(db, STATE) == [("exclude", ["review_disputed"])]
    assert "disputed for P1" in cli("status").out
    page = db.report().read_text(encoding="utf-8").partition("<script>")[0]
    assert "The review of 1 tumour is disputed" in page
    assert "first" not in page.partition('id="data"')[2]
    db.review("accept", "P1")
    assert rows(db, STATE) == [("accept", [])]
    assert "disputed" not in cli("status").out


def test_of_two_choices_neither_counts(db):
    db.review("exclude", "P1", reason="wrong structure")
    db.review("choose", "P1", structure="Mass", reviewer="first")
    assert rows(db, STATE) == [(None, [])]
    db.review("choose", "P1", structure="GTV small", reviewer="second")
    assert rows(db, STATE) == [("exclude", ["review_disputed"])]
    db.review("clear", "P1", reviewer="first")
    assert column(db, "SELECT roi_name FROM structure_metrics WHERE is_chosen") == ["GTV small"]


@pytest.mark.parametrize("path", ["RS", "another"], ids=["over the first export", "beside it"])
def test_fewer_decimals_are_no_edit(db, path):
    db.review("exclude", "P1", reason="other")
    again = db.ingest(write_set(path, rois={"GTV": ellipsoid()}, decimals=1, StructureSetDate="20300101"))
    assert "reopened" not in repr(again)
    assert rows(db, STATE) == [("exclude", [])]

    edited = ellipsoid()
    edited[5][0, 0] += 0.5
    result = db.ingest(write_set(path, rois={"GTV": edited}, StructureSetDate="20300202"))
    assert "The review is reopened for P1" in repr(result)
    assert rows(db, STATE) == [(None, ["review_reopened"])]


def test_a_file_of_the_first_format_goes_by_its_clock_and_is_told_what_had_no_effect(db):
    [(pseudonym, contour)] = rows(db, "SELECT pseudonym, contour_hash FROM structure_metrics WHERE is_chosen")

    def ingest(decision, year):
        entry = {"pseudonym": pseudonym, "contour": contour, "decision": decision, "decided_at": f"{year}-01-01T00:00Z"}
        text = json.dumps({"format": "cohortdb-decisions-1", "decisions": [entry]})
        return repr(db.ingest(write_text(f"{year}.json", text)))

    assert f"Excluded: {pseudonym}" in ingest("exclude", 2020)
    assert "had no effect" in ingest("accept", 2019)
    assert rows(db, STATE) == [("exclude", [])]
    assert f"Accepted: {pseudonym}" in ingest("accept", 2999)
    db.review("exclude", "P1", reason="other")  # the shell has seen it, whatever its clock said
    assert rows(db, STATE) == [("exclude", [])]
