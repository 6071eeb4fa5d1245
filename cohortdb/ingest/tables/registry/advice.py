"""Describing what a registry file turned out to hold, and the signs that its query was narrower than it seems."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cohortdb.cancers.codes import Behaviour
from cohortdb.display import counted
from cohortdb.ingest.tables.reader import Target
from cohortdb.readers.seer import Account, CaseColumn, LeftOut, SizeItem
from cohortdb.readers.seer.columns import COLUMN_OF_SIZE_ITEM

_YEARS_OF_ITEM = {SizeItem.EOD: "1988-2003", SizeItem.CS: "2004-2015", SizeItem.SUMMARY: "2016 on"}
_LARGE_FILE_CASES = 1000
"""Among more cases than this, some sizes are always unknown unless the file was filtered."""

_GROUPS = f"""
    SELECT
        cancer,
        possible_cancer,
        size_status,
        behaviour = {Behaviour.MALIGNANT:d} AS is_malignant,
        sex IS NULL AS lacks_sex,
        site IS NULL AND site_recode IS NULL AS lacks_site,
        CASE
            WHEN year_low >= 2016 THEN '{SizeItem.SUMMARY}'
            WHEN year_low >= 2004 THEN '{SizeItem.CS}'
            WHEN year_low >= 1988 THEN '{SizeItem.EOD}'
        END AS item_of_year,
        sum(n_cases)::BIGINT AS n_cases
    FROM registry_records
    WHERE reading_id = ?
    GROUP BY ALL
"""


class Description(NamedTuple):
    """What to tell the user about a registry file."""

    details: list[str]
    """Lines for the summary."""
    notes: list[str]


@dataclass(frozen=True)
class _Group:
    """The cases of a file that agree in all these facts."""

    cancer: str | None
    possible_cancer: str | None
    size_status: str
    is_malignant: bool | None
    lacks_sex: bool
    lacks_site: bool
    item_of_year: str | None
    """The size item that SEER used in the year of diagnosis."""
    n_cases: int


def describe(target: Target, filled: Collection[CaseColumn], account: Account, *, is_declared: bool) -> Description:
    """Count a file's stored cases, and note what looks amiss. `filled` has the columns that the file provides."""
    groups = [_Group(**record) for record in target.connection.records(_GROUPS, target.reading.reading_id)]
    cases_by_cancer: Counter[str] = Counter()
    cases_by_status: Counter[str] = Counter()
    for group in groups:
        cases_by_cancer[group.cancer or "other or undecided"] += group.n_cases
        cases_by_status[group.size_status] += group.n_cases
    details = [
        f"Cases by cancer: {_largest_first(cases_by_cancer)}.",
        f"Cases by size status: {_largest_first(cases_by_status)}.",
    ]

    notes = _notes_on_cancers(groups, filled, is_declared=is_declared)
    if cases_by_status["not_applicable"]:
        notes.append(
            f"No size is given to {counted(cases_by_status['not_applicable'], 'case')} whose size code does not "
            "apply, or is not always a diameter in millimetres. Examples are melanoma, lymphoma and leukaemia."
        )
    years_without_size = _years_without_size_column(groups, filled)
    if years_without_size:
        notes.append(f"It has no size column for {' or '.join(years_without_size)}, so those cases have no size.")
    if _has_unreadable_sex(groups, filled):
        notes.append(
            "Its sex is coded in numbers, whose meaning is unknown without the export's .dic file. Sex was left "
            "unknown."
        )
    if _has_only_malignant_meningiomas(groups):
        notes.append(
            "All its meningiomas are malignant, but about 99% of meningiomas are not. The query probably left those "
            "out."
        )
    if _seems_filtered(cases_by_status, filled):
        notes.append(
            "It has no unknown sizes, so it was probably filtered. If it was filtered by size, give the cohort the "
            "same --min-size and --max-size."
        )
    if account.left_out[LeftOut.COUNT_NOT_SHOWN]:
        notes.append("Some counts are not shown in the export, so their cases are missing from every fit.")
    return Description(details, notes)


def _notes_on_cancers(groups: Sequence[_Group], filled: Collection[CaseColumn], *, is_declared: bool) -> list[str]:
    notes = []
    if CaseColumn.SITE_RECODE in filled:
        n_without_site = sum(group.n_cases for group in groups if group.lacks_site)
        if n_without_site:
            notes.append(
                f"The site recode of {counted(n_without_site, 'case')} is not one of SEER's groups, so their cancer "
                "is unknown. Export its labels, or add Primary Site."
            )
        groups = [group for group in groups if not group.lacks_site]  # no declaration would settle those
    n_undecided = sum(group.n_cases for group in groups if group.possible_cancer is not None)
    if n_undecided and not is_declared:
        notes.append(
            f"The cancer of {counted(n_undecided, 'case')} is undecided, because a site, histology, sex or age is "
            "missing. If the query selected one cancer, ingest the file again with --cancer."
        )
    return notes


def _largest_first(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {n_cases:,}" for name, n_cases in counts.most_common())


def _years_without_size_column(groups: Sequence[_Group], filled: Collection[CaseColumn]) -> list[str]:
    """Name the periods that have cases, but whose size item is not in the file."""
    if CaseColumn.OVER_TIME in filled or CaseColumn.SIZE_FROM in filled:  # these serve for all years
        return []
    needed_items = {group.item_of_year for group in groups}
    periods = []
    for item, years in _YEARS_OF_ITEM.items():
        if item in needed_items and COLUMN_OF_SIZE_ITEM[item] not in filled:
            periods.append(years)
    return periods


def _has_unreadable_sex(groups: Sequence[_Group], filled: Collection[CaseColumn]) -> bool:
    if CaseColumn.N_CASES in filled:  # a table of counts may well hold only "Male and female"
        return False
    return CaseColumn.SEX in filled and all(group.lacks_sex for group in groups)


def _has_only_malignant_meningiomas(groups: Sequence[_Group]) -> bool:
    meningiomas = [group for group in groups if group.cancer == "meningioma"]
    return bool(meningiomas) and all(group.is_malignant for group in meningiomas)


def _seems_filtered(cases_by_status: Counter[str], filled: Collection[CaseColumn]) -> bool:
    if CaseColumn.SIZE_TO in filled and cases_by_status["interval"]:  # bins may have no place for unknown sizes
        return False
    return cases_by_status.total() > _LARGE_FILE_CASES and not cases_by_status["unknown"]
