"""The volume law that another cohort lends with --m-from, and whether it suits the cohort that borrows it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from cohortdb import stats
from cohortdb.analyses.analyze.details import Law, Loan
from cohortdb.analyses.analyze.pairs import Pairs, as_recorded_mm
from cohortdb.cohorts.cohort import Cohort
from cohortdb.cohorts.samples import MM_PER_CM
from cohortdb.errors import FitError, UsageError
from cohortdb.fitting.analysis import Request
from cohortdb.fitting.keys import Source, source_of
from cohortdb.species import UNKNOWN
from cohortdb.spelling import spelt

MOST_OUTSIDE = 0.5
"""A law is refused if more than this share of the borrower's diameters lie outside the lender's."""

_OF_REGISTRIES = "human"


def checked_loan(request: Request[Any]) -> Loan | None:
    """Compare the cohort with that of `m_from`, if there is one. Refuse an extrapolation that was not asked for."""
    lender = request.inputs.get("m_from")
    if lender is None:
        return None
    lent_cm = as_recorded_mm(lender.members).dropna().to_numpy(float) / MM_PER_CM
    own_species = _species_of(request.cohort)
    loan = Loan(
        smallest_cm=lent_cm.min(),
        largest_cm=lent_cm.max(),
        share_outside=_share_outside(request.cohort, lent_cm.min(), lent_cm.max()),
        other_species=sorted(_species_of(lender)) if _are_unlike(own_species, _species_of(lender)) else [],
        is_from_outlines=not lender.is_from_tables,
    )
    if request.options.extrapolate:
        return loan
    advice = f"Use a cohort of similar tumours, or accept the risk with {spelt('extrapolate')}."
    if loan.other_species:
        raise UsageError(
            f"Cohort {lender.name} is {' and '.join(loan.other_species)}, and {request.cohort.name} is "
            f"{' and '.join(sorted(own_species))}, so the diameter-volume relation may not apply. {advice}"
        )
    if loan.share_outside > MOST_OUTSIDE:
        raise UsageError(
            f"{loan.share_outside:.0%} of the diameters of {request.cohort.name} lie outside the range of "
            f"{lender.name} ({loan.range_text}), so the diameter-volume relation may not apply. {advice}"
        )
    return loan


def cautions(loan: Loan) -> Iterator[str]:
    """Repeat what `extrapolate` has accepted."""
    if loan.other_species:
        yield f"The diameter-volume relation is extrapolated from another species ({' and '.join(loan.other_species)})."
    if loan.share_outside > MOST_OUTSIDE:
        yield (
            f"The diameter-volume relation is extrapolated: most diameters lie outside the {loan.range_text} that it "
            "was fitted to."
        )


def law_for_members(request: Request[Any]) -> Law | None:
    """Give the law that turns the members' own diameters into volumes. There is none without `m` or `m_from`.

    A recorded size is nearer to the largest diameter within a slice than to that in 3D, so that law is lent.
    """
    if request.options.m is not None:
        return Law(m=request.options.m, sigma=0)
    lender = request.inputs.get("m_from")
    if lender is None:
        return None
    try:
        law = Pairs.as_recorded(lender).volume_law(free_prefactor=True)
        if law.m <= 0 or law.estimates["kappa"].value is None:
            raise FitError("its diameters are too similar to show how volume grows with them")
    except FitError as error:
        raise FitError(f"m cannot be fitted to cohort {lender.name}: {error}.") from None
    return Law.of(law)


def derived_volumes(cohort: Cohort, law: stats.VolumeLaw) -> stats.ModelFreeVolumes | None:
    """Apply a volume law to the members' diameters. None if no member has one."""
    if not cohort.n_members:
        return None
    if source_of(cohort) is Source.REGISTRY:
        return stats.ModelFreeVolumes.of(cohort.diameters(), law)
    diameters_mm = as_recorded_mm(cohort.members).dropna()
    if diameters_mm.empty:
        return None
    sample = stats.Sample.exact(diameters_mm.to_numpy(float) / MM_PER_CM)
    return stats.ModelFreeVolumes.of(sample, law, cohort.members.loc[diameters_mm.index, "pseudonym"].to_numpy())


def _share_outside(cohort: Cohort, smallest_cm: float, largest_cm: float) -> float:
    volumes = derived_volumes(cohort, stats.VolumeLaw(m=3))  # any law will do, since only its diameters are used
    if volumes is None:
        return 0
    nodes_cm = volumes.diameters.nodes
    return float(volumes.diameters.average(np.asarray((nodes_cm < smallest_cm) | (nodes_cm > largest_cm), dtype=float)))


def _species_of(cohort: Cohort) -> set[str]:
    if source_of(cohort) is Source.REGISTRY:
        return {_OF_REGISTRIES}
    return set(cohort.members["species"].dropna()) - {UNKNOWN}


def _are_unlike(borrower: set[str], lender: set[str]) -> bool:
    """Tell whether the species differ. One that is not known cannot be said to."""
    return bool(borrower) and bool(lender) and borrower != lender
