"""What a description stores beside its estimates. Each list has an entry for every group, in the same order."""

from pydantic import BaseModel

from cohortdb.stats import Estimate


class Group(BaseModel, frozen=True):
    """All the members, or those with one value of the --by column."""

    level: str | None
    """None for all the members, and for those whose value is unknown."""
    n: int
    n_patients: int


class Quartiles(BaseModel, frozen=True):
    """One group's values of a number. A quartile within an open top bin has only a lower bound."""

    n_known: int
    n_unknown: int
    q1: Estimate = Estimate(None)
    median: Estimate = Estimate(None)
    q3: Estimate = Estimate(None)


class Number(BaseModel, frozen=True):
    """A size, or a column of numbers."""

    name: str
    unit: str = ""
    groups: list[Quartiles]

    @property
    def label(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name


class Level(BaseModel, frozen=True):
    """One value of a column of text, with its count in each group. None stands for an unknown value."""

    text: str | None
    n_patients: int
    counts: list[int]


class Category(BaseModel, frozen=True):
    """A column of text."""

    name: str
    levels: list[Level]


class DescribeDetails(BaseModel, frozen=True):
    """All that Table 1 shows."""

    by: str | None
    groups: list[Group]
    """The first is all the members."""
    sizes: list[Number]
    """Their unknowns include those who are no members because they have no usable size."""
    columns: list[Number | Category]
    cautions: list[str]
