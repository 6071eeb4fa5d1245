"""The sentences that say how tumours were measured: on contours, on masks, or by whoever made a table."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from cohortdb.cohorts.criteria import LesionChoice
from cohortdb.cohorts.rule import Unit
from cohortdb.display import counted, joined
from cohortdb.file_kinds import MeasuredFrom
from cohortdb.flags import Flag
from cohortdb.lesions.choice import NamedScan
from cohortdb.lesions.gtvs import RIVAL_DICE
from cohortdb.literature import Work

if TYPE_CHECKING:
    from cohortdb.cohorts.cohort import Cohort

_OUTLINE_FORMATS = {MeasuredFrom.CONTOUR: "DICOM RT Structure Sets", MeasuredFrom.MASK: "segmentation masks"}
_UNITS = {
    Unit.PATIENT: (
        "each patient contributed one tumour: the largest primary lesion, or the largest node if there was none"
    ),
    Unit.LESION: "each lesion was counted separately",
    Unit.TOTAL: "each patient contributed the sum of their lesions' volumes, and the sum of their largest diameters",
}
_SIZE_COLUMNS = {"diameter": "max_diameter_mm", "volume": "volume_cm3"}


def choosing(cohorts: Sequence["Cohort"]) -> Iterator[str]:
    """Say where the tumours came from, and how they were chosen."""
    ways = _ways(cohorts)
    formats = [name for way, name in _OUTLINE_FORMATS.items() if way in ways]
    if formats:
        yield f"Tumours were measured on {' and '.join(formats)} with cohortdb."
    for cohort in cohorts:
        if cohort.is_from_tables:
            yield f"In {cohort.title}, sizes were taken from tables without change."
        elif MeasuredFrom.TABLE in cohort.measured_from:
            yield f"In {cohort.title}, the sizes of {counted(_n_from_tables(cohort), 'member')} were taken from tables."
    if MeasuredFrom.TABLE in ways:
        yield (
            "Sizes from tables were treated as exact, and a size of zero meant that the lesion had vanished. A "
            "patient's lesions were ranked by volume or, where a volume was missing, by diameter."
        )
    titles_of_choice = defaultdict(list)
    for cohort in cohorts:
        titles_of_choice[_choice(cohort) + _choice_in_review(cohort)].append(cohort.title)
    for choice, titles in titles_of_choice.items():
        yield f"In {joined(titles)}, {choice}."
    yield from _sets_and_rivals(cohorts)


def _sets_and_rivals(cohorts: Sequence["Cohort"]) -> Iterator[str]:
    """Say how one outline was picked among several, if any member had several."""
    with_rivals = [cohort for cohort in cohorts if _has_flag(cohort, Flag.RIVAL_OUTLINES)]
    if with_rivals:
        counts = [
            f"{counted(_n_patients_with(cohort, Flag.RIVAL_OUTLINES), 'patient')} of {cohort.title}"
            for cohort in with_rivals
        ]
        yield (
            f"Outlines of one scan with a Dice coefficient {Work.DICE} of {RIVAL_DICE} or more were treated as rival "
            f"outlines of one lesion. This applied to {joined(counts)}. Within one structure set, the largest outline "
            "was used."
        )
    if any(map(_picks_among_sets, cohorts)):
        first = "outlines rather than a table, " if MeasuredFrom.TABLE in _ways(cohorts) else ""
        yield (
            f"Where a patient had several sets of outlines, they were preferred in this order: {first}drawn on CT or "
            "on images of unknown modality, the earliest study, approved, and the latest edit."
        )


def _picks_among_sets(cohort: "Cohort") -> bool:
    if cohort.is_from_tables:
        return False
    if cohort.definition[LesionChoice].scan == NamedScan.FIRST and (cohort.members["n_scans"] > 1).any():
        return True
    return _has_flag(cohort, Flag.RIVAL_OUTLINES) or _has_flag(cohort, Flag.OVERLAPS_OTHER_LESION)


def left_aside(cohort: "Cohort") -> Iterator[str]:
    """Count the members' other lesions and scans, which the cohort does not look at."""
    rows = cohort.candidates[cohort.candidates["pseudonym"].isin(cohort.members["pseudonym"])]
    patients = rows.groupby("pseudonym")
    n_counted = patients["n_lesions"].sum().clip(lower=1)  # version 0.1 froze one lesion each, and no count
    n_aside = (patients["n_gtvs"].max() - n_counted).clip(lower=0)
    if n_aside.any():
        lesions = counted(int(n_aside.sum()), "other lesion")
        yield f"Not used: {lesions} of {counted(int((n_aside > 0).sum()), 'patient')}, in the same scan."
    n_with_other_scans = int((patients["n_scans"].max() > 1).sum())
    if n_with_other_scans:
        yield f"Not used: the other scans of {counted(n_with_other_scans, 'patient')}."


