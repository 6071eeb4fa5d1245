"""Data and tolerances that the tests share.

Expected values come from closed forms, from an independent implementation of the same equations, or from SciPy.
"""

import numpy as np
import pytest

from cohortdb.stats import Weibull

DIAMETERS_CM = np.array([1.2, 1.9, 2.3, 2.8, 3.1, 3.6, 4.2, 5.0, 6.1, 8.4])
VOLUMES_CM3 = np.array([0.7, 2.6, 2.9, 6.0, 5.5, 10.4, 10.9, 21.0, 24.5, 66.0])
WEIBULL = Weibull(scale=4.5, shape=1.8)


def formula(expected):
    """Match the value of a formula, written to six digits."""
    return pytest.approx(expected, rel=1e-5)


def optimum(expected):
    """Match a value that an optimiser found."""
    return pytest.approx(expected, rel=1e-4)
