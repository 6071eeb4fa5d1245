"""Correcting and replacing registry exports, so that no case counts twice and none is hidden by mistake."""

import os
import shutil

import pytest

from cohortdb import CohortDB, CohortDBError
from tests.builders import assert_sound, column, rows, write_text

HEADER = "Patient ID,Year of diagnosis,Primary Site,Tumor Size\n"
TOTAL = "SELECT sum(n_cases) FROM registry_cases"
SIZES = "SELECT year, size_mm, count(*) FROM registry_cases GROUP BY ALL ORDER BY ALL"


def listing(first_id, n, years=(2010,), size=20):
    """`n` lung cases in each year."""
    cases = [year for year in years for _ in range(n)]
    return HEADER + "".join(f"{first_id + number},{year},341,{size}\n" for number, year in enumerate(cases))


def test_correcting_one_cell_under_append_does_not_double_the_cases(db):
    db.ingest(write_text("iowa.csv", listing(1000, 30)))
    db.ingest(write_text("utah.csv", listing(2000, 20)), append=True)
    corrected = db.ingest(write_text("utah.csv", listing(2000, 20).replace(",20\n", ",25\n", 1)), append=True)
    assert rows(db, SIZES) == [(2010, 20, 49), (2010, 25, 1)]
    db.undo(corrected.import_id)
    assert rows(db, SIZES) == [(2010, 20, 50)]
    assert_sound(db)


def test_a_corrected_file_in_a_renamed_folder_does_not_double_them_either(db):
    os.mkdir("seer")
    write_text("seer/iowa.csv", listing(1000, 30))
    write_text("seer/utah.csv", listing(2000, 20))
    db.ingest("seer", append=True)
    os.rename("seer", "renamed")
    write_text("renamed/utah.csv", listing(2000, 20).replace(",20\n", ",25\n", 1))
    assert db.ingest("renamed").ok
    assert rows(db, SIZES) == [(2010, 20, 49), (2010, 25, 1)]


def test_a_corrected_copy_beside_its_original_is_refused_under_append(db):
    db.ingest(write_text("utah.csv", listing(2000, 20)))
    copy = write_text("utah_2.csv", listing(2000, 21))
    assert "count twice" in db.ingest(copy, append=True).failures[0].reason
    assert column(db, TOTAL) == [20]


@pytest.mark.parametrize("mended", ["utah.csv", "utah_mended.csv"])
def test_mending_a_bad_line_with_replace_leaves_the_other_registry(db, mended):
    db.ingest(write_text("iowa.csv", listing(1000, 30)))
    broken = db.ingest(write_text("utah.csv", listing(2000, 20).replace("2005,2010,", "2005,")), append=True)
    assert "line 7" in broken.failures[0].reason
    assert db.ingest(write_text(mended, listing(2000, 20)), replace=True).ok
    assert column(db, TOTAL) == [50]


def test_one_blank_year_under_replace_hides_no_other_year(db):
    db.ingest(write_text("old.csv", listing(1000, 10, years=(2004, 2005, 2006))))
    db.ingest(write_text("new.csv", listing(5000, 12, years=(2006,), size=30) + "9000,,341,30\n"), replace=True)
    assert rows(db, SIZES) == [(2004, 20, 10), (2005, 20, 10), (2006, 30, 12), (None, 30, 1)]


def test_one_blank_site_under_replace_hides_no_other_site(db):
    db.ingest(write_text("old.csv", listing(1000, 10) + "3000,2010,504,20\n"))
    db.ingest(write_text("new.csv", listing(5000, 12) + "9000,2010,,20\n"), replace=True)
    assert dict(rows(db, "SELECT site, count(*) FROM registry_cases GROUP BY 1")) == {"C341": 12, "C504": 1, None: 1}


def test_an_old_case_without_a_year_goes_only_with_all_the_years_of_its_file(db):
    db.ingest(write_text("old.csv", listing(1000, 2, years=(2004, 2005)) + "3000,,341,20\n"))
    part = db.ingest(write_text("part.csv", listing(5000, 3, years=(2005,))), replace=True)
    assert column(db, TOTAL) == [2 + 1 + 3]
    db.undo(part.import_id)
    db.ingest(write_text("whole.csv", listing(5000, 3, years=(2004, 2005))), replace=True)
    assert column(db, TOTAL) == [6]


def test_a_span_of_years_is_not_hidden_for_one_of_them(db):
    db.ingest(write_text("old.csv", "Year of diagnosis,Tumor Size,Count\n2004-2010,20,70\n"))
    one_year = write_text("new.csv", "Year of diagnosis,Tumor Size,Count\n2010,20,11\n")
    assert "2004-2010" in db.ingest(one_year, replace=True).failures[0].reason
    assert column(db, TOTAL) == [70]


def test_other_years_exported_over_the_same_path_are_both_kept(db):
    for year in (2010, 2011):
        assert db.ingest(write_text("export.csv", listing(10 * year, 5, years=(year,)))).ok
    assert column(db, TOTAL) == [10]


