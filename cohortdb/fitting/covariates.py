"""Columns of the members as the terms of a regression."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from cohortdb.errors import FitError, UsageError
from cohortdb.stats import Floats

if TYPE_CHECKING:
    from cohortdb.cohorts.variables import Variable

_LEAST_OWN_VARIANCE = 1e-9  # a term is collinear if the earlier ones leave less than this share of its variance


@dataclass(frozen=True)
class Term:
    """One column of a design: a number, or one level of a text against the reference level."""

    column: str
    level: str | None = None
    reference: str | None = None

    @property
    def name(self) -> str:
        """Its name in a variant: COLUMN=LEVEL, or COLUMN for a number."""
        if self.level is None:
            return self.column
        return f"{self.column}={self.level}"


@dataclass(frozen=True, eq=False)
class Design:
    """The terms of a regression, without an intercept."""

    terms: Sequence[Term]
    matrix: Floats
    """A row for each row that is used, and a column for each term. Numbers keep their own unit and zero."""
    is_used: NDArray[np.bool_]
    """For each row of the member table, whether it is in the matrix."""
    n_unknown: Mapping[str, int]
    """The cases left out, by column. Each is counted under the first column that it lacks."""


def design_of(variables: Sequence["Variable"], is_wanted: ArrayLike, n_cases: ArrayLike) -> Design:
    """Make the design for the wanted rows of a member table. A row with an unknown value is left out and counted.

    The reference of a text is its first level among the rows that are used.
    """
    _check_distinct(variables)
    is_used = np.array(is_wanted, dtype=bool)
    n_cases = np.asarray(n_cases, dtype=float)
    n_unknown = {}
    for variable in variables:
        is_unknown = is_used & variable.values.isna().to_numpy()
        n_unknown[variable.name] = round(n_cases[is_unknown].sum())
        is_used &= ~is_unknown
    if variables and not is_used.any():
        raise FitError(f"No member has a known size and a known {' and '.join(n_unknown)}. Use other columns.")

    columns: dict[Term, Floats] = {}
    for variable in variables:
        columns |= _columns_of(variable, is_used)
    matrix = np.array(list(columns.values())).reshape(len(columns), int(is_used.sum())).T
    _check_independent(list(columns), matrix)
    return Design(list(columns), matrix, is_used, n_unknown)


def adjustment_suffix(names: Sequence[str]) -> str:
    """Give what an adjusted result adds to its variant, such as " | age, sex". It is empty with no names."""
    if not names:
        return ""
    return f" | {', '.join(names)}"


def _columns_of(variable: "Variable", is_used: NDArray[np.bool_]) -> dict[Term, Floats]:
    codes, present = pd.factorize(variable.values[is_used])
    if len(present) < 2:
        raise FitError(
            f"{variable.name} has the same value for all the members that can be used, so it explains nothing. "
            "Use another column."
        )
    if variable.is_number:
        return {Term(variable.name): variable.values.to_numpy(float)[is_used]}
    code_of = {level: code for code, level in enumerate(present)}
    reference, *others = [level for level in variable.levels() if level in code_of]
    return {Term(variable.name, level, reference): (codes == code_of[level]).astype(float) for level in others}


def _check_distinct(variables: Sequence["Variable"]) -> None:
    names = [variable.name for variable in variables]
    for name in names:
        if names.count(name) > 1:
            raise UsageError(f"The column {name} is named twice. Name it once.")


def _check_independent(terms: Sequence[Term], matrix: Floats) -> None:
    """Refuse a term that follows from those before it."""
    if len(terms) < 2:
        return
    remaining = np.atleast_2d(np.corrcoef(matrix, rowvar=False))
    for position, term in enumerate(terms):
        own_variance = remaining[position, position]
        if own_variance < _LEAST_OWN_VARIANCE:
            earlier = dict.fromkeys(other.column for other in terms[:position] if other.column != term.column)
            raise FitError(
                f"Among these members, {term.name} is determined by {' and '.join(earlier)}, so their effects cannot "
                "be distinguished. Leave out one of these columns."
            )
        remaining = remaining - np.outer(remaining[position], remaining[position]) / own_variance
