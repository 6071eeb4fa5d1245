"""Setting up the growth model from a cohort and the options, with a sentence for each default that it rests on."""

import numpy as np

from cohortdb import stats
from cohortdb.analyses.growth.options import GrowthOptions
from cohortdb.cancers import CANCERS, real_sites
from cohortdb.cohorts.cohort import Cohort
from cohortdb.cohorts.criteria import Cancer, Site
from cohortdb.errors import CohortDBError, UsageError
from cohortdb.spelling import spelt
from cohortdb.stats import DEFAULT_INCIDENCE, M_RANGE, GrowthModel, Incidence

WIDEST_AGE_SPAN_Y = 5
_PAPERS_CANCER = "nsclc"


def growth_model(cohort: Cohort, options: GrowthOptions, law: stats.VolumeLaw | None) -> GrowthModel:
    """Make the model to fit, or say which option it still needs."""
    cancer = _cancer(cohort)
    incidence = _incidence(cancer, options)
    m = _m(cancer, law)
    return GrowthModel(
        age_y=_age_y(cohort, options.age),
        m=m,
        alpha=options.alpha,
        incidence=incidence,
        lag_y=options.lag,
        v0_cm3=options.v0,
    )


def assumptions(cohort: Cohort, options: GrowthOptions, law: stats.VolumeLaw | None) -> list[str]:
    """Say which of the model's values are defaults."""
    sentences = []
    if not (options.b and options.c):
        sentences.append(
            "The default incidence parameters b and c are cohortdb's own fit to SEER counts. They are not the values "
            "of Shuryak et al."
        )
        if not cohort.definition[Cancer].cancer and _cancer(cohort) == _PAPERS_CANCER:
            sentences.append("The cohort names no cancer, so the values for lung cancer were used.")
    if law is None:
        sentences.append(
            f"m is {GrowthModel.m}, from the value published for NSCLC. Use --m or --m-from for another value."
        )
    return sentences


def _cancer(cohort: Cohort) -> str:
    """Name the cancer whose defaults apply. If neither the cohort nor its cases name one, it is NSCLC."""
    named = cohort.definition[Cancer].cancer
    if named:
        return named
    site = cohort.definition[Site]
    sites = site.codes & real_sites()
    if sites - CANCERS[_PAPERS_CANCER].sites:
        return f"site {' or '.join(site.site)}"
    of_cases = sorted(set(cohort.members["cancer"].dropna()))
    if sites or not of_cases:
        return _PAPERS_CANCER
    if len(of_cases) > 1:
        return "several cancers"
    return str(of_cases[0])


def _incidence(cancer: str, options: GrowthOptions) -> Incidence:
    if options.b and options.c:
        return Incidence(options.b, options.c)
    if cancer not in DEFAULT_INCIDENCE:
        raise UsageError(
            f"There is no default incidence curve for {cancer}. Give its parameters with {spelt('b')} and {spelt('c')}."
        )
    default = DEFAULT_INCIDENCE[cancer]
    return Incidence(options.b or default.b, options.c or default.c)


def _m(cancer: str, law: stats.VolumeLaw | None) -> float:
    if law is None:
        if cancer != _PAPERS_CANCER:
            raise UsageError(
                f"There is no published m for {cancer}. "
                f"Give one with {spelt('m')}, or a contour cohort with {spelt('m_from')}."
            )
        return GrowthModel.m
    lowest, highest = M_RANGE
    if not lowest <= law.m <= highest:
        raise UsageError(f"The growth model needs an m from {lowest:g} to {highest:g}, and this one is {law.m:.3g}.")
    return float(law.m)


def _age_y(cohort: Cohort, given_y: float | None) -> float:
    """Give the one age that the model describes: the one given, or else the middle of the cohort's ages."""
    of_known_age = cohort.members.dropna(subset="age_low")
    if given_y is None and len(of_known_age) < len(cohort.members):
        raise UsageError(f"Cohort {cohort.name} has cases of unknown age. Give their age with {spelt('age')}.")
    if of_known_age.empty:
        return given_y or GrowthModel.age_y
    youngest_y = of_known_age["age_low"].min()
    oldest_y = of_known_age["age_high"].astype(float).fillna(np.inf).max()
    if oldest_y - youngest_y + 1 > WIDEST_AGE_SPAN_Y:
        ages = f"{youngest_y} and over" if np.isinf(oldest_y) else f"{youngest_y} to {oldest_y:g}"
        raise CohortDBError(
            f"The growth model describes one age, and cohort {cohort.name} includes ages {ages}. Define a cohort of at "
            f"most {WIDEST_AGE_SPAN_Y} years, with {spelt('age', 70)} or {spelt('age', '68-72')}."
        )
    if given_y is None:
        return float(youngest_y + oldest_y) / 2
    if not youngest_y <= given_y <= oldest_y:
        raise UsageError(f"{spelt('age')} {given_y:g} is outside the cohort's own ages, {youngest_y} to {oldest_y:g}.")
    return given_y
