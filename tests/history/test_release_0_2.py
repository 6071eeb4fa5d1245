"""A synthetic study that version 0.2 wrote: its database, what its views showed, and a file of review decisions.

Never regenerate these three files.
"""

import gzip
import json
from pathlib import Path

import pytest

from tests.builders import ROOT, assert_sound, column, rows
from tests.reports import pages

DATA = ROOT / "tests/data"
SHOWN = json.loads(gzip.decompress((DATA / "study-0.2.json.gz").read_bytes()))


@pytest.fixture
def db(db):
    db.path.write_bytes(gzip.decompress((DATA / "study-0.2.duckdb.gz").read_bytes()))
    db.status()  # a later version upgrades it here
    return db


def test_every_value_is_as_it_was(db):
    for view, before in SHOWN["views"].items():
        columns = ", ".join(f'"{name}"' for name in before[0])
        after = [json.loads(row) for row in column(db, f'SELECT to_json(t) FROM (SELECT {columns} FROM "{view}") AS t')]
        assert sorted(after, key=repr) == sorted(before, key=repr), view
    for name, attrition in SHOWN["attrition"].items():
        steps = [[step.n_failed, step.n_unknown, step.n_left] for step in db.cohort(name).attrition]
        assert steps == attrition
    assert_sound(db)


def test_its_stored_results_can_be_reported(db):
    names = list(SHOWN["attrition"])
    db.report(names, output="report.html")
    attritions = pages.attritions(pages.own_part(Path("report.html")))
    assert [steps[-1].n_left for steps in attritions] == [SHOWN["attrition"][name][-1][-1] for name in names]


def test_its_saved_decisions_can_be_ingested(db):
    query = "SELECT review, review_category FROM structure_metrics WHERE patient_id = 'SYN-LUNG-009' AND is_chosen"
    assert rows(db, query) == [(None, None)]
    assert db.ingest(DATA / "decisions-0.2.json").ok
    assert rows(db, query) == [("exclude", "contour_error")]
