"""The names of this analysis's fits in `fit_results`."""

from collections.abc import Container
from dataclasses import dataclass
from enum import StrEnum

from cohortdb.cohorts.cohort import Cohort
from cohortdb.cohorts.rule import Unit
from cohortdb.fitting.keys import EMPIRICAL, POWER_LAW, Key, Method, Quantity, Source, source_of

TUMOUR_SOURCES = (Source.CONTOUR, Source.ELLIPSOID)
HEAPING_PARAMETERS = {5: "rounded_to_5_mm", 10: "rounded_to_10_mm"}
"""The names of the shares of a registry's sizes that were rounded to each coarse grid."""


class Variant(StrEnum):
    """How a fit differs from the main one."""

    UNWEIGHTED = "unweighted"
    FREE_PREFACTOR = "free_prefactor"
    IN_PLANE = "in_plane"
    GIVEN_M = "given_m"
    NO_SCATTER = "no_scatter"
    M_EQUALS_K = "m_equals_k"
    PAPER = "paper"
    PLUG_IN = "plug_in"
    NO_HEAPING = "no_heaping"
    BIAS_CORRECTED = "bias_corrected"
    MEMBERS_ONLY = "members_only"


class Curve(StrEnum):
    """The stored names of the curves that are not a distribution's likelihood fit."""

    PAPERS_FIT = "histogram"
    DERIVED = "derived"


@dataclass(frozen=True)
class MismatchLimit:
    """A limit on the ellipsoid mismatch at which the main fits are repeated. None stands for no limit."""

    share: float | None

    @property
    def variant(self) -> str:
        """The limit's name in `fit_results`."""
        return "unfiltered" if self.share is None else f"mismatch_{self.share:g}"

    @property
    def label(self) -> str:
        """The limit as tables and figures show it."""
        return "none" if self.share is None else f"{self.share:.0%}"


MISMATCH_LIMITS = [MismatchLimit(share) for share in (0.1, 0.15, 0.2, 0.25, 0.35, 0.5, None)]


def tumour_sources(cohort: Cohort) -> tuple[Source, ...]:
    """List the sources that are fitted for a cohort of measured tumours. Tables and sums have no ellipsoids."""
    if cohort.is_from_tables or cohort.unit is Unit.TOTAL:
        return (source_of(cohort),)
    return TUMOUR_SOURCES


def plural_of(source: str) -> str:
    """Name what a source's sizes are of, such as "contours"."""
    return "tumours" if source == Source.TABLE else f"{source}s"


def is_the_papers(key: Key) -> bool:
    """Tell whether a fit is made as the paper makes it, with errors that take all tumours as independent."""
    return key.method in (Method.HISTOGRAM, Method.LINEAR) or key.variant == Variant.PAPER


def observed(quantity: str, source: str) -> Key:
    """Name the members' own median, quartiles and mean."""
    return Key(quantity, source, EMPIRICAL, Method.OBSERVED)


def members_volumes(source: str) -> Key:
    """Name the volumes that follow from the members' own diameters and a given law."""
    return Key(Quantity.VOLUME, source, EMPIRICAL, Method.DERIVED)


def quoted(fitted: Container[Key], key: Key) -> Key:
    """Name the fit to quote in place of a main one: that with the corrected k, if the cohort is small enough."""
    corrected = key.replace(variant=Variant.BIAS_CORRECTED)
    return corrected if corrected in fitted else key


def of_members(fitted: Container[Key], key: Key) -> Key:
    """Name a main fit as it is stored, which may be as a description of the members only."""
    members_only = key.replace(variant=Variant.MEMBERS_ONLY)
    return members_only if members_only in fitted else key


def diameter(source: str) -> Key:
    """Name the Weibull likelihood fit of the largest diameters."""
    return Key(Quantity.DIAMETER, source)


def volume(source: str) -> Key:
    """Name the Weibull likelihood fit of the volumes."""
    return Key(Quantity.VOLUME, source)


def derived_volume(source: str) -> Key:
    """Name the Weibull distribution of volumes that follows from the diameters and m."""
    return Key(Quantity.VOLUME, source, method=Method.DERIVED)


def volume_law(source: str) -> Key:
    """Name the fit of the volume law in log space."""
    return Key(Quantity.VOLUME_LAW, source, POWER_LAW, Method.LOG)
