"""What the tests of reviewing ask of the database."""

from tests.builders import column, rows


def reviews(db):
    """Give the decision that stands on each patient's tumour, by patient ID."""
    return dict(rows(db, "SELECT patient_id, review FROM structure_metrics WHERE is_chosen AND review IS NOT NULL"))


def reason(db, patient_id):
    (found,) = column(
        db, f"SELECT review_category FROM structure_metrics WHERE is_chosen AND patient_id = '{patient_id}'"
    )
    return found


def flagged(db, flag):
    """List the patients who have a flag on any structure."""
    return column(
        db, f"SELECT DISTINCT patient_id FROM structure_metrics WHERE list_contains(flags, '{flag}') ORDER BY 1"
    )


def members(db):
    return column(db, "SELECT patient_id FROM cohort_all")
