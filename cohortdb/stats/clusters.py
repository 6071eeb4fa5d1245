"""Errors that allow for several tumours in one patient. Such tumours are correlated, so they give less information."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from cohortdb.errors import FitError
from cohortdb.stats.arrays import Floats, Real
from cohortdb.stats.checks import number_labels
from cohortdb.stats.estimate import Z_95
from cohortdb.stats.optimise import Optimum, derivatives

FEWEST_PATIENTS = 10
"""With fewer, the spread between patients is too uncertain to give intervals."""

TumourCosts = Callable[[Floats], Real]
"""Each tumour's part of a cost, at k trial points. It takes parameters of shape (p, k, 1), and gives shape (k, n)."""

_LARGEST_LEVERAGE = 0.75  # keeps the Newton step finite where one patient dominates, as in Fay and Graubard (2001)


@dataclass(frozen=True, eq=False)
class Clusters:
    """Which patient each tumour belongs to."""

    numbers: NDArray[np.intp]
    """Each tumour's patient, counted from 0 in the order of first appearance."""

    @classmethod
    def of(cls, patients: ArrayLike | None, n_tumours: int) -> Self:
        """Number the patients, given a label for each tumour. With None, each tumour has a patient of its own."""
        if patients is None:
            return cls(np.arange(n_tumours))
        return cls(number_labels("patients", patients, n_tumours))

    @property
    def n_patients(self) -> int:
        """The number of different patients."""
        return int(self.numbers.max(initial=-1)) + 1

    @property
    def are_shared(self) -> bool:
        """Whether any patient has several tumours."""
        return self.n_patients < len(self.numbers)

    @property
    def largest_design_effect(self) -> float:
        """The factor by which a variance would grow if each patient's tumours were identical."""
        tumours_per_patient = np.bincount(self.numbers)
        return float(tumours_per_patient @ tumours_per_patient / len(self.numbers))

    @property
    def student_t_95(self) -> float:
        """Student's t for a 95% interval. Patients with unequal numbers of tumours count as fewer, by Kish's rule."""
        n_effective = len(self.numbers) / self.largest_design_effect
        return float(special.stdtrit(max(n_effective - 1, 1), 0.975))

    def check_enough(self) -> None:
        """Raise `FitError` if there are too few patients for an interval."""
        if self.n_patients < FEWEST_PATIENTS:
            raise FitError(f"a fit needs the lesions of at least {FEWEST_PATIENTS} patients")

    def allow_for(self, optimum: Optimum, costs: TumourCosts) -> Optimum:
        """Give an optimum the covariance of a jackknife over patients. It is unchanged if no patient is shared."""
        if not self.are_shared:
            return optimum
        covariance = self.covariance(costs, optimum.theta)
        return replace(optimum, covariance=covariance, independent_covariance=optimum.covariance)

    def covariance(self, costs: TumourCosts, theta: Floats) -> Floats:
        """Estimate the covariance of the `theta` that minimises the summed costs, by a jackknife over patients.

        Each patient is left out in turn, and one Newton step stands for the fit without them. The result is widened
        by (t / 1.96)², so that whatever is derived from it gets Student's interval.
        """
        self.check_enough()

        def patient_costs(trial_points: Floats) -> Floats:
            return np.array([np.bincount(self.numbers, weights=row) for row in costs(trial_points)])

        _, gradients, hessians = derivatives(patient_costs, theta)
        shifts = _shifts_without_each(gradients, hessians)
        jackknife = shifts.T @ shifts * (self.n_patients - 1) / self.n_patients
        return np.asarray(jackknife * (self.student_t_95 / Z_95) ** 2)


def _shifts_without_each(gradients: Floats, hessians: Floats) -> Floats:
    """Compute (H - H_i)⁻¹ g_i, the Newton step without patient i, whose own gradient and Hessian are g_i and H_i."""
    # In coordinates where H is the identity, the eigenvalues of H_i are the patient's shares of the information.
    curvatures, axes = np.linalg.eigh(hessians.sum(axis=0))
    if not curvatures[0] > 0:
        raise FitError("the data cannot determine its standard errors")
    whitening = axes / np.sqrt(curvatures)
    leverages, directions = np.linalg.eigh(whitening.T @ hessians @ whitening)
    directions = whitening @ directions
    slopes = np.einsum("ip,ipd->id", gradients, directions)
    distances = slopes / (1 - np.clip(leverages, 0, _LARGEST_LEVERAGE))
    return np.asarray(np.einsum("ipd,id->ip", directions, distances))
