"""A comparison in sentences. They hold no count of registry cases and no small group, so any report can show them."""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from cohortdb.analyses.compare.details import FEWEST_IN_GROUP, Form, Sizes
from cohortdb.display import counted, joined
from cohortdb.fitting.keys import Source
from cohortdb.literature import Work
from cohortdb.stats import Estimate
from cohortdb.stats.estimate import p_clause, significant

if TYPE_CHECKING:
    from cohortdb.analyses.compare import Compare

_SIGNIFICANT = 0.05
_MANY_OPEN = 0.1
# The shares of unknown sizes are uneven if they differ by this much, between groups of at least so many.
_UNEVEN_SHARES = 0.1
_FEWEST_FOR_SHARE = 50
_FEW_PAIRS = 30


def findings(result: "Compare") -> Iterator[str]:
    """Give one sentence for each kind of size."""
    for sizes in result.details.sizes:
        sentence = _trend(result, sizes) if result.details.form is Form.TREND else _groups(result, sizes)
        if sentence and result.details.adjusted_for:
            yield f"Adjusted for {joined(result.details.adjusted_for)}, {sentence}."
        elif sentence:
            yield f"{sentence[0].upper()}{sentence[1:]}."


def _trend(result: "Compare", sizes: Sizes) -> str:
    ratio = result.ratio(quantity=sizes.quantity)
    assert ratio.value is not None
    change = f"{_percent(ratio.value)}%"
    if ratio.ci_low is not None and ratio.ci_high is not None:
        change += f" ({_percent(ratio.ci_low)} to {_percent(ratio.ci_high)})"
    verdict = _verdict(ratio, "trend")
    unit = "year" if result.details.column == "year" else f"unit of {result.details.column}"
    return f"the typical {sizes.quantity} changes by {change} per {unit}{verdict}"


def _groups(result: "Compare", sizes: Sizes) -> str:
    details = result.details
    ratios = result.ratios(sizes)
    if not ratios or sizes.reference is None:
        return ""
    level = max(ratios, key=lambda level: _clearness(ratios[level]))
    ratio = ratios[level]
    typical = f"the typical {sizes.quantity}"
    times = f"{ratio} times that"
    label = details.label(level)
    reference = details.label(sizes.reference)
    if details.form is Form.PAIRS:
        low, high = (significant(limit, digits=3) for limit in result.limits_of_agreement(sizes.quantity))
        return (
            f"in {counted(sizes.n_used, 'pair')}, the {sizes.quantity} in {label} is typically {times} in "
            f"{reference}{_verdict(ratio, 'difference')}; 95% of individual ratios are expected to lie between {low} "
            f"and {high}"
        )
    if details.form is Form.COHORTS:
        return f"{typical} in {label} is {times} in {reference}{_verdict(ratio, 'difference')}"
    with_column = f"{typical} for {details.column} {label} is {times} for {reference}"
    if len(ratios) == 1:
        return f"{with_column}{_verdict(ratio, 'difference')}"
    p_value = result.overall_p_value(sizes.quantity)
    if p_value is None:
        return f"{with_column}, which is the clearest of several differences"
    if p_value >= _SIGNIFICANT:
        return f"{typical} shows no clear difference by {details.column} (overall {p_clause(p_value)})"
    clearest = f"for {label} it is {times} for {reference}"
    return f"{typical} differs by {details.column} (overall {p_clause(p_value)}): {clearest}"


def _clearness(ratio: Estimate) -> float:
    """Give a ratio's distance from 1, in widths of its interval. Unlike a p-value, this is never rounded to zero."""
    if not (ratio.value and ratio.ci_low and ratio.ci_high):
        return 0
    return abs(math.log(ratio.value)) / math.log(ratio.ci_high / ratio.ci_low)


def _percent(ratio: float) -> str:
    change = 100 * (ratio - 1)
    return f"{'+' if change > 0 else ''}{significant(change, digits=3)}"


def _verdict(ratio: Estimate, noun: str) -> str:
    if ratio.p_value is None:
        return ""
    if ratio.p_value < _SIGNIFICANT:
        return f" ({p_clause(ratio.p_value)})"
    return f", which is not a clear {noun} ({p_clause(ratio.p_value)})"


