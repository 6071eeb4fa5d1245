"""Running an analysis on a cohort and storing it; repeating those that are missing or stale."""

from contextlib import suppress
from dataclasses import asdict

import numpy as np

from cohortdb import stats
from cohortdb.analysis import record
from cohortdb.analysis.contour_fits import fit_contours
from cohortdb.analysis.growth_fits import fit_growth
from cohortdb.analysis.options import GrowthOptions, SizeOptions
from cohortdb.analysis.registry_fits import fit_registry
from cohortdb.analysis.results import Analysis, Growth
from cohortdb.analysis.samples import FEWEST_TO_FIT, Pairs
from cohortdb.cohorts import catalogue
from cohortdb.cohorts.cohort import Cohort
from cohortdb.errors import CohortDBError, FitError, UsageError
from cohortdb.store import Connection


def analyze(connection: Connection, cohort: Cohort, options: SizeOptions, lost_m_from: str | None = None) -> Analysis:
    recorder, (lender, laws) = record.Recorder(), _volume_laws(connection, cohort, options)
    recorder.details["lost_m_from"] = lost_m_from
    recorder.details["laws"] = {name: {"m": float(law.m), "sigma": float(law.sigma)} for name, law in laws.items()}
    with np.errstate(all="ignore"):  # a value that overflows is not finite, and is never stored
        if cohort.n_members >= FEWEST_TO_FIT and cohort.is_registry:
            fit_registry(recorder, cohort, laws)
        elif cohort.n_members >= FEWEST_TO_FIT:
            fit_contours(recorder, cohort, laws.get("contour"), options.seed)
    return Analysis(cohort, recorder.save(connection, cohort, "sizes", asdict(options), options.seed, lender))


def growth(connection: Connection, cohort: Cohort, options: GrowthOptions) -> Growth:
    if not cohort.is_registry:
        raise UsageError(
            f"The growth model is fitted to registry cases of one age, and {cohort.name} is a contour cohort."
        )
    recorder, (lender, laws) = record.Recorder(), _volume_laws(connection, cohort, options)
    try:
        with np.errstate(all="ignore"):
            fit_growth(recorder, cohort, options, laws.get("contour"))
    except FitError as error:
        raise FitError(f"The growth model could not be fitted to {cohort.name}: {error}.") from None
    return Growth(cohort, recorder.save(connection, cohort, "growth", asdict(options), options.seed, lender))


def current_analysis(connection: Connection, cohort: Cohort, options: SizeOptions | None = None) -> Analysis:
    """The stored analysis if it is current and has these options; otherwise a new one, by default with its options."""
    run = record.latest(connection, cohort.name, "sizes")
    if run and not run.is_stale and (options is None or asdict(options) == run.options):
        return Analysis(cohort, run)
    if options is None and run:
        try:
            return analyze(connection, cohort, SizeOptions(**run.options))
        except CohortDBError:  # the cohort that lent its m is gone, or too small now
            return analyze(connection, cohort, SizeOptions(seed=run.seed), run.options["m_from"])
    return analyze(connection, cohort, options or SizeOptions())


def current_growth(connection: Connection, cohort: Cohort, options: GrowthOptions | None = None) -> Growth | None:
    """Like `current_analysis`, but None for a cohort whose growth was never asked for."""
    run = record.latest(connection, cohort.name, "growth")
    if run and not run.is_stale and (options is None or asdict(options) == run.options):
        return Growth(cohort, run)
    options = options or (GrowthOptions(**run.options) if run else None)
    return growth(connection, cohort, options) if options else None


def is_outdated(connection: Connection, name: str, *, with_growth: bool) -> bool:
    """Tell whether a cohort's size fits are missing or stale, or if asked its growth fit."""
    catalogue.find(connection, name)
    sizes = record.latest(connection, name, "sizes")
    growth = record.latest(connection, name, "growth") if with_growth else None
    return sizes is None or sizes.is_stale or (growth is not None and growth.is_stale)


def repeat_outdated(connection: Connection, name: str) -> None:
    """Run what is missing or stale, with its earlier options. A growth fit that now fails stays stale."""
    cohort = Cohort.load(connection, name)
    current_analysis(connection, cohort)
    with suppress(CohortDBError):
        current_growth(connection, cohort)


def _volume_laws(
    connection: Connection, cohort: Cohort, options: SizeOptions
) -> tuple[Cohort | None, dict[str, stats.VolumeLaw]]:
    if options.m_from is None:
        return None, {} if options.m is None else {"contour": stats.VolumeLaw(options.m)}
    lender = Cohort.load(connection, catalogue.m_source_for(connection, cohort.name, options.m_from))
    if lender.is_registry:
        raise UsageError(f"--m-from takes a contour cohort, and {lender.name} is a registry cohort.")
    try:
        return lender, {
            each: Pairs.of(lender.members, lender.definition, each).volume_law() for each in ("contour", "in_plane")
        }
    except FitError as error:
        raise FitError(f"m cannot be fitted to cohort {lender.name}: {error}.") from None
