"""What a comparison stores beside its estimates, and the names of those in `fit_results`."""

from enum import StrEnum

from pydantic import BaseModel

from cohortdb.fitting.covariates import Term, adjustment_suffix
from cohortdb.fitting.keys import Key, Method, Quantity, Source
from cohortdb.stats import Estimate

COHORT = "cohort"
"""The column's name in the variant of a comparison of two cohorts."""

FEWEST_IN_GROUP = 5
"""A group with fewer patients is not compared."""

RATIO = "ratio"
OVERALL_TEST = "f_statistic"
AGREEMENT_LOW = "agreement_low"
AGREEMENT_HIGH = "agreement_high"


class Form(StrEnum):
    """What is compared with what."""

    GROUPS = "groups"
    TREND = "trend"
    COHORTS = "cohorts"
    PAIRS = "pairs"


class Summary(BaseModel, frozen=True):
    """One group's own sizes, in cm or cm³."""

    q1: Estimate
    median: Estimate
    q3: Estimate
    geometric_mean: Estimate
    curve: list[tuple[float, float]]
    """Sizes at even steps of the cumulative share, each with that share."""


class Group(BaseModel, frozen=True):
    """A level of the column, a band of a number, or a cohort."""

    label: str
    n_with_size: int
    n_unknown_size: int
    n_patients: int
    n_used: int
    summary: Summary | None
    """None if the group is too small."""
    position: float | None = None
    """In a trend, the mean of the number."""


class Sizes(BaseModel, frozen=True):
    """The comparison of one kind of size."""

    quantity: Quantity
    groups: list[Group]
    ungrouped: Group
    """Those for whom the column is unknown."""
    reference: str | None = None
    """The label of the group that the others are set against. None if groups have no ratios."""
    n_used: int = 0
    n_patients: int = 0
    open_share: float = 0
    """The share of the sizes that are known only as "at least"."""
    pairs: list[tuple[float, float]] = []
    """Each pair's geometric mean, and its ratio."""


class Pairing(BaseModel, frozen=True):
    """What two cohorts of measured tumours have in common."""

    n_shared_patients: int
    n_identical: int
    """The lesions for which both cohorts hold the very same measurement."""
    n_only_first: int
    n_only_other: int
    n_unlinked_pairs: int
    """The pairs from one scan that are not known to be one lesion."""
    is_by_id: bool
    """Whether patients of different datasets were matched by their IDs."""


class Details(BaseModel, frozen=True):
    """All that the sentences, tables and figures need."""

    form: Form
    source: Source
    column: str
    adjusted_for: list[str] = []
    sizes: list[Sizes] = []
    n_unknown: dict[str, int] = {}
    """For each column that is adjusted for, the members who lack it."""
    limits: str = ""
    """The size limits that all groups were held to, in words. Empty if they hardly cut."""
    n_beyond_limits: int = 0
    titles: dict[str, str] = {}
    """The title of each cohort, by its name."""
    pairing: Pairing | None = None
    cautions: list[str] = []

    def key(self, quantity: Quantity, level: str | None = None) -> Key:
        """Name the ratio of one group. Without a level, name the trend and the overall test."""
        method = Method.PAIRED if self.form is Form.PAIRS else Method.ROBUST
        variant = Term(self.column, level).name + adjustment_suffix(self.adjusted_for)
        return Key(quantity, self.source, "log_linear", method, variant)

    def label(self, level: str) -> str:
        """Give what a group is called in sentences, tables and figures."""
        return self.titles.get(level, level)
