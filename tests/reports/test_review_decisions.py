"""Decisions made in Chromium, followed through their saved files into the database."""

import json

import pytest

from tests.builders import column, ellipsoid, write_set, write_text
from tests.reports.reviewing import flagged, members, reason, reviews


@pytest.fixture
def tab(browser, tiny):
    return browser.open("report.html")


@pytest.fixture
def ingest(cli):
    """Ingests from the shell, and gives what that printed, on one line."""

    def run(*paths):
        outcome = cli("ingest", *paths)
        assert outcome.code == 0, outcome
        return " ".join((outcome.out + outcome.err).split())

    return run


def first_labels(tab, n):
    return tab.run("() => [...document.querySelectorAll('.card')].map((card) => card.dataset.label)")[:n]


def hold(tab, key):
    for _ in range(4):
        tab.page.keyboard.down(key)  # a key that is down already repeats
    tab.page.keyboard.up(key)


def reviews_by_label(db, label):
    return {label[patient_id]: decision for patient_id, decision in reviews(db).items()}


def test_an_exclusion_stands_against_a_colleague_until_it_is_settled(tab, colleague, tiny, label, ingest, cli):
    theirs = colleague.open("report.html")
    tab.exclude(label["PAT-001"])
    theirs.accept(label["PAT-001"])
    ingest(tab.save())
    assert "Disputed" in ingest(theirs.save())
    assert reviews(tiny) == {"PAT-001": "exclude"}
    assert "PAT-001" not in members(tiny)
    assert flagged(tiny, "review_disputed") == ["PAT-001"]
    assert "dispute" in cli("status").out
    tiny.report()
    theirs.reload()
    assert theirs.badge(label["PAT-001"]) == "Disputed"
    theirs.write(f"{theirs.card(label['PAT-001'])} input", "Why?")
    assert theirs.message() == ""  # a note takes no side

    tiny.review("accept", "PAT-001")
    assert "PAT-001" in members(tiny)
    assert flagged(tiny, "review_disputed") == []


def test_a_dispute_ends_when_one_side_gives_way(browser, tiny, label, ingest):
    tiny.review("accept", "PAT-001", reviewer="Ann")
    tiny.review("exclude", "PAT-001", reason="not_a_tumour", reviewer="Bo")
    tab = browser.open(tiny.report())
    assert first_labels(tab, 1) == [label["PAT-001"]]
    assert "not a tumour" in tab.read(f"{tab.card(label['PAT-001'])} .caution")
    tab.exclude(label["PAT-001"])
    tab.write("#decisions input", "Ann")
    ingest(tab.save())
    assert reviews(tiny) == {"PAT-001": "exclude"}
    assert flagged(tiny, "review_disputed") == []


def test_an_undo_leaves_a_colleagues_exclusion(tab, colleague, tiny, label, ingest):
    theirs = colleague.open("report.html")
    theirs.exclude(label["PAT-001"])
    tab.exclude(label["PAT-001"])
    ingest(theirs.save(), tab.save())
    tab.click(f"{tab.card(label['PAT-001'])} h4")
    tab.press("u")
    assert tab.decision(label["PAT-001"]) == ""
    ingest(tab.save())
    assert reviews(tiny) == {"PAT-001": "exclude"}
    assert "PAT-001" not in members(tiny)


def test_an_outranked_file_is_told_that_it_had_no_effect(tab, tiny, label, ingest):
    tiny.review("exclude", "PAT-001", reason="not_a_tumour")
    tab.accept(label["PAT-001"])
    tab.accept(label["PAT-002"])
    assert "had no effect" in ingest(tab.save())
    assert reviews(tiny) == {"PAT-001": "exclude", "PAT-002": "accept"}


def test_a_slow_clock_decides_nothing(tab, tiny, label, ingest):
    tab.accept(label["PAT-001"])
    ingest(tab.save())
    tiny.review("accept", "PAT-002")
    tiny.report()
    tab.page.clock.set_system_time("2001-01-01")
    tab.reload()
    tab.exclude(label["PAT-001"])
    tab.exclude(label["PAT-002"])
    assert "had no effect" not in ingest(tab.save())
    assert reviews(tiny) == {"PAT-001": "exclude", "PAT-002": "exclude"}


def test_undo_after_accept_undoes_that_acceptance(tab, tiny, label, ingest):
    first, second = first_labels(tab, 2)
    tab.exclude(second)
    tab.write(f"{tab.card(first)} input", "ask Jo\n")
    tab.press("au")
    assert tab.read(".card:focus input", "value") == "ask Jo"
    ingest(tab.save())
    assert reviews_by_label(tiny, label) == {second: "exclude"}


