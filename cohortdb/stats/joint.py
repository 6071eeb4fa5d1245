"""Fitting one size where the cohort was cut by another: diameters under a volume cut, or the reverse.

A cut on y thins the large x and bends the line between them. So the pairs are fitted together, conditional on
the cut: x follows the family, and y = κ (π/6) x^m exp(σZ). Parameters: the family's logs, m, ln σ and ln κ.
"""

from dataclasses import dataclass, replace
from operator import itemgetter

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from cohortdb.errors import FitError
from cohortdb.stats.distributions import Distribution, Family, Floats, Real
from cohortdb.stats.likelihood import Fit, describe, first_guess
from cohortdb.stats.optimise import Estimate, Function, Optimum, derivatives, descend, minimise, profile_bound
from cohortdb.stats.sample import UNCUT, Cut, Sample
from cohortdb.stats.volume import SPHERE, VolumeLaw, fit_volume_law, log_volume_summaries

LARGEST_SCALE_CM = 300.0
"""If the data allow a Weibull scale this large, they give only a lower bound on it."""

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(40)
_FAR = 12.0  # on the log scale: where the search for any other bound ends


@dataclass(frozen=True, eq=False)
class JointFit:
    """The law of x before the cut, the line from x to y, and the share of all tumours that the cut admits."""

    sizes: Fit
    line: VolumeLaw
    admitted_share: float


@dataclass(frozen=True, eq=False)
class JointModel:
    """Pairs of sizes that were admitted only within both cuts."""

    family: type[Family]
    x: Floats
    y: Floats
    y_cut: Cut
    x_cut: Cut = UNCUT
    free_prefactor: bool = True

    def fit(self) -> JointFit:
        """With intervals from the curvature. Raises `FitError` where the data cannot determine the law."""
        return self._describe(minimise(self.cost, self._start()))

    def line(self, theta: Floats) -> VolumeLaw:
        m, log_sigma, *log_kappa = theta[len(self.family.parameters) :]
        return VolumeLaw(m, np.exp(log_sigma), np.exp(sum(log_kappa)))

    def cost(self, theta: Floats) -> Real:
        law, line = self.family(*np.exp(theta[: len(self.family.parameters)])), self.line(theta)
        z = (np.log(self.y / SPHERE) - np.log(line.kappa) - line.m * np.log(self.x)) / line.sigma
        each = np.log(line.sigma * np.sqrt(2 * np.pi) * admitted_share(law, line, self.y_cut, self.x_cut))
        return (z**2 / 2 - law.log_pdf(self.x)).sum(axis=-1) + len(self.x) * each[..., 0]

    def profile(self) -> tuple[dict[str, Estimate], dict[str, Estimate]]:
        """For Weibull diameters: λ and k, then λ_V, k_V and the mean and median volume, with profile intervals.

        Where the data give only a lower bound on λ, it has no value, and only k_V is derived.
        """
        optimum = self._reachable_optimum()
        largest = float(np.log(LARGEST_SCALE_CM))
        sizes = {
            "lambda": self._interval(optimum, itemgetter(0), 0, largest),
            "k": self._interval(optimum, itemgetter(1), 1),
        }
        if sizes["lambda"].ci_low is None:
            raise FitError("the data cannot determine its parameters")
        summaries = log_volume_summaries(self.line)
        volumes = {"k": self._interval(optimum, summaries["k"], 1)}
        if sizes["lambda"].ci_high is None:
            return sizes | {"lambda": Estimate(None, ci_low=sizes["lambda"].ci_low)}, volumes
        volumes |= {name: self._interval(optimum, summaries[name], 0) for name in ("lambda", "mean")}
        return sizes, volumes | {"median": optimum.positive(summaries["median"])}

    def best_line(self) -> VolumeLaw:
        """The line with a profile interval for m. It is known even where the scale of x is not."""
        optimum = self._reachable_optimum()
        line = self._describe(optimum).line
        low, high = (profile_bound(self.cost, optimum, itemgetter(2), 2, limit) for limit in (0.05, _FAR))
        m = replace(line.estimates["m"], ci_low=low, ci_high=high)
        return replace(line, estimates={**line.estimates, "m": m})

    def _reachable_optimum(self) -> Optimum:
        """The optimum or, if the scale runs away, the best fit with the scale held at its limit."""
        largest = float(np.log(LARGEST_SCALE_CM))
        start = self._start()
        theta, cost, gradient, hessian = descend(self.cost, start)
        if theta[0] < largest - 1e-3 and np.linalg.eigvalsh(hessian)[0] > 0:
            covariance = np.linalg.inv(hessian).astype(float)
            if np.isfinite(cost) and gradient @ covariance @ gradient < 1e-3 and covariance[0, 0] < 25:
                return Optimum(theta, cost, covariance)
        rest = minimise(lambda others: self.cost(np.insert(others, 0, largest, axis=0)), theta[1:])
        if rest.cost > cost + 0.05:
            raise FitError("the fit did not converge")
        covariance = np.pad(rest.covariance, (1, 0))
        covariance[0, 0] = 1  # only sets the first step of the search for a lower bound
        return Optimum(np.r_[largest, rest.theta], rest.cost, covariance)

    def _interval(self, optimum: Optimum, log_function: Function, index: int, top: float | None = None) -> Estimate:
        centre = derivatives(log_function, optimum.theta)[0]
        limits = (centre - _FAR, centre + _FAR if top is None else top)
        bounds = (profile_bound(self.cost, optimum, log_function, index, limit) for limit in limits)
        low, high = (None if bound is None else float(np.exp(bound)) for bound in bounds)
        return replace(optimum.positive(log_function), ci_low=low, ci_high=high)

    def _start(self) -> Floats:
        line = fit_volume_law(self.x, self.y, free_prefactor=self.free_prefactor)
        if line.sigma < 1e-6:
            raise FitError("the volumes follow the diameters exactly; cut the cohort by diameter instead")
        rest = [line.m, np.log(line.sigma), np.log(line.kappa)][: 2 + self.free_prefactor]
        return np.append(first_guess(self.family, Sample.exact(self.x)), rest)

    def _describe(self, optimum: Optimum) -> JointFit:
        p = len(self.family.parameters)
        sizes, line = describe(self.family, optimum, len(self.x)), self.line(optimum.theta)
        estimates = {"m": Estimate.normal(*optimum.delta(itemgetter(p))), "sigma": optimum.positive(itemgetter(p + 1))}
        if self.free_prefactor:
            estimates["kappa"] = optimum.positive(itemgetter(p + 2))
        else:
            estimates["sigma_m"] = Estimate(float(line.sigma / np.sqrt(np.mean(np.log(self.x) ** 2))))
        share = admitted_share(sizes.law, line, self.y_cut, self.x_cut).item()
        return JointFit(sizes, replace(line, estimates=estimates), share)


