"""The options of `analyze`, and the volume laws that they give."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import model_validator

from cohortdb import stats
from cohortdb.analyses.analyze.details import Diameter
from cohortdb.analyses.analyze.pairs import Pairs
from cohortdb.cohorts.rule import Unit
from cohortdb.errors import FitError, UsageError
from cohortdb.file_kinds import MeasuredFrom
from cohortdb.fitting.analysis import Request
from cohortdb.fitting.keys import Source, source_of
from cohortdb.options import CohortName, Option, Options, between
from cohortdb.spelling import spelt

VolumeLaws = Mapping[Diameter, stats.VolumeLaw]


class SizeOptions(Options):
    """Where the volume law comes from, and the seed."""

    m: Annotated[float | None, between(0.5, 4), Option("The exponent of V = (π/6) d^m.", "M")] = None
    m_from: Annotated[
        CohortName | None,
        Option(
            "Take the diameter-volume relation, with its uncertainty, from this cohort.", "COHORT", names_cohort=True
        ),
    ] = None
    extrapolate: Annotated[bool, Option("Accept a relation from another species or another range of sizes.")] = False
    seed: Annotated[int, between(0, 2**32), Option("The seed for random numbers.", "N")] = 0

    @model_validator(mode="after")
    def _has_one_m(self) -> Self:
        if self.m is not None and self.m_from is not None:
            raise UsageError(f"Give {spelt('m')} or {spelt('m_from')}, not both.")
        return self


def volume_laws(request: Request[Any]) -> VolumeLaws:
    """Give the paper's volume laws of `m` or `m_from`. There are none if neither was given."""
    if request.options.m is not None:
        return {Diameter.LARGEST: stats.VolumeLaw(request.options.m)}
    m_cohort = request.inputs.get("m_from")
    if m_cohort is None:
        return {}
    if source_of(m_cohort) is Source.REGISTRY:
        raise UsageError(f"{spelt('m_from')} needs a contour cohort, and {m_cohort.name} is a registry cohort.")
    if m_cohort.unit is Unit.TOTAL:
        raise UsageError(
            f"{spelt('m_from')} needs the sizes of single tumours, and those of {m_cohort.name} are sums over lesions. "
            f"Define a cohort with {spelt('unit', 'patient')} or {spelt('unit', 'lesion')}."
        )
    try:
        laws = {Diameter.LARGEST: Pairs.of(m_cohort, source_of(m_cohort)).volume_law()}
        if MeasuredFrom.TABLE not in m_cohort.measured_from:  # a table has no diameter within one slice
            laws[Diameter.IN_PLANE] = Pairs.in_plane(m_cohort).volume_law()
    except FitError as error:
        raise FitError(f"m cannot be fitted to cohort {m_cohort.name}: {error}.") from None
    return laws
