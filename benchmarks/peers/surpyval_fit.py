"""Fit SurPyval's truncated Weibull distribution to the bins on standard input. Print the time, λ and k as JSON."""

import json
import sys
import timeit

import surpyval

bins = json.load(sys.stdin)
lowest, highest = bins["truncation"]


def fit():
    """Fit the bins as interval-censored sizes."""
    return surpyval.Weibull.fit(xl=bins["low"], xr=bins["high"], n=bins["count"], tl=lowest, tr=highest)


seconds = min(timeit.repeat(fit, number=1, repeat=10))
scale, shape = fit().params
print(json.dumps({"seconds": seconds, "scale": scale, "shape": shape}))
