"""The size fits of several cohorts side by side, with the paper's Tables 1 to 3."""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from cohortdb.analyses.analyze import findings, keys, limits, own_sizes
from cohortdb.analyses.analyze.distribution_figures import histogram_figure
from cohortdb.cancers import CANCERS, LARGEST_PLAUSIBLE_MM
from cohortdb.cohorts.cohort import Cohort
from cohortdb.cohorts.criteria import Cancer, SizeLimits
from cohortdb.cohorts.rule import RuleKey, Unit
from cohortdb.display import Numbers, Table
from cohortdb.figures.disclosure import Disclosure
from cohortdb.figures.parts import Section, results_section
from cohortdb.fitting.keys import Method, Quantity, Source
from cohortdb.literature import PAPER
from cohortdb.stats.estimate import significant

if TYPE_CHECKING:
    from cohortdb.analyses.analyze import Sizes

Shown = Sequence[tuple["Sizes", Disclosure]]
"""Each cohort's fits, with what may be shown of its counts."""

_REGISTRY = keys.diameter(Source.REGISTRY)
_NOT_STATED = "not stated"
_TABLE_3_COLUMNS = {
    "Diameter, k": (keys.diameter, "k"),
    "Diameter, λ (cm)": (keys.diameter, "lambda"),
    "Exponent m": (keys.volume_law, "m"),
    "Volume, k_V": (keys.volume, "k"),
    "Volume, λ_V (cm³)": (keys.volume, "lambda"),
    "Derived k_V": (keys.derived_volume, "k"),
    "Derived λ_V (cm³)": (keys.derived_volume, "lambda"),
}


def sections(shown: Shown) -> Iterator[Section]:
    """Give the sections of a report's overview."""
    yield from results_section("Cohorts side by side", tables=[_own_sizes(shown)])
    fits = [_weibull_table(shown)]
    measured = [sizes for sizes, _ in shown if sizes.source is not Source.REGISTRY and sizes.has_fits]
    if measured:
        fits.append(_contour_table(measured))
    yield from results_section(
        "Models side by side",
        "63% of the tumours have a diameter below the scale λ. A larger shape k means that sizes vary less. The "
        "exponent m gives the volume as (π/6) d^m.",
        tables=fits,
        is_folded=True,
    )
    yield from registry_sizes([(sizes, disclosure) for sizes, disclosure in shown if sizes.source is Source.REGISTRY])


def registry_sizes(shown: Shown) -> list[Section]:
    """Give the section with the registry cohorts' histograms and tables."""
    return results_section(
        "Registry sizes",
        "Largest diameters in 5 mm bins, with error bars of two standard errors. Bins of fewer than five cases are "
        "merged.",
        figures=[histogram_figure(sizes.run, _REGISTRY, disclosure) for sizes, disclosure in shown],
        folded_tables=[_registry_data_table(shown), _registry_fits_table(shown)],
    )


def _own_sizes(shown: Shown) -> Table:
    """Give each cohort one row, so that a whole study fits on the first screen."""
    rows = []
    for sizes, disclosure in shown:
        cohort = sizes.cohort
        summary_of = {summary.key.quantity: summary for summary in own_sizes.in_headlines(sizes)}
        diameter = summary_of.get(Quantity.DIAMETER)
        volume = summary_of.get(Quantity.VOLUME)
        datasets = ", ".join(cohort.definition.datasets)
        medians = [_median_cell(diameter), _median_cell(volume)]
        rows.append([_name_with_unit(cohort), disclosure.members_cell, *medians, _unknown_text(sizes), datasets])
    columns = ["Cohort", "N", "Diameter (cm)", "Volume (cm³)", "Unknown size", "From"]
    return Table(columns, rows, "The members' sizes: median (quartiles)").without_blank_columns()


def _median_cell(summary: own_sizes.Summary | None) -> Numbers | None:
    if summary is None:
        return None
    estimates = summary.fit.estimates
    median = estimates["median"]
    text = str(median) if median.value is None else significant(median.value, 3)
    text += f" ({summary.quartiles_text})"
    remark = ""
    if summary.is_derived:
        remark = "derived"
        text += f", {remark}"
    return Numbers(text, {name: estimates[name].value for name in ("median", "q1", "q3")}, remark)


def _unknown_text(sizes: "Sizes") -> str:
    """Give the share whose size is unknown, for each size if they differ."""
    shares = {summary.noun: summary.unknown_text for summary in own_sizes.summaries(sizes) if summary.unknown_text}
    if len(set(shares.values())) == 1:
        return next(iter(shares.values()))
    return ", ".join(f"{noun} {share}" for noun, share in shares.items())


