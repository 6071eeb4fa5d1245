"""A report's cohorts, without the cost of writing the page."""

from cohortdb.api.session import Session
from cohortdb.reporting.subjects import load_subjects


def subjects_of(db, *names):
    with Session(db.path).read() as connection:
        return load_subjects(connection, names, identified=False)
