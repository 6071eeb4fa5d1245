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

EDGES_CM = np.arange(4.5, 151) / 10
TRUNCATION = stats.Cut(EDGES_CM[0], EDGES_CM[-1])
WEIGHT_OF_GRID_MM = {1: 0.5, 5: 0.3, 10: 0.2}


def binned(sizes_cm):
    """Count sizes in bins of one millimetre."""
    counts, _ = np.histogram(sizes_cm, EDGES_CM)
    return stats.Sample.binned(EDGES_CM[:-1], EDGES_CM[1:], counts, TRUNCATION)


def heaped(sizes_cm, random):
    """Round sizes to 1, 5 or 10 mm, as a registry records them."""
    grids_cm = random.choice(list(WEIGHT_OF_GRID_MM), len(sizes_cm), p=list(WEIGHT_OF_GRID_MM.values())) / 10
    return np.maximum(np.round(sizes_cm / grids_cm), 1) * grids_cm


def surpyval_fit(sample, work):
    """Give SurPyval's seconds, scale and shape."""
    bins = {
        "low": sample.low.tolist(),
        "high": sample.high.tolist(),
        "count": sample.count.astype(int).tolist(),
        "truncation": list(TRUNCATION),
    }
    command = [peer_python(work), PEERS / "surpyval_fit.py"]
    answer = subprocess.run(command, input=json.dumps(bins), text=True, check=True, capture_output=True)
    return json.loads(answer.stdout)


def compared(task, fit, sample, work, tolerance):
    """Time one of our Weibull fits and SurPyval's on the same bins, and check that they agree."""

    def fit_weibull():
        return fit(stats.Weibull, stats.Sample.binned(sample.low, sample.high, sample.count, TRUNCATION))

    peer = surpyval_fit(sample, work)
    weibull = fit_weibull().law
    np.testing.assert_allclose([weibull.scale, weibull.shape], [peer["scale"], peer["shape"]], rtol=tolerance)
    return Comparison(task, time_call(fit_weibull), "SurPyval", peer["seconds"])


def fits(work):
    """Compare Weibull fits to binned sizes with SurPyval's, and time the growth fits."""
    random = np.random.default_rng(0)
    sizes_cm = 4.5 * random.weibull(1.8, 20_000)
    sample = binned(sizes_cm)
    yield compared("truncated interval Weibull fit", stats.fit, sample, work, tolerance=1e-3)
    # SurPyval knows no heaping, so it has two parameters fewer, and its answer differs a little.
    heaped_sample = binned(heaped(sizes_cm, random))
    yield compared("the same, allowing for heaping", stats.fit_heaped, heaped_sample, work, tolerance=0.05)

    model = stats.GrowthModel()
    start = stats.fit_growth(model, sample).point
    exact_s = time_call(lambda: stats.fit_growth(model, sample))
    yield Comparison("growth fit, exact", exact_s)
    simulated_s = time_call(lambda: stats.fit_growth_by_simulation(model, sample, start))
    yield Comparison("growth fit, Monte Carlo, with 8 repeats", simulated_s)
