"""Reading who had the event, and when. A coding that could mean the opposite is never guessed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cohortdb.analyses.survival.options import SurvivalOptions
from cohortdb.cohorts.categories import FEWEST_IN_CATEGORY
from cohortdb.cohorts.member_table import MemberTable
from cohortdb.cohorts.variables import Variable
from cohortdb.display import listed
from cohortdb.errors import UsageError
from cohortdb.spelling import spelt
from cohortdb.stats import SurvivalTimes

_EVENT_WORDS = {"dead", "died", "death", "deceased", "1:deceased", "event"}
_CENSORED_WORDS = {"alive", "living", "0:living", "censored", "no event"}
_YES_WORDS = {"1", "true", "yes", "y"}
_NO_WORDS = {"0", "false", "no", "n"}
_DOUBTFUL_NAME = re.compile(
    r"cens|cnsr|zens|alive|living|surviv|vital|viv[aeo]|leb(t|en)|free|control|remission|lost|ongoing|without|"
    r"(?<![a-z])(no|not|non|ned)(?![a-z])",
    re.IGNORECASE,
)
"""Names under which 1 or yes can mean that there was no event. SEER's vital status is 1 for the living."""

_UNKNOWN_TIME_CODES = (999, 9999, 99999)
_CODE_STANDS_OUT = 2  # such a number is a code only if it is over this many times any other time
_MOST_VALUES_LISTED = 10


@dataclass(frozen=True, eq=False)
class Outcome:
    """The time and the event of each row of a member table."""

    time_column: str
    event_column: str
    event_value: str
    cases: SurvivalTimes
    """An unknown time is NaN."""
    has_status: NDArray[np.bool_]
    """Whether it is known if the event took place."""
    cautions: list[str]


def read_outcome(table: MemberTable, options: SurvivalOptions) -> Outcome:
    """Read the two columns, or say why they cannot be a time and an event."""
    time = _checked_time(table, options.time)
    status = table.variable(options.event_column).as_text()
    n_of_value = {str(value): int(n) for value, n in table.rows["n_cases"].groupby(status.values).sum().items()}
    if status.name == time.name:
        raise UsageError(f"{time.name} cannot be both the time and the event. Name two columns.")
    if not n_of_value:
        raise UsageError(f"No member has a value of {status.name}. Name another column for {spelt('event')}.")
    values = sorted(n_of_value)
    if options.event_value is None:
        event_value = _evident_event(status.name, values)
    else:
        event_value = _given_event(status.name, values, options.event_value)
    has_status = status.values.notna().to_numpy()
    if len(values) == 1 and not has_status[time.values.notna().to_numpy()].all():
        raise UsageError(
            f"{status.name} is either {event_value} or unknown. Leaving out the unknown values would keep only the "
            "patients who had the event. Give the patients without an event a value, such as 0."
        )

    times = time.values.to_numpy(float)
    cautions = list(_about_other_values(status.name, event_value, n_of_value))
    code = _unknown_time_code(times)
    if code:
        times = np.where(times == code, np.nan, times)
        cautions.append(
            f"{time.name} of {code} is treated as a code for unknown, because all other times are much shorter."
        )
    cases = SurvivalTimes.of(times, status.values == event_value, table.rows["n_cases"])
    return Outcome(time.name, status.name, event_value, cases, has_status, cautions)


def _checked_time(table: MemberTable, name: str) -> Variable:
    time = table.variable(name)
    if time.values.isna().all():
        raise UsageError(f"No member has a value of {time.name}. Name another column for {spelt('time')}.")
    is_date = pd.api.types.is_datetime64_any_dtype(table.columns[name])
    if is_date or not time.is_number:
        raise UsageError(
            f"{time.name} contains {'dates' if is_date else 'text'}. {spelt('time')} needs a column of numbers, such "
            "as the days from diagnosis to the event or the last contact."
        )
    if (time.values < 0).any() or np.isinf(time.values).any():
        raise UsageError(
            f"{time.name} ranges from {time.values.min():g} to {time.values.max():g}, but a time cannot be negative "
            f"or infinite. Correct those rows, or leave them out of the cohort with {spelt('where')}."
        )
    return time


def _unknown_time_code(times: NDArray[np.float64]) -> int | None:
    longest = np.nanmax(times)
    others = times[times < longest]
    if longest in _UNKNOWN_TIME_CODES and len(others) and longest > _CODE_STANDS_OUT * others.max():
        return int(longest)
    return None


def _evident_event(column: str, values: list[str]) -> str:
    """Find the value that means the event, if there can be no doubt."""
    codings = [(_EVENT_WORDS, _CENSORED_WORDS)]
    if not _DOUBTFUL_NAME.search(column):
        codings.append((_YES_WORDS, _NO_WORDS))
    words = {value.casefold() for value in values}
    for event_words, censored_words in codings:
        if words <= event_words | censored_words:
            events = [value for value in values if value.casefold() in event_words]
            if not events:
                raise UsageError(f"No member had the event: {column} is always {' or '.join(values)}.")
            if len(events) == 1:
                return events[0]
    raise UsageError(
        f"Which value of {column} means that the event took place? It has {listed(values, _MOST_VALUES_LISTED)}. "
        f"Name one, as in {spelt('event', f'{column}=VALUE')}."
    )


def _given_event(column: str, values: list[str], given: str) -> str:
    for value in values:
        if value.casefold() == given.casefold() or _are_one_number(value, given):
            return value
    raise UsageError(f"No member has {column} = '{given}'. Its values are {listed(values, _MOST_VALUES_LISTED)}.")


def _are_one_number(first: str, second: str) -> bool:
    try:
        return float(first) == float(second)
    except ValueError:
        return False


def _about_other_values(column: str, event_value: str, n_of_value: dict[str, int]) -> Iterator[str]:
    """Say which values count as censored, if there are several. A rare one is not named, since reports show this."""
    others = sorted(value for value in n_of_value if value != event_value)
    if len(others) < 2:
        return
    named = [value for value in others if n_of_value[value] >= FEWEST_IN_CATEGORY]
    text = f"Every other value of {column} counts as censored"
    if named:
        text += f", such as {listed(named, _MOST_VALUES_LISTED)}"
    yield f"{text}. If one of them is a competing event, the curves overestimate the risk of this event."
