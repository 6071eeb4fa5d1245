"""How often the 95% intervals of the members' own sizes hold the truth.

python -m benchmarks.headline_coverage [REPLICATES [N]...]

Real tables are resampled too, if COHORTDB_TEST_DATA names the folder of real files.
"""

import os
import sys
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from cohortdb import stats
from cohortdb.display import Table

COHORT_SIZES = (30, 200, 16_000)
DEFAULT_REPLICATES = 1000
RARELY_GIVEN = 0.05  # an interval that fewer cohorts than this get is shown as withheld

MEDIAN_CM = 2.65
LOG_SD = 0.586
HEAP_STEPS_MM = (1, 5, 10)
HEAP_SHARES = (0.5, 0.3, 0.2)
LAW = stats.VolumeLaw(m=2.2375, sigma=0.6628)
TIGHT_LAW = stats.VolumeLaw(m=2.8, sigma=0.25, kappa=0.9)  # too little scatter to smooth the heaps away
N_LENDER = 90
LESIONS_PER_PATIENT = 3
CORRELATION = 0.7
Q_PER_CM3 = 1e7 * np.exp(-18)  # 60 Gy in 30 fractions
REAL_TABLES = ("nsclc_resected", "breast_node_positive", "liver_hcc", "nasopharynx", "nsclc_n2_age_70_74")


def summary_of(law):
    """Give the true summary of a lognormal law."""
    q1, median, q3 = law.quantile([0.25, 0.5, 0.75])
    return {"mean": law.mean(), "geometric_mean": median, "q1": q1, "median": median, "q3": q3}


def lognormal_truth(law):
    """Give the true values for lognormal diameters under a volume law."""
    volumes = stats.Lognormal(law.volume_cm3(MEDIAN_CM), float(np.hypot(law.m * LOG_SD, law.sigma)))
    of_volumes = {f"V {name}": value for name, value in summary_of(volumes).items()}
    of_volumes["TCP"] = stats.population_tcp(volumes, Q_PER_CM3)
    return summary_of(stats.Lognormal(MEDIAN_CM, LOG_SD)) | of_volumes


def of_bins(sample, law=LAW):
    """Estimate all that `analyze` gives of a registry cohort."""
    volumes = stats.ModelFreeVolumes.of(sample, law)
    estimates = {f"V {name}": estimate for name, estimate in volumes.estimates().items()}
    return stats.observed(sample) | estimates | {"TCP": volumes.tcp_estimate(Q_PER_CM3)}


def heaped(n, random):
    """Draw lognormal diameters, and round them as a registry does."""
    steps_mm = random.choice(HEAP_STEPS_MM, n, p=HEAP_SHARES)
    true_mm = 10 * MEDIAN_CM * np.exp(LOG_SD * random.normal(size=n))
    sizes_mm, counts = np.unique(np.maximum(np.round(true_mm / steps_mm), 1) * steps_mm, return_counts=True)
    return stats.Sample.binned((sizes_mm - 0.5) / 10, (sizes_mm + 0.5) / 10, counts)


def with_known_law(n, random):
    """Estimate from heaped diameters, under the true volume law."""
    return of_bins(heaped(n, random))


def with_lent_law(n, random, law=LAW):
    """Estimate from heaped diameters, under a law that is fitted to other, larger tumours."""
    diameters_cm = 2 * MEDIAN_CM * np.exp(LOG_SD * random.normal(size=N_LENDER))
    volumes_cm3 = law.volume_cm3(diameters_cm) * np.exp(law.sigma * random.normal(size=N_LENDER))
    return of_bins(heaped(n, random), stats.fit_volume_law(diameters_cm, volumes_cm3, free_prefactor=True))


def resampled_table(table, n, random):
    """Estimate from n cases that are drawn from a real table."""
    return of_bins(stats.Sample.binned(table.low, table.high, random.multinomial(n, table.count / table.n)))


def of_exact(diameters_cm, volumes_cm3, patients=None):
    """Estimate all that `analyze` gives of measured tumours."""
    of_volumes = stats.observed(stats.Sample.exact(volumes_cm3), patients)
    estimates = {f"V {name}": estimate for name, estimate in of_volumes.items()}
    estimates["TCP"] = stats.ModelFreeVolumes.measured(volumes_cm3, patients).tcp_estimate(Q_PER_CM3)
    return stats.observed(stats.Sample.exact(diameters_cm), patients) | estimates


