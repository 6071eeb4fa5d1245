"""The SQL that tries out choices of outlines without making them. A trial is one choice, on a copy of its patient."""

from collections.abc import Collection
from pathlib import Path
from string import Template

from cohortdb.cohorts.kinds.tumour_rows import outlines_of, tumour_rows
from cohortdb.cohorts.kinds.tumours import outcomes_from, patients_of
from cohortdb.cohorts.selection import Selection
from cohortdb.store import Connection, literal
from cohortdb.store.views import read_sql


def trial_candidates(connection: Connection, selection: Selection, structure_ids: Collection[str]) -> str:
    """Give SQL for the rules' outcomes on each of these outlines, had a review chosen it and not the others.

    An outline that the cohort passes over has no row.
    """
    template = Template(read_sql(Path(__file__).with_name("trial_outlines.sql")))
    outlines = template.substitute(outlines=outlines_of(selection))
    joined = f"""
        (SELECT * EXCLUDE (tried_pseudonym) FROM trial_patients) AS pooled
        LEFT JOIN ({_with_real_names(tumour_rows(selection, outlines))}) AS structure_metrics
        USING (dataset, patient_id, pseudonym, tried_structure_id)
    """
    return f"""
        WITH trial_patients AS MATERIALIZED ({_trial_patients(selection, structure_ids)})
        FROM (
            SELECT tried_structure_id, structure_metrics.structure_id, structure_metrics.measured_from,
                {outcomes_from(connection, selection, joined)}
        )
        WHERE structure_id = tried_structure_id
    """


def _trial_patients(selection: Selection, structure_ids: Collection[str]) -> str:
    """Give SQL for each trial's patient, with their records in other datasets, since only one of those can count."""
    same_person = "pseudonym"
    columns = "record.*"
    if len(selection.definition.datasets) > 1:
        same_person = "person"
        columns = "record.* REPLACE (structure_id AS person)"
    return f"""
        WITH records AS ({patients_of(selection)})
        SELECT {columns}, structure_id AS tried_structure_id, own.pseudonym AS tried_pseudonym
        FROM lesion_outlines
        JOIN records AS own USING (pseudonym)
        JOIN records AS record ON record.{same_person} = own.{same_person}
        WHERE structure_id IN ({", ".join(map(literal, structure_ids))})
    """


def _with_real_names(rows: str) -> str:
    """Take the trial's key off the pseudonym and the lesion's ID again, since a `where` can name those."""
    return f"""
        SELECT split_part(pseudonym, ' ', 1) AS tried_structure_id, * REPLACE (
            split_part(pseudonym, ' ', 2) AS pseudonym,
            struct_update(lesions, lesion_id := split_part(lesions.lesion_id, ' ', 2)) AS lesions
        )
        FROM ({rows})
    """
