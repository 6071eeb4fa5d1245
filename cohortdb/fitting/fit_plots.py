"""What a report needs to draw fits: the histogram, and each distribution as the admitted tumours would show it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from pydantic import BaseModel

from cohortdb import stats
from cohortdb.figures.plots import numbers
from cohortdb.stats import Floats

Density = Callable[[Floats], Floats]

_N_POINTS = 160
_N_QUANTILES = 50
_N_INTEGRATION_STEPS = 3000
_CURVE_OVERHANG = 1.05  # curves reach this far beyond the last bin, as a factor
# A density is integrated from the smallest size times the first factor, to the largest times the second.
_FAR_BELOW = 1e-5
_FAR_ABOVE = 100


class FitPlotData(BaseModel, frozen=True):
    """The stored numbers of one plot, in cm or cm³."""

    edges: list[float]
    counts: list[float]
    n_open: float
    """The number of sizes that are known only as "at least", and lie in no bin."""
    x: list[float]
    curves: dict[str, list[float]]
    """The density of each curve at `x`."""
    shares: list[float]
    """The cumulative probabilities, from 0 to 1, at which the quantiles are taken."""
    observed: list[float] | None
    """The sample's quantiles at `shares`. Binned sizes have none."""
    quantiles: dict[str, list[float]]
    """Each compared distribution's quantiles at `shares`."""

    @property
    def histogram(self) -> stats.Histogram:
        """The stored bins, as a histogram again."""
        return stats.Histogram(np.array(self.edges), np.array(self.counts), self.n_open)


@dataclass
class FitPlot:
    """A sample with its histogram, and the densities that have been fitted to it so far."""

    sample: stats.Sample
    histogram: stats.Histogram
    densities: dict[str, Density] = field(default_factory=dict)

    def add_curve(self, name: str, distribution: stats.Distribution) -> None:
        """Add a distribution, truncated as the sample is."""
        self.densities[name] = partial(self.sample.expected_density, distribution)

    def data(self) -> FitPlotData:
        """Work out the numbers to store."""
        truncation = self.sample.cut
        x_end = min(truncation.high, _CURVE_OVERHANG * self.histogram.edges[-1])
        x = np.linspace(truncation.low, x_end, _N_POINTS + 1)[1:]
        curves = {name: numbers(np.nan_to_num(density(x))) for name, density in self.densities.items()}

        n_quantiles = min(self.sample.n, _N_QUANTILES)
        shares = (np.arange(n_quantiles) + 0.5) / n_quantiles
        observed = None
        has_exact_sizes = (self.sample.low == self.sample.high).all()
        if has_exact_sizes:
            observed = numbers(np.quantile(self.sample.low, shares, method="hazen"))
        quantiles = {}
        for family in stats.families_for_diameters():
            if family.name in self.densities:
                quantiles[family.name] = numbers(np.nan_to_num(self._quantiles(self.densities[family.name], shares)))

        return FitPlotData(
            edges=self.histogram.edges.tolist(),
            counts=self.histogram.counts.tolist(),
            n_open=self.histogram.n_open,
            x=numbers(x),
            curves=curves,
            shares=shares.tolist(),
            observed=observed,
            quantiles=quantiles,
        )

    def _quantiles(self, density: Density, shares: Floats) -> Floats:
        """Find the quantiles of a density by integrating it, from far below the sample to far above."""
        smallest = max(self.sample.cut.low, self.sample.middles.min() * _FAR_BELOW)
        largest = min(self.sample.cut.high, self.sample.middles.max() * _FAR_ABOVE)
        edges = np.geomspace(smallest, largest, _N_INTEGRATION_STEPS)
        middles = np.sqrt(edges[1:] * edges[:-1])
        mass_below = np.append(0, np.cumsum(density(middles) * np.diff(edges)))
        return np.interp(shares, mass_below / mass_below[-1], edges)
