"""How a fit is named in `fit_results`. The values are stored. A new analysis may use words of its own."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

from cohortdb import stats
from cohortdb.cohorts.cohort import Cohort
from cohortdb.cohorts.rule import KindName

POWER_LAW = "power_law"
EMPIRICAL = "empirical"


class Quantity(StrEnum):
    """What was fitted."""

    DIAMETER = "diameter"
    VOLUME = "volume"
    VOLUME_LAW = "volume_law"
    MINOR_AXES = "minor_axes"
    GROWTH = "growth"
    KINETICS = "kinetics"


class Source(StrEnum):
    """Where the fitted sizes came from."""

    CONTOUR = "contour"
    ELLIPSOID = "ellipsoid"
    TABLE = "table"
    REGISTRY = "registry"
    SIMULATION = "simulation"


class Method(StrEnum):
    """How the values were found."""

    LIKELIHOOD = "likelihood"
    HISTOGRAM = "histogram"
    DERIVED = "derived"
    LOG = "log"
    LINEAR = "linear"
    MONTE_CARLO = "monte_carlo"
    LEAST_SQUARES = "least_squares"
    OBSERVED = "observed"
    ROBUST = "robust"
    PAIRED = "paired"


SIZE_UNITS: dict[str, str] = {Quantity.DIAMETER: "cm", Quantity.VOLUME: "cm³"}
_SOURCE_OF_KIND = {KindName.CONTOURS: Source.CONTOUR, KindName.REGISTRY: Source.REGISTRY}


def source_of(cohort: Cohort) -> Source:
    """Give the source of a cohort's own sizes."""
    if cohort.is_from_tables:
        return Source.TABLE
    return _SOURCE_OF_KIND[cohort.kind.name]


@dataclass(frozen=True)
class Key:
    """One fit. The headline fit of a quantity has no variant."""

    quantity: str
    source: str
    model: str = stats.Weibull.name
    method: str = Method.LIKELIHOOD
    variant: str | None = None

    def replace(self, **changes: str | None) -> Self:
        """Give a copy with some fields changed."""
        return replace(self, **changes)  # type: ignore[arg-type]

    def __str__(self) -> str:
        """Name the fit in words, such as "gamma fit of ellipsoid volume (histogram)"."""
        family = stats.FAMILIES.get(self.model)
        model = family.label if family else self.model
        subject = self.quantity if self.source in (Source.REGISTRY, Source.TABLE) else f"{self.source} {self.quantity}"
        remarks = [word for word in (self.method, self.variant) if word and word != Method.LIKELIHOOD]
        name = f"{model} fit of {subject}"
        if remarks:
            name += f" ({', '.join(remarks)})"
        return name.replace("_", " ")
