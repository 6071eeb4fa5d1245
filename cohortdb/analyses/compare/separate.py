"""Refusing two cohorts that cannot be compared."""

from collections.abc import Iterator

import pandas as pd

from cohortdb.cancers import CANCERS
from cohortdb.cancers.codes import Codes, parse_histologies
from cohortdb.cohorts.cohort import Cohort
from cohortdb.cohorts.criteria import Age, Cancer, Histology, Sex, Site, Years
from cohortdb.cohorts.definition import Definition
from cohortdb.cohorts.rule import Unit
from cohortdb.cohorts.spans import Span
from cohortdb.errors import UsageError
from cohortdb.spelling import spelt


def check_comparable(first: Cohort, other: Cohort, same_patients: bool | None) -> None:
    """Raise `UsageError` unless both cohorts hold sizes of one kind, and any cases that they share can be found."""
    if first.name == other.name:
        raise UsageError(f"{first.name} is named twice. Name another cohort, or a column with {spelt('by')}.")
    if first.kind is not other.kind:
        raise UsageError(
            f"Of {first.name} and {other.name}, one is a registry cohort and the other is not. A registry's size is "
            "not a measured 3D diameter, which is about 20% longer, so a ratio would compare the methods of "
            "measurement. A report of both cohorts shows them side by side."
        )
    if (first.unit is Unit.TOTAL) != (other.unit is Unit.TOTAL):
        raise UsageError(
            f"Of {first.name} and {other.name}, only one contains sums of lesions. Give both the same {spelt('unit')}."
        )
    if not first.kind.has_patients:
        _check_no_shared_cases(first, other, same_patients)


def shares_dataset(first: Cohort, other: Cohort) -> bool:
    """Tell whether two cohorts draw on a common dataset."""
    return bool(set(first.definition.datasets) & set(other.definition.datasets))


def are_kept_apart(first: Cohort, other: Cohort) -> bool:
    """Tell whether the rules of two registry cohorts can admit no case to both."""
    return any(_exclusions(first.definition, other.definition))


def _check_no_shared_cases(first: Cohort, other: Cohort, same_patients: bool | None) -> None:
    if same_patients:
        raise UsageError(f"Registry cases have no IDs, so they cannot be paired. Leave out {spelt('same_patients')}.")
    if are_kept_apart(first, other):
        return
    problem = (
        f"{first.name} and {other.name} may share cases. Registry cases have no IDs, so shared cases cannot be found."
    )
    if shares_dataset(first, other):
        raise UsageError(
            f"{problem} Define one cohort and use {spelt('by')}, or give the two a different cancer, site, histology, "
            "sex, age or years."
        )
    if same_patients is None and _seem_from_one_file(first, other):
        raise UsageError(
            f"{problem} Their datasets seem to come from the same file. If not, add {spelt('other_patients')}."
        )


def _exclusions(first: Definition, other: Definition) -> Iterator[bool]:
    """Tell, for each rule that both have, whether a case can pass it in only one."""
    first_cancer = first[Cancer].cancer
    other_cancer = other[Cancer].cancer
    if first_cancer and other_cancer:
        yield not CANCERS[first_cancer].overlaps(CANCERS[other_cancer])
    if first[Site].site and other[Site].site:
        yield not first[Site].codes & other[Site].codes
    if first[Histology].histology and other[Histology].histology:
        yield not _histologies(first) & _histologies(other)
    if first[Sex].sex and other[Sex].sex:
        yield first[Sex].sex != other[Sex].sex
    yield _are_apart(first[Age].age, other[Age].age)
    yield _are_apart(first[Years].years, other[Years].years)


def _histologies(definition: Definition) -> Codes:
    return Codes.union(map(parse_histologies, definition[Histology].histology))


def _are_apart(first: Span | None, other: Span | None) -> bool:
    return bool(first and other and (first.last < other.first or other.last < first.first))


def _seem_from_one_file(first: Cohort, other: Cohort) -> bool:
    """Tell whether the datasets are equally large, and one cohort's sizes are all found in the other."""
    if first.n_candidates != other.n_candidates:
        return False
    surplus = _cases_by_size(first).sub(_cases_by_size(other), fill_value=0)
    return bool((surplus >= 0).all() or (surplus <= 0).all())


def _cases_by_size(cohort: Cohort) -> "pd.Series[int]":
    return cohort.members.groupby("size_low_mm")["n_cases"].sum()
