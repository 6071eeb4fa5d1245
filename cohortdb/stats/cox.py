"""Cox's model of proportional hazards, with Efron's treatment of tied times.

A row that stands for n cases gives exactly what n rows would. Libraries take a weight as a sampling weight, which
breaks ties differently.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from cohortdb.errors import FitError
from cohortdb.stats.arrays import Floats
from cohortdb.stats.estimate import Estimate
from cohortdb.stats.survival import SurvivalTimes, check_enough_events, sum_from_end

FEWEST_EVENTS_PER_TERM = 5

_MOST_STEPS = 60
_LEAST_GAIN = 1e-8  # the fit ends when a further step would add less than this to 2 ln L
_ROUNDING_OF_LOG_LIKELIHOOD = 1e-12  # as a share of it
_RUNAWAY_STEP = 0.01  # in standard deviations: ln L is flat, yet the coefficient still moves, so it is infinite
_LEAST_INFORMATION = 1e-6
# Hazards are clearly not proportional if the ratio's change is both this certain and this large.
_CLEAR_P_VALUE = 0.01
_CLEAR_CHANGE_PER_SD = 0.1


@dataclass(frozen=True)
class CoxFit:
    """What Cox's model says about its first term. The other terms are adjustments."""

    hazard_ratio: Estimate
    """For one unit more of the term, with Wald's interval and p-value."""
    early_over_late: Estimate | None
    """That ratio in the first half of the events over that in the second, with the p-value of a score test."""
    is_clearly_not_proportional: bool


@dataclass(frozen=True)
class _Point:
    """The partial likelihood and its derivatives at one set of coefficients."""

    coefficients: Floats
    log_likelihood: float
    score: Floats
    information: Floats

    @property
    def newton_step(self) -> Floats:
        return np.linalg.solve(self.information, self.score).astype(float)


def fit_cox(cases: SurvivalTimes, matrix: Floats) -> CoxFit:
    """Fit the model. The matrix has a row for each row of the cases, and a column for each term."""
    n_terms = matrix.shape[1]
    check_enough_events(cases.n_events)
    if cases.n_events < FEWEST_EVENTS_PER_TERM * n_terms:
        raise FitError(f"its {n_terms} terms need at least {FEWEST_EVENTS_PER_TERM * n_terms} events")
    if not np.ptp(matrix, axis=0).all():
        raise FitError("all members have the same value")
    by_time = np.argsort(cases.times, kind="stable")
    cases = cases.where(by_time)
    terms = np.array(matrix[by_time].T, order="C")
    terms -= (terms @ cases.n_cases / cases.n)[:, np.newaxis]
    deviations = np.sqrt(terms**2 @ cases.n_cases / cases.n)
    terms /= deviations[:, np.newaxis]

    try:
        best = _maximise(_PartialLikelihood(cases, terms), n_terms)
        variance = np.linalg.inv(best.information)[0, 0]
    except np.linalg.LinAlgError:
        raise FitError("the events do not determine it") from None
    # An adjustment may run away, as for a level without events. The first term still has its limit.
    if abs(best.newton_step[0]) > _RUNAWAY_STEP:
        raise FitError("the events come strictly in order of size, so the ratio has no finite estimate")
    hazard_ratio = Estimate(None)
    if variance > 0:
        hazard_ratio = _ratio(best.coefficients[0] / deviations[0], np.sqrt(variance) / deviations[0])
    if hazard_ratio.value is None:
        raise FitError("the events do not determine it")

    change = _change_with_time(cases, terms, best)
    if change is None:
        return CoxFit(hazard_ratio, None, is_clearly_not_proportional=False)
    log_change, log_error = change
    is_clear = _p_value(log_change, log_error) < _CLEAR_P_VALUE and abs(log_change) > _CLEAR_CHANGE_PER_SD
    return CoxFit(hazard_ratio, _ratio(log_change / deviations[0], log_error / deviations[0]), bool(is_clear))


