"""Fitting distributions."""

import json
import subprocess

import numpy as np

from benchmarks.timing import (
    PEERS,
    Comparison,
    peer_python,
    time_call,
)
from cohortdb import stats


def fits(work):
    """Compare a Weibull fit to binned sizes with SurPyval's, and time the growth fits."""
    sizes_cm = 4.5 * np.random.default_rng(0).weibull(1.8, 20_000)
    edges_cm = np.arange(4.5, 151) / 10
    all_counts, _ = np.histogram(sizes_cm, edges_cm)
    has_cases = all_counts > 0
    low_cm = edges_cm[:-1][has_cases]
    high_cm = edges_cm[1:][has_cases]
    counts = all_counts[has_cases]
    truncation = stats.Cut(edges_cm[0], edges_cm[-1])

    def fit_weibull():
        return stats.fit(stats.Weibull, stats.Sample.binned(low_cm, high_cm, counts, truncation))

    bins = {
        "low": low_cm.tolist(),
        "high": high_cm.tolist(),
        "count": counts.tolist(),
        "truncation": [edges_cm[0], edges_cm[-1]],
    }
    command = [peer_python(work), PEERS / "surpyval_fit.py"]
    answer = subprocess.run(command, input=json.dumps(bins), text=True, check=True, capture_output=True)
    peer = json.loads(answer.stdout)
    weibull = fit_weibull().law
    np.testing.assert_allclose([weibull.scale, weibull.shape], [peer["scale"], peer["shape"]], rtol=1e-3)
    yield Comparison("truncated interval Weibull fit", time_call(fit_weibull), "SurPyval", peer["seconds"])

    sample = stats.Sample.binned(low_cm, high_cm, counts, truncation)
    model = stats.GrowthModel()
    start = stats.fit_growth(model, sample).point
    exact_s = time_call(lambda: stats.fit_growth(model, sample))
    yield Comparison("growth fit, exact", exact_s)
    simulated_s = time_call(lambda: stats.fit_growth_by_simulation(model, sample, start))
    yield Comparison("growth fit, Monte Carlo, with 8 repeats", simulated_s)
