"""Give the members' median, quartiles and mean, and fit size distributions.

Example: cohortdb analyze nsclc --m-from paper
"""

# "The paper" and its equation numbers are those of Radonic et al., arXiv:2303.10791.
# Its Eq. 6 is the diameter-volume relation (the volume law, in the code), V = (π/6) d^m, with d in cm and V in cm³.

from collections.abc import Iterable, Sequence
from typing import Self, overload

import numpy as np

from cohortdb import stats
from cohortdb.analyses.analyze import findings, keys, lending, limits, methods, overview, own_sizes, sections, tables
from cohortdb.analyses.analyze.details import Law, SizeDetails
from cohortdb.analyses.analyze.options import SizeOptions, volume_laws
from cohortdb.analyses.analyze.pairs import patients_of
from cohortdb.analyses.analyze.registry_fits import fit_registry
from cohortdb.analyses.analyze.tumour_fits import fit_tumours
from cohortdb.calls import checked_calls
from cohortdb.cohorts.rule import Unit
from cohortdb.display import Table
from cohortdb.errors import BadValueError, CohortDBError, NotFoundError
from cohortdb.figures.parts import Headline, Section
from cohortdb.fitting.analysis import Analysis, Caution, Page, Request, Role
from cohortdb.fitting.keys import EMPIRICAL, POWER_LAW, Key, Method, Quantity, Source, source_of
from cohortdb.fitting.observed import UNKNOWN_SHARE
from cohortdb.fitting.recorder import FEWEST_TO_FIT, Recorder
from cohortdb.stats import Estimate, Real


