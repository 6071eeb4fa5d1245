"""The methods paragraph of the size fits."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from cohortdb import stats
from cohortdb.analyses.analyze.keys import HEAPING_PARAMETERS, Variant
from cohortdb.analyses.analyze.tumour_fits import FEWEST_WITHOUT_BIAS
from cohortdb.cohorts.criteria import VolumeLimits
from cohortdb.cohorts.rule import Unit
from cohortdb.display import joined
from cohortdb.fitting.keys import EMPIRICAL, Key, Method, Quantity, Source
from cohortdb.literature import Work

if TYPE_CHECKING:
    from cohortdb.analyses.analyze import Sizes


def sentences(results: Sequence["Sizes"]) -> Iterator[str]:
    """Describe only the fits that these results hold."""
    yield from _own_sizes(results)
    fitted = [sizes for sizes in results if sizes.has_fits]
    if not fitted:
        return
    keys: set[Key] = set()
    parameters: set[str] = set()
    for sizes in fitted:
        keys.update(sizes.run.fitted)
        parameters.update(row.parameter for row in sizes.run.parameters)
    labels = [family.label for family in stats.families_for_diameters()]
    yield (
        f"{', '.join(labels[:-1])} and {labels[-1]} distributions were fitted by maximum likelihood, truncated at any "
        f"size limits, and compared by AIC {Work.AKAIKE}. The 95% confidence intervals come from the inverse Hessian "
        f"in log parameters. The least-squares histogram fit of Radonic et al. {Work.RADONIC} is also given; its "
        "intervals have a coverage of about 85%."
    )
    yield from _corrections(keys, parameters)
    yield from _contradictions(fitted)
    yield from _units(fitted)
    if "p_value" in parameters:
        yield (
            f"Goodness of fit was assessed by the Anderson-Darling test {Work.ANDERSON_DARLING}, with its null "
            "distribution computed for estimated parameters."
        )
    if any(key.quantity == Quantity.VOLUME_LAW for key in keys):
        yield "The exponent m of V = (π/6) μ^(3−m) d^m, with μ = 1 cm, was fitted in log space."
    if any(sizes.details.agreement for sizes in fitted):
        yield f"Two measurements of the same tumours were compared by their limits of agreement {Work.BLAND_ALTMAN}."
    limited = [sizes.cohort.title for sizes in fitted if _has_volume_limit(sizes)]
    if limited:
        yield (
            f"In {joined(limited)}, diameters and volumes were fitted jointly, "
            "conditional on the volume limit, with profile intervals."
        )
    if any(key.method == Method.DERIVED and key.model != EMPIRICAL for key in keys):
        yield (
            "The Weibull distribution of derived volumes has λ_V = (π/6) λ^m and k_V = k/m; its mean and median "
            "include any scatter about the diameter-volume relation."
        )
    for sizes in results:
        if sizes.details.given_law:
            origin = f"from cohort {sizes.options.m_from}" if sizes.options.m_from else "as given"
            yield f"For {sizes.cohort.title}, the exponent m was {sizes.details.given_law.m:.3g}, {origin}."


def _own_sizes(results: Sequence["Sizes"]) -> Iterator[str]:
    sources = {sizes.source for sizes in results if sizes.run.fitted}
    if sources:
        yield (
            "Medians, quartiles and means were computed from the members' sizes, with no fitted distribution. "
            f"Intervals of means allow for skewness {Work.HALL}."
        )
    if sources - {Source.REGISTRY}:
        yield "Intervals for quartiles of measured sizes come from interpolated order statistics."
    if Source.REGISTRY in sources:
        yield (
            f"Registry sizes were spread evenly over their bins, by Turnbull's estimate {Work.TURNBULL} where bins "
            "overlap. Because many sizes are rounded to 5 mm, medians and quartiles were interpolated between the "
            "cumulative shares at 7.5, 12.5, 17.5 mm and so on."
        )
    for sizes in results:
        law = sizes.details.members_law
        if law and sizes.details.loan:
            diameter = "in-plane diameters" if sizes.details.loan.is_from_outlines else "diameters"
            yield (
                f"Volumes of {sizes.cohort.title} were derived from the members' diameters by V = κ (π/6) d^m "
                f"exp(σZ), fitted to the {diameter} of cohort {sizes.options.m_from} (m = {law.m:.3g}, κ = "
                f"{law.kappa:.3g}, σ = {law.sigma:.2f}). Their intervals include the uncertainty of that relation."
            )


def _corrections(keys: set[Key], parameters: set[str]) -> Iterator[str]:
    variants = {key.variant for key in keys}
    if parameters & set(HEAPING_PARAMETERS.values()):
        yield "Registry sizes in single millimetres were modelled as rounded to 1, 5 or 10 mm, with fitted weights."
    if Variant.BIAS_CORRECTED in variants:
        yield (
            f"For fewer than {FEWEST_WITHOUT_BIAS} independent tumours with no size limit, the quoted k was multiplied "
            "by (N − 2)/(N − 0.68) to remove its bias, and the intervals use Student's t."
        )


def _units(fitted: Sequence["Sizes"]) -> Iterator[str]:
    shared = [sizes.cohort.title for sizes in fitted if sizes.details.shares_patients]
    if shared:
        yield (
            f"In {joined(shared)}, some patients have several lesions. Intervals there come instead from a one-step "
            "jackknife over patients, with Student's t, and goodness of fit was not tested."
        )
    summed = [sizes.cohort.title for sizes in fitted if sizes.cohort.unit is Unit.TOTAL]
    if summed:
        yield f"In {joined(summed)}, the fitted sizes are each patient's sums of diameters and of volumes."


def _contradictions(fitted: Sequence["Sizes"]) -> Iterator[str]:
    for sizes in fitted:
        keys = [key for key in sizes.run.fitted if key.variant == Variant.MEMBERS_ONLY]
        if keys:
            laws = joined(list(dict.fromkeys(stats.FAMILIES[key.model].label for key in keys)))
            yield (
                f"In {sizes.cohort.title}, the tumours outside the size limits contradicted some fits ({laws}), which "
                "therefore describe the members only."
            )


def _has_volume_limit(sizes: "Sizes") -> bool:
    limits = sizes.cohort.definition[VolumeLimits]
    has_diameters = Key(Quantity.DIAMETER, sizes.source) in sizes.run.fitted
    return has_diameters and bool(limits.min_volume or limits.max_volume)
