"""The chapters of a report. A new section is one function here and one template."""

from collections.abc import Sequence

from cohortdb.analysis import findings, tables
from cohortdb.display import Table
from cohortdb.readers.decisions import CATEGORIES
from cohortdb.reporting import methods, summaries
from cohortdb.reporting.distribution_figures import growth_figures, histogram_figure, quantile_figure
from cohortdb.reporting.parts import Chapter, Figure, Json, Section, Subject
from cohortdb.reporting.tumour_figures import ellipsoid_figure, reference_figure, threshold_figures, volume_law_figure


def chapters(subjects: Sequence[Subject], cards: dict[str, list[Json]]) -> list[Chapter]:
    registries = _registry_sizes([each for each in subjects if each.cohort.is_registry])
    shared = registries if len(subjects) == 1 else []
    own = [
        Chapter(
            each.name,
            [
                summaries.summary(each),
                *(shared + _registry(each) if each.cohort.is_registry else _contours(each, cards.get(each.name, []))),
            ],
            summaries.describe(each),
        )
        for each in subjects
    ]
    first = [Chapter("Overview", [summaries.overview(subjects), *registries])] if len(subjects) > 1 else []
    return [*first, *own, Chapter("Methods and provenance", [methods.section(subjects)])]


def _results(title: str, lead: str, figures: Sequence[Figure], shown: Sequence[Table], **more: object) -> list[Section]:
    """A section of figures and tables, unless it has neither."""
    filled = [table for table in shown if table.rows]
    return [Section(title, "results", figures, {"lead": lead, "tables": filled, **more})] if figures or filled else []


def _registry_sizes(subjects: Sequence[Subject]) -> list[Section]:
    lead = "Largest diameters in 5 mm bins, with bars of two standard errors. Bins of fewer than five cases are merged."
    figures = [figure for each in subjects for figure in histogram_figure(each, "diameter", "registry")]
    return _results("Registry sizes", lead, figures, summaries.registry_tables(subjects) if subjects else [])


def _registry(subject: Subject) -> list[Section]:
    run, growth = subject.run, subject.growth
    verdict = list(filter(None, [findings.verdict(run, "diameter", "registry")]))
    sections = _results(
        "Diameters",
        "The likelihood treats each recorded size as an interval, and allows for the cohort's size limits.",
        quantile_figure(subject, "diameter", "registry"),
        [tables.weibull(run, "diameter"), tables.models(run, "diameter")],
        notes=verdict + findings.failures(run),
    )
    lead = "Derived from the Weibull law of the diameters and the exponent m. The paper's values leave out the scatter."
    sections += _results("Volumes", lead, [], [tables.weibull(run, "volume"), tables.exponentials(run)], notes=verdict)
    if growth:
        lead = "Tumours arise from one cell, grow by a power law, and are found more readily the larger they are."
        shown = [tables.growth(growth.run), tables.growth_sensitivity(growth.run)]
        sections += _results(
            "Growth", lead, growth_figures(subject), shown, notes=growth.cautions + findings.failures(growth.run)
        )
    return sections


def _contours(subject: Subject, cards: list[Json]) -> list[Section]:
    run, sources = subject.run, ("contour", "ellipsoid")
    sections = []
    for quantity in ("diameter", "volume"):
        figures = [figure for source in sources for figure in histogram_figure(subject, quantity, source)]
        shown = [tables.weibull(run, quantity), tables.models(run, quantity)] + [tables.exponentials(run)] * (
            quantity == "volume"
        )
        notes = [
            text
            for (key, *_), text in zip(run.details["failures"], findings.failures(run), strict=True)
            if key == quantity
        ]
        lead = (
            "Bars are two standard errors. The curves allow for the cohort's limits; "
            "click a name in a legend to show or hide one."
        )
        sections += _results(
            f"{quantity.capitalize()}s",
            lead,
            figures + quantile_figure(subject, quantity, "contour"),
            shown,
            notes=notes,
        )
    laws = (("volume_law", "contour"), ("volume_law", "ellipsoid"), ("minor_axes", "ellipsoid"))
    figures = [figure for law in laws for figure in volume_law_figure(subject, *law)]
    lead = "The exponent m is 3 if tumours keep their shape as they grow, and lower if large ones are more elongated."
    sections += _results("From diameter to volume", lead, figures, [tables.volume_law(run)])
    fitted = sorted(
        (each for each in cards if each["mismatch"] and each["isDrawn"]),
        key=lambda each: (bool(each["leftOut"]), each["mismatch"]),
    )
    typical = fitted[sum(not each["leftOut"] for each in fitted) // 2] if fitted else None
    figures = ellipsoid_figure(subject, "volume") + ellipsoid_figure(subject, "diameter") + reference_figure(subject)
    lead = "Each ellipsoid is a least-squares fit to the contour points. Its mismatch is how far its volume is off."
    sections += _results("Agreement", lead, figures, [tables.agreement(run)], model=typical)
    lead = (
        "The same fits under other limits on the mismatch, with 95% intervals. "
        "If they stay level, the limit does not matter."
    )
    sections += _results("Mismatch filter", lead, threshold_figures(subject), [tables.thresholds(run)], is_narrow=True)
    if cards:
        context = {
            "cohort": subject.name,
            "cards": cards,
            "categories": [each for each in CATEGORIES if each != "checked"],
        }
        sections += [Section("Review", "review", context=context), _members(subject, cards)]
    return sections


def _members(subject: Subject, cards: list[Json]) -> Section:
    names = (
        {"id": "Patient ID", "structure": "Structure", "date": "Study date"} if subject.disclosure.identified else {}
    )
    names = {
        "pseudonym": "Pseudonym",
        **names,
        "diameter": "Diameter (mm)",
        "volume": "Volume (cm³)",
        "mismatch": "Mismatch (%)",
    }

    def cell(card: Json, name: str) -> object:
        value = card[name]
        return (
            value
            if not isinstance(value, float)
            else round(value * (100 if name == "mismatch" else 1), 2 if name == "volume" else 1)
        )

    rows = [
        [
            *(cell(card, name) for name in names),
            card["leftOut"] or "",
            ", ".join(card["flags"]).replace("_", " "),
            card["review"] or "",
        ]
        for card in sorted(cards, key=lambda card: (bool(card["leftOut"]), card.get("id") or card["pseudonym"]))
    ]
    table = Table([*names.values(), "Rule not passed", "Flags", "Review"], rows, "Members, and then those left out")
    return Section("Members", "results", context={"tables": [table.without_blank_columns()], "is_long": True})
