"""What a run of `survival` stores beside its estimates."""

from pydantic import BaseModel

from cohortdb.fitting.keys import Key, Quantity


class Curve(BaseModel, frozen=True):
    """The corners of a Kaplan-Meier curve, as a report may draw them."""

    times: list[float]
    survival: list[float]
    censored_times: list[float] = []
    """Empty for a registry, and where they would be too many to see."""


class Group(BaseModel, frozen=True):
    """About a third of the members, by size."""

    label: str
    n: int
    n_events: int
    n_at_risk: list[int]
    """At each of the run's `tick_times`."""
    curve: Curve


class CoxModel(BaseModel, frozen=True):
    """One of Cox's models, whether or not it gave a value."""

    key: Key
    n: int
    n_events: int
    is_clearly_not_proportional: bool = False


class SurvivalDetails(BaseModel, frozen=True):
    """Counts here are exact, so a report must pass them through its `Disclosure`."""

    time_column: str
    event: str
    """Such as "status = Dead"."""
    adjustments: list[str]
    quantity: Quantity
    """The size by which the groups are made."""
    n_followed: int
    """The members with a size, a time and an event status."""
    n_events: int
    n_left_out: dict[str, int]
    """By the reason, in words."""
    has_ranges: bool
    """Whether some sizes were recorded as a range."""
    tick_times: list[float]
    groups: list[Group]
    models: list[CoxModel]
    cautions: list[str]
    """About the columns. They hold no counts."""