def measuring(cohorts: Sequence["Cohort"]) -> Iterator[str]:
    """Say how the sizes were got from contours and from masks."""
    ways = _ways(cohorts)
    if MeasuredFrom.CONTOUR in ways:
        opening = "For contours, volume" if len(ways) > 1 else "Volume"
        yield (
            f"{opening} was the enclosed area times the slice spacing, with full end slices and holes subtracted, and "
            "the largest diameter was the greatest distance between two contour points."
        )
    if any(_has_flag(cohort, Flag.SCAN_GAP) for cohort in cohorts):
        yield (
            "Where a slice was missing from the scan, each of the two adjacent slices was extended halfway across the "
            "gap."
        )
    if MeasuredFrom.MASK in ways:
        yield (
            "A mask's volume was the total volume of its voxels. Its contours passed through the centres of the "
            "exposed voxel faces in each slice, and its largest diameter was the greatest distance between two of "
            "their points."
        )
    if ways & _OUTLINE_FORMATS.keys():
        yield (
            "An ellipsoid was fitted to the contour points by algebraic least squares, weighted by arc length; "
            "its mismatch is |V_ellipsoid − V| / V."
        )


def cautions_about_tables(cohort: "Cohort") -> Iterator[str]:
    """Say where tables make a cohort uneven: if they are mixed with outlines, or have gaps."""
    n_members = cohort.n_members
    n_from_tables = _n_from_tables(cohort)
    if not n_from_tables:
        return
    if n_from_tables < n_members:
        yield (
            f"Tables give the sizes of {n_from_tables:,} of the {n_members:,} members, which may have been measured in "
            "another way. They are fitted together with the contours, and have no ellipsoids."
        )
    for noun, column in _SIZE_COLUMNS.items():
        n_known = int(cohort.members[column].count())
        if 0 < n_known < n_members:
            yield (
                f"The {noun} is known for {n_known:,} of the {n_members:,} members. Fits that need it use only those, "
                "and are biased if large or small tumours are missing more often."
            )


def _choice(cohort: "Cohort") -> str:
    choice = cohort.definition[LesionChoice]
    text = _UNITS[choice.unit]
    if choice.structure or choice.set:
        text += ", among the structures that the cohort's definition names"
    if not (cohort.candidates["n_scans"] > 1).any():
        return text
    if choice.scan == NamedScan.LAST:
        return f"{text}, at the last scan"
    if choice.scan != NamedScan.FIRST:
        return f"{text}, at scan {choice.scan}"
    if cohort.is_from_tables:
        return f"{text}, at the earliest time with a lesion"
    return f"{text}, at the earliest CT or, without a CT, at the earliest scan"


def _choice_in_review(cohort: "Cohort") -> str:
    n_chosen = _n_patients_with(cohort, Flag.CHOSEN_IN_REVIEW)
    if not n_chosen:
        return ""
    if cohort.unit is Unit.PATIENT:
        return f", except that a reviewer chose the tumour instead for {counted(n_chosen, 'patient')}"
    return f"; for {counted(n_chosen, 'patient')}, a reviewer chose an outline that was used"


def _n_patients_with(cohort: "Cohort", flag: Flag) -> int:
    members = zip(cohort.members["pseudonym"], cohort.members["flags"], strict=True)
    return len({pseudonym for pseudonym, flags in members if flag in flags})


def _has_flag(cohort: "Cohort", flag: Flag) -> bool:
    return any(flag in flags for flags in cohort.members["flags"])


def _ways(cohorts: Sequence["Cohort"]) -> set[MeasuredFrom]:
    ways: set[MeasuredFrom] = set()
    for cohort in cohorts:
        ways |= cohort.measured_from
    return ways


def _n_from_tables(cohort: "Cohort") -> int:
    return int((cohort.members["measured_from"] == MeasuredFrom.TABLE.value).sum())
