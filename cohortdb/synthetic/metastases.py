"""Invented patients with several brain metastases, each followed through several scans."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cohortdb.geometry.outline import Floats
from cohortdb.synthetic import phantoms

DIAMETER_GAIN_MM_PER_YEAR = 12
"""The median. A diameter that grows steadily means dV/dt = r V^(2/3)."""

_PLACES_MM = ((-40, -45, 0), (40, -45, 12), (-45, 20, 20), (45, 20, -10), (0, 65, 5), (0, -10, 55))
_N_SCANS = 3
_DAYS_BETWEEN_SCANS = (70, 130)
_DAYS_PER_YEAR = 365.25
_SPACING_MM = 1.5
_SMALLEST_MM = 7


@dataclass(frozen=True)
class Scan:
    """One scan's day since the first, and the contours of each lesion by its name."""

    day: int
    rois: dict[str, list[Floats]]


def follow_up(random: np.random.Generator) -> Iterator[Scan]:
    """Invent one patient's scans. Lesions of one patient are alike, in size and in how fast they grow."""
    n_lesions = random.integers(1, len(_PLACES_MM) + 1)
    typical_mm = random.lognormal(np.log(14), sigma=0.3)
    first_diameters_mm = np.maximum(typical_mm * random.lognormal(sigma=0.25, size=n_lesions), _SMALLEST_MM)
    typical_gain = DIAMETER_GAIN_MM_PER_YEAR * random.lognormal(sigma=0.4)
    gains_mm_per_year = typical_gain * random.normal(loc=1, scale=0.6, size=n_lesions)
    proportions = random.uniform(0.75, 1, size=(n_lesions, 3))
    day = 0
    for _ in range(_N_SCANS):
        diameters_mm = np.maximum(first_diameters_mm + gains_mm_per_year * day / _DAYS_PER_YEAR, _SMALLEST_MM)
        rois = {}
        for index, diameter_mm in enumerate(diameters_mm):
            axes_mm = diameter_mm * proportions[index]
            rois[f"GTV met {index + 1}"] = phantoms.lump(random, axes_mm, _PLACES_MM[index], _SPACING_MM, n_points=20)
        yield Scan(day, rois)
        day += int(random.integers(*_DAYS_BETWEEN_SCANS))
