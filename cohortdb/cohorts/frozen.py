"""What a frozen cohort keeps beside its rows, so that no later version of the code can change it."""

from pydantic import BaseModel


class FrozenRule(BaseModel, frozen=True):
    """A rule as it was. Its outcomes are in the rows, under `passes_KEY`."""

    key: str
    label: str
    is_quiet: bool


class Frozen(BaseModel, frozen=True):
    """Stored as JSON, so a field's name and meaning must outlast releases."""

    rules: list[FrozenRule]
    columns: dict[str, str] = {}
    """The SQL type of each of the members' columns."""
    clinical_columns: dict[str, str] | None = None
    """The same for their clinical values. None if those were not kept, as in version 0.1."""
    identifying_columns: list[str] = []
    """The clinical columns that may identify someone. They were kept because a rule uses them."""
    n_erased: int = 0
    """The number of members that `forget` has erased since."""
    plausible_size_mm: float | None = None
    """The largest size that a registry cohort admitted by default."""
