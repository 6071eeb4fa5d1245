"""The methods paragraph of the size fits."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from cohortdb import stats
from cohortdb.cohorts.criteria import VolumeLimits
from cohortdb.cohorts.rule import Unit
from cohortdb.fitting.keys import Key, Method, Quantity

if TYPE_CHECKING:
    from cohortdb.analyses.analyze import Sizes


def sentences(results: Sequence["Sizes"]) -> Iterator[str]:
    """Describe only the fits that these results hold."""
    fitted = [sizes for sizes in results if sizes.run.fitted]
    if not fitted:
        return
    keys: set[Key] = set()
    parameters: set[str] = set()
    for sizes in fitted:
        keys.update(sizes.run.fitted)
        parameters.update(row.parameter for row in sizes.run.parameters)
    labels = [family.label for family in stats.families_for_diameters()]
    yield (
        f"{', '.join(labels[:-1])} and {labels[-1]} laws were fitted by maximum likelihood, truncated at any size "
        "limits, and compared by AIC. Intervals are 95%, from the inverse Hessian in log parameters. "
        "The least-squares histogram fit of Radonic et al. (arXiv:2303.10791) is given beside them."
    )
    yield from _units(fitted)
    if "p_value" in parameters:
        yield (
            "Goodness of fit is the Anderson-Darling test, "
            "with its null distribution computed for estimated parameters."
        )
    if any(key.quantity == Quantity.VOLUME_LAW for key in keys):
        yield "The exponent m of V = (π/6) μ^(3−m) d^m, with μ = 1 cm, was fitted in log space."
    limited = [sizes.cohort.name for sizes in fitted if _has_volume_limit(sizes)]
    if limited:
        yield (
            f"In {' and '.join(limited)}, diameters and volumes were fitted jointly, "
            "conditional on the volume limit, with profile intervals."
        )
    if any(key.method == Method.DERIVED for key in keys):
        yield (
            "Derived volumes follow λ_V = (π/6) λ^m and k_V = k/m; "
            "their mean and median include any scatter about the volume law."
        )
    for sizes in results:
        if sizes.details.given_law:
            origin = f"from cohort {sizes.options.m_from}" if sizes.options.m_from else "as given"
            yield f"For {sizes.cohort.name}, m was {sizes.details.given_law.m:.3g}, {origin}."


def _units(fitted: Sequence["Sizes"]) -> Iterator[str]:
    shared = [sizes.cohort.name for sizes in fitted if sizes.details.shares_patients]
    if shared:
        yield (
            f"In {' and '.join(shared)}, lesions share patients. Intervals there come instead from a one-step "
            "jackknife over patients, with Student's t, and goodness of fit was not tested."
        )
    summed = [sizes.cohort.name for sizes in fitted if sizes.cohort.unit is Unit.TOTAL]
    if summed:
        yield f"In {' and '.join(summed)}, the fitted sizes are each patient's sums of diameters and of volumes."


def _has_volume_limit(sizes: "Sizes") -> bool:
    limits = sizes.cohort.definition[VolumeLimits]
    has_diameters = Key(Quantity.DIAMETER, sizes.source) in sizes.run.fitted
    return has_diameters and bool(limits.min_volume or limits.max_volume)
