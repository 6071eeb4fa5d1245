"""How often the default 95% intervals hold the truth, on simulated cohorts.

python benchmarks/interval_coverage.py [REPLICATES [cuts] [lesions] [small] [heaping]]
"""

import sys
from functools import partial

import numpy as np
from loky import get_reusable_executor
from scipy import special

from cohortdb import stats
from cohortdb.display import Table
from cohortdb.errors import FitError
from cohortdb.stats.beyond_limits import Extrapolation, Side

DIAMETERS = stats.Weibull(scale=4.0, shape=2.2)
VOLUME_LAW = stats.VolumeLaw(m=2.4, sigma=0.35)
TRUTH = {
    "k": DIAMETERS.shape,
    "λ": DIAMETERS.scale,
    "mean": DIAMETERS.mean(),
    "m": VOLUME_LAW.m,
    "λ_V": VOLUME_LAW.weibull(DIAMETERS).scale,
}
COVERAGE_COLUMNS = ["cut", *TRUTH, "no fit", "no λ_V"]

COHORT_SIZES = (67, 150)
TRUNCATED_SHARES = (0, 0.03, 0.3)
DEFAULT_REPLICATES = 1000

# Lesions that share patients: the number of patients, the correlation within one, and the share cut by volume.
LESION_DESIGNS = ((10, 0.9, 0), (25, 0.5, 0), (25, 0.9, 0), (60, 0.7, 0), (200, 0.5, 0), (200, 0.9, 0), (60, 0.7, 0.03))
MOST_LESIONS = 12

SMALL_COHORT_SIZES = (10, 15, 30, 67)

# Registries: their sizes, the share of cases that is rounded to each grid in mm, and the smallest and largest size.
REGISTRY_SIZES = (30, 200, 16_000)
GRID_WEIGHTS = {1: 0.5, 5: 0.3, 10: 0.2}
REGISTRY_LIMITS_MM = {"none": (0, np.inf), "10 mm or more": (10, np.inf), "at most 50 mm": (0, 50)}


def simulate(n, limit_cm3, seed):
    """Simulate the diameters and volumes of n tumours whose volume is under the limit."""
    random = np.random.default_rng([seed, n])
    n_drawn = 3 * n  # enough for n to remain
    diameters_cm = DIAMETERS.scale * random.weibull(DIAMETERS.shape, n_drawn)
    scatter = np.exp(VOLUME_LAW.sigma * random.normal(size=n_drawn))
    volumes_cm3 = VOLUME_LAW.volume_cm3(diameters_cm) * scatter
    admitted = np.flatnonzero(volumes_cm3 < limit_cm3)[:n]
    return diameters_cm[admitted], volumes_cm3[admitted]


def simulate_lesions(n_patients, correlation, limit_cm3, seed):
    """Simulate the diameters, volumes and patients of lesions whose size and shape are alike within a patient."""
    random = np.random.default_rng([seed, n_patients])
    patients = np.repeat(np.arange(n_patients), random.integers(1, MOST_LESIONS + 1, n_patients))

    def correlated_normals():
        shared = random.normal(size=n_patients)[patients]
        own = random.normal(size=len(patients))
        return np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * own

    diameters_cm = DIAMETERS.quantile(special.ndtr(correlated_normals()))
    volumes_cm3 = VOLUME_LAW.volume_cm3(diameters_cm) * np.exp(VOLUME_LAW.sigma * correlated_normals())
    is_admitted = volumes_cm3 < limit_cm3
    return diameters_cm[is_admitted], volumes_cm3[is_admitted], patients[is_admitted]


def estimate(limit_cm3, diameters_cm, volumes_cm3, patients=None):
    """Estimate each parameter of TRUTH by maximum likelihood. Some are None if the data give only a bound on λ."""
    if np.isinf(limit_cm3):
        fit = stats.fit(stats.Weibull, stats.Sample.exact(diameters_cm), patients)
        volume_law = stats.fit_volume_law(diameters_cm, volumes_cm3, patients=patients)
        of_diameters = fit.estimates
        of_volumes = stats.derive_volumes(fit, volume_law)
    else:
        cut = stats.Cut(0, limit_cm3)
        joint_model = partial(stats.JointModel, stats.Weibull, diameters_cm, volumes_cm3, cut, patients=patients)
        of_diameters, of_volumes = joint_model().profile()
        volume_law = joint_model(free_prefactor=False).best_line()
    return {
        "k": of_diameters["k"],
        "λ": of_diameters["lambda"],
        "mean": of_diameters.get("mean"),
        "m": volume_law.estimates["m"],
        "λ_V": of_volumes.get("lambda"),
    }


def covered(simulation, limit_cm3, seed):
    """Tell, for one simulated cohort, whether each interval holds the truth. Leave out parameters that have none."""
    try:
        estimates = estimate(limit_cm3, *simulation(limit_cm3, seed))
    except FitError:
        return {}
    return {name: holds(interval, TRUTH[name]) for name, interval in estimates.items() if interval is not None}


def coverage_cells(pool, simulation, truncated_share, replicates):
    """Measure the coverage for one kind of cohort and one truncation."""
    limit_cm3 = np.inf
    if truncated_share > 0:
        limit_cm3 = float(VOLUME_LAW.volumes(DIAMETERS).quantile(1 - truncated_share))
    cohorts = list(pool.map(partial(covered, simulation, limit_cm3), range(replicates), chunksize=20))

    cells = []
    n_missing = {}
    for name in TRUTH:
        outcomes = [cohort[name] for cohort in cohorts if name in cohort]
        cells.append(percentages(outcomes))
        n_missing[name] = replicates - len(outcomes)
    return [f"{truncated_share:.0%}", *cells, n_missing["k"], n_missing["λ_V"]]


