import shutil

import pytest

from cohortdb import CohortDB
from tests.builders import box, write_set


@pytest.fixture(scope="session")
def one_patient_original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("one_patient")
    source = write_set(folder / "RS.dcm", "=1+1", {"GTV": box() + box(10)}, StudyDate="20200131")
    original = CohortDB(folder / "cohort.duckdb")
    original.ingest(source)
    return original.path


@pytest.fixture
def one_patient(db, one_patient_original):
    """Fill the test's database with the patient "=1+1", whose GTV is a box of 3 cm³ with a hole."""
    shutil.copy(one_patient_original, db.path)
