"""The names of this analysis's fits in `fit_results`."""

from collections.abc import Sequence

from cohortdb.fitting.covariates import adjustment_suffix
from cohortdb.fitting.keys import Key, Method

COX = "cox"
KAPLAN_MEIER = "kaplan_meier"


def cox(quantity: str, source: str, adjustments: Sequence[str] = ()) -> Key:
    """Name the hazard ratio per doubling of a quantity."""
    return Key(quantity, source, COX, Method.LIKELIHOOD, adjustment_suffix(adjustments) or None)


def median_time(quantity: str, source: str, group_number: int | None = None) -> Key:
    """Name the median survival of one group of size, counted from 1, or of all members."""
    variant = f"group={group_number}" if group_number else None
    return Key(quantity, source, KAPLAN_MEIER, Method.OBSERVED, variant)


def log_rank(quantity: str, source: str) -> Key:
    """Name the test that the groups of size have the same survival."""
    return Key(quantity, source, KAPLAN_MEIER, "log_rank")