def holds(interval, truth):
    """Tell whether an interval holds the truth."""
    return (interval.ci_low or 0) <= truth <= (interval.ci_high or np.inf)


def small_cohort(n, seed):
    """Fit a few exact sizes without and with the correction. Give the relative error of k, and what is covered."""
    diameters_cm, volumes_cm3 = simulate(n, np.inf, seed)
    sample = stats.Sample.exact(diameters_cm)
    volume_law = stats.fit_volume_law(diameters_cm, volumes_cm3)
    rows = []
    for fit in (stats.fit(stats.Weibull, sample), stats.fit_weibull_unbiased(sample)):
        volumes = stats.derive_volumes(fit, volume_law)
        rows.append(
            [
                fit.law.shape / TRUTH["k"] - 1,
                holds(fit.estimates["k"], TRUTH["k"]),
                holds(fit.estimates["lambda"], TRUTH["λ"]),
                holds(fit.estimates["mean"], TRUTH["mean"]),
                holds(volumes["lambda"], TRUTH["λ_V"]),
                holds(volumes["mean"], VOLUME_LAW.volumes(DIAMETERS).mean()),
            ]
        )
    return rows


def registry(n, limits_mm, seed):
    """Fit n heaped sizes, less those beyond the limits, without and with the model of heaping.

    Tell whether k and λ are covered each time, and whether the removed cases seem to contradict the fit.
    """
    random = np.random.default_rng([seed, n])
    grids_mm = random.choice(list(GRID_WEIGHTS), n, p=list(GRID_WEIGHTS.values()))
    true_mm = 10 * DIAMETERS.scale * random.weibull(DIAMETERS.shape, n)
    recorded_mm = grids_mm * np.maximum(np.round(true_mm / grids_mm), 1)
    smallest_mm, largest_mm = limits_mm
    is_below = recorded_mm < smallest_mm
    is_above = recorded_mm > largest_mm
    sizes_mm, counts = np.unique(recorded_mm[~is_below & ~is_above], return_counts=True)
    cut = stats.Cut(max(smallest_mm - 0.5, 0) / 10, (largest_mm + 0.5) / 10)
    sample = stats.Sample.binned(np.where(sizes_mm > 1, sizes_mm - 0.5, 0) / 10, (sizes_mm + 0.5) / 10, counts, cut)

    outcomes = []
    try:
        for fit in (stats.fit(stats.Weibull, sample), stats.fit_heaped(stats.Weibull, sample)):
            outcomes += [holds(fit.estimates["k"], TRUTH["k"]), holds(fit.estimates["lambda"], TRUTH["λ"])]
    except FitError:
        return None
    n_removed = {Side.BELOW: is_below.sum(), Side.ABOVE: is_above.sum()}
    contradiction = Extrapolation.of_sample(stats.Weibull, sample).contradiction(sample.n, n_removed)
    return [*outcomes, contradiction is not None]


def percentages(outcomes):
    """Average over the cohorts, in percent."""
    return np.round(100 * np.mean(outcomes, axis=0), 1).tolist()


def cuts_table(pool, replicates):
    """Tabulate the coverage for exact sizes under limits on the volume."""
    rows = []
    for n in COHORT_SIZES:
        for truncated_share in TRUNCATED_SHARES:
            rows.append([n, *coverage_cells(pool, partial(simulate, n), truncated_share, replicates)])
    return Table(["N", *COVERAGE_COLUMNS], rows, "Exact sizes")


def lesions_table(pool, replicates):
    """Tabulate the coverage for lesions that share patients."""
    rows = []
    for n_patients, correlation, truncated_share in LESION_DESIGNS:
        simulation = partial(simulate_lesions, n_patients, correlation)
        rows.append([n_patients, correlation, *coverage_cells(pool, simulation, truncated_share, replicates)])
    return Table(["patients", "correlation", *COVERAGE_COLUMNS], rows, f"1 to {MOST_LESIONS} lesions per patient")


def small_table(pool, replicates):
    """Tabulate the bias of k and the coverage in small cohorts."""
    rows = []
    for n in SMALL_COHORT_SIZES:
        plain, corrected = percentages(list(pool.map(partial(small_cohort, n), range(replicates), chunksize=50)))
        rows += [[n, "plain", *plain], [n, "corrected", *corrected]]
    return Table(["N", "fit", "bias of k", "k", "λ", "mean", "λ_V", "mean volume"], rows, "Small cohorts")


def heaping_table(pool, replicates):
    """Tabulate the coverage for heaped sizes, and how often a true law is taken as contradicted."""
    rows = []
    for n in REGISTRY_SIZES:
        for label, limits_mm in REGISTRY_LIMITS_MM.items():
            cohorts = pool.map(partial(registry, n, limits_mm), range(replicates), chunksize=50)
            fitted = [outcomes for outcomes in cohorts if outcomes]
            rows.append([n, label, *percentages(fitted), replicates - len(fitted)])
    return Table(["N", "limit", "plain k", "plain λ", "k", "λ", "contradicted", "no fit"], rows, "Heaped sizes")


TABLES = {"cuts": cuts_table, "lesions": lesions_table, "small": small_table, "heaping": heaping_table}


def main(replicates=DEFAULT_REPLICATES, *names):
    """Print some tables of coverage, or all."""
    pool = get_reusable_executor(env={"OPENBLAS_NUM_THREADS": "1"})
    print(f"Coverage in % of {replicates} replicates")
    for name in names or TABLES:
        print(TABLES[name](pool, int(replicates)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
