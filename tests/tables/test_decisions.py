"""What a decisions file may hold."""

import json

import pytest

from cohortdb.errors import InputError
from cohortdb.readers.decisions import Category, Verdict, read_decisions


def decisions_file(decision, category):
    entry = {
        "pseudonym": "A1",
        "contour": "0f",
        "decision": decision,
        "category": category,
        "decided_at": "2030-01-01T12:00:00Z",
    }
    return json.dumps({"decisions": [entry]})


def test_a_verdict_and_its_category():
    (decision,) = read_decisions(decisions_file("exclude", "not_a_tumour"))
    assert decision.decision is Verdict.EXCLUDE
    assert decision.category is Category.NOT_A_TUMOUR


@pytest.mark.parametrize(("decision", "category"), [("choose", None), ("maybe", None), ("exclude", "free text")])
def test_a_choice_or_an_unknown_word_is_refused(decision, category):
    with pytest.raises(InputError, match="damaged after the report saved it"):
        read_decisions(decisions_file(decision, category))
