"""The headline: the members' own median, quartiles and mean, which need no fitted distribution."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from cohortdb.analyses.analyze import keys, lending
from cohortdb.analyses.analyze.details import Law
from cohortdb.cohorts.cohort import Cohort
from cohortdb.cohorts.rule import Unit
from cohortdb.display import Table
from cohortdb.figures.parts import Headline
from cohortdb.fitting import observed
from cohortdb.fitting.analysis import Caution, Request
from cohortdb.fitting.keys import SIZE_UNITS, Key, Method, Quantity, Source, source_of
from cohortdb.fitting.observed import UNKNOWN_SHARE
from cohortdb.fitting.recorder import Fitted, Recorder
from cohortdb.stats.estimate import significant

if TYPE_CHECKING:
    from cohortdb.analyses.analyze import Sizes

PARAMETERS = {"median": "Median", "q1": "Q1", "q3": "Q3", "mean": "Mean", "geometric_mean": "Geometric mean"}

_NOUNS_OF_SUMS: dict[str, str] = {Quantity.DIAMETER: "sum of diameters", Quantity.VOLUME: "total volume"}
_LEAST_SHARE_SHOWN = 0.01
_LARGE_SHARE = 0.1
_M_OF_SPHERES = 3
_MU_CM = 1


def record(recorder: Recorder, request: Request[Any], law: Law | None) -> None:
    """Record the members' diameters and volumes, and the volumes that a law gives them."""
    cohort = request.cohort
    if not cohort.n_members:
        return
    for quantity in observed.quantities(request.table.rows):
        observed.Sizes.of(cohort, request.table.rows, quantity).record(recorder)
    volumes = lending.derived_volumes(cohort, law.volume_law) if law else None
    if volumes:
        source = source_of(cohort)
        n = recorder.fitted[keys.observed(Quantity.DIAMETER, source)].n
        units = dict.fromkeys(PARAMETERS, SIZE_UNITS[Quantity.VOLUME])
        recorder.add(keys.members_volumes(source), volumes.estimates(), n, units=units)


@dataclass(frozen=True)
class Summary:
    """The headline of one size, as it is shown."""

    cohort: Cohort
    key: Key
    fit: Fitted

    @property
    def is_derived(self) -> bool:
        """Whether these are volumes that follow from the diameters."""
        return self.key.method == Method.DERIVED

    @property
    def noun(self) -> str:
        """The size's name, such as "diameter"."""
        if self.is_derived:
            return "derived volume"
        if self.cohort.unit is Unit.TOTAL:
            return _NOUNS_OF_SUMS[self.key.quantity]
        return self.key.quantity

    @property
    def unit(self) -> str:
        """cm or cm³."""
        return SIZE_UNITS[self.key.quantity]

    @property
    def quartiles_text(self) -> str:
        """The quartiles without their intervals, such as "1.78 to 3.95"."""
        quartiles = [self.fit.estimates[name] for name in ("q1", "q3")]
        texts = [str(quartile) if quartile.value is None else significant(quartile.value, 3) for quartile in quartiles]
        return " to ".join(texts)

    @property
    def unknown_text(self) -> str:
        """The share of those who would be members but lack this size, such as "12%". Empty for derived volumes."""
        unknown = self.fit.estimates.get(UNKNOWN_SHARE)
        if unknown is None or unknown.value is None:
            return ""
        return share_text(self.cohort, unknown.value, self.fit.n / (1 - unknown.value))

    def sentence(self) -> str:
        """Quote the median, the quartiles and the mean."""
        median = self.fit.estimates["median"]
        mean = self.fit.estimates["mean"]
        unit = self.unit
        return (
            f"The median {self.noun} is {median} {unit}, the quartiles are {self.quartiles_text}, and the mean is "
            f"{mean} {unit}."
        )


def share_text(cohort: Cohort, share: float, n: float) -> str:
    """Write a share of n tumours. For a registry it is first rounded to five cases, so that no small count follows."""
    step = cohort.kind.smallest_count_shown
    if share == 0:
        return "none"
    if step > 1:
        if round(share * n) < step:
            return f"fewer than {step} cases"
        if round((1 - share) * n) < step:
            return "nearly all"
        share = step * round(share * n / step) / n
    if share < _LEAST_SHARE_SHOWN:
        return f"under {_LEAST_SHARE_SHOWN:.0%}"
    return f"{share:.0%}"


def summaries(sizes: "Sizes", *, even_of_few: bool = False) -> list[Summary]:
    """List the headline of each size. That of a registry's few cases would tell their own sizes, so it is left out."""
    if sizes.cohort.n_members < sizes.cohort.kind.smallest_count_shown and not even_of_few:
        return []
    wanted = [keys.observed(Quantity.DIAMETER, sizes.source), keys.observed(Quantity.VOLUME, sizes.source)]
    wanted.append(keys.members_volumes(sizes.source))
    return [Summary(sizes.cohort, key, sizes.run.fitted[key]) for key in wanted if key in sizes.run.fitted]


