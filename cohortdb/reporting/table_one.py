"""Table 1 of a cohort that `describe` was not run on: its sizes, with age, sex, stage and histology where known."""

import re
from contextlib import suppress

from cohortdb.analyses.describe import table_one
from cohortdb.analyses.describe.details import DescribeDetails
from cohortdb.analyses.describe.summaries import summarise
from cohortdb.cohorts import age_and_sex, catalogue
from cohortdb.cohorts.cohort import Cohort
from cohortdb.cohorts.member_table import MemberTable
from cohortdb.errors import CohortDBError, UsageError
from cohortdb.figures.disclosure import Disclosure
from cohortdb.figures.parts import Section, results_section
from cohortdb.fitting.recorder import Recorder
from cohortdb.readers.values import words_of
from cohortdb.store import Connection

_USUAL_CATEGORY = re.compile(r"((overall|summary|clinical|tumou?r) )?(stage|grade|histology)")
_MOST_LEVELS = 10


def usual_description(connection: Connection, cohort: Cohort) -> DescribeDetails | None:
    """Describe the members by the usual columns. None for an empty cohort."""
    if not cohort.n_members:
        return None
    selection = catalogue.find(connection, cohort.name)
    try:
        known = list(cohort.kind.member_columns(connection, selection))
    except UsageError:  # a frozen registry cohort has only its sizes
        known = []
    people = [name for name in _columns_of_age_and_sex(connection, cohort) if name in known]
    categories = [name for name in known if _USUAL_CATEGORY.fullmatch(words_of(name))]
    table = MemberTable.load(connection, selection, people + categories)
    shown = [name for name in people if table.variable(name).values.notna().any()]
    for name in categories:
        variable = table.variable(name)
        # A registry's histology is a code, of which a median says nothing.
        if not variable.is_number and 0 < variable.values.nunique() <= _MOST_LEVELS:
            shown.append(name)
    return summarise(Recorder(), cohort, table, None, shown)


def section(description: DescribeDetails | None, disclosure: Disclosure) -> list[Section]:
    """Make the section, if there is a description."""
    if description is None:
        return []
    return results_section("Table 1", tables=[table_one.table(description, disclosure)], is_folded=True)


def _columns_of_age_and_sex(connection: Connection, cohort: Cohort) -> list[str]:
    if not cohort.kind.has_patients:
        return ["age", "sex", "year"]
    names: list[str] = []
    for fact in (age_and_sex.AGE, age_and_sex.SEX):
        with suppress(CohortDBError):  # there is no such column, or several
            names += age_and_sex.find_columns(connection, fact, cohort.definition.datasets)
    return list(dict.fromkeys(names))
