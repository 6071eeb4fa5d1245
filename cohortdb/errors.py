"""The errors that a user can cause. Each message names the cause and what to do next."""

import difflib
from collections.abc import Iterable
from typing import Self

from cohortdb.spelling import spelt

_MISSPELT = 0.8
"""Names that are at least this similar probably differ by a typing mistake."""


class CohortDBError(Exception):
    """Base of every error that the command line prints without a traceback."""


class UsageError(CohortDBError):
    """Options that are malformed or that contradict each other."""


class BadValueError(UsageError, ValueError):
    """A value that a function of `geometry` or `stats` cannot take."""


class OptionError(UsageError):
    """A mistake in one option."""

    def __init__(self, keyword: str, problem: str) -> None:
        super().__init__(f"{spelt(keyword)}: {problem}")
        self.keyword = keyword
        self.problem = problem

    @classmethod
    def unknown(cls, keyword: str, known: Iterable[str]) -> Self:
        return cls(keyword, f"There is no such key. {suggest(keyword, known)}".strip())


class InputError(CohortDBError):
    """A file that cannot be read. The message gives the cause; whoever catches it adds the path."""


class NotAMaskError(InputError):
    """A sound file that holds an image. It is set aside, and does not fail."""


class StoreError(CohortDBError):
    """A database that cannot be opened or written."""


class FitError(CohortDBError):
    """A fit that did not converge, or that the data cannot determine."""


class NotFoundError(CohortDBError):
    """A cohort, dataset, column or other name that does not exist."""

    def __init__(self, what: str, name: str, known: Iterable[str], advice: str = "") -> None:
        super().__init__(f"There is no {what} '{name}'. {suggest(name, known) or advice}".strip())


def suggest(name: str, known: Iterable[str]) -> str:
    """Make a sentence that offers the nearest known name, or that lists them all. Empty if none is known."""
    names = {str(candidate).casefold(): candidate for candidate in sorted(known)}
    if not names:
        return ""
    close = difflib.get_close_matches(name.casefold(), names, n=1, cutoff=_MISSPELT)
    close += [other for other in names if _words(name) < _words(other)]  # "stage" for "Summary stage"
    close += [other for other in names if _words(other) < _words(name)]  # "year" for "Year of diagnosis"
    close += difflib.get_close_matches(name.casefold(), names, n=1)
    if close:
        return f"Did you mean '{names[close[0]]}'?"
    return f"Choose from: {', '.join(names.values())}."


def _words(name: str) -> set[str]:
    return set(name.casefold().split())


def check_choice(keyword: str, value: str | None, choices: Iterable[str]) -> None:
    """Raise `OptionError` unless the value is absent or one of the choices."""
    known = [str(choice) for choice in choices]
    if value is not None and value not in known:
        raise OptionError(keyword, f"It cannot be '{value}'. {suggest(str(value), known)}")


def reraise_interrupt(error: BaseException | None) -> None:
    """Raise the Ctrl-C behind an error, if there is one. DuckDB wraps it, or turns it into an error of its own."""
    while error is not None:
        if isinstance(error, KeyboardInterrupt):
            raise error from None
        if isinstance(error, RuntimeError) and str(error) == "Query interrupted":
            raise KeyboardInterrupt from None
        if "failed: KeyboardInterrupt" in str(error):  # DuckDB was reading an Arrow table
            raise KeyboardInterrupt from None
        error = error.__cause__ or error.__context__