def exact(n, random, lesions_per_patient=1):
    """Estimate from the exact lognormal sizes of n patients, whose lesions are alike."""
    patients = np.repeat(np.arange(n), lesions_per_patient)
    shared = random.normal(size=(2, n))[:, patients]
    z_size, z_shape = np.sqrt(CORRELATION) * shared + np.sqrt(1 - CORRELATION) * random.normal(size=shared.shape)
    diameters_cm = MEDIAN_CM * np.exp(LOG_SD * z_size)
    volumes_cm3 = LAW.volume_cm3(diameters_cm) * np.exp(LAW.sigma * z_shape)
    return of_exact(diameters_cm, volumes_cm3, patients if lesions_per_patient > 1 else None)


def at_ranks(sizes, shares):
    """Interpolate between the sorted different sizes, so that a resample has no ties, as measured sizes have none."""
    different = np.unique(sizes)
    return np.interp(shares, np.linspace(0, 1, len(different)), different)


def resampled_tumours(sizes, n, random):
    """Estimate from n tumours that are drawn from real ones."""
    shares = random.uniform(size=n)
    return of_exact(at_ranks(sizes.max_diameter_mm / 10, shares), at_ranks(sizes.volume_cm3, shares))


def designs():
    """Give each kind of cohort's name, its simulation and its truth."""
    truth = lognormal_truth(LAW)
    yield "heaped", with_known_law, truth
    yield "heaped, lent law", with_lent_law, truth
    yield "heaped, lent tight law", partial(with_lent_law, law=TIGHT_LAW), lognormal_truth(TIGHT_LAW)
    yield "exact", exact, truth
    yield "exact, 3 lesions each", partial(exact, lesions_per_patient=LESIONS_PER_PATIENT), truth
    if "COHORTDB_TEST_DATA" not in os.environ:
        return
    folder = Path(os.environ["COHORTDB_TEST_DATA"])
    sizes = pd.read_csv(folder / "lung1/single_gtv_sizes.csv")
    shares = (np.arange(100_000) + 0.5) / 100_000
    everyone = of_exact(at_ranks(sizes.max_diameter_mm / 10, shares), at_ranks(sizes.volume_cm3, shares))
    yield "exact, Lung1", partial(resampled_tumours, sizes), values_of(everyone)
    for name in REAL_TABLES:
        rows = pd.read_csv(folder / f"seer/size_tables/{name}.csv")
        low_cm = np.where(rows.from_mm == 1, 0, rows.from_mm - 0.5) / 10
        table = stats.Sample.binned(low_cm, (rows.to_mm + 0.5) / 10, rows["count"])
        yield name, partial(resampled_table, table), values_of(of_bins(table))


def values_of(estimates):
    """Take the estimates of a whole population as the truth."""
    return {name: estimate.value for name, estimate in estimates.items()}


def coverage(simulation, truth, n, replicates):
    """Give the percentage of intervals that hold the truth, among those that are given."""
    random = np.random.default_rng(n)
    outcomes = defaultdict(list)
    for _ in range(replicates):
        for name, estimate in simulation(n, random).items():
            if estimate.ci_high is not None:
                outcomes[name].append(estimate.ci_low <= truth[name] <= estimate.ci_high)
    return {name: 100 * np.mean(held) for name, held in outcomes.items() if len(held) > RARELY_GIVEN * replicates}


def main(replicates=DEFAULT_REPLICATES, *cohort_sizes):
    """Print the table of coverage."""
    names = ["mean", "geometric_mean", "q1", "median", "q3"]
    names += [*(f"V {name}" for name in names), "TCP"]
    rows = []
    for label, simulation, truth in designs():
        for n in cohort_sizes or COHORT_SIZES:
            percentages = coverage(simulation, truth, n, replicates)
            rows.append([label, n, *(f"{percentages[name]:.1f}" if name in percentages else "-" for name in names)])
    title = f"Coverage in % of {replicates} replicates, of diameters and of volumes (V). A dash means withheld."
    print("\n".join([title, *Table(["Cohorts", "N", *names], rows).unwrapped_lines()]))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