def fit_joint(
    family: type[Family], x: ArrayLike, y: ArrayLike, y_cut: Cut, x_cut: Cut = UNCUT, *, free_prefactor: bool = True
) -> JointFit:
    """The law of x, from pairs that were admitted only if y lay within `y_cut`."""
    pairs = np.array([x, y], dtype=float)
    return JointModel(family, pairs[0], pairs[1], y_cut, x_cut, free_prefactor).fit()


def admitted_share(law: Distribution, line: VolumeLaw, y_cut: Cut, x_cut: Cut) -> Real:
    """The probability that a tumour passes both cuts."""

    def below(y: float) -> Real:
        if y in (0, np.inf):
            return law.mass(*x_cut) if y else 0
        # Integrated only between the scatters z at which the cut on y meets that on x, where it is smooth.
        with np.errstate(divide="ignore"):
            last, first = (np.clip(np.log(y / line.volume_cm3(np.float64(x))) / line.sigma, -8, 8) for x in x_cut)
        z = first + (last - first) * (1 + _NODES) / 2
        inside = law.mass(x_cut.low, line.diameter_cm(y * np.exp(-line.sigma * z))) * np.exp(-(z**2) / 2)
        between = (inside @ _WEIGHTS)[..., None] * (last - first) / (2 * np.sqrt(2 * np.pi))
        return law.mass(*x_cut) * special.ndtr(first) + between

    return below(y_cut.high) - below(y_cut.low)


def admitted_density(law: Distribution, line: VolumeLaw, y_cut: Cut, x_cut: Cut, x: Floats) -> Floats:
    """The density of x among the tumours that pass both cuts."""
    with np.errstate(divide="ignore"):
        low, high = (special.ndtr(np.log(edge / line.volume_cm3(x)) / line.sigma) for edge in y_cut)
    is_inside = (x >= x_cut.low) & (x <= x_cut.high)
    return np.asarray(is_inside * law.pdf(x) * (high - low) / admitted_share(law, line, y_cut, x_cut))
