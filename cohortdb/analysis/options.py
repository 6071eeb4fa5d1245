"""What a user can set for an analysis. Stored with each run, so that a stale one can be repeated."""

import math
from dataclasses import dataclass

from cohortdb.errors import UsageError


@dataclass(frozen=True)
class SizeOptions:
    m: float | None = None
    m_from: str | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.m is not None and self.m_from is not None:
            raise UsageError("Give --m or --m-from, not both.")
        self._check("m", 0.5, 4)
        self._check("seed", 0, 2**32)

    def _check(self, name: str, low: float, high: float) -> None:
        value = getattr(self, name)
        if value is not None and not (low <= value <= high and math.isfinite(value)):
            raise UsageError(f"--{name.replace('_', '-')} must lie between {low:,g} and {high:,.10g}.")


@dataclass(frozen=True)
class GrowthOptions(SizeOptions):
    """Ages and the lag are in years, b per year, c per year², and V0 in cm³."""

    age: float | None = None
    sigma_m: float | None = None
    alpha: float = 2 / 3
    b: float | None = None
    c: float | None = None
    lag: float = 10.0
    v0: float = 1e-9
    tumours: int = 10_000

    def __post_init__(self) -> None:
        super().__post_init__()
        limits = {"age": (1, 120), "sigma_m": (0, 1), "alpha": (0, 1), "b": (1e-4, 10), "c": (1e-6, 1)}
        for name, (low, high) in (limits | {"lag": (0, 60), "v0": (1e-15, 0.01), "tumours": (1000, 2_000_000)}).items():
            self._check(name, low, high)
