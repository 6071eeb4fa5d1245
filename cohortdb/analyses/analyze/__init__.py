"""Run, store and print every size analysis that applies.

Example: cohortdb analyze nsclc --m-from paper
"""

# "The paper" and its equation numbers are those of Radonic et al., arXiv:2303.10791.
# Its Eq. 6 is the volume law, V = (π/6) d^m, with d in cm and V in cm³.

from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np

from cohortdb import stats
from cohortdb.analyses.analyze import findings, keys, methods, overview, sections, tables
from cohortdb.analyses.analyze.details import Law, SizeDetails
from cohortdb.analyses.analyze.options import SizeOptions, volume_laws
from cohortdb.analyses.analyze.pairs import patients_of
from cohortdb.analyses.analyze.registry_fits import fit_registry
from cohortdb.analyses.analyze.tumour_fits import fit_tumours
from cohortdb.calls import checked_calls
from cohortdb.cohorts.rule import Unit
from cohortdb.display import Table
from cohortdb.errors import NotFoundError
from cohortdb.figures.parts import Headline, Section
from cohortdb.fitting.analysis import Analysis, Caution, Page, Request
from cohortdb.fitting.keys import POWER_LAW, Key, Method, Quantity, Source, source_of
from cohortdb.fitting.recorder import FEWEST_TO_FIT, Recorder
from cohortdb.stats import Real


@checked_calls
class Sizes(Analysis[SizeOptions, SizeDetails]):
    """The size distributions of one cohort, and the law between diameter and volume."""

    kind = "sizes"
    version = f"1 ({', '.join(stats.FAMILIES)})"
    options_model = SizeOptions
    details_model = SizeDetails
    is_always_run = True

    @classmethod
    def fit(cls, request: Request[SizeOptions], recorder: Recorder) -> SizeDetails:
        cohort = request.cohort
        laws = volume_laws(request)
        if cohort.unit is Unit.TOTAL:
            laws = {}  # a volume law does not hold for sums
        details = SizeDetails(
            laws={diameter: Law(m=float(law.m), sigma=float(law.sigma)) for diameter, law in laws.items()},
            lost_m_from=request.lost_inputs.get("m_from"),
        )
        if cohort.n_members < FEWEST_TO_FIT:
            return details
        if source_of(cohort) is Source.REGISTRY:
            details.share_below_mu = fit_registry(recorder, cohort, laws)
            return details
        patients = patients_of(cohort)
        details.largest_design_effect = patients.largest_design_effect
        if patients.n_patients >= stats.FEWEST_PATIENTS:
            details.agreement = fit_tumours(recorder, cohort, laws, request.options.seed)
        return details

    @property
    def source(self) -> Source:
        """Where the cohort's own sizes come from: contours, tables or a registry."""
        return source_of(self.cohort)

    def estimate(
        self,
        quantity: str,
        parameter: str,
        *,
        source: str | None = None,
        model: str | None = None,
        method: str | None = None,
        variant: str | None = None,
    ) -> stats.Estimate:
        """Give one estimate, by default from the headline fit: `estimate("diameter", "k")`."""
        headline = self._headline_fit(quantity, source)
        key = headline.replace(model=model or headline.model, method=method or headline.method, variant=variant)
        return self.require(key, parameter)

    def volumes(self, model: str = "weibull") -> stats.Distribution:
        """Give a fitted distribution of volumes. A registry's is derived from its diameters, with their scatter."""
        if model not in stats.FAMILIES:
            raise NotFoundError("model", str(model), stats.FAMILIES)
        family = stats.FAMILIES[model]
        values = [self.estimate(Quantity.VOLUME, name, model=model).value for name in family.parameter_names()]
        if self.source is Source.REGISTRY and self.details.given_law:
            return stats.Scattered(family(*values), self.details.given_law.sigma)
        return family(*values)

    def tcp(
        self,
        *,
        n_fractions: Real,
        fraction_gy: Real,
        alpha_per_gy: float,
        beta_per_gy2: float,
        clonogens_per_cm3: float,
        model: str = "weibull",
    ) -> Real:
        """Compute the population's tumour control probability over the fitted volumes. The doses may be arrays."""
        surviving_per_cm3 = stats.surviving_per_cm3(
            clonogens_per_cm3=clonogens_per_cm3,
            n_fractions=np.asarray(n_fractions),
            fraction_gy=np.asarray(fraction_gy),
            alpha_per_gy=alpha_per_gy,
            beta_per_gy2=beta_per_gy2,
        )
        return stats.population_tcp(self.volumes(model), surviving_per_cm3)

    @property
    def findings(self) -> list[str]:
        return list(findings.findings(self))

    @property
    def cautions(self) -> list[Caution]:
        return list(findings.cautions(self))

    def tables(self) -> Iterable[Table]:
        for quantity in (Quantity.DIAMETER, Quantity.VOLUME):
            yield tables.weibull(self.run, quantity)
            yield tables.models(self.run, quantity)
        yield tables.other_volume_models(self.run)
        yield tables.volume_law(self.run)
        yield tables.agreement(self.details)
        yield tables.mismatch_limits(self.run)

    def headlines(self) -> Iterable[Headline]:
        return sections.headlines(self)

    def sections(self, page: Page) -> Iterable[Section]:
        if self.source is Source.REGISTRY:
            return sections.of_registry(self, page)
        return sections.of_tumours(self, page)

    @classmethod
    def overview(cls, pages: Sequence[Page]) -> Iterable[Section]:
        return overview.sections([(page.result(cls), page.disclosure) for page in pages])

    @classmethod
    def methods(cls, results: Sequence[Self]) -> Iterable[str]:
        return methods.sentences(results)

    def next_step(self) -> str:
        if not self.run.fitted:
            return f"`cohortdb cohort show {self.cohort.name}` shows where the others were left out."
        if self.source is Source.REGISTRY and not self.details.laws:
            return f"{super().next_step()}, or add --m-from CONTOUR_COHORT to turn these diameters into volumes."
        return super().next_step()

    def _headline_fit(self, quantity: str, source: str | None) -> Key:
        """Name the fit of a quantity that is quoted by default."""
        if quantity == Quantity.MINOR_AXES:
            return Key(quantity, source or Source.ELLIPSOID, POWER_LAW, Method.LOG)
        source = source or self.source
        if quantity == Quantity.VOLUME_LAW:
            return keys.volume_law(source)
        if quantity == Quantity.VOLUME and source == Source.REGISTRY:
            return keys.derived_volume(source)
        return Key(quantity, source)
