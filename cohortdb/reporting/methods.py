"""The methods paragraph, written from what was really run, and the record needed to run it again."""

from collections.abc import Iterator, Sequence

from cohortdb.analysis.record import Run
from cohortdb.display import Table
from cohortdb.reporting.parts import Section, Subject


def section(subjects: Sequence[Subject]) -> Section:
    runs = [(each, "sizes", each.run) for each in subjects] + [
        (each, "growth", each.growth.run) for each in subjects if each.growth
    ]
    rows = [
        [each.name, kind, run.run_id, _options(run), run.seed, each.cohort.members_hash[:12]]
        for each, kind, run in runs
    ]
    definitions = [
        [
            each.name,
            ", ".join(each.cohort.definition.datasets),
            "; ".join(r.shown(identified=each.disclosure.identified) for r in each.cohort.rules),
        ]
        for each in subjects
    ]
    versions = dict.fromkeys(f"{name} {number}" for _, _, run in runs for name, number in run.versions.items())
    context = {
        "paragraphs": [" ".join(texts) for part in (_measuring, _fitting, _growth) if (texts := list(part(subjects)))],
        "tables": [
            Table(["Cohort", "Datasets", "Rules, in order"], definitions, "Definitions"),
            Table(["Cohort", "Analysis", "Run", "Options", "Seed", "Hash of members"], rows, "Runs"),
        ],
        "versions": ", ".join(versions),
    }
    return Section("Methods", "methods", context=context)


def _options(run: Run) -> str:
    given = {name: value for name, value in run.options.items() if value is not None and name != "seed"}
    return (
        ", ".join(
            f"{name} = {value:.4g}" if isinstance(value, float) else f"{name} = {value}"
            for name, value in given.items()
        )
        or "defaults"
    )


def _names(subjects: Sequence[Subject]) -> str:
    return " and ".join(each.name for each in subjects)


def _measuring(subjects: Sequence[Subject]) -> Iterator[str]:
    contours = [each for each in subjects if not each.cohort.is_registry]
    if contours:
        yield (
            "Tumours were measured on DICOM RT Structure Sets with cohortdb. Each patient gave one tumour: the largest "
            "GTV of the earliest structure set, preferring CT and approved sets. Volume was the enclosed area times "
            "the slice spacing, with full end slices and holes subtracted, and the largest diameter was the greatest "
            "distance between two contour points. An ellipsoid was fitted to the contour points by algebraic least "
            "squares, weighted by arc length; its mismatch is |V_ellipsoid − V| / V."
        )
    if by_reference := [each for each in contours if each.cohort.definition.volume == "reference"]:
        yield f"In {_names(by_reference)}, the planning system's volumes were used instead."
    if reviewed := [each for each in contours if each.cohort.candidates["review"].notna().any()]:
        yield f"Review decisions were recorded for {_names(reviewed)}; exclusions are counted in the attrition."
    if len(contours) < len(subjects):
        yield (
            "Registry sizes were decoded by era and site. Codes that are not sizes were left out, and each size was "
            "taken as the interval that its code stands for."
        )


def _fitting(subjects: Sequence[Subject]) -> Iterator[str]:
    keys = {key for each in subjects for key in each.run.fitted}
    if not keys:
        return
    yield (
        "Weibull, lognormal and gamma laws were fitted by maximum likelihood, truncated at any size limits, and "
        "compared by AIC. Intervals are 95%, from the inverse Hessian in log parameters. The least-squares histogram "
        "fit of Radonic et al. (arXiv:2303.10791) is given beside them."
    )
    if any("p_value" in fit.estimates for each in subjects for fit in each.run.fitted.values()):
        yield (
            "Goodness of fit is the Anderson-Darling test, "
            "with its null distribution computed for estimated parameters."
        )
    if any(key.quantity == "volume_law" for key in keys):
        yield "The exponent m of V = (π/6) μ^(3−m) d^m, with μ = 1 cm, was fitted in log space."
    if cut := [
        each
        for each in subjects
        if each.run.fitted and (each.cohort.definition.max_volume or each.cohort.definition.min_volume)
    ]:
        yield (
            f"In {_names(cut)}, diameters and volumes were fitted jointly, "
            "conditional on the volume limit, with profile intervals."
        )
    if any(key.method == "derived" for key in keys):
        yield (
            "Derived volumes follow λ_V = (π/6) λ^m and k_V = k/m; "
            "their mean and median include any scatter about the volume law."
        )
    for each in subjects:
        if law := each.run.details["laws"].get("contour"):
            origin = f"from cohort {each.run.options['m_from']}" if each.run.options["m_from"] else "as given"
            yield f"For {each.name}, m was {law['m']:.3g}, {origin}."


def _growth(subjects: Sequence[Subject]) -> Iterator[str]:
    for each in subjects:
        if each.growth:
            run = each.growth.run
            model = run.details["model"]
            yield (
                f"For {each.name}, tumours grew as dV/dt = r V^α with α = "
                f"{model['alpha']:.3g} from {model['v0_cm3']:g} cm³, "
                f"arose by the incidence model of Shuryak et al. (b = {model['incidence']['b']:g} per year, "
                f"c = {model['incidence']['c']:g} per year², lag {model['lag_y']:g} years) and were found at age "
                f"{model['age_y']:g} with probability 1 − exp(−V/V_C); m was {model['m']:.3g}. "
                "r and V_C were fitted to diameters "
                "up to 15.25 cm by the likelihood of the model's exact form, "
                f"and by a simulation of {run.options['tumours']:,} tumours."
            )
            yield from run.details["assumptions"]
