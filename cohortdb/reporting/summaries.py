"""The first screen: one cohort in brief, or several side by side."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from cohortdb.analysis import findings, wording
from cohortdb.analysis.record import Key
from cohortdb.cancers import CANCERS
from cohortdb.cohorts.rules import size_bounds_mm
from cohortdb.display import Table, counted
from cohortdb.flags import FLAGS
from cohortdb.reporting.parts import Section, Subject

_DIAMETER, _VOLUME = Key("diameter", "contour"), Key("volume", "contour")
_LAW = Key("volume_law", "contour", "power_law", "log")
_SIDE_BY_SIDE = {
    "Diameter, k": (_DIAMETER, "k"),
    "Diameter, λ (cm)": (_DIAMETER, "lambda"),
    "Exponent m": (_LAW, "m"),
    "Volume, k_V": (_VOLUME, "k"),
    "Volume, λ_V (cm³)": (_VOLUME, "lambda"),
    "Derived k_V": (_VOLUME.but(method="derived"), "k"),
    "Derived λ_V (cm³)": (_VOLUME.but(method="derived"), "lambda"),
}


def describe(subject: Subject) -> str:
    cohort = subject.cohort
    what = f"{'registry case' if cohort.is_registry else 'contoured tumour'}{'s' * (cohort.n_members != 1)}"
    cancer = f": {CANCERS[cohort.definition.cancer].title}" if cohort.definition.cancer else ""
    return f"{subject.disclosure.members_text.capitalize()} {what} from {', '.join(cohort.definition.datasets)}{cancer}"


def cautions(subject: Subject) -> list[str]:
    return [*subject.analysis.cautions, *subject.remarks, *_review_cautions(subject)]


def summary(subject: Subject) -> Section:
    source, run = findings.source_of(subject.cohort), subject.run
    diameter, volume = Key("diameter", source), Key("volume", source, method="derived")
    last = [("Exponent m", "", run.get(_LAW, "m")), ("Volume scale λ_V", "cm³", run.get(_VOLUME, "lambda"))]
    if subject.cohort.is_registry:
        last = [("Mean diameter", "cm", run.get(diameter, "mean")), ("Mean volume", "cm³", run.get(volume, "mean"))]
    headline = [
        ("Diameter shape k", "", run.get(diameter, "k")),
        ("Diameter scale λ", "cm", run.get(diameter, "lambda")),
        *last,
    ]
    context = {
        "headline": [
            (label, "–" if each.value is None else wording.number(each.value, 3), unit, wording.interval(each))
            for label, unit, each in headline
            if each
        ],
        "stages": subject.disclosure.attrition(),
        "is_rounded": subject.disclosure.rounds,
        "is_registry": subject.cohort.is_registry,
        "findings": subject.analysis.findings + (subject.growth.findings if subject.growth else []),
        "cautions": cautions(subject),
    }
    return Section("Summary", "summary", context=context)


def overview(subjects: Sequence[Subject]) -> Section:
    """The cohorts at a glance, and then the paper's Table 3."""
    rows, needs_attention = [], defaultdict(list)
    for each in subjects:
        for text in cautions(each):  # the table has the AIC, and without it several cohorts share one line
            needs_attention[re.sub(r" \(its AIC[^)]*\)", "", text)].append(each.name)
        diameter = Key("diameter", findings.source_of(each.cohort))
        estimates = (each.run.get(diameter, "k"), each.run.get(diameter, "lambda"), each.run.get(_LAW, "m"))
        counts = dict.fromkeys(f"{stage.n_left:,}" for stage in each.disclosure.attrition() if stage.n_left is not None)
        rows.append([each.name, _n(each), *map(wording.text, estimates), _best(each), " → ".join(counts)])
    columns = [
        "Cohort",
        "N",
        "Shape k",
        "Scale λ (cm)",
        "Exponent m",
        "Better than the Weibull",
        "Left after each rule",
    ]
    context = {
        "glance": Table(
            columns, rows, "Weibull laws of the largest diameter, with 95% intervals"
        ).without_blank_columns(),
        "cautions": needs_attention,
        "side_by_side": _side_by_side([each for each in subjects if not each.cohort.is_registry]),
    }
    return Section("Cohorts side by side", "overview", context=context)


def registry_tables(subjects: Sequence[Subject]) -> list[Table]:
    """The paper's Tables 1 and 2."""
    data, fits, key = [], [], Key("diameter", "registry")
    for each in subjects:
        definition, members = each.cohort.definition, each.cohort.members
        years = members[["first_year", "last_year"]].dropna().to_numpy(int)
        low, high = size_bounds_mm(definition)
        sizes = (
            f"{math.ceil(low) or 1} to {math.floor(high)}"
            if high < math.inf
            else f"{math.ceil(low)} and over"
            if low
            else "none"
        )
        period = f"{years.min()}–{years.max()}" if len(years) and each.run.fitted else "not stated"
        data.append(
            [
                each.name,
                CANCERS[definition.cancer].title if definition.cancer else "not stated",
                period,
                sizes,
                _n(each),
            ]
        )
        estimates = (
            each.run.get(key.but(method=method), p) for method in ("likelihood", "histogram") for p in ("k", "lambda")
        )
        fits.append([each.name, *map(wording.text, estimates), _best(each)])
    return [
        Table(["Cohort", "Cancer", "Years", "Size limits (mm)", "N"], data, "Registry data (the paper's Table 1)"),
        Table(
            ["Cohort", "k", "λ (cm)", "k, paper's fit", "λ (cm), paper's fit", "Better than the Weibull"],
            fits,
            "Weibull fits (the paper's Table 2)",
        ),
    ]


def _n(subject: Subject) -> int | str:
    count = subject.disclosure.count(subject.cohort.n_members)
    return subject.disclosure.members_text if count is None or subject.disclosure.rounds else count


def _best(subject: Subject) -> str:
    source = findings.source_of(subject.cohort)
    if better := findings.better_model(subject.run, "diameter", source):
        return f"{wording.MODELS[better[0]].capitalize()}, by {better[1]:,.0f} in AIC"
    return "None by a clear lead" if Key("diameter", source) in subject.run.fitted else "Not fitted"


def _side_by_side(subjects: Sequence[Subject]) -> Table:
    pairs = [(each, source) for each in subjects if each.run.fitted for source in ("contour", "ellipsoid")]
    rows = [
        [label, *(wording.text(each.run.get(key.but(source=source), parameter)) for each, source in pairs)]
        for label, (key, parameter) in _SIDE_BY_SIDE.items()
    ]
    columns = ["Parameter", *(f"{each.name}, {source}s" for each, source in pairs)]
    return Table(columns, rows if pairs else [], "Contour cohorts (the paper's Table 3)")


def _review_cautions(subject: Subject) -> list[str]:
    if subject.cohort.is_registry:
        return []
    members = subject.cohort.members
    serious = [
        [flag for flag in flags if FLAGS[flag].concern > 1] for flags in members.loc[members["review"].isna(), "flags"]
    ]
    counts = Counter(flag for flags in serious for flag in flags)
    listed = ", ".join(f"{flag.replace('_', ' ')} ({n})" for flag, n in counts.most_common())
    return [f"{counted(sum(map(bool, serious)), 'flagged member')} not yet reviewed: {listed}."] if counts else []
