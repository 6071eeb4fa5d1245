"""The data supplement: a row for each measured tumour under its pseudonym, and a dictionary of the columns."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from cohortdb.cohorts import catalogue
from cohortdb.cohorts.categories import FEWEST_IN_CATEGORY
from cohortdb.cohorts.cohort import Cohort
from cohortdb.cohorts.member_table import COURSE, MemberTable
from cohortdb.display import Table
from cohortdb.file_kinds import MeasuredFrom
from cohortdb.metrics import METRICS
from cohortdb.readers.values import words_of
from cohortdb.reporting.subjects import Subject
from cohortdb.store import Connection
from cohortdb.store.views import fixed_views
from cohortdb.store.views.clinical import clinical_columns

_OWN_COLUMNS = (
    *("pseudonym", "scan_number", "day", "is_primary", "measured_from", "modality", "n_gtvs"),
    *(metric.name for metric in METRICS),
    *("flags", "review"),
)
_MEMBER = "The member's pseudonym. In a cohort of lesions, it is followed by the lesion's number in order of size."
_RARE = "(rare value)"
_IMPORTED = f"From the study's clinical table. Text that fewer than five patients share is given as {_RARE}."
_NAME_OF_A_CODE = re.compile(r"\b(id|no|nr|num|number|code|key|date|datum)\b")


@dataclass(frozen=True)
class DataTable:
    """One table of the supplement, and what each of its columns means."""

    name: str
    table: Table
    meanings: Mapping[str, str]


def data_tables(connection: Connection, subject: Subject) -> Iterator[DataTable]:
    """Give a cohort's members, and their later sizes if they have any. A registry's rows are never given."""
    cohort = subject.cohort
    if not cohort.kind.has_patients or not cohort.n_members:
        return
    members = cohort.members.assign(member=cohort.member_labels).sort_values("member")
    meanings = {"member": _MEMBER} | {name: _meaning(name, cohort) for name in _OWN_COLUMNS}
    frame = members[list(meanings)].assign(flags=members["flags"].map(" ".join))
    for name, values in _analysed_columns(connection, subject, members):
        if name.casefold() not in meanings:
            frame[name] = values
            meanings[name] = _IMPORTED
    yield _data_table(f"{cohort.name} data", f"The members of {cohort.title}", frame, meanings)
    yield from _courses(cohort, members)


def dictionary(file_of_table: Mapping[str, DataTable]) -> Table:
    """Give the meaning of each column of each file."""
    rows = []
    for file_name, data in file_of_table.items():
        rows += [[file_name, column, data.meanings[column]] for column in data.table.columns]
    return Table(["File", "Column", "Meaning"], rows, "The columns of the data files. An empty cell is unknown")


def _meaning(column: str, cohort: Cohort) -> str:
    meaning = fixed_views()["lesions"].columns[column].replace("NULL", "empty")
    is_size = column.endswith(("volume_cm3", "diameter_mm"))
    if is_size and MeasuredFrom.TABLE in cohort.measured_from:
        return f"The value from the imported table. Where outlines were measured: {meaning}"
    return meaning


def _analysed_columns(
    connection: Connection, subject: Subject, members: pd.DataFrame
) -> Iterator[tuple[str, "pd.Series"]]:
    """Give the imported columns that the analyses used, apart from dates and whatever may identify someone."""
    asked = [name for result in subject.results for name in result.columns(result.options) or () if name != COURSE]
    if not asked:
        return
    selection = catalogue.find(connection, subject.cohort.name)
    table = MemberTable.load(connection, selection, list(dict.fromkeys(asked)))
    is_identifying = {column.name for column in clinical_columns(connection) if column.is_identifying}
    if selection.frozen:
        is_identifying.update(selection.frozen.identifying_columns)
    keys = ["pseudonym", "contour_hash"]
    for asked_name, column in table.columns.items():
        variable = table.variable(asked_name)
        is_code = variable.is_number and _NAME_OF_A_CODE.search(words_of(variable.name))
        if is_code or variable.name in is_identifying or pd.api.types.is_datetime64_any_dtype(column):
            continue
        values = variable.values
        if not variable.is_number:
            n_patients = table.rows["pseudonym"].groupby(values).transform("nunique")
            values = values.mask(n_patients < FEWEST_IN_CATEGORY, _RARE)
        by_member = table.rows[keys].assign(value=values).drop_duplicates(keys)
        yield variable.name, members[keys].merge(by_member, how="left")["value"].set_axis(members.index)


def _courses(cohort: Cohort, members: pd.DataFrame) -> Iterator[DataTable]:
    followed = members.dropna(subset="course")
    sizes = [
        {"member": member, **size} for member, course in followed[["member", "course"]].to_numpy() for size in course
    ]
    if len(sizes) > len(followed):
        meanings = {
            "member": _MEMBER,
            "day": _meaning("day", cohort),
            "volume_cm3": "The volume in that scan; 0 if the lesion has vanished.",
            "diameter_mm": "The largest diameter in that scan; 0 if the lesion has vanished.",
        }
        title = f"The sizes of the members of {cohort.title}, scan by scan"
        yield _data_table(f"{cohort.name} data by scan", title, pd.DataFrame(sizes), meanings)


def _data_table(name: str, title: str, frame: pd.DataFrame, meanings: Mapping[str, str]) -> DataTable:
    rows: Sequence[Sequence[object]] = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    return DataTable(name, Table(list(frame.columns), rows, title).without_blank_columns(), meanings)
