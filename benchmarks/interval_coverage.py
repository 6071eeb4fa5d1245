"""How often the default 95% intervals hold the truth, on simulated cohorts.

python benchmarks/interval_coverage.py [REPLICATES]
"""

import sys
from functools import partial

import numpy as np
from loky import get_reusable_executor
from scipy import special

from cohortdb import stats
from cohortdb.display import Table
from cohortdb.errors import FitError

DIAMETERS = stats.Weibull(scale=4.0, shape=2.2)
VOLUME_LAW = stats.VolumeLaw(m=2.4, sigma=0.35)
TRUTH = {
    "k": DIAMETERS.shape,
    "λ": DIAMETERS.scale,
    "mean": DIAMETERS.mean(),
    "m": VOLUME_LAW.m,
    "λ_V": VOLUME_LAW.weibull(DIAMETERS).scale,
}

COHORT_SIZES = (67, 150)
TRUNCATED_SHARES = (0, 0.03, 0.3)
DEFAULT_REPLICATES = 1000

# Lesions that share patients: the number of patients, the correlation within one, and the share cut by volume.
LESION_DESIGNS = ((10, 0.9, 0), (25, 0.5, 0), (25, 0.9, 0), (60, 0.7, 0), (200, 0.5, 0), (200, 0.9, 0), (60, 0.7, 0.03))
MOST_LESIONS = 12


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
    """Estimate each parameter of TRUTH as `analyze` does. Some are None if the data give only a bound on λ."""
    if np.isinf(limit_cm3):
        fit = stats.fit(stats.Weibull, stats.Sample.exact(diameters_cm), patients)
        volume_law = stats.fit_volume_law(diameters_cm, volumes_cm3, patients=patients)
        of_diameters = fit.estimates
        of_volumes = stats.derive_volumes(fit, volume_law)
    else:
        cut = stats.Cut(0, limit_cm3)
        joint_model = partial(stats.JointModel, stats.Weibull, diameters_cm, volumes_cm3, cut, patients=patients)
        of_diameters, of_volumes = joint_model().profile()
        if of_diameters["lambda"].value is not None:
            of_diameters["mean"] = joint_model().fit().sizes.estimates["mean"]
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
    is_covered = {}
    for name, interval in estimates.items():
        if interval is not None:
            low = interval.ci_low or 0
            high = interval.ci_high or np.inf
            is_covered[name] = low <= TRUTH[name] <= high
    return is_covered


def coverage_cells(pool, simulation, truncated_share, replicates):
    """Measure the coverage for one kind of cohort and one truncation."""
    limit_cm3 = np.inf
    if truncated_share > 0:
        limit_cm3 = float(VOLUME_LAW.volumes(DIAMETERS).quantile(1 - truncated_share))
    cohorts = list(pool.map(partial(covered, simulation, limit_cm3), range(replicates), chunksize=20))

    percentages = []
    n_missing = {}
    for name in TRUTH:
        outcomes = [cohort[name] for cohort in cohorts if name in cohort]
        percentages.append(np.round(100 * np.mean(outcomes), 1))
        n_missing[name] = replicates - len(outcomes)
    return [f"{truncated_share:.0%}", *percentages, n_missing["k"], n_missing["λ_V"]]


def main(replicates):
    """Print the tables of coverage."""
    pool = get_reusable_executor(env={"OPENBLAS_NUM_THREADS": "1"})
    columns = ["cut", *TRUTH, "no fit", "no λ_V"]
    title = f"Coverage in % of {replicates} replicates"
    rows = []
    for n in COHORT_SIZES:
        for truncated_share in TRUNCATED_SHARES:
            rows.append([n, *coverage_cells(pool, partial(simulate, n), truncated_share, replicates)])
    print(Table(["N", *columns], rows, title))

    rows = []
    for n_patients, correlation, truncated_share in LESION_DESIGNS:
        simulation = partial(simulate_lesions, n_patients, correlation)
        rows.append([n_patients, correlation, *coverage_cells(pool, simulation, truncated_share, replicates)])
    print(Table(["patients", "correlation", *columns], rows, f"{title}, with 1 to {MOST_LESIONS} lesions per patient"))


if __name__ == "__main__":
    if len(sys.argv) > 1:
        main(int(sys.argv[1]))
    else:
        main(DEFAULT_REPLICATES)
