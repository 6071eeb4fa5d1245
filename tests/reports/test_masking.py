"""Which values of a cohort's rules a report shows. The expected labels follow from the table below, by counting."""

import re

import pytest

from cohortdb import CohortDB
from cohortdb.reporting import methods
from tests.builders import write_text
from tests.reports.subjects import subjects_of

N = 20
SHOWN = [
    "Stage = 'III'",
    "lower(Stage) IN ('i', 'iii')",
    "Stage LIKE 'II%'",
    "Dose = 2.5",
    "Age BETWEEN 50 AND 90",
    "Age > 65",
    "year(Seen) = 2004",
]
MASKED = {
    "Biobank NOT IN (4703, 4711)": "NOT (Biobank IN (…, …))",
    "Biobank NOT IN (4703, 4712)": "NOT (Biobank IN (…, …))",
    "Biobank > 4708": "Biobank > …",
    "Biobank >= 4710": "Biobank >= …",
    "Counter < 10": "Counter < …",  # round, and with many on both sides, but it is someone's own number
    "Seen != make_date(2004, 3, 15)": "Seen != make_date(…, …, …)",  # although ten share it
    "Seen >= '2004-03-15'": "Seen >= …",
    "month(Seen) = 3": "month(Seen) = …",
    "Stage IN ('III', 'IVb')": "Stage IN ('III', …)",
    "Remark != 'lives with Smith'": "Remark != …",
    "Remark NOT LIKE '%Smith%'": "Remark NOT LIKE …",
    "Folder != 'C:/scans/old'": "Folder != …",
    "patient_id LIKE 'Q%'": "patient_id LIKE …",
    "Weight > 120": "Weight > …",  # only one is so heavy
}


def labels_of(subject, key):
    labels = [rule.shown(identified=False) for rule in subject.cohort.rules if rule.key.startswith(key)]
    return [label.replace('"', "") for label in labels]


def without_tag(label):
    return re.sub(r" \(masked: [A-Z]{4}\)$", "", label)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("masking")
    sizes = ["patient,lesion,diameter_mm"]
    clinical = ["patient,Biobank,Counter,Stage,Age,Dose,Seen,Remark,Folder,Weight"]
    for n in range(N):
        sizes.append(f"Q{n},{'lump of Smith' if n == 0 else 'primary'},{20 + n}")
        stage = "IVb" if n == 0 else ("I", "III")[n % 2]
        seen = ("2004-03-15", "2006-07-21")[n % 2]
        remark = "lives with Smith" if n == 0 else "fine"
        weight = 140 if n == 0 else 70.5
        clinical.append(f"Q{n},{4701 + n},{n},{stage},{56 + n},2.5,{seen},{remark},C:/scans/old,{weight}")
    clinical[1] = clinical[1].replace(",56,", ",57,")  # so that the ages are not all different, as IDs are
    db = CohortDB(folder / "cohort.duckdb")
    db.ingest(write_text(folder / "sizes.csv", "\n".join(sizes)), dataset="d", read_as="sizes", species="ferret")
    db.ingest(write_text(folder / "clinical.csv", "\n".join(clinical)), dataset="d", read_as="clinical")
    return db


def test_categories_are_shown_and_the_rest_is_masked_in_live_and_frozen_cohorts(study):
    study.define("rules", where=[*SHOWN, *MASKED], species=["ferret", "rex"], structure="(?i)prim|^mary")
    study.freeze("rules", "v1")
    for subject in subjects_of(study, "rules", "rules@v1"):
        labels = labels_of(subject, "where")
        assert labels[: len(SHOWN)] == [f"Where {condition}" for condition in SHOWN]
        assert list(map(without_tag, labels[len(SHOWN) :])) == [f"Where {text}" for text in MASKED.values()]
        assert len(set(labels)) == len(labels)
        assert list(map(without_tag, labels_of(subject, "species"))) == ["Species ferret or …"]
        assert labels_of(subject, "structure") == ["Named (?i)prim|^mary"]


def test_thresholds_that_together_single_someone_out_and_rare_names_are_masked(study):
    study.define("narrow", where=["Age > 64", "Age < 66"], structure="primary|Smith", set="Smith")
    (subject,) = subjects_of(study, "narrow")
    assert list(map(without_tag, labels_of(subject, ("set", "structure", "where")))) == [
        "In a set labelled …",
        "Named …",
        "Where Age > …",
        "Where Age < …",
    ]


def test_cohorts_that_differ_only_in_their_unit_read_differently(study):
    study.define("patients")
    study.define("totals", unit="total")
    definitions, _ = methods.section(subjects_of(study, "patients", "totals")).context["tables"]
    first, second = definitions.rows
    assert first[1:] != second[1:]


def test_a_registrys_categories_are_counted_in_cases(db):
    lines = ["Sex,Age,Tumor Size,Count", "Female,70,20,40", "Female,50,20,40", "Male,97,20,2"]
    db.ingest(write_text("t.csv", "\n".join(lines)))
    db.define("some", where=["sex IN ('female', 'male')", "age_low > 60", "age_high < 95"])
    db.freeze("some", "v1")
    for subject in subjects_of(db, "some", "some@v1"):
        labels = list(map(without_tag, labels_of(subject, "where")))
        assert labels == ["Where sex IN ('female', …)", "Where age_low > 60", "Where age_high < …"]
