"""A measured tumour's age and sex: which clinical columns hold them, and what their values mean."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from cohortdb.cohorts.columns import Condition, as_sql
from cohortdb.cohorts.spans import OPEN_END, Span
from cohortdb.display import listed
from cohortdb.errors import UsageError
from cohortdb.readers.values import words_of
from cohortdb.spelling import spelt
from cohortdb.store import Connection, identifier
from cohortdb.store.views.clinical import Column, clinical_columns

Expression = sa.ColumnElement[Any]

# Names are spelt as by `words_of`, without its spaces.
_OCCASIONS = (
    "(initial)?(pathologic)?diagnos(is|e|tic)|dx|baseline|presentation|scan|imaging|ct|mri|treatment|rt|radiotherapy"
    "|srs|surgery|enroll?ment|inclusion|registration|randomi[sz]ation"
)
_YEARS = "((in)?(y|yrs?|years?|jahren?|ans|anos))?"
_AGE_NAMES = rf"(patient(s|en)?)?(age|alter|edad|eta|idade|leeftijd){_YEARS}((at|bei|au)?({_OCCASIONS}){_YEARS})?"
_SEX_NAMES = r"(patient(s|en)?)?(sex|gender|geschlecht|sexe|sexo|sesso|geslacht)(atbirth|mf|fm|mw)?"

_OLDEST_Y = 125
"""A larger number is a code such as 999, or is not in years."""
_NUMBER_OF_YEARS = r"^(\d+)(?:[.,]\d*)? ?(?:y|yrs?|years?)?$"
_BAND = r"^(\d+) ?[-–] ?(\d+)$"
_AT_LEAST = r"^(?:>=?|≥) ?(\d+)$|^(\d+) ?\+$"

_WORDS_OF_SEX = {
    "female": "f|w|fs|fn|fi|female|woman|weiblich|frau|feminin[eo]?|femenino|femme|femelle|mujer|hundin",
    "male": "m|mn|mc|mi|male|man|mannlich|maennlich|mann|masculin[eo]?|homme|hombre|rude|kater",
}
_NEUTERING = "neutered|castrated|spayed|intact|entire|kastriert|intakt"
_LETTERS_THAT_CAST_DOUBT = ("h", "v")
"""Beside the Spanish H or V, an M can stand for "mujer"."""


@dataclass(frozen=True)
class Fact:
    """The age or the sex: its option, the names of its column, and how a cell is read."""

    keyword: str
    name_pattern: str
    read: Callable[[Expression], Expression]
    """Gives NULL for a cell that is not understood."""
    expected: str
    example: str
    doubtful_cells: tuple[str, ...] = ()


def _youngest(cell: Expression) -> Expression:
    """Give the lowest age in whole years that a cell allows. 70.6 is 70."""
    forms = [_group(cell, _NUMBER_OF_YEARS), _group(cell, _BAND), _group(cell, _AT_LEAST), _group(cell, _AT_LEAST, 2)]
    years = sa.func.coalesce(*forms)
    return sa.case((years <= _OLDEST_Y, years))


def _oldest(cell: Expression) -> Expression:
    years = sa.func.coalesce(_group(cell, _NUMBER_OF_YEARS), _group(cell, _BAND, 2), OPEN_END)
    return sa.case((_youngest(cell).is_not(None), years))


def _group(cell: Expression, pattern: str, number: int = 1) -> Expression:
    digits = sa.func.regexp_extract(cell, pattern, number)
    return sa.literal_column(f"TRY_CAST({as_sql(digits)} AS INTEGER)", sa.Integer)


def _sex(cell: Expression) -> Expression:
    words = sa.func.trim(sa.func.regexp_replace(sa.func.strip_accents(cell), rf"{_NEUTERING}|[\s,()/_.-]", "", "g"))
    return sa.case(*((sa.func.regexp_full_match(words, pattern), sex) for sex, pattern in _WORDS_OF_SEX.items()))


AGE = Fact("age", _AGE_NAMES, _youngest, expected="ages in years", example="Age >= 70")
SEX = Fact("sex", _SEX_NAMES, _sex, "male and female", "Sex = 1", doubtful_cells=_LETTERS_THAT_CAST_DOUBT)


def cell_of(datasets: Sequence[str], columns: Sequence[str]) -> Expression:
    """Give a candidate's cell as text in lower case. Each dataset has its own column."""
    cells = [sa.literal_column(f"lower(clinical.{identifier(name)}::VARCHAR)", sa.String) for name in columns]
    if len(set(columns)) == 1:
        return cells[0]
    return sa.case(dict(zip(datasets, cells, strict=True)), value=sa.literal_column("clinical.dataset", sa.String))


def is_aged(cell: Expression, span: Span) -> Condition:
    """Make the condition on the age. It is unknown for a band such as 60-69 that straddles a limit."""
    return span.holds(_youngest(cell), _oldest(cell))


def has_sex(cell: Expression, sex: str) -> Condition:
    return _sex(cell) == sex


def source_text(columns: Sequence[str]) -> str:
    """Say in a rule's label which columns it reads."""
    return f"(column {' or '.join(dict.fromkeys(columns))})"


def find_columns(connection: Connection, fact: Fact, datasets: Sequence[str]) -> tuple[str, ...]:
    """Name the column that holds the age or the sex in each dataset. Raises `UsageError` if that is in doubt."""
    option = spelt(fact.keyword)
    instead = f"a rule such as {spelt('where', fact.example)}"
    names = []
    for dataset in datasets:
        columns = clinical_columns(connection, [dataset])
        found = [column for column in columns if re.fullmatch(fact.name_pattern, _squeezed(column.name))]
        if not found:
            raise UsageError(
                f"{option} needs a clinical column with a name such as '{fact.keyword.capitalize()}', and {dataset} "
                f"has none. Ingest a clinical table that has one, or use {instead}."
            )
        if len(found) > 1:
            choices = " or ".join(f"'{column.name}'" for column in found)
            raise UsageError(f"{option} could mean {choices} in {dataset}. Choose one with {instead}.")
        unclear = _unclear_cells(connection, fact, found[0], dataset)
        if unclear:
            raise UsageError(
                f"{option} cannot read the column '{found[0].name}' in {dataset}: it contains {listed(unclear, 3)}, "
                f"not {fact.expected}. Correct the table, or use {instead}."
            )
        names.append(found[0].name)
    return tuple(names)


def _squeezed(name: str) -> str:
    return words_of(name).replace(" ", "")


def _unclear_cells(connection: Connection, fact: Fact, column: Column, dataset: str) -> list[str]:
    """List the values that are not understood, if they make the whole column doubtful."""
    cell = cell_of([dataset], [column.name])
    view = "lesion_clinical" if column.is_of_lesions else "clinical"
    rows = connection.rows(
        f"""SELECT {as_sql(cell)} AS cell, {as_sql(fact.read(cell))} IS NOT NULL, count(*) FROM {view} AS clinical
        WHERE dataset = ? AND {as_sql(cell)} IS NOT NULL GROUP BY ALL ORDER BY ALL""",
        dataset,
    )
    unclear = [text for text, is_understood, _ in rows if not is_understood]
    n_understood = sum(n for _, is_understood, n in rows if is_understood)
    n_codes = sum(n for text, is_understood, n in rows if not is_understood and any(map(str.isdigit, text)))
    if n_understood <= n_codes or any(text in fact.doubtful_cells for text in unclear):
        return unclear
    return []