def cautions(result: "Compare") -> Iterator[str]:
    """Say what a reader must know about the ratios."""
    details = result.details
    yield from details.cautions
    if details.limits:
        yield (
            f"In every group, only {details.limits} were compared. The ratios describe those tumours only. A size "
            "limit hides part of any difference."
        )
    yield from dict.fromkeys(text for sizes in details.sizes for text in _cautions_about(result, sizes))
    yield from _cautions_about_pairing(result)
    for failure in result.run.failures:
        yield f"No result for the {failure.key.quantity} by {failure.key.variant}: {failure.reason.rstrip('.')}."


def _cautions_about(result: "Compare", sizes: Sizes) -> Iterator[str]:
    if sizes.reference is not None and len(result.ratios(sizes)) < len(sizes.groups) - 1:
        yield f"Some groups have no ratio or median. These need the sizes of at least {FEWEST_IN_GROUP} patients."
    shares = [
        group.n_unknown_size / (group.n_unknown_size + group.n_with_size)
        for group in sizes.groups
        if group.n_unknown_size + group.n_with_size >= _FEWEST_FOR_SHARE
    ]
    if shares and max(shares) - min(shares) > _UNEVEN_SHARES:
        yield f"The {sizes.quantity} is unknown more often in some groups than in others, which can bias the ratios."
    if sizes.open_share > _MANY_OPEN:
        yield (
            'More than 10% of the sizes are known only as "at least". For those, the ratios assume a lognormal '
            "distribution."
        )
    if result.details.form is Form.PAIRS and sizes.n_patients < _FEW_PAIRS:
        yield f"With fewer than {_FEW_PAIRS} patients, the limits of agreement are imprecise."


def _cautions_about_pairing(result: "Compare") -> Iterator[str]:
    pairing = result.details.pairing
    if pairing is None:
        return
    if pairing.is_by_id:
        yield "An ID that is in the datasets of both cohorts was treated as one patient."
    if result.details.form is Form.COHORTS:
        if pairing.n_shared_patients:
            yield (
                f"The cohorts share {counted(pairing.n_shared_patients, 'patient')}, but too few lesions could be "
                "paired. All members were compared, and the interval allows for the shared patients."
            )
        return
    if pairing.n_only_first or pairing.n_only_other:
        yield "The ratios do not include lesions that are in only one cohort, such as those that vanished or are new."
    if pairing.n_unlinked_pairs:
        yield (
            f"In {counted(pairing.n_unlinked_pairs, 'pair')}, the two lesions are from one scan but are not linked as "
            "one lesion. They may be different tumours of that patient."
        )


def methods(results: Sequence["Compare"]) -> Iterator[str]:
    """Describe the methods that these comparisons used."""
    yield (
        "Sizes were compared as ratios of geometric means. Tests were two-sided, with no correction for multiple "
        "testing."
    )
    sentences = [sentence for result in results for sentence in _methods_of(result)]
    yield from dict.fromkeys(sentences)
    yield f"Unknown values, and groups of fewer than {FEWEST_IN_GROUP} patients, were counted and left out."


def _methods_of(result: "Compare") -> Iterator[str]:
    details = result.details
    if details.form is Form.PAIRS:
        yield (
            "Lesions that were measured in both cohorts were paired. Their log ratios gave Student's interval, and "
            f"Bland and Altman's 95% limits of agreement {Work.BLAND_ALTMAN}."
        )
    elif details.source is Source.REGISTRY:
        yield (
            "Registry sizes were compared by an interval-censored lognormal regression, with sandwich errors "
            "corrected for leverage and Satterthwaite's degrees of freedom."
        )
    else:
        yield (
            "Measured sizes were compared by least squares on their logarithms, with HC3 errors and Student's t "
            f"{Work.MACKINNON_WHITE}. Where a ratio depended on few patients, HC2 errors and Satterthwaite's degrees "
            f"of freedom were used {Work.BELL_MCCAFFREY}."
        )
    for sizes in details.sizes:
        if sizes.n_patients < sizes.n_used:
            yield (
                "Where a patient had several sizes, errors were clustered by patient (CR2, with Satterthwaite's "
                f"degrees of freedom) {Work.BELL_MCCAFFREY}."
            )
        if result.overall_p_value(sizes.quantity) is not None:
            yield "Several groups were tested together by a robust Wald test, referred to Hotelling's distribution."
    subject = f"In {result.cohort.title}, the comparison {result.subject}"
    if details.adjusted_for:
        yield (
            f"{subject} was adjusted for {joined(details.adjusted_for)}, with each numeric variable as a linear term."
        )
    if details.limits:
        yield f"{subject} was limited to {details.limits}."
