"""A card's other outlines, and what choosing one does. A box's volume is its side squared / 100."""

import json
import shutil

import pytest

from cohortdb import CohortDB
from cohortdb.api.session import Session
from cohortdb.cohorts.cohort import Cohort
from cohortdb.reporting.gallery import Gallery
from tests.builders import box, column, write_set, write_text

RIGHT = (60, 0)
LEFT = (-60, 0)

COHORTS = {
    "patient": {"min_volume": 5, "where": "stage = 'II' AND is_primary AND is_chosen"},
    "single": {"single_gtv": True},
    "lesion": {"unit": "lesion", "min_volume": 8},
    "total": {"unit": "total", "min_volume": 28},
    "named": {"structure": "smith"},
    "observer": {"set": "observer"},
    "pooled": {"dataset": ["main", "again"], "min_volume": 5},
}


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("choosing")
    three = {"GTV Smith": box(30), "GTV Smith 2": box(20, at=RIGHT), "GTVn": box(40, at=LEFT)}
    write_set(folder / "main/a", "A", three, ApprovalStatus="APPROVED", StructureSetLabel="Plan")
    write_set(folder / "main/a2", "A", {"GTV": box(26)}, StructureSetLabel="Observer")
    write_set(folder / "main/b", "B", {"GTV": box(15), "GTV copy": box(15), "Mass": box(35, at=RIGHT)})
    write_set(folder / "main/c", "C", {"GTV": box(15)})
    write_set(folder / "again/a", "A", {"GTV": box(30)})
    clinical = write_text(folder / "clinical.csv", "patient_id,stage\nA,II\nB,II\nC,II\n")
    db = CohortDB(folder / "cohort.duckdb")
    db.ingest(folder / "main", dataset="main")
    db.ingest(clinical, dataset="main", read_as="clinical")
    db.ingest(folder / "again", dataset="again")
    db.review("choose", "B", structure="Mass")
    for name, rules in COHORTS.items():
        db.define(name, **{"dataset": "main"} | rules)
    return db.path


@pytest.fixture
def db(prepared):
    return CohortDB(shutil.copy(prepared, "cohort.duckdb"))


def gallery(db, names=COHORTS, *, identified=True):
    with Session(db.path).read() as connection:
        cohorts = [Cohort.load(connection, name) for name in names]
        return Gallery.load(connection, cohorts, identified=identified)


def others(cards, patient_id, structure, *fields):
    card = next(card for card in cards if (card["id"], card["structure"]) == (patient_id, structure))
    return [tuple(other[name] for name in fields) for other in card.get("others", ())]


def offered(cards):
    """Give what each outline that can be chosen would fail, by its patient and its name."""
    fails = {}
    for card in cards:
        fails |= {(card["id"], other["name"]): other["fails"] for other in card.get("others", ()) if other["canChoose"]}
    return fails


def test_each_choice_does_what_its_card_foretold(db):
    before = gallery(db).cards
    assert others(before["patient"], "A", "GTV Smith", "name", "volume", "isRival", "isDrawn") == [
        ("GTVn", 16, False, True),
        ("GTV", 6.76, True, True),
        ("GTV Smith 2", 4, False, True),
    ]
    assert others(before["patient"], "B", "Mass", "volume") == [(2.25,)]  # the copy is not listed
    assert others(before["patient"], "C", "GTV") == []
    assert len(others(before["lesion"], "A", "GTVn")) == len(others(before["total"], "A", "GTV Smith")) == 3

    node, rival, small, plain = ("A", "GTVn"), ("A", "GTV"), ("A", "GTV Smith 2"), ("B", "GTV")
    too_small = "Volume at least 5 cm³"
    foretold = {name: offered(cards) for name, cards in before.items()}
    assert foretold == {
        "patient": {node: None, rival: None, small: too_small, plain: too_small},
        "single": {node: "Single GTV", rival: "Single GTV", small: "Single GTV", plain: None},  # Mass stops being a GTV
        "lesion": {rival: "Volume at least 8 cm³"},
        "total": {rival: "Volume at least 28 cm³"},  # 29 before, and 26.76 after
        "named": {small: None},
        "observer": {},
        "pooled": dict.fromkeys([node, rival, small], "Not counted in another dataset") | {plain: too_small},
    }

    for patient_id, structure in (node, rival, small, plain):
        said = db.review("choose", patient_id, structure=structure, dataset="main").text
        for name, fails in foretold.items():
            if (patient_id, structure) in fails:
                label = fails[patient_id, structure]
                if label:
                    assert f"In cohort {name} it still fails the rule '{label}'." in said
                else:
                    assert structure in column(
                        db, f"SELECT roi_name FROM cohort_{name} WHERE patient_id = '{patient_id}'"
                    )
                    assert f"ohort {name} " not in said
        assert ("Cohort named does not use it, because of its `structure`" in said) == (structure != "GTV Smith 2")


def test_a_shared_gallery_names_no_structure_and_a_frozen_one_offers_no_choice(db):
    db.freeze("single", "v1")
    shared = gallery(db, ["single@v1"], identified=False)
    cards = {card["volume"]: card for card in shared.cards["single@v1"]}
    assert [other["name"] for other in cards[9]["others"]] == ["Node 1", "GTV 1, outline 2", "GTV 2"]
    assert not any(other["canChoose"] or other["fails"] for other in cards[9]["others"])
    assert "Smith" not in json.dumps(shared.cards)
    assert cards[2.25]["sameAs"] == [cards[12.25]["pseudonym"]]
    assert "sameAs" not in cards[9]  # its copy is in another dataset


def test_a_patient_who_is_only_named_on_a_card_is_among_the_pseudonyms():
    assert Gallery({"some": [{"pseudonym": "a", "sameAs": ["b"]}]}).pseudonyms == ["a", "b"]