def test_keys_work_straight_after_a_reason_is_picked(tab, tiny, label, ingest):
    first, second = first_labels(tab, 2)
    tab.exclude(first, "not_a_tumour")
    tab.press("ja")
    ingest(tab.save())
    assert reviews_by_label(tiny, label) == {first: "exclude", second: "accept"}
    assert column(tiny, "SELECT review_category FROM structure_metrics WHERE review = 'exclude'") == ["not_a_tumour"]


def test_a_double_click_or_a_held_key_makes_one_decision(tab, tiny, label, ingest):
    first, second, third = first_labels(tab, 3)
    tab.click(f"{tab.card(first)} [data-act=exclude]", times=2)
    tab.click(f"{tab.card(second)} h4")
    hold(tab, "a")
    tab.page.focus(f"{tab.card(third)} [data-act=exclude]")
    hold(tab, "Enter")
    ingest(tab.save())
    assert reviews_by_label(tiny, label) == {first: "exclude", second: "accept", third: "exclude"}


def test_an_exclusion_survives_rounding_but_not_an_edit(tab, tiny, label, ingest):
    tab.exclude(label["TWIN-1"])
    ingest(tab.save())
    ingest(
        write_set("rounded.dcm", "TWIN-1", {"GTV": ellipsoid((36, 30, 24))}, decimals=1, StructureSetDate="20210101")
    )
    assert column(tiny, "SELECT source_path FROM structure_metrics WHERE patient_id = 'TWIN-1'")[0].endswith(
        "rounded.dcm"
    )
    assert reviews(tiny) == {"TWIN-1": "exclude"}
    assert "TWIN-1" not in members(tiny)
    assert flagged(tiny, "review_reopened") == []

    said = ingest(write_set("edited.dcm", "TWIN-1", {"GTV": ellipsoid((32, 30, 24))}, StructureSetDate="20220101"))
    assert "reopened" in said
    assert "TWIN-1" in members(tiny)
    assert flagged(tiny, "review_reopened") == ["TWIN-1"]


def test_choosing_in_the_shell_mends_a_wrong_structure(tab, tiny, label, ingest):
    tab.exclude(label["TWO"], "wrong_structure")
    ingest(tab.save())
    assert reason(tiny, "TWO") == "wrong_structure"
    tiny.review("choose", "TWO", structure="GTV-2")
    assert column(tiny, "SELECT roi_name FROM cohort_all WHERE patient_id = 'TWO'") == ["GTV-2"]
    assert flagged(tiny, "review_reopened") == []


def test_a_choice_on_a_card_becomes_the_patients_tumour(tab, tiny, label, ingest):
    tab.click(f"{tab.card(label['TWO'])} .others [data-act=choose]")
    ingest(tab.save())
    assert column(tiny, "SELECT roi_name FROM cohort_all WHERE patient_id = 'TWO'") == ["GTV-2"]
    assert flagged(tiny, "review_reopened") == []


def test_no_decision_is_lost_when_the_storage_is_full(tab, tiny, label, ingest):
    tab.accept(label["PAT-001"])
    tab.run("""() => {
      for (let length = 2 ** 23; length >= 1; length /= 2) {
        try { localStorage.setItem(length, "x".repeat(length)); } catch {}
      }
    }""")
    tab.exclude(label["PAT-002"])
    assert "Save before you close" in tab.message()
    ingest(tab.save())
    assert reviews(tiny) == {"PAT-001": "accept", "PAT-002": "exclude"}


def test_a_file_from_a_first_release_report_is_ingested(tiny, label, ingest):
    def entry(patient_id, decision, category, note):
        (contour,) = column(tiny, f"SELECT contour_hash FROM structure_metrics WHERE patient_id = '{patient_id}'")
        return {
            "pseudonym": label[patient_id],
            "contour": contour,
            "decision": decision,
            "category": category,
            "note": note,
            "decided_at": "2026-03-04T09:15:00.123Z",
        }

    entries = [
        entry("PAT-001", "exclude", "after_treatment", "cavity"),
        entry("PAT-002", "accept", "checked", ""),
        entry("PAT-003", "clear", None, ""),
    ]
    ingest(write_text("decisions.json", json.dumps({"format": "cohortdb-decisions-1", "decisions": entries}, indent=1)))
    assert reviews(tiny) == {"PAT-001": "exclude", "PAT-002": "accept"}
    assert reason(tiny, "PAT-001") == "after_treatment"
