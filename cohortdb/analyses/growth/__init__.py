"""Fit the growth model to registry cases of one age, exactly and by Monte Carlo.

Example: cohortdb growth nsclc_70 --m-from paper
"""

from collections.abc import Iterable, Sequence
from typing import Self

import pandas as pd

from cohortdb import stats
from cohortdb.analyses.growth import figures, findings, tables
from cohortdb.analyses.growth.details import EXACT, SIMULATED, GrowthDetails
from cohortdb.analyses.growth.fits import fit_growth
from cohortdb.analyses.growth.options import GrowthOptions
from cohortdb.calls import checked_calls
from cohortdb.display import Table, counted
from cohortdb.errors import FitError, UsageError, check_choice
from cohortdb.figures.parts import Section, results_section
from cohortdb.fitting.analysis import Analysis, Caution, Page, Request, Role
from cohortdb.fitting.keys import Source, source_of
from cohortdb.fitting.recorder import Recorder

_POOR_DEVIANCE_RATIO = 2


@checked_calls
class Growth(Analysis[GrowthOptions, GrowthDetails]):
    """The growth model fitted to one cohort."""

    kind = "growth"
    version = "2"
    options_model = GrowthOptions
    details_model = GrowthDetails
    role = Role.MODEL

    @classmethod
    def fit(cls, request: Request[GrowthOptions], recorder: Recorder) -> GrowthDetails:
        name = request.cohort.name
        if source_of(request.cohort) is not Source.REGISTRY:
            raise UsageError(
                f"The growth model is fitted to registry cases of one age, and {name} is a contour cohort."
            )
        try:
            return fit_growth(request, recorder)
        except FitError as error:
            raise FitError(f"The growth model could not be fitted to {name}: {str(error).removesuffix('.')}.") from None

    @property
    def r(self) -> stats.Estimate:
        """The growth rate of dV/dt = r V^α."""
        return self.require(EXACT, "r")

    @property
    def v_c(self) -> stats.Estimate:
        """The detection volume in cm³."""
        return self.require(EXACT, "v_c")

    @property
    def fits_poorly(self) -> bool:
        """Whether the model misses the diameters by much more than chance would."""
        deviance = self.run.value(EXACT, "deviance") or 0
        return deviance > _POOR_DEVIANCE_RATIO * (self.run.value(EXACT, "degrees_of_freedom") or 1)

    def tumours(self, method: str = "likelihood") -> pd.DataFrame:
        """Simulate the tumours that are found, at the values of the `likelihood` or the `monte_carlo` fit."""
        check_choice("method", method, [EXACT.method, SIMULATED.method])
        key = EXACT.replace(method=method)
        r = self.require(key, "r").value or 0
        v_c_cm3 = self.require(key, "v_c").value or 0
        latency_y = self.require(key, "latency").value or 0
        model = self.details.model
        draws = stats.Draws.seeded(model, self.options.tumours, self.options.seed)
        tumours = pd.DataFrame(draws.tumours(r, v_c_cm3, latency_y))
        tumours["minor_diameter_cm"] = stats.VolumeLaw(tumours["m"]).minor_diameter_cm(tumours["max_diameter_cm"])
        tumours["induction_age_y"] = model.age_y - tumours["growth_time_y"]
        return tumours

    @property
    def findings(self) -> list[str]:
        return [findings.finding(self)]

    @property
    def cautions(self) -> list[Caution]:
        return [Caution(text) for text in findings.cautions(self)]

    def opening(self) -> str:
        n_fitted = self.run.fitted[EXACT].n
        return f"Cohort {self.cohort.name}: {counted(n_fitted, 'tumour')} fitted. Brackets show 95% intervals."

    def tables(self) -> Iterable[Table]:
        return [tables.fits(self), tables.sensitivity(self), tables.by_age(self)]

    def sections(self, page: Page) -> Iterable[Section]:
        return results_section(
            "Growth",
            "In this model, a tumour arises from one cell and grows by a power law. A larger tumour is more likely "
            "to be detected.",
            figures=[figures.diameters(self, page), figures.volumes(self), figures.by_age(self)],
            tables=[tables.fits(self)],
            folded_tables=[tables.sensitivity(self)],
            notes=[*self.cautions, *self.failures()],
        )

    @classmethod
    def methods(cls, results: Sequence[Self]) -> Iterable[str]:
        for growth in results:
            yield findings.method(growth)
            yield from growth.details.assumptions
