"""Telling from a column's name, or from its content, whether it could identify someone."""

import re
from collections.abc import Collection, Sequence
from datetime import date
from statistics import median_low

from cohortdb.readers import values
from cohortdb.readers.typed_columns import Column, SqlType

# These three patterns are for a column's name, as `values.words_of` spells it.
_NAME_OF_A_THING = re.compile(
    r"(structure|roi|drug|study|trial|protocol|site|tumou?r|cancer|diagnosis|histology|plan|stage) names?"
)
_IDENTIFYING_ANYWHERE = re.compile(
    r"name|birth(?! ?weight)|geburt(?!sgewicht)|geb ?dat|naissance|nacimiento|nascita|geboorte"
    r"|address|adress|anschrift|street|strasse|wohnort|post ?code|postal|postleitzahl"
    r"|phone|telefon|e ?mail|insurance|versicher|social security"
    r"|owner|client|besitzer|halter|eigentumer|proprietaire|physician|doctor|oncologist|surgeon|clinician|arzt"
    r"|(hospital|record|chart|patient|patienten|case|fall|file|unit|accession|dossier) ?(number|nummer|no\b|nr\b|num\b)"
)
_IDENTIFYING_AS_WORD = re.compile(
    r"\b(dob|d o b|born|geb|zip|zipcode|plz|city|town|tel|ssn|mrn|nhs|ipp|initials|nom|prenom|apellidos?|addr)\b"
)

_NEARLY_EVERYONE = 0.9
_FEWEST_TEXTS_TO_JUDGE = 8
"""Among fewer patients, even the stages can all differ."""
_FEWEST_NUMBERS_TO_JUDGE = 3
_SHORTEST_LONG_NUMBER = 6

_BEFORE_CT = date(1970, 1, 1)
_SHARE_BEFORE_CT = 0.25
_DAYS_PER_YEAR = 365.25
_LONGEST_STUDY_Y = 35
_LONGEST_HISTORY_Y = 20


def is_identifying(name: str) -> bool:
    """Tell from a column's name whether it may identify people, as a name, a birth date or an address does."""
    words = values.words_of(name)
    if _NAME_OF_A_THING.fullmatch(words):
        return False
    if values.key(name) in values.PATIENT_COLUMNS:  # beside the column of IDs, it holds names or other IDs
        return True
    return bool(_IDENTIFYING_ANYWHERE.search(words) or _IDENTIFYING_AS_WORD.search(words))


def identifies(column: Column, table: Collection[Column] = ()) -> bool:
    """Tell from a column's values, one for each patient, whether it may identify them.

    That is so for text or long whole numbers that differ for nearly everyone, and for dates that can only be births.
    `table` holds the other columns, whose dates show when the patients were treated.
    """
    present = [value for value in column.values if value is not None]
    if not present:
        return False
    if column.sql_type is SqlType.DATE:
        return _are_births(column, table)
    if len(set(present)) < _NEARLY_EVERYONE * len(present):
        return False
    if column.sql_type is SqlType.DOUBLE:
        return False
    if _are_long_numbers(present):
        return len(present) >= _FEWEST_NUMBERS_TO_JUDGE
    return column.sql_type is SqlType.VARCHAR and not column.obstacles and len(present) >= _FEWEST_TEXTS_TO_JUDGE


def _are_long_numbers(present: Sequence[str]) -> bool:
    """Tell whether nearly all values are long, and of about one length. A measured quantity varies more."""
    lengths = [len(value) for value in present if value.isdigit()]
    if not lengths:
        return False
    usual_length = median_low(lengths)
    n_alike = sum(1 for length in lengths if abs(length - usual_length) <= 1)
    return usual_length >= _SHORTEST_LONG_NUMBER and n_alike >= _NEARLY_EVERYONE * len(present)


def _are_births(column: Column, table: Collection[Column]) -> bool:
    days = _days(column)
    n_before_ct = sum(1 for day in days if day < _BEFORE_CT)
    if n_before_ct >= _SHARE_BEFORE_CT * len(days):
        return True
    # The outer twentieths are left aside, since one mistyped year must not make a column look like births.
    n_outer = len(days) // 20
    if _years_between(days[n_outer], days[-1 - n_outer]) > _LONGEST_STUDY_Y:
        return True
    others = [_days(other) for other in table if other.sql_type is SqlType.DATE and other is not column]
    later = [_years_between(median_low(days), median_low(other)) for other in others if other]
    return bool(later) and min(later) > _LONGEST_HISTORY_Y


def _days(column: Column) -> list[date]:
    return sorted(date.fromisoformat(value) for value in column.values if value is not None)


def _years_between(first: date, last: date) -> float:
    return (last - first).days / _DAYS_PER_YEAR
