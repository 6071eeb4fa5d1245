"""Finding the patients and the lesions that two cohorts of measured tumours share."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from cohortdb.analyses.compare.details import Pairing
from cohortdb.analyses.compare.members import Members
from cohortdb.cohorts.rule import Unit
from cohortdb.display import counted
from cohortdb.errors import UsageError
from cohortdb.file_kinds import MeasuredFrom
from cohortdb.spelling import spelt

# Equal IDs in two datasets are taken as the same patients if their sizes are correlated so well and so surely.
_LEAST_CORRELATION = 0.6
_LARGEST_P_VALUE = 0.001
_FEWEST_TO_CORRELATE = 5


class Lesion(NamedTuple):
    """What is known of one member of one cohort."""

    row: int
    person: str
    pseudonym: str
    lesion_id: str
    scan_number: int
    structure_id: int
    outline: str | None
    """The hash of its outline. A table's row has none."""
    name: str
    sizes: tuple[float, float]


class Pair(NamedTuple):
    """One lesion in both cohorts."""

    first: Lesion
    other: Lesion

    @property
    def is_identical(self) -> bool:
        """Whether both are one measurement, as for a patient whose first scan is also their last."""
        is_same_outline = self.first.outline is not None and self.first.outline == self.other.outline
        is_same_source = is_same_outline or self.first.structure_id == self.other.structure_id
        return is_same_source and self.first.sizes == self.other.sizes

    @property
    def is_unlinked(self) -> bool:
        """Whether their dataset holds them as two lesions."""
        return self.first.pseudonym == self.other.pseudonym and self.first.lesion_id != self.other.lesion_id


@dataclass(frozen=True, eq=False)
class Shared:
    """What two cohorts have in common."""

    persons: "pd.Series[str]"
    """For each row, a label that is the same for one patient in both cohorts."""
    pairs: Sequence[Pair]
    """The lesions that each cohort measured for itself."""
    counts: Pairing

    @property
    def is_mostly_paired(self) -> bool:
        """Whether at least half of the smaller cohort's own measurements have a partner."""
        return bool(self.pairs) and len(self.pairs) >= min(self.counts.n_only_first, self.counts.n_only_other)


def find_shared(members: Members, same_patients: bool | None) -> Shared:
    """Match the patients of two cohorts, and then each patient's lesions."""
    rows = members.rows[members.is_member]
    first = rows[rows["cohort_number"] == 0]
    other = rows[rows["cohort_number"] == 1]
    by_id = _matched_by_id(first, other, same_patients)
    person_of = by_id | _matched_by_outline(first, other)
    persons = members.rows["pseudonym"].map(lambda pseudonym: person_of.get(pseudonym, pseudonym))

    first_lesions = _lesions_by_person(first, persons)
    other_lesions = _lesions_by_person(other, persons)
    shared_persons = [person for person in first_lesions if person in other_lesions]
    is_of_sums = members.cohorts[0].unit is Unit.TOTAL
    matches: list[Pair] = []
    for person in shared_persons:
        matches += _pairs_of_patient(first_lesions[person], other_lesions[person], is_of_sums=is_of_sums)
    pairs = [pair for pair in matches if not pair.is_identical]
    counts = Pairing(
        n_shared_patients=len(shared_persons),
        n_identical=len(matches) - len(pairs),
        n_only_first=len(first) - len(matches),
        n_only_other=len(other) - len(matches),
        n_unlinked_pairs=0 if is_of_sums else sum(pair.is_unlinked for pair in pairs),
        is_by_id=bool(by_id),
    )
    return Shared(persons, pairs, counts)


