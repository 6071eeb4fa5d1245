"""What a report needs to draw a fit: the histogram, and each law as the admitted tumours would show it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from cohortdb import stats
from cohortdb.analysis.record import Details, Key, Recorder
from cohortdb.stats.distributions import FAMILIES, Floats

Density = Callable[[Floats], Floats]

_N_POINTS = 160
_N_QUANTILES = 50


@dataclass
class Picture:
    """One quantity of one source. Stored in a run's details under "pictures"."""

    sample: stats.Sample
    histogram: stats.Histogram
    densities: dict[str, Density] = field(default_factory=dict)

    def add_law(self, label: str, law: stats.Distribution) -> None:
        self.densities[label] = partial(self.sample.expected_density, law)

    def fit_the_papers_way(self, recorder: Recorder, key: Key) -> None:
        """The weighted and the unweighted histogram fit. Their curve, like the paper's, ignores any cut."""
        for variant in (None, "unweighted"):
            with recorder.attempt(key.but(method="histogram", variant=variant)) as own:
                estimates = stats.fit_histogram(FAMILIES[key.model], self.histogram, weighted=not variant)
                recorder.add(own, estimates, self.sample.n)
                if not variant:
                    self.densities["histogram"] = FAMILIES[key.model](*(each.value for each in estimates.values())).pdf

    def store(self, recorder: Recorder, key: Key) -> None:
        edges, cut = self.histogram.edges, self.sample.cut
        x = np.linspace(cut.low, min(cut.high, 1.05 * edges[-1]), _N_POINTS + 1)[1:]
        shares = (np.arange(n := min(self.sample.n, _N_QUANTILES)) + 0.5) / n
        picture: Details = {
            "edges": edges.tolist(),
            "counts": self.histogram.counts.tolist(),
            "n_open": self.histogram.n_open,
            "x": _short(x),
        }
        picture["curves"] = {label: _short(density(x)) for label, density in self.densities.items()}
        is_exact = (self.sample.low == self.sample.high).all()  # binned sizes have only their histogram to go by
        picture["observed"] = _short(np.quantile(self.sample.low, shares, method="hazen")) if is_exact else None
        picture["shares"] = shares.tolist()
        compared = ("weibull", "lognormal", "gamma")
        picture["quantiles"] = {
            k: _short(self._expected(d, shares)) for k, d in self.densities.items() if k in compared
        }
        recorder.details.setdefault("pictures", {})[f"{key.quantity}/{key.source}"] = picture

    def _expected(self, density: Density, shares: Floats) -> Floats:
        cut, middles = self.sample.cut, self.sample.middles
        edges = np.geomspace(max(cut.low, middles.min() * 1e-5), min(cut.high, middles.max() * 100), 3000)
        below = np.r_[0, np.cumsum(density(np.sqrt(edges[1:] * edges[:-1])) * np.diff(edges))]
        return np.interp(shares, below / below[-1], edges)


def _short(values: Floats) -> list[float]:
    return [float(f"{value:.5g}") for value in np.nan_to_num(values)]