def findings(sizes: "Sizes") -> Iterator[str]:
    """Quote the headline, with the share of unknown sizes and the law that any derived volumes rest on."""
    shown = summaries(sizes)
    observed = [summary for summary in shown if not summary.is_derived]
    yield from (summary.sentence() for summary in observed)
    shares = {summary.noun: summary.unknown_text for summary in observed}
    if set(shares.values()) == {"none"}:
        yield "No size is unknown."
    elif len(set(shares.values())) == 1:
        yield f"The size is unknown for {observed[0].unknown_text}. These tumours are left out."
    elif shares:
        parts = [f"the {noun} is unknown for {share}" for noun, share in shares.items()]
        yield f"Tumours of unknown size are left out: {', and '.join(parts)}."
    for summary in shown:
        if summary.is_derived:
            yield summary.sentence()
            yield _law_sentence(sizes)


def _law_sentence(sizes: "Sizes") -> str:
    law = sizes.details.members_law
    loan = sizes.details.loan
    assert law
    if loan is None:
        return f"These volumes are (π/6) d^m, with the given m = {law.m:.3g}."
    n = sizes.run.fitted[keys.members_volumes(sizes.source)].n
    return (
        f"These volumes use the diameter-volume relation of cohort {sizes.options.m_from} (slope {law.m:.2f}, κ = "
        f"{law.kappa:.2f}, scatter σ = {law.sigma:.2f}). Its diameters range from {loan.range_text}, and "
        f"{share_text(sizes.cohort, loan.share_outside, n)} of this cohort's diameters lie outside that range."
    )


def cautions(sizes: "Sizes") -> Iterator[Caution]:
    """Say what the headline's intervals do not show."""
    shown = summaries(sizes)
    if any(summary.fit.estimates["mean"].value is None for summary in shown):
        yield Caution(
            'Some sizes are known only as "at least", so a mean has only a lower bound. '
            "Any fit is extrapolated above that size."
        )
    if not any(summary.is_derived for summary in shown):
        return
    loan = sizes.details.loan
    if loan is None:
        yield Caution(
            "A given m has no uncertainty and no scatter, so the mean volume is too low and its interval is too "
            "narrow. Use --m-from to include both."
        )
        yield from _about_small_diameters(sizes)
        return
    yield from map(Caution, lending.cautions(loan))
    if loan.is_from_outlines and sizes.source in (Source.REGISTRY, Source.TABLE):
        yield Caution(
            "Recorded sizes are measured differently from outlines. In a test on 40 kidney tumours of another study, "
            "volumes derived in this way were about 20% too low. The intervals do not include this bias."
        )


def _about_small_diameters(sizes: "Sizes") -> Iterator[Caution]:
    """Say if many members are under 1 cm, where a bare m below 3 gives them more volume than a sphere has."""
    law = sizes.details.members_law
    if law is None or law.m >= _M_OF_SPHERES:
        return
    sample = sizes.cohort.diameters()
    is_small = (sample.low < _MU_CM) & (sample.high <= _MU_CM)
    share = sample.count[is_small].sum() / sample.n
    if share > _LARGE_SHARE and share * sample.n >= sizes.cohort.kind.smallest_count_shown:
        yield Caution(
            f"Of the members' diameters, {share_text(sizes.cohort, share, sample.n)} are under 1 cm, where the "
            "diameter-volume relation gives a larger volume than a sphere has."
        )


def in_headlines(sizes: "Sizes") -> list[Summary]:
    """List the diameter, and the measured or else the derived volume."""
    return summaries(sizes)[:2]


def headlines(sizes: "Sizes") -> Iterator[Headline]:
    """Give the median and the mean of each size."""
    for summary in in_headlines(sizes):
        estimates = summary.fit.estimates
        quartiles = f"Quartiles: {summary.quartiles_text}"
        yield Headline(f"Median {summary.noun}", estimates["median"], summary.unit, quartiles)
        yield Headline(f"Mean {summary.noun}", estimates["mean"], summary.unit)


def table(shown: list[Summary]) -> Table:
    """Tabulate the headline with every interval, a column for each size."""
    rows: list[list[object]] = []
    for name, label in PARAMETERS.items():
        rows.append([label, *(summary.fit.estimates.get(name) for summary in shown)])
    rows.append(["Unknown", *(summary.unknown_text for summary in shown)])
    headings = [f"{summary.noun.capitalize()} ({summary.unit})" for summary in shown]
    return Table(["", *headings], rows if shown else [], "Median, quartiles and means")
