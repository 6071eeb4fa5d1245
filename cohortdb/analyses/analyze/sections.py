"""The size analysis in one cohort's chapter of a report."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cohortdb.analyses.analyze import findings, keys, overview, own_sizes, tables, tumour_figures
from cohortdb.analyses.analyze.distribution_figures import histogram_figure, quantile_figure
from cohortdb.cohorts.rule import Unit
from cohortdb.figures.parts import Section, results_section
from cohortdb.fitting.analysis import Page
from cohortdb.fitting.keys import Key, Quantity, Source
from cohortdb.literature import PAPER

if TYPE_CHECKING:
    from cohortdb.analyses.analyze import Sizes


@dataclass(frozen=True)
class _Tumour:
    """What the page needs to find a tumour's drawing."""

    pseudonym: str
    contour: str


def of_own_sizes(sizes: "Sizes") -> list[Section]:
    """Give the section with the members' own sizes."""
    return results_section(
        "The members' sizes in full",
        "These values use no fitted distribution. Brackets show 95% intervals, where they are reliable.",
        tables=[own_sizes.table(own_sizes.summaries(sizes))],
        is_folded=True,
    )


def of_registry(sizes: "Sizes", page: Page) -> Iterator[Section]:
    """Give the sections of a registry cohort."""
    run = sizes.run
    diameter = keys.diameter(Source.REGISTRY)
    doubts = findings.doubts_about(run, diameter)
    if page.is_alone:  # otherwise it stands in the overview, beside the other registries
        yield from overview.registry_sizes([(sizes, page.disclosure)])
    yield from results_section(
        "Diameters",
        "The likelihood treats each recorded size as an interval, and allows for the cohort's size limits.",
        figures=[quantile_figure(run, diameter, page.disclosure)],
        folded_tables=[tables.weibull(run, Quantity.DIAMETER), tables.models(run, Quantity.DIAMETER)],
        notes=[*doubts, *sizes.failures()],
        findings=list(findings.of_weibull(sizes)),
    )
    yield from results_section(
        "Volumes",
        f"These volumes are derived from the Weibull distribution of the diameters and the exponent m, as in {PAPER}",
        tables=[tables.weibull(run, Quantity.VOLUME), tables.other_volume_models(run)],
        notes=["The doubt about the fit of the diameters applies to these volumes too."] if doubts else [],
        is_folded=True,
    )


def of_tumours(sizes: "Sizes", page: Page) -> Iterator[Section]:
    """Give the sections of a cohort of measured tumours."""
    yield from _distribution(sizes, page, Quantity.DIAMETER)
    yield from _distribution(sizes, page, Quantity.VOLUME)
    if sizes.cohort.unit is Unit.TOTAL:
        return
    yield from results_section(
        "From diameter to volume",
        "If the prefactor κ is fitted, m is the log-log slope. It is 3 if tumours keep their shape as they grow, and "
        f"lower if large ones are more elongated. {PAPER} fix κ at 1, so their m also reflects how much tumours "
        "differ from spheres.",
        figures=[
            tumour_figures.volume_law_figure(sizes, Quantity.VOLUME_LAW, sizes.source),
            tumour_figures.volume_law_figure(sizes, Quantity.VOLUME_LAW, Source.ELLIPSOID),
            tumour_figures.volume_law_figure(sizes, Quantity.MINOR_AXES, Source.ELLIPSOID),
        ],
        folded_tables=[tables.volume_law(sizes.run)],
        findings=list(findings.of_volume_law(sizes)),
        notes=[str(failure) for failure in sizes.run.failures if failure.key == keys.volume_law(sizes.source)],
    )
    if sizes.source is Source.TABLE:
        yield from results_section(
            "Agreement",
            figures=[tumour_figures.reference_figure(sizes)],
            tables=[tables.agreement(sizes.details)],
            is_folded=True,
        )
        return
    yield from results_section(
        "Agreement",
        "Each ellipsoid is a least-squares fit to the contour points. Its mismatch is the relative difference "
        "between its volume and the contour's.",
        figures=[
            tumour_figures.ellipsoid_figure(sizes.cohort, Quantity.VOLUME),
            tumour_figures.ellipsoid_figure(sizes.cohort, Quantity.DIAMETER),
            tumour_figures.reference_figure(sizes),
        ],
        tables=[tables.agreement(sizes.details)],
        model=_typical_tumour(page),
        is_folded=True,
    )
    yield from results_section(
        "Mismatch filter",
        "The fits are repeated with other mismatch limits, with 95% intervals. If the values stay the same, the "
        "limit does not matter.",
        figures=[
            tumour_figures.mismatch_limit_figure(sizes, "k", "Shape k"),
            tumour_figures.mismatch_limit_figure(sizes, "lambda", "Scale λ (cm)"),
            tumour_figures.mismatch_limit_figure(sizes, "m", "Exponent m"),
        ],
        tables=[tables.mismatch_limits(sizes.run)],
        is_narrow=True,
        is_folded=True,
    )


def _distribution(sizes: "Sizes", page: Page, quantity: Quantity) -> list[Section]:
    run = sizes.run
    sources = keys.tumour_sources(sizes.cohort)
    histograms = [histogram_figure(run, Key(quantity, source), page.disclosure) for source in sources]
    fit_tables = [tables.weibull(run, quantity), tables.models(run, quantity)]
    if quantity is Quantity.VOLUME:
        fit_tables.append(tables.other_volume_models(run))
    lead = "Error bars show two standard errors."
    if sizes.details.shares_patients:
        lead = "The bins have no error bars, because some patients have several lesions."
    if sizes.cohort.unit is Unit.TOTAL:
        lead = f"Each {quantity} is the sum over a patient's lesions. {lead}"
    quoted = findings.quoted_weibull(sizes)
    sentences = []
    doubts = []
    if quoted.quantity == quantity:
        sentences = list(findings.of_weibull(sizes))
        doubts = findings.doubts_about(run, quoted)
    return results_section(
        f"{quantity.capitalize()}s",
        f"{lead} The curves allow for the cohort's size limits.",
        figures=[*histograms, quantile_figure(run, Key(quantity, sizes.source), page.disclosure)],
        folded_tables=fit_tables,
        notes=doubts,
        folded_notes=[str(failure) for failure in run.failures if failure.key.quantity == quantity],
        findings=sentences,
    )


def _typical_tumour(page: Page) -> _Tumour | None:
    """Find the member with the median mismatch, among those that can be drawn."""
    members = page.cohort.members.dropna(subset="ellipsoid_mismatch").sort_values("ellipsoid_mismatch")
    drawn = members[members["contour_hash"].isin(list(page.drawn_contours))]
    if drawn.empty:
        return None
    row = drawn.iloc[len(drawn) // 2]
    return _Tumour(row["pseudonym"], row["contour_hash"])