class _PartialLikelihood:
    """Efron's partial likelihood, for rows in order of time.

    Of d tied events, the k-th sees a risk set that has lost k/d of each of them.
    """

    def __init__(self, cases: SurvivalTimes, terms: Floats) -> None:
        self.cases = cases
        self.terms = terms
        self.first_rows = np.flatnonzero(np.diff(cases.times, prepend=-np.inf))
        self.n_rows = np.diff(self.first_rows, append=len(cases.times))
        self.events_of_row = cases.n_cases * cases.has_event
        self.n_tied = self._by_time(self.events_of_row).round().astype(int)
        self.first_events = np.cumsum(self.n_tied) - self.n_tied
        rank_in_tie = np.arange(self.n_tied.sum()) - np.repeat(self.first_events, self.n_tied)
        self.share_lost = rank_in_tie / np.repeat(self.n_tied, self.n_tied)

    @np.errstate(all="ignore")  # a step that is too long gives NaN, and is then shortened
    def at(self, coefficients: Floats) -> _Point:
        """Work out the likelihood and its derivatives."""
        log_risks = coefficients @ self.terms
        log_risks -= log_risks.max()
        risks = self.cases.n_cases * np.exp(log_risks)
        tied_risks = risks * self.cases.has_event
        risk_set = np.repeat(sum_from_end(self._by_time(risks)), self.n_tied)
        risk_set -= self.share_lost * np.repeat(self._by_time(tied_risks), self.n_tied)
        log_likelihood = self.events_of_row @ log_risks - np.log(risk_set).sum()

        whole = 1 / risk_set
        lost = self.share_lost * whole
        expected_events = risks * np.repeat(np.cumsum(self._over_ties(whole)), self.n_rows)
        expected_events -= tied_risks * np.repeat(self._over_ties(lost), self.n_rows)
        score = self.terms @ (self.events_of_row - expected_events)

        # The information is the terms' mean square in each risk set, less the square of their mean.
        sums = sum_from_end(self._by_time(risks * self.terms))
        tied_sums = self._by_time(tied_risks * self.terms)
        mixed = (sums * self._over_ties(whole * lost)) @ tied_sums.T
        information = (self.terms * expected_events) @ self.terms.T
        information -= (sums * self._over_ties(whole**2)) @ sums.T
        information -= (tied_sums * self._over_ties(lost**2)) @ tied_sums.T
        information += mixed + mixed.T
        return _Point(coefficients, float(log_likelihood), score, information)

    def _by_time(self, of_rows: Floats) -> Floats:
        """Add up the rows of each time."""
        return np.add.reduceat(of_rows, self.first_rows, axis=-1)

    def _over_ties(self, of_events: Floats) -> Floats:
        """Add up the events of each time."""
        sums = np.zeros(len(self.n_tied))
        has_events = self.n_tied > 0
        sums[has_events] = np.add.reduceat(of_events, self.first_events[has_events])
        return sums


def _maximise(likelihood: _PartialLikelihood, n_terms: int) -> _Point:
    """Climb by Newton's method, and halve any step that leads downhill."""
    best = likelihood.at(np.zeros(n_terms))
    if np.linalg.eigvalsh(best.information).min() < _LEAST_INFORMATION:
        raise FitError("a term does not vary among those at risk, or is determined by the other terms")
    step = best.newton_step
    for _ in range(_MOST_STEPS):
        if abs(best.score @ best.newton_step) < _LEAST_GAIN:
            return best
        trial = likelihood.at(best.coefficients + step)
        lowest_accepted = best.log_likelihood - _ROUNDING_OF_LOG_LIKELIHOOD * abs(best.log_likelihood)
        if np.isfinite(trial.information).all() and trial.log_likelihood >= lowest_accepted:
            best = trial
            step = best.newton_step
        else:
            step = step / 2
    raise FitError("the fit did not converge, as happens when the events come strictly in order of size")


def _change_with_time(cases: SurvivalTimes, terms: Floats, best: _Point) -> tuple[float, float] | None:
    """Estimate how much higher the first coefficient is in the first half of the events, with the standard error.

    This is one Newton step from no change, so its test is the score test. It is None if nearly all events are tied.
    """
    table = cases.life_table()
    middle_time = table.times[np.abs(np.cumsum(table.n_events) - cases.n_events / 2).argmin()]
    early_cases = replace(cases, has_event=cases.has_event & (cases.times <= middle_time))
    early = _PartialLikelihood(early_cases, terms).at(best.coefficients)
    shared = early.information[0]
    information = shared[0] - shared @ np.linalg.solve(best.information, shared)
    if information < _LEAST_INFORMATION:
        return None
    return float(early.score[0] / information), float(information**-0.5)


def _ratio(log_value: float, log_error: float) -> Estimate:
    return replace(Estimate.from_log(log_value, log_error), p_value=_p_value(log_value, log_error))


def _p_value(value: float, std_error: float) -> float:
    return float(2 * special.ndtr(-abs(value / std_error)))
