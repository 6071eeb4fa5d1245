"""How often the default 95% intervals hold the truth, on simulated cohorts.

python benchmarks/interval_coverage.py [REPLICATES]
"""

import sys

import numpy as np
from loky import get_reusable_executor

from cohortdb import stats
from cohortdb.display import Table
from cohortdb.errors import FitError

DIAMETERS, LAW = stats.Weibull(4.0, 2.2), stats.VolumeLaw(2.4, sigma=0.35)
TRUTH = {"k": DIAMETERS.shape, "λ": DIAMETERS.scale, "m": LAW.m, "λ_V": LAW.weibull(DIAMETERS).scale}


def estimate(n, cut_cm3, seed):
    """The estimators that `analyze` reports, for n tumours that passed the cut."""
    random = np.random.default_rng([seed, n])
    diameters = DIAMETERS.scale * random.weibull(DIAMETERS.shape, 3 * n)
    volumes = LAW.volume_cm3(diameters) * np.exp(LAW.sigma * random.normal(size=3 * n))
    diameters, volumes = (each[volumes < cut_cm3][:n] for each in (diameters, volumes))
    if np.isinf(cut_cm3):
        fit, law = (stats.fit(stats.Weibull, stats.Sample.exact(diameters)), stats.fit_volume_law(diameters, volumes))
        sizes, derived = fit.estimates, stats.derive_volumes(fit, law)
    else:
        pairs = (stats.Weibull, diameters, volumes, stats.Cut(0, cut_cm3))
        sizes, derived = stats.JointModel(*pairs).profile()
        law = stats.JointModel(*pairs, free_prefactor=False).best_line()
    return {"k": sizes["k"], "λ": sizes["lambda"], "m": law.estimates["m"], "λ_V": derived.get("lambda")}


def covered(n, cut_cm3, seed):
    """For each parameter 1 or 0, or NaN where no interval is given."""
    try:
        found = estimate(n, cut_cm3, seed)
    except FitError:
        return [np.nan] * len(TRUTH)
    return [
        np.nan if found[name] is None else (found[name].ci_low or 0) <= truth <= (found[name].ci_high or np.inf)
        for name, truth in TRUTH.items()
    ]


def main(replicates):
    pool, rows = get_reusable_executor(env={"OPENBLAS_NUM_THREADS": "1"}), []
    for n in (67, 150):
        for share in (0, 0.03, 0.3):
            cut_cm3 = float(LAW.volumes(DIAMETERS).quantile(1 - share)) if share else np.inf
            hits = np.array(
                list(pool.map(covered, [n] * replicates, [cut_cm3] * replicates, range(replicates), chunksize=20))
            )
            missing = np.isnan(hits).sum(axis=0)
            rows.append([n, f"{share:.0%}", *(100 * np.nanmean(hits, axis=0)).round(1), missing[0], missing[-1]])
    print(Table(["N", "cut", *TRUTH, "no fit", "no λ_V"], rows, f"Coverage in % of {replicates} replicates"))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
