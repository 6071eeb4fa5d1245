"""How often the 95% intervals of `compare` hold the true ratio, and how often its 5% tests reject a true null.

python benchmarks/ratio_coverage.py [REPLICATES] [SIZE_TABLE.csv]...

A size table has the columns from_mm, to_mm and count. Both groups are drawn from it.
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from cohortdb import stats
from cohortdb.display import Table
from cohortdb.errors import FitError

DEFAULT_REPLICATES = 2000
COHORT_SIZES = (30, 200, 16_000)
MEDIAN_MM = 26.5
LOG_SD = 0.586
TRUE_RATIO = 1.3
ROUNDINGS_MM = (1, 5, 10)
ROUNDING_SHARES = (0.5, 0.3, 0.2)
N_PATIENTS = (15, 30, 200)
MOST_LESIONS = 12
CORRELATION = 0.7

Random = np.random.Generator
Fitter = Callable[[Random, int, float], stats.LogLinearFit]
"""Draws a cohort, given its number of groups and each later group's ratio to the first, and fits it."""


def groups_of(n, n_groups):
    """Put n tumours into groups, of which the first is twice as large as each other."""
    return np.maximum(np.arange(n) % (n_groups + 1) - 1, 0)


def design_of(groups, n_groups):
    return np.eye(n_groups)[groups, 1:]


def lognormal_mm(normals, groups, ratio):
    return MEDIAN_MM * np.exp(LOG_SD * normals) * np.where(groups > 0, ratio, 1)


def fit_counts(low_mm, high_mm, counts):
    """Fit a table with a row of counts for each group, and a column for each bin."""
    groups, bins = np.nonzero(counts)
    edges_mm = np.where(low_mm > 1, low_mm - 0.5, 0)
    sample = stats.Sample.binned(edges_mm[bins] / 10, (high_mm[bins] + 0.5) / 10, counts[groups, bins])
    return stats.fit_binned_log_linear(sample, design_of(groups, len(counts)))


def heaped(n, random, n_groups, ratio):
    groups = groups_of(n, n_groups)
    steps_mm = random.choice(ROUNDINGS_MM, n, p=ROUNDING_SHARES)
    steps = np.round(lognormal_mm(random.normal(size=n), groups, ratio) / steps_mm)
    recorded_mm = (np.maximum(steps, 1) * steps_mm).astype(int)
    sizes_mm = np.arange(recorded_mm.max() + 1)
    counts = np.array([np.bincount(recorded_mm[groups == group], minlength=len(sizes_mm)) for group in range(n_groups)])
    return fit_counts(sizes_mm, sizes_mm, counts)


def resampled(table, n, random, n_groups, _ratio):
    counts = random.multinomial(np.bincount(groups_of(n, n_groups)), table["count"] / table["count"].sum())
    return fit_counts(table["from_mm"].to_numpy(float), table["to_mm"].fillna(np.inf).to_numpy(float), counts)


def measured(n, random, n_groups, ratio):
    groups = groups_of(n, n_groups)
    return stats.fit_log_linear(lognormal_mm(random.normal(size=n), groups, ratio), design_of(groups, n_groups))


def lesions(n_patients, random, n_groups, ratio, *, is_by_patient):
    patients = np.repeat(np.arange(n_patients), random.integers(1, MOST_LESIONS + 1, n_patients))
    shared = random.normal(size=n_patients)[patients]
    normals = np.sqrt(CORRELATION) * shared + np.sqrt(1 - CORRELATION) * random.normal(size=len(patients))
    groups = random.permutation(groups_of(len(patients), n_groups))
    if is_by_patient:
        groups = patients % n_groups
    return stats.fit_log_linear(lognormal_mm(normals, groups, ratio), design_of(groups, n_groups), patients)


def rates(fitter: Fitter, true_ratio, replicates):
    """Give the coverage, and the shares of true nulls that are rejected for two groups and for three, in percent."""
    random = np.random.default_rng(0)
    outcomes = []
    for _ in range(replicates):
        ratio = fitter(random, 2, true_ratio).ratio(0)
        of_two = ratio if true_ratio == 1 else fitter(random, 2, 1).ratio(0)
        try:
            rejects_three = fitter(random, 3, 1).overall_test([0, 1]).p_value < 0.05
        except FitError:
            rejects_three = np.nan  # the test is withheld
        outcomes.append([ratio.ci_low <= true_ratio <= ratio.ci_high, of_two.p_value < 0.05, rejects_three])
    return np.round(100 * np.nanmean(outcomes, axis=0), 1).tolist()


def scenarios(paths):
    for n in COHORT_SIZES:
        yield "Registry, heaped lognormal", n, partial(heaped, n), TRUE_RATIO
    for path in paths:
        for n in COHORT_SIZES:
            yield f"Registry, {path.stem}", n, partial(resampled, pd.read_csv(path), n), 1
    for n in COHORT_SIZES:
        yield "Measured, lognormal", n, partial(measured, n), TRUE_RATIO
    for n in N_PATIENTS:
        yield "Lesions, groups of patients", n, partial(lesions, n, is_by_patient=True), TRUE_RATIO
    for n in N_PATIENTS:
        yield "Lesions, groups within patients", n, partial(lesions, n, is_by_patient=False), TRUE_RATIO


def main(replicates=DEFAULT_REPLICATES, *paths):
    rows = []
    for label, n, fitter, true_ratio in scenarios(map(Path, paths)):
        rows.append([label, n, *rates(fitter, true_ratio, int(replicates))])
    print(Table(["Sizes", "Patients", "Coverage (%)", "Rejected: two groups (%)", "Three groups (%)"], rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
