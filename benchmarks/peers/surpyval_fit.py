"""Prints the seconds, λ and k of SurPyval's truncated interval fit to the bins on standard input."""

import json
import sys
import timeit

import surpyval

bins = json.load(sys.stdin)


def fit():
    return surpyval.Weibull.fit(xl=bins["low"], xr=bins["high"], n=bins["count"], tl=bins["cut"][0], tr=bins["cut"][1])


print(json.dumps([min(timeit.repeat(fit, number=1, repeat=10)), *fit().params]))