def test_two_replace_sources_are_read_once_and_give_what_a_new_database_does(db):
    sources = "".join(f"[[source]]\npath = '{name}'\nreplace = true\n" for name in ("old.csv", "new.csv"))
    study = write_text("study.toml", sources)
    write_text("old.csv", listing(1000, 10))
    write_text("new.csv", listing(5000, 12, years=(2010, 2011), size=30))
    db.run(study)
    assert [ingest.import_id for ingest in db.run(study).ingests] == [None, None]
    write_text("old.csv", listing(1000, 10, years=(2010, 2009, 2011)))
    db.run(study)
    new = CohortDB("new.duckdb")
    new.run(study)
    for database in (db, new):
        assert rows(database, SIZES) == [(2009, 20, 10), (2010, 30, 12), (2011, 30, 12)]


def test_a_replaced_file_does_not_come_back_by_being_ingested_again(db):
    db.ingest(write_text("old.csv", listing(1000, 10)))
    replacing = db.ingest(write_text("new.csv", listing(5000, 12)), replace=True)
    db.ingest("old.csv", replace=True)
    db.ingest(shutil.copy("old.csv", "copy.csv"), replace=True)
    assert column(db, TOTAL) == [12]
    db.undo(replacing.import_id)
    assert column(db, TOTAL) == [10]


def test_the_same_file_in_two_pooled_datasets_counts_once(db):
    for dataset in ("one", "two"):
        db.ingest(write_text("seer.csv", listing(1000, 10)), dataset=dataset)
    assert db.define("pooled", dataset=["one", "two"]).n_members == 10
    assert column(db, "SELECT count(*) FROM cohort_pooled") == [10]


@pytest.mark.parametrize("order", ["old mended new", "old new mended new_mended"])
def test_undoing_a_correction_keeps_the_cases_that_a_newer_release_replaced_hidden(db, order):
    steps = {
        "old": lambda: db.ingest(write_text("old.csv", listing(1000, 10))),
        "mended": lambda: db.ingest(write_text("old.csv", listing(1000, 11))),
        "new": lambda: db.ingest(write_text("new.csv", listing(5000, 12)), replace=True),
        "new_mended": lambda: db.ingest(write_text("new.csv", listing(5000, 12).replace(",20\n", ",25\n", 1))),
    }
    imports = {step: steps[step]().import_id for step in order.split()}
    db.undo(imports["mended"])
    assert column(db, TOTAL) == [12]


def test_an_undo_that_would_bring_back_an_unsettled_overlap_is_refused(db):
    db.ingest(write_text("a.csv", listing(1000, 10, years=(2010, 2011, 2012))))
    narrowed = db.ingest(write_text("a.csv", listing(1000, 10, years=(2010, 2011))))
    assert "had 10 cases from sites or years that it does not contain" in narrowed.messages[0]
    db.ingest(write_text("b.csv", listing(5000, 7, years=(2012,))))
    with pytest.raises(CohortDBError, match="import 3"):
        db.undo(narrowed.import_id)
    assert column(db, TOTAL) == [27]


@pytest.mark.parametrize(("choice", "total"), [("replace", 12), ("append", 22)])
def test_the_choice_for_one_file_is_not_made_for_the_next(db, choice, total):
    os.mkdir("seer")
    db.ingest(write_text("seer/a.csv", listing(1000, 10)))
    write_text("seer/b.csv", listing(2000, 12))
    db.ingest("seer", **{choice: True})
    write_text("seer/c.csv", listing(3000, 5))
    assert "overlap" in db.ingest("seer").failures[0].reason
    assert column(db, TOTAL) == [total]


def test_the_choice_for_a_file_can_be_changed(db):
    db.ingest(write_text("a.csv", listing(1000, 10)))
    write_text("b.csv", listing(2000, 12))
    for choice, total in (("append", 22), ("replace", 12), ("replace", 12), ("append", 22)):
        db.ingest("b.csv", **{choice: True})
        assert column(db, TOTAL) == [total]


def test_later_years_saved_over_an_export_replace_only_the_shared_ones(db):
    db.ingest(write_text("export.csv", listing(1000, 10, years=(2009, 2010))))
    db.ingest(write_text("export.csv", listing(5000, 7, years=(2010, 2011))), replace=True)
    assert rows(db, SIZES) == [(2009, 20, 10), (2010, 20, 7), (2011, 20, 7)]


@pytest.mark.parametrize("corrected", ["a", "b", "ab"])
def test_a_pooled_file_counts_once_after_a_correction(db, corrected):
    for name in "ab":
        db.ingest(write_text(f"{name}.csv", listing(1000, 10)), dataset=name)
    for n_more, name in enumerate(corrected, 1):
        db.ingest(write_text(f"{name}.csv", listing(1000, 10 + n_more)))
    assert db.define("both", dataset=["a", "b"]).n_members == 10 + len(corrected)
