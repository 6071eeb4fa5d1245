"""The types of the numbers that this package works with."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]

Real: TypeAlias = Any
"""A float, or an array of floats."""