def _weibull_table(shown: Shown) -> Table:
    rows = []
    for sizes, disclosure in shown:
        diameter = keys.quoted(sizes.run.fitted, keys.diameter(sizes.source))
        counts = [f"{stage.n_left:,}" for stage in disclosure.attrition() if stage.n_left is not None]
        rows.append(
            [
                _name_with_unit(sizes.cohort),
                sizes.run.get(diameter, "k"),
                sizes.run.get(diameter, "lambda"),
                sizes.run.get(keys.volume_law(sizes.source), "m"),
                _better_model_text(sizes),
                " → ".join(dict.fromkeys(counts)),
            ]
        )
    columns = [
        "Cohort",
        "Shape k",
        "Scale λ (cm)",
        "Exponent m",
        "Better than the Weibull",
        "Left after each rule",
    ]
    return Table(columns, rows, "Weibull distributions of the largest diameter").without_blank_columns()


def _contour_table(results: Sequence["Sizes"]) -> Table:
    rows = []
    for sizes in results:
        for source in keys.tumour_sources(sizes.cohort):
            row: list[object] = [f"{_name_with_unit(sizes.cohort)}, {source}s"]
            for key_of, parameter in _TABLE_3_COLUMNS.values():
                row.append(sizes.run.get(keys.quoted(sizes.run.fitted, key_of(source)), parameter))
            rows.append(row)
    subject = "Measured tumours" if _has_tables(results) else "Contour cohorts"
    return Table(["Cohort", *_TABLE_3_COLUMNS], rows, f"{subject} (as in Table 3 of {PAPER})")


def _name_with_unit(cohort: Cohort) -> str:
    if cohort.unit is Unit.TOTAL:
        return f"{cohort.title} (sums)"
    if cohort.unit is Unit.LESION:
        return f"{cohort.title} (lesions)"
    return cohort.title


def _has_tables(results: Sequence["Sizes"]) -> bool:
    return any(sizes.source is Source.TABLE for sizes in results)


def _registry_data_table(shown: Shown) -> Table:
    rows = []
    for sizes, disclosure in shown:
        cohort = sizes.cohort
        cancer = cohort.definition[Cancer].cancer
        title = CANCERS[cancer].title if cancer else _NOT_STATED
        years = _years_text(cohort) if sizes.has_fits else _NOT_STATED  # a few cases' years could identify them
        rows.append([cohort.title, title, years, _size_limits_text(cohort), disclosure.members_cell])
    return Table(
        ["Cohort", "Cancer", "Years", "Size limits (mm)", "N"], rows, f"Registry data (as in Table 1 of {PAPER})"
    )


def _registry_fits_table(shown: Shown) -> Table:
    papers_fit = _REGISTRY.replace(method=Method.HISTOGRAM)
    rows = []
    for sizes, _ in shown:
        estimates = []
        for key in (_REGISTRY, papers_fit):
            estimates += [sizes.run.get(key, "k"), sizes.run.get(key, "lambda")]
        rows.append([sizes.cohort.title, *estimates, _better_model_text(sizes)])
    columns = ["Cohort", "k", "λ (cm)", "k, histogram fit", "λ (cm), histogram fit", "Better than the Weibull"]
    return Table(columns, rows, f"Weibull fits (as in Table 2 of {PAPER})")


def _years_text(cohort: Cohort) -> str:
    years = cohort.members[["first_year", "last_year"]].dropna().to_numpy(int)
    if not len(years):
        return _NOT_STATED
    return f"{years.min()}–{years.max()}"


def _size_limits_text(cohort: Cohort) -> str:
    plausible_mm = cohort.definition.plausible_size_mm
    if any(rule.key == RuleKey.MAX_SIZE for rule in cohort.rules):  # a cohort that version 0.1 froze may have none
        plausible_mm = plausible_mm or LARGEST_PLAUSIBLE_MM
    low_mm, high_mm = cohort.definition[SizeLimits].recorded_range_mm(plausible_mm)
    if high_mm < math.inf:
        return f"{math.ceil(low_mm) or 1} to {math.floor(high_mm)}"
    if low_mm:
        return f"{math.ceil(low_mm)} and over"
    return "none"


def _better_model_text(sizes: "Sizes") -> str:
    diameter = keys.diameter(sizes.source)
    if limits.is_for_members_only(sizes.run.fitted, diameter):
        return "The Weibull is wrong outside the size limits"
    if diameter not in sizes.run.fitted:
        return "Not fitted"
    better = findings.better_model(sizes.run, diameter)
    if better:
        return f"{better.family.label.capitalize()}, by {better.aic_lead:,.0f} in AIC"
    return "None is clearly better"
