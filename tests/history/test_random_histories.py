"""Random histories of a study, against a plain model of the files and three rules.

1. Moving files changes nothing, a correction replaces what it corrects, and a new database gives the same values.
2. Nobody counts twice, and nobody vanishes.
3. What was frozen stays.
"""

import itertools
import shutil
import tempfile
from pathlib import Path

import duckdb
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from cohortdb import CohortDB
from tests.builders import assert_sound, box, write_set, write_text

STUDY = """
[[source]]
path = '{folder}/clinical.csv'
dataset = 'study'
as = 'clinical'

[[source]]
path = ['{folder}/iowa.csv', '{folder}/utah.csv']
dataset = 'study'
append = true

[[source]]
path = '{folder}/contours'
dataset = 'study'
species = 'human'
"""
TUMOURS = (
    "SELECT patient_id, round(volume_cm3, 6), reference_volume_cm3, species FROM structure_metrics WHERE is_chosen"
)
VALUES = {
    "tumours": TUMOURS,
    "ages": "SELECT patient_id, Age FROM clinical",
    "cases": "SELECT patient_id, size_mm FROM registry_cases",
}
PATIENTS = st.sampled_from([f"PAT-{number}" for number in range(4)])


def query(db, *queries):
    with duckdb.connect(db.path, read_only=True) as connection:
        return [sorted(connection.sql(text).fetchall(), key=repr) for text in queries]


def values(db):
    return dict(zip(VALUES, query(db, *VALUES.values()), strict=True))


