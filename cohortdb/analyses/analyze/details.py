"""What a size analysis stores beside its estimates."""

from enum import StrEnum
from typing import Self

from pydantic import BaseModel

from cohortdb import stats
from cohortdb.fitting.keys import Key
from cohortdb.stats.beyond_limits import Side


class Diameter(StrEnum):
    """The diameter that a volume law is for."""

    LARGEST = "contour"
    IN_PLANE = "in_plane"


class Comparison(StrEnum):
    """Two measurements of the same tumours."""

    ELLIPSOID_VOLUME = "ellipsoid_volume"
    ELLIPSOID_DIAMETER = "ellipsoid_diameter"
    REFERENCE_VOLUME = "reference_volume"


class Law(BaseModel, frozen=True):
    """A volume law, as it is stored."""

    m: float
    sigma: float
    kappa: float = 1
    estimates: dict[str, stats.Estimate] = {}
    m_kappa_covariance: float = 0

    @classmethod
    def of(cls, law: stats.VolumeLaw) -> Self:
        """Keep a law with its errors."""
        return cls(
            m=float(law.m),
            sigma=float(law.sigma),
            kappa=float(law.kappa),
            estimates=dict(law.estimates),
            m_kappa_covariance=law.m_kappa_covariance,
        )

    @property
    def volume_law(self) -> stats.VolumeLaw:
        """The law again, to compute with."""
        return stats.VolumeLaw(**dict(self))


class Loan(BaseModel, frozen=True):
    """How a cohort compares with the one that lends it a volume law."""

    smallest_cm: float
    largest_cm: float
    """The lender's range of diameters."""
    share_outside: float
    """The share of the borrower's diameters that lie outside that range."""
    other_species: list[str]
    """The lender's species, if they are not the borrower's."""
    is_from_outlines: bool

    @property
    def range_text(self) -> str:
        """The lender's diameters, such as "1.2 to 14.0 cm"."""
        return f"{self.smallest_cm:.1f} to {self.largest_cm:.1f} cm"


class Verdict(StrEnum):
    """How a fitted share beyond a size limit compares with the true one."""

    TOO_LARGE = "too_large"
    TOO_SMALL = "too_small"
    UNCHECKED = "unchecked"


class DoubtfulShare(BaseModel, frozen=True):
    """The share of tumours that a fit puts beyond a size limit. The true share could give away a small count."""

    key: Key
    side: Side
    share: float
    verdict: Verdict


class SizeDetails(BaseModel):
    """What a size analysis stores beside its estimates."""

    laws: dict[Diameter, Law]
    """The paper's volume laws, with no free prefactor, that the options gave. They are for the Weibull's volumes."""
    members_law: Law | None = None
    """The law that the options gave for the members' own volumes."""
    loan: Loan | None = None
    lost_m_from: str | None = None
    """The cohort that gave m to an earlier run, and no longer can."""
    agreement: dict[Comparison, stats.Agreement] = {}
    doubtful_shares: list[DoubtfulShare] = []
    largest_design_effect: float = 1
    """The factor by which variances would grow if each patient's lesions were identical. It is 1 if none are shared."""

    @property
    def shares_patients(self) -> bool:
        """Whether any patient has several members."""
        return self.largest_design_effect > 1

    @property
    def given_law(self) -> Law | None:
        """The volume law for the largest diameter that --m or --m-from gave."""
        return self.laws.get(Diameter.LARGEST)
