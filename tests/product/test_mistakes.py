"""A mistake is reported as a `CohortDBError`, with the option spelt as the user typed it."""

import duckdb
import pandas as pd
import pytest

from cohortdb import CohortDB, CohortDBError
from tests.builders import box, column, write_cohort, write_set, write_text

FRAME = pd.DataFrame({"size": [1.0, 2.0]})


@pytest.fixture
def db(db):
    db.ingest(write_cohort("export", 12))
    db.define("all")
    return db


MISTAKES = {
    "`datset`.*Did you mean 'dataset'": lambda db: db.ingest("export", datset="lung"),
    "`sigmam`.*Did you mean 'sigma_m'": lambda db: db.growth("all", sigmam=0.1),
    "`singel_gtv`.*Did you mean 'single_gtv'": lambda db: db.define("one", singel_gtv=True),
    "`outpt`.*Did you mean 'output'": lambda db: db.report(outpt="a.html"),
    "`reasn`.*Did you mean 'reason'": lambda db: db.review("exclude", "PAT-001", reasn="other"),
    "`modle`.*Did you mean 'model'": lambda db: db.analyze("all").estimate("diameter", "k", modle="gamma"),
    "what the DataFrame contains": lambda db: db.ingest(FRAME),
    "`paths`.*3": lambda db: db.ingest(3),
    "`path`.*a DataFrame": lambda _: CohortDB(FRAME),
    "`study`.*a DataFrame": lambda db: db.run(FRAME),
    "`to`.*a DataFrame": lambda db: db.export("SELECT 1", FRAME),
    "`cohort`.*a DataFrame": lambda db: db.analyze(FRAME),
    "`cohorts`.*a DataFrame": lambda db: db.report(FRAME),
    "`query`.*None": lambda db: db.sql(None),
    "`tables` needs a name for each": lambda db: db.sql("FROM t", tables=FRAME),
    "`import_id`.*whole number": lambda db: db.undo("last"),
    "`max_size`.*number": lambda db: db.define("one", max_size="large"),
    "`m`.*between 0.5 and 4": lambda db: db.analyze("all", m=30),
    "freeze.*label": lambda db: db.freeze("all"),
}


def test_mistakes_in_python(db):
    for message, call in MISTAKES.items():
        with pytest.raises(CohortDBError, match=message):
            call(db)


def test_a_cohort_stands_for_its_name(db):
    cohort = db.cohort("all")
    assert db.analyze(cohort, m_from=cohort).options.m_from == "all"
    assert db.report(cohort).exists()


def test_attrition_shows_as_a_table(db):
    attrition = db.define("few", where="patient_id < 'PAT-004'").attrition
    assert repr(attrition).splitlines()[0].split() == ["rule", "failed", "unknown", "left"]
    assert "<td>Has a GTV</td>" in attrition._repr_html_()
    assert attrition.frame["left"].tolist() == [12, 12, 3, 3]


def test_each_front_end_spells_an_option_its_own_way(db, cli):
    with pytest.raises(CohortDBError, match="Give `m` or `m_from`"):
        db.analyze("all", m=2, m_from="all")
    assert "Give --m or --m-from" in cli("analyze all --m 2 --m-from all").err
    study = write_text("study.toml", "[analyze.all]\nm = 2\nm_from = 'all'")
    assert "analyze.all: Give m or m_from" in cli("run", study).err


def test_dashes_in_a_path_are_not_taken_for_an_option(db):
    with pytest.raises(CohortDBError, match="data--old"):
        db.run(write_text("study.toml", "[[source]]\npath = 'data--old'"))


def test_a_study_file_takes_the_commands_own_spelling_of_every_option(db):
    write_text("clinical.csv", "ID,Owner\nPAT-001,Smith\n")
    study = """
        [[source]]
        path = "clinical.csv"
        as = "clinical"
        keep_column = "Owner"
        jobs = 1
        [names.default]
        reset = true
        [cohort.all]
        any_pieces = true
    """
    assert db.run(write_text("study.toml", study)).ok
    assert column(db, "SELECT Owner FROM clinical") == ["Smith"]
    assert "In one piece" not in repr(db.cohort("all"))


def test_a_run_whose_details_cannot_be_read_is_made_again(db):
    db.analyze("all")
    with duckdb.connect(db.path) as connection:
        connection.execute("""UPDATE fit_runs SET details = json_merge_patch(details, '{"laws": null}')""")
    db.report("all")
    assert column(db, "SELECT DISTINCT run_id FROM fit_results") == [2]


def test_the_methods_say_that_a_reviewer_chose_a_tumour(db):
    db.ingest(write_set("two", "TWO", {"GTV": box(20), "GTV node": box(10)}))
    db.review("choose", "TWO", structure="GTV node")
    assert "a reviewer chose the tumour instead for 1 patient" in db.report("all").read_text(encoding="utf-8")