@checked_calls
class Sizes(Analysis[SizeOptions, SizeDetails]):
    """The size distributions of one cohort, and the diameter-volume relation."""

    kind = "sizes"
    version = f"2 ({', '.join(stats.FAMILIES)})"
    options_model = SizeOptions
    details_model = SizeDetails
    is_always_run = True
    role = Role.MODEL

    @classmethod
    def fit(cls, request: Request[SizeOptions], recorder: Recorder) -> SizeDetails:
        cohort = request.cohort
        laws = volume_laws(request)
        details = SizeDetails(laws={}, lost_m_from=request.lost_inputs.get("m_from"))
        if cohort.unit is Unit.TOTAL:
            laws = {}  # a volume law does not hold for sums
        else:
            details.laws = {diameter: Law.of(law) for diameter, law in laws.items()}
            details.loan = lending.checked_loan(request)
            details.members_law = lending.law_for_members(request)
        own_sizes.record(recorder, request, details.members_law)
        if cohort.n_members < FEWEST_TO_FIT:
            return details
        if source_of(cohort) is Source.REGISTRY:
            fit_registry(recorder, cohort, laws)
        else:
            patients = patients_of(cohort)
            details.largest_design_effect = patients.largest_design_effect
            if patients.n_patients >= stats.FEWEST_PATIENTS:
                details.agreement = fit_tumours(recorder, cohort, laws, request.options.seed)
        details.doubtful_shares = limits.check_fits(recorder, cohort, details.largest_design_effect)
        return details

    @classmethod
    def columns(cls, options: SizeOptions) -> Sequence[str]:
        return ()

    @property
    def has_fits(self) -> bool:
        """Whether anything was fitted. The members' own sizes need no fit."""
        return any(key.model != EMPIRICAL for key in self.run.fitted)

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
        """Give one estimate: `estimate("diameter", "k")`.

        A mean or a quartile is by default the members' own. Any other is by default the Weibull's, by likelihood.
        """
        is_of_members = parameter in (*own_sizes.PARAMETERS, UNKNOWN_SHARE)
        names_no_fit = not (model or method or variant) and source in (None, self.source)
        if model == EMPIRICAL or (is_of_members and names_no_fit):
            default = self._own_sizes_key(quantity)
        else:
            default = self._main_fit(quantity, source)
        key = default.replace(model=model or default.model, method=method or default.method, variant=variant)
        limits.refuse_if_withheld(self, key)
        return self.require(key, parameter)

    @overload
    def volumes(self) -> stats.ModelFreeVolumes: ...

    @overload
    def volumes(self, model: str) -> stats.Distribution: ...

    def volumes(self, model: str = EMPIRICAL) -> stats.Distribution:
        """Give the distribution of the members' own volumes, or a fitted one such as `model="weibull"`.

        A registry's volumes are derived from its diameters, with their scatter.
        """
        if model == EMPIRICAL:
            return self._own_volumes()
        if model not in stats.FAMILIES:
            raise NotFoundError("model", str(model), [EMPIRICAL, *stats.FAMILIES])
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
        model: str = EMPIRICAL,
    ) -> Real:
        """Average the tumour control probability over the members, or over a fitted model. The doses may be arrays."""
        surviving_per_cm3 = stats.surviving_per_cm3(
            clonogens_per_cm3=clonogens_per_cm3,
            n_fractions=np.asarray(n_fractions),
            fraction_gy=np.asarray(fraction_gy),
            alpha_per_gy=alpha_per_gy,
            beta_per_gy2=beta_per_gy2,
        )
        if model != EMPIRICAL:
            return stats.population_tcp(self.volumes(model), surviving_per_cm3)
        volumes = self._own_volumes()
        controls = [volumes.tcp_estimate(q) for q in np.ravel(surviving_per_cm3)]
        if any(control.value is None for control in controls):
            raise CohortDBError(
                f'Some sizes of cohort {self.cohort.name} are known only as "at least", so only bounds of its tumour '
                'control probability are known. Use `tcp_estimate` for the bounds, or model="weibull" to extrapolate.'
            )
        return np.reshape([control.value for control in controls], np.shape(surviving_per_cm3))[()]

    def tcp_estimate(
        self,
        *,
        n_fractions: float,
        fraction_gy: float,
        alpha_per_gy: float,
        beta_per_gy2: float,
        clonogens_per_cm3: float,
    ) -> Estimate:
        """Give the members' tumour control probability at one dose, with its 95% interval."""
        surviving_per_cm3 = stats.surviving_per_cm3(
            clonogens_per_cm3=clonogens_per_cm3,
            n_fractions=n_fractions,
            fraction_gy=fraction_gy,
            alpha_per_gy=alpha_per_gy,
            beta_per_gy2=beta_per_gy2,
        )
        if np.ndim(surviving_per_cm3):
            raise BadValueError("`tcp_estimate` takes one dose. Call it for each dose, or use `tcp` for an array.")
        return self._own_volumes().tcp_estimate(float(surviving_per_cm3))

    @property
    def findings(self) -> list[str]:
        return list(findings.findings(self))

    @property
    def cautions(self) -> list[Caution]:
        return list(findings.cautions(self))

    @property
    def answers(self) -> list[str]:
        in_headlines = [summary.sentence() for summary in own_sizes.in_headlines(self)]
        return [text for text in findings.of_members(self) if text not in in_headlines]

    @property
    def cohort_cautions(self) -> list[Caution]:
        beside_the_fit = findings.doubts_about(self.run, findings.quoted_weibull(self))
        return [caution for caution in self.cautions if caution not in beside_the_fit]

    def opening(self) -> str:
        return super().opening().replace("intervals.", "intervals, where they are reliable.")

    def main_tables(self) -> Iterable[Table]:
        if own_sizes.summaries(self):
            return []  # the findings quote them
        return [own_sizes.table(own_sizes.summaries(self, even_of_few=True))]

    def tables(self) -> Iterable[Table]:
        yield own_sizes.table(own_sizes.summaries(self, even_of_few=True))
        for quantity in (Quantity.DIAMETER, Quantity.VOLUME):
            yield tables.weibull(self.run, quantity)
            yield tables.models(self.run, quantity)
        yield tables.other_volume_models(self.run)
        yield tables.volume_law(self.run)
        yield tables.agreement(self.details)
        yield tables.mismatch_limits(self.run)

    def headlines(self) -> Iterable[Headline]:
        return own_sizes.headlines(self)

    def sections(self, page: Page) -> Iterable[Section]:
        if self.source is Source.REGISTRY:
            yield from sections.of_registry(self, page)
        else:
            yield from sections.of_tumours(self, page)
        yield from sections.of_own_sizes(self)

    @classmethod
    def overview(cls, pages: Sequence[Page]) -> Iterable[Section]:
        return overview.sections([(page.result(cls), page.disclosure) for page in pages])

    @classmethod
    def methods(cls, results: Sequence[Self]) -> Iterable[str]:
        return methods.sentences(results)

    def next_step(self) -> str:
        if not self.has_fits:
            return f"`cohortdb cohort show {self.cohort.name}` shows where the others were left out."
        if self.source is Source.REGISTRY and not self.details.laws:
            return f"{super().next_step()}, or add --m-from CONTOUR_COHORT to turn these diameters into volumes."
        return super().next_step()

    def _own_sizes_key(self, quantity: str) -> Key:
        """Name the members' own sizes. Their volumes are the measured ones, or else those that a law gives."""
        key = keys.observed(quantity, self.source)
        if quantity == Quantity.VOLUME and key not in self.run.fitted:
            return keys.members_volumes(self.source)
        return key

    def _own_volumes(self) -> stats.ModelFreeVolumes:
        if keys.observed(Quantity.VOLUME, self.source) in self.run.fitted:
            measured = self.cohort.members.dropna(subset="volume_cm3")
            patients = measured["pseudonym"].to_numpy()
            return stats.ModelFreeVolumes.measured(measured["volume_cm3"].to_numpy(float), patients)
        law = self.details.members_law
        derived = lending.derived_volumes(self.cohort, law.volume_law) if law else None
        if derived is None:
            raise CohortDBError(
                f"Cohort {self.cohort.name} has no volumes. If it has diameters, analyze it with `m_from` or `m`."
            )
        return derived

    def _main_fit(self, quantity: str, source: str | None) -> Key:
        """Name the fit of a quantity that is quoted by default."""
        if quantity == Quantity.MINOR_AXES:
            return Key(quantity, source or Source.ELLIPSOID, POWER_LAW, Method.LOG)
        source = source or self.source
        if quantity == Quantity.VOLUME_LAW:
            return keys.volume_law(source)
        if quantity == Quantity.VOLUME and source == Source.REGISTRY:
            return keys.derived_volume(source)
        return Key(quantity, source)
