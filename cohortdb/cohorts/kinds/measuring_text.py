"""The sentences that say how tumours were measured: on contours, on masks, or by whoever made a table."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from cohortdb.display import counted
from cohortdb.file_kinds import MeasuredFrom

if TYPE_CHECKING:
    from cohortdb.cohorts.cohort import Cohort

_OUTLINE_FORMATS = {MeasuredFrom.CONTOUR: "DICOM RT Structure Sets", MeasuredFrom.MASK: "segmentation masks"}
_SIZE_COLUMNS = {"diameter": "max_diameter_mm", "volume": "volume_cm3"}


def choosing(cohorts: Sequence["Cohort"]) -> Iterator[str]:
    """Say where the tumours came from, and how each patient's was chosen."""
    ways = _ways(cohorts)
    formats = [name for way, name in _OUTLINE_FORMATS.items() if way in ways]
    if formats:
        yield (
            f"Tumours were measured on {' and '.join(formats)} with cohortdb. Each patient gave one tumour: the "
            "largest GTV of one structure set, chosen by CT first, then by the earliest study, by approval and by the "
            "latest edit."
        )
    for cohort in cohorts:
        if cohort.is_from_tables:
            yield f"In {cohort.name}, sizes were taken from tables as they were given."
        elif MeasuredFrom.TABLE in cohort.measured_from:
            yield f"In {cohort.name}, the sizes of {counted(_n_from_tables(cohort), 'patient')} were taken from tables."
    if MeasuredFrom.TABLE in ways:
        yield (
            "From a table, each patient gave one tumour: the largest lesion at the earliest time that had one, by "
            "volume or, where a volume was missing, by diameter. Sizes were taken as exact, and a zero as a lesion "
            "that had gone."
        )


def measuring(cohorts: Sequence["Cohort"]) -> Iterator[str]:
    """Say how the sizes were got from contours and from masks."""
    ways = _ways(cohorts)
    if MeasuredFrom.CONTOUR in ways:
        opening = "For contours, volume" if len(ways) > 1 else "Volume"
        yield (
            f"{opening} was the enclosed area times the slice spacing, with full end slices and holes subtracted, and "
            "the largest diameter was the greatest distance between two contour points."
        )
    if MeasuredFrom.MASK in ways:
        yield (
            "A mask's volume was that of its voxels. Its contours ran through the centres of the exposed voxel faces "
            "in each slice, and its largest diameter was the greatest distance between two of their points."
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
                "and are biased if the gaps depend on size."
            )


def _ways(cohorts: Sequence["Cohort"]) -> set[MeasuredFrom]:
    ways: set[MeasuredFrom] = set()
    for cohort in cohorts:
        ways |= cohort.measured_from
    return ways


def _n_from_tables(cohort: "Cohort") -> int:
    return int((cohort.members["measured_from"] == MeasuredFrom.TABLE.value).sum())
