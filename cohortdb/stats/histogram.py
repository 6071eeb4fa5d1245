"""The paper's estimator: least squares on a normalised histogram, with lmfit."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from cohortdb.errors import FitError
from cohortdb.stats.distributions import Family, Floats, Real
from cohortdb.stats.likelihood import first_guess
from cohortdb.stats.optimise import LARGEST_LOG_ERROR, Estimate
from cohortdb.stats.sample import Sample


@dataclass(frozen=True, eq=False)
class Histogram:
    """Counts between edges. Sizes known only as "at least" are in no bin, but count towards the densities' total."""

    edges: Floats
    counts: Floats
    n_open: float = 0.0

    @classmethod
    def of(cls, sample: Sample, edges: Floats | None = None) -> Self:
        """By default in the most equal bins that stay under √N. A row that spans bins is shared out evenly."""
        if edges is None:
            n_bins = max(int(np.ceil(np.sqrt(sample.n))) - 1, 1)
            edges = np.histogram_bin_edges(sample.middles, n_bins)
        exact = sample.select(sample.low == sample.high)
        binned = sample.select((sample.low < sample.high) & np.isfinite(sample.high))
        below = np.clip((edges[:, None] - binned.low) / (binned.high - binned.low), 0, 1) @ binned.count
        counts = np.histogram(exact.low, edges, weights=exact.count)[0] + np.diff(below).round(9)
        return cls(edges, counts, float(sample.count[np.isinf(sample.high)].sum()))

    @property
    def centres(self) -> Floats:
        return (self.edges[1:] + self.edges[:-1]) / 2

    @property
    def density(self) -> Floats:
        return np.asarray(self.counts / ((self.counts.sum() + self.n_open) * np.diff(self.edges)))

    @property
    def std_errors(self) -> Floats:
        """Eq. 13."""
        return np.asarray(np.sqrt(self.counts) / ((self.counts.sum() + self.n_open) * np.diff(self.edges)))


def registry_edges_cm(sample: Sample) -> Floats:
    """5 mm bins centred on multiples of 5 mm, on which recorded sizes heap, or else the data's own coarser bins."""
    low, top = sample.cut.low, np.where(np.isinf(sample.high), sample.low, sample.high).max()
    grid = np.arange(0.75, max(top, 0.75) + 0.5 - 1e-9, 0.5)
    edges = np.unique(np.clip(np.r_[low, grid], low, top if np.isinf(sample.high).any() else sample.cut.high))
    if len(edges) < 2:
        return np.array([low, low + 0.5])
    per_cm = np.pad(Histogram.of(sample, edges).counts / np.diff(edges), 1)
    wide = sample.select((sample.low < sample.high) & np.isfinite(sample.high))
    for index, edge in enumerate(edges.tolist()):
        shares = wide.count / (wide.high - wide.low) * ((wide.low < edge - 1e-9) & (wide.high > edge + 1e-9))
        if shares.sum() > per_cm[index : index + 2].mean() / 2:  # most sizes here could lie on either side
            ends = np.array([wide.low, wide.high])[:, shares.argmax()]
            edges[index] = ends[np.abs(ends - edge).argmin() if index < len(edges) - 1 else 1]
    return np.unique(edges)


def fit_histogram(
    family: type[Family], histogram: Histogram, *, weighted: bool = True, fixed: Mapping[str, float] | None = None
) -> dict[str, Estimate]:
    """Fits the density at the bin centres, ignoring any cut. Weighting leaves out the empty bins."""
    used = histogram.counts > 0 if weighted else np.full(len(histogram.counts), True)
    centres, density = histogram.centres[used], histogram.density[used]
    errors = histogram.std_errors[used] if weighted else 1
    guess = np.exp(first_guess(family, Sample.binned(histogram.edges[:-1], histogram.edges[1:], histogram.counts)))
    held = dict(fixed or {})
    start = {name: value for name, value in zip(family.parameters, guess, strict=True) if name not in held}

    def residuals(free: Mapping[str, float]) -> Real:
        return (family(*({**held, **free}[name] for name in family.parameters)).pdf(centres) - density) / errors

    return least_squares(residuals, start)


def least_squares(residuals: Callable[[Mapping[str, float]], Real], start: Mapping[str, float]) -> dict[str, Estimate]:
    """Positive parameters by Levenberg-Marquardt, with errors scaled by the reduced chi-square."""
    import lmfit  # takes a second, which the likelihood fits need not pay

    def evaluate(logs: lmfit.Parameters) -> Real:
        return residuals({name: np.exp(logs[f"ln_{name}"].value) for name in start})

    logs = lmfit.create_params(**{f"ln_{name}": float(np.log(value)) for name, value in start.items()})
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        if len(evaluate(logs)) <= len(start):
            raise FitError("there are too few bins to fit")
        try:
            found = lmfit.minimize(evaluate, logs, max_nfev=400)
        except ValueError:  # lmfit's word for a residual that is not a number
            raise FitError("the fit did not converge") from None
    if not found.success:
        raise FitError("the fit did not converge")
    fitted = {name: found.params[f"ln_{name}"] for name in start}
    if not all(each.stderr is not None and each.stderr < LARGEST_LOG_ERROR for each in fitted.values()):
        raise FitError("the data cannot determine its parameters")
    return {name: Estimate.from_log(each.value, each.stderr) for name, each in fitted.items()}