def _apart_from(rows: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    return rows[~rows["pseudonym"].isin(others["pseudonym"])]


def _matched_by_outline(first: pd.DataFrame, other: pd.DataFrame) -> dict[str, str]:
    """Give the first cohort's pseudonym for each of the other's patients who has the same outline under another."""
    first_outlines = _apart_from(first, other).query("measured_from != 'table'").dropna(subset="contour_hash")
    both = first_outlines.merge(_apart_from(other, first), on="contour_hash", suffixes=("_first", "_other"))
    return dict(zip(both["pseudonym_other"], both["pseudonym_first"], strict=True))


def _matched_by_id(first: pd.DataFrame, other: pd.DataFrame, same_patients: bool | None) -> dict[str, str]:
    """The same for equal IDs in different datasets. Two centres can each have a patient 7, so this needs evidence."""
    if same_patients is False:
        return {}
    both = _patients(_apart_from(first, other)).merge(
        _patients(_apart_from(other, first)), on="id", suffixes=("_first", "_other")
    )
    if both.empty:
        if same_patients and not first["pseudonym"].isin(other["pseudonym"]).any():
            raise UsageError("No patient ID is in both cohorts. Write the IDs in the same way in both datasets.")
        return {}
    if both["id"].duplicated().any():
        raise UsageError(
            "Some IDs are in several datasets of one cohort, so its patients cannot be matched to the other's. "
            f"Use one dataset for each cohort, or {spelt('other_patients')}."
        )
    if same_patients is None and not _have_like_sizes(both):
        raise UsageError(
            f"The datasets of the two cohorts share {counted(len(both), 'patient ID')}, but the sizes do not show "
            f"that these are the same people. Add {spelt('same_patients')} or {spelt('other_patients')}."
        )
    return dict(zip(both["pseudonym_other"], both["pseudonym_first"], strict=True))


def _patients(rows: pd.DataFrame) -> pd.DataFrame:
    patients = rows.groupby(["pseudonym", "patient_id"], as_index=False)[["max_diameter_mm", "volume_cm3"]].max()
    return patients.assign(id=patients["patient_id"].str.casefold())


def _have_like_sizes(both: pd.DataFrame) -> bool:
    for column in ("volume_cm3", "max_diameter_mm"):
        ranks = both[[f"{column}_first", f"{column}_other"]].dropna().rank().to_numpy(float)
        if len(ranks) >= _FEWEST_TO_CORRELATE:
            correlation = np.corrcoef(ranks, rowvar=False)[0, 1]
            p_value = special.ndtr(-correlation * np.sqrt(len(ranks) - 1))
            return bool(correlation >= _LEAST_CORRELATION and p_value <= _LARGEST_P_VALUE)
    return False


def _lesions_by_person(rows: pd.DataFrame, persons: "pd.Series[str]") -> dict[str, list[Lesion]]:
    rows = rows.assign(row=rows.index, person=persons)
    # A cohort that version 0.1 froze has no lesions and no scans.
    rows = rows.fillna({"max_diameter_mm": 0, "volume_cm3": 0, "roi_name": "", "lesion_id": "", "scan_number": 0})
    lesions = defaultdict(list)
    for row in rows.to_dict("records"):
        lesion = Lesion(
            row=row["row"],
            person=row["person"],
            pseudonym=row["pseudonym"],
            lesion_id=row["lesion_id"],
            scan_number=row["scan_number"],
            structure_id=row["structure_id"],
            outline=None if row["measured_from"] == MeasuredFrom.TABLE else row["contour_hash"],
            name=row["roi_name"].casefold(),
            sizes=(row["max_diameter_mm"], row["volume_cm3"]),
        )
        lesions[lesion.person].append(lesion)
    return lesions


def _pairs_of_patient(firsts: list[Lesion], others: list[Lesion], *, is_of_sums: bool) -> Iterator[Pair]:
    """Pair one patient's lesions. Within a dataset its own links decide, and between datasets outlines or names."""
    if len(firsts) == len(others) == 1:
        pair = Pair(firsts[0], others[0])
        # Two observers' outlines can overlap too little to be linked. To drop those would flatter their agreement.
        are_scans_known = pair.first.scan_number and pair.other.scan_number
        is_across_scans = are_scans_known and pair.first.scan_number != pair.other.scan_number
        if is_of_sums or not (pair.is_unlinked and is_across_scans):
            yield pair
        return
    marks = ("lesion_id", "outline") if firsts[0].pseudonym == others[0].pseudonym else ("outline", "name")
    for mark in marks:
        first_of = _by_unique(firsts, mark)
        other_of = _by_unique(others, mark)
        pairs = [Pair(lesion, other_of[value]) for value, lesion in first_of.items() if value in other_of]
        yield from pairs
        paired_rows = {lesion.row for pair in pairs for lesion in pair}
        firsts = [lesion for lesion in firsts if lesion.row not in paired_rows]
        others = [lesion for lesion in others if lesion.row not in paired_rows]


def _by_unique(lesions: Sequence[Lesion], mark: str) -> dict[str, Lesion]:
    values = [getattr(lesion, mark) for lesion in lesions]
    return {value: lesion for value, lesion in zip(values, lesions, strict=True) if value and values.count(value) == 1}
