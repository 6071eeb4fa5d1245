"""How often the intervals of `survival` hold the truth, and how often its tests reject a true null.

python benchmarks/survival_coverage.py [REPLICATES]
"""

import sys
from collections import defaultdict
from contextlib import suppress

import numpy as np
from scipy import special

from cohortdb import stats
from cohortdb.analyses.survival.sizes import Sizes
from cohortdb.display import Table
from cohortdb.errors import FitError
from cohortdb.fitting.keys import Quantity

MEDIAN_MM = 26.5
LOG_SD = 0.586
ROUNDINGS_MM = (1, 5, 10)
ROUNDING_SHARES = (0.5, 0.3, 0.2)
HAZARD_RATIO = 1.4
STAGE_HAZARD_RATIO = 2
HAZARD_PER_MONTH = 0.025
LONGEST_FOLLOW_UP_MONTHS = 120

COHORT_SIZES = (30, 200, 16_000)
DEFAULT_REPLICATES = 2000
LEVEL = 0.05


def draw_sizes(random, n):
    """Draw lognormal sizes, heaped as a registry records them. Give log₂ of the true sizes over their median, too."""
    sizes_mm = random.lognormal(np.log(MEDIAN_MM), LOG_SD, n)
    roundings_mm = random.choice(ROUNDINGS_MM, n, p=ROUNDING_SHARES)
    recorded_mm = np.maximum(np.round(sizes_mm / roundings_mm), 1) * roundings_mm
    return Sizes(Quantity.DIAMETER, recorded_mm - 0.5, recorded_mm + 0.5), np.log2(sizes_mm / MEDIAN_MM)


def draw_survival(random, relative_hazards):
    """Draw times in whole months, of which about a third are censored."""
    to_event = np.floor(random.exponential(1 / (HAZARD_PER_MONTH * relative_hazards)))
    to_cutoff = random.integers(0, LONGEST_FOLLOW_UP_MONTHS, len(relative_hazards))
    return stats.SurvivalTimes.of(np.minimum(to_event, to_cutoff), to_event <= to_cutoff)


def holds(estimate, truth):
    """Tell whether an interval holds the truth."""
    return (estimate.ci_low or 0) <= truth <= (estimate.ci_high or np.inf)


def one_cohort(random, n, outcomes):
    """Simulate one cohort, and add whether each interval covers and each test rejects. Withheld values add nothing."""
    sizes, true_doublings = draw_sizes(random, n)
    doublings = sizes.doublings()[:, np.newaxis]
    size_ratios = HAZARD_RATIO**true_doublings
    is_late_stage = random.random(n) < special.expit(true_doublings)

    with suppress(FitError):
        fit = stats.fit_cox(draw_survival(random, size_ratios), doublings)
        outcomes["ratio covers"].append(holds(fit.hazard_ratio, HAZARD_RATIO))
        outcomes["false 'not proportional'"].append(fit.is_clearly_not_proportional)
    with suppress(FitError):
        cases = draw_survival(random, size_ratios * STAGE_HAZARD_RATIO ** (is_late_stage - 0.5))
        fit = stats.fit_cox(cases, np.column_stack([doublings, is_late_stage]))
        outcomes["adjusted covers"].append(holds(fit.hazard_ratio, HAZARD_RATIO))

    no_effect = draw_survival(random, np.ones(n))
    with suppress(FitError):
        outcomes["Wald rejects"].append(stats.fit_cox(no_effect, doublings).hazard_ratio.p_value < LEVEL)
    cuts = sizes.cuts(no_effect.n_cases)
    groups = sizes.groups(cuts)
    tables = [no_effect.where(groups == group).life_table() for group in range(len(cuts) + 1)]
    with suppress(FitError):
        outcomes["log-rank rejects"].append(stats.log_rank(tables).p_value < LEVEL)
    outcomes["median covers"].append(holds(tables[0].median(), np.floor(np.log(2) / HAZARD_PER_MONTH)))


def main(replicates):
    """Print the table."""
    rows = defaultdict(list)
    for n in COHORT_SIZES:
        random = np.random.default_rng(n)
        outcomes = defaultdict(list)
        for _ in range(replicates):
            one_cohort(random, n, outcomes)
        for name, results in outcomes.items():
            rows[name].append(round(100 * np.mean(results), 1))
        rows["withheld, at most"].append(round(100 - 100 * min(map(len, outcomes.values())) / replicates, 1))
    columns = ["", *(f"N = {n:,}" for n in COHORT_SIZES)]
    print(Table(columns, [[name, *cells] for name, cells in rows.items()], f"In % of {replicates} replicates"))


if __name__ == "__main__":
    if len(sys.argv) > 1:
        main(int(sys.argv[1]))
    else:
        main(DEFAULT_REPLICATES)
