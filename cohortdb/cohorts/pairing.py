"""Finding the same patient, or the same lesion, among the candidates of two cohorts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from cohortdb.cohorts.why import Candidate

_MARKS_OF_A_LESION = ("contour_hash", "roi_name", "lesion_id")
"""The surest first. A new export changes the lesion_id, and an edit also changes the hash."""


def paired_rows(
    before: Sequence[Candidate], after: Sequence[Candidate], *, is_by_lesion: bool
) -> Iterator[tuple[Candidate, Candidate]]:
    """Give each candidate's row in both cohorts.

    A cohort that lacks the patient gives an empty row. If it lacks only the lesion, the row names the patient.
    """
    rows_before = _grouped(before, "pseudonym")
    rows_after = _grouped(after, "pseudonym")
    for pseudonym in rows_before | rows_after:
        old_rows = rows_before.get(pseudonym, [])
        new_rows = rows_after.get(pseudonym, [])
        if not old_rows or not new_rows:
            yield from ((row, {}) for row in old_rows)
            yield from (({}, row) for row in new_rows)
        elif is_by_lesion:
            yield from _paired_lesions(old_rows, new_rows)
        else:
            yield old_rows[0], new_rows[0]


def _paired_lesions(old_rows: list[Candidate], new_rows: list[Candidate]) -> Iterator[tuple[Candidate, Candidate]]:
    for mark in _MARKS_OF_A_LESION:
        new_rows_marked = _grouped(new_rows, mark)
        for value, olds in _grouped(old_rows, mark).items():
            news = new_rows_marked.get(value, [])
            if value is not None and len(olds) == len(news) == 1:
                yield olds[0], news[0]
                old_rows = [row for row in old_rows if row is not olds[0]]
                new_rows = [row for row in new_rows if row is not news[0]]
    if len(old_rows) == len(new_rows) == 1 and not (old_rows[0]["structure_id"] and new_rows[0]["structure_id"]):
        yield old_rows[0], new_rows[0]  # one of them says why the patient has no lesion
        return
    yield from ((row, _without_lesion(row)) for row in old_rows)
    yield from ((_without_lesion(row), row) for row in new_rows)


def _without_lesion(row: Candidate) -> Candidate:
    """Make the row of a lesion that a cohort does not have. It has no outcomes, so it passes no rule."""
    empty = {name: None for name in row if not name.startswith("passes_")}
    return empty | {name: row[name] for name in ("dataset", "patient_id", "pseudonym")}


def _grouped(rows: Sequence[Candidate], column: str) -> dict[object, list[Candidate]]:
    rows_of_value = defaultdict(list)
    for row in rows:
        rows_of_value[row[column]].append(row)
    return dict(rows_of_value)
