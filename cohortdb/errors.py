"""The errors that a user can cause. Each message names the cause and what to do next."""

import difflib
from collections.abc import Iterable


class CohortDBError(Exception):
    """Base of every error that the command line prints without a traceback."""


class UsageError(CohortDBError):
    """Options that are malformed or that contradict each other."""


class InputError(CohortDBError):
    """A file that cannot be read. The message gives the cause; whoever catches it adds the path."""


class StoreError(CohortDBError):
    """A database that cannot be opened or written."""


class FitError(CohortDBError):
    """A fit that did not converge, or that the data cannot determine."""


class NotFoundError(CohortDBError):
    """A cohort, dataset, column or other name that does not exist."""

    def __init__(self, what: str, name: str, known: Iterable[str], advice: str = "") -> None:
        super().__init__(f"There is no {what} '{name}'. {suggest(name, known) or advice}".strip())


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence offering the nearest known name, or listing them; empty if none is known."""
    by_folded = {each.casefold(): each for each in sorted(known)}
    if close := difflib.get_close_matches(name.casefold(), by_folded, n=1):
        return f"Did you mean '{by_folded[close[0]]}'?"
    return f"Choose from: {', '.join(by_folded.values())}." if by_folded else ""


def check_choice(option: str, value: str | None, choices: Iterable[str]) -> None:
    """Raises `UsageError` unless the value is absent or one of the choices."""
    if value is not None and value not in choices:
        raise UsageError(f"{option} cannot be '{value}'. {suggest(value, choices)}")


def reraise_interrupt(error: BaseException | None) -> None:
    """Raise the Ctrl-C behind an error, if there is one. DuckDB wraps it, or turns it into an error of its own."""
    while error is not None:
        if isinstance(error, KeyboardInterrupt):
            raise error from None
        if isinstance(error, RuntimeError) and str(error) == "Query interrupted":
            raise KeyboardInterrupt from None
        error = error.__cause__ or error.__context__