class History(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.home = Path(tempfile.mkdtemp(dir=".")).resolve()
        self.names = (f"folder{number}" for number in itertools.count())
        self.folder = self.home / next(self.names)
        self.db = CohortDB(self.home / "cohort.duckdb")
        self.sides = {}
        self.ages = {"NOBODY": 1}
        self.sizes = {registry: [20] * 4 for registry in ("iowa", "utah")}
        self.forgotten = set()
        self.excluded = set()
        self.frozen = {}
        self.undoable = None
        self.edit("PAT-0", 20, 50)
        self.rerun_the_study()
        self.db.define("all", kind="contours")

    def write_tables(self):
        ages = "".join(f"{patient},{age}\n" for patient, age in self.ages.items())
        write_text(self.folder / "clinical.csv", f"ID,Age\n{ages}")
        volumes = "".join(f"{patient},GTV,{side}\n" for patient, side in self.sides.items())
        write_text(self.folder / "contours/a_volumes.csv", f"ID,ROI,Volume\n{volumes}")
        for registry, sizes in self.sizes.items():
            cases = "".join(f"{registry}{number},2010,341,{size}\n" for number, size in enumerate(sizes))
            write_text(self.folder / f"{registry}.csv", f"Patient ID,Year,Primary Site,Tumor Size\n{cases}")
        self.is_ingested = False

    def expected(self):
        tumours = [(patient, side**2 / 100, side, "human") for patient, side in self.sides.items()]
        cases = [(f"{name}{n}", size) for name, sizes in self.sizes.items() for n, size in enumerate(sizes)]
        tables = {"tumours": tumours, "ages": self.ages.items(), "cases": cases}
        return {
            name: sorted((r for r in rows if r[0] not in self.forgotten), key=repr) for name, rows in tables.items()
        }

    def study(self):
        return write_text(self.home / "study.toml", STUDY.format(folder=self.folder.name))

    @rule(patient=PATIENTS, side=st.sampled_from([10, 20, 30]), age=st.integers(50, 52))
    def edit(self, patient, side, age):
        """Adds a patient, or exports them again with the same UID and dates."""
        write_set(self.folder / "contours" / patient / "RS", patient, {"GTV": box(side)}, StudyDate="20200101")
        self.sides[patient] = side
        self.ages[patient] = age
        self.write_tables()

    @rule(registry=st.sampled_from(["iowa", "utah"]), size=st.sampled_from([20, 25, 30]))
    def correct_a_registry(self, registry, size):
        self.sizes[registry][0] = size
        self.write_tables()

    @rule(patient=PATIENTS)
    def take_a_clinical_row_out(self, patient):
        self.ages.pop(patient, None)
        self.write_tables()

    @rule()
    def rerun_the_study(self):
        assert self.db.run(self.study()).ok
        self.undoable = None
        self.is_ingested = True
        assert values(self.db) == self.expected()

    @rule()
    def ingest_without_options(self):
        before = values(self.db)
        result = self.db.ingest(self.folder)
        assert result.ok
        assert result.dataset == "study"
        assert values(self.db) == self.expected()
        if result.import_id:
            self.undoable = (result.import_id, before)
        self.is_ingested = True

    @precondition(lambda self: self.is_ingested)
    @rule()
    def rename(self):
        self.folder = self.folder.rename(self.home / next(self.names))
        result = self.db.ingest(self.folder)
        assert result.import_id is None
        assert values(self.db) == self.expected()

    @precondition(lambda self: self.is_ingested)
    @rule()
    def copy(self):
        result = self.db.ingest(shutil.copytree(self.folder, self.home / next(self.names)))
        assert result.files["ingested"] == 0
        assert values(self.db) == self.expected()
        self.undoable = (result.import_id, self.expected())

    @precondition(lambda self: self.undoable)
    @rule()
    def undo(self):
        import_id, before = self.undoable
        self.db.undo(import_id)
        assert values(self.db) == before
        self.undoable = None
        self.is_ingested = self.is_ingested and before == self.expected() and self.db.ingest(self.folder).ok

    @rule(patient=PATIENTS)
    def review(self, patient):
        for patient_id, volume_cm3, *_ in values(self.db)["tumours"]:
            if patient_id == patient:
                self.db.review("exclude", patient, reason="other")
                self.excluded.add((patient, volume_cm3))

    @rule()
    def freeze(self):
        label = f"v{len(self.frozen)}"
        self.db.freeze("all", label)
        (members,) = query(self.db, "SELECT patient_id, * FROM cohort_all")
        (ages,) = query(self.db, "SELECT patient_id, Age FROM clinical SEMI JOIN structure_metrics USING (patient_id)")
        self.frozen[label] = (members, ages)

    @rule(patient=PATIENTS)
    def forget(self, patient):
        if patient != "PAT-0" and patient in [row[0] for row in values(self.db)["tumours"]]:
            self.db.forget(patient.lower())
            self.forgotten.add(patient)
            self.undoable = None

    @invariant()
    def nobody_counts_twice_and_nobody_vanishes(self):
        tumours, members = query(self.db, TUMOURS, "SELECT patient_id FROM cohort_all")
        assert members == [(row[0],) for row in tumours if row[:2] not in self.excluded]
        cohort = self.db.cohort("all")
        assert sum(step.n_failed + step.n_unknown for step in cohort.attrition) + len(members) == len(tumours)

    @invariant()
    def what_was_frozen_stays(self):
        for label, kept in self.frozen.items():
            views = (
                f'SELECT patient_id, * FROM "cohort_all@{label}"',
                f'SELECT patient_id, Age FROM "clinical_all@{label}"',
            )
            assert query(self.db, *views) == [[row for row in rows if row[0] not in self.forgotten] for rows in kept]

    @invariant()
    def the_forgotten_stay_out(self):
        stored = self.db.path.read_bytes()
        assert [patient for patient in self.forgotten if patient.encode() in stored] == []

    def teardown(self):
        self.rerun_the_study()
        new = CohortDB(self.home / "new.duckdb")
        new.run(self.study())
        from_new = {name: [r for r in rows if r[0] not in self.forgotten] for name, rows in values(new).items()}
        assert from_new == values(self.db)
        assert_sound(self.db)
        shutil.rmtree(self.home)


TestHistory = History.TestCase
TestHistory.settings = settings(max_examples=3, stateful_step_count=20)
