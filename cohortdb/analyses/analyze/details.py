"""What a size analysis stores beside its estimates."""

from enum import StrEnum

from pydantic import BaseModel

from cohortdb import stats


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
    """The exponent and the scatter of the volume law."""

    m: float
    sigma: float


class SizeDetails(BaseModel):
    """What a size analysis stores beside its estimates."""

    laws: dict[Diameter, Law]
    """The volume laws that the options gave."""
    lost_m_from: str | None = None
    """The cohort that gave m to an earlier run, and no longer can."""
    agreement: dict[Comparison, stats.Agreement] = {}
    share_below_mu: float = 0
    """The fitted share of a registry's diameters that are under μ = 1 cm, the volume law's unit of length."""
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
