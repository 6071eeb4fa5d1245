"""Table cells that show as text, and keep their numbers for sorting and for CSV files."""

from numbers import Real

from cohortdb.display import Numbers, Table, cell_text
from cohortdb.stats.estimate import Estimate, p_value_text

_LOW = "95% from"
_HIGH = "95% to"


def p_value_cell(p_value: float | None) -> Numbers:
    """Make a cell such as "0.032" or "< 0.001"."""
    return Numbers(p_value_text(p_value), p_value)


def quartiles_cell(text: str, q1: Estimate, median: Estimate, q3: Estimate) -> Numbers:
    """Make the cell of a median with its quartiles. One that is only a bound has no number, and the text says it."""
    parts = {"median": median.value, "Q1": q1.value, "Q3": q3.value}
    return Numbers(text, parts, text if None in parts.values() else "")


def estimate_cell(text: str, estimate: Estimate) -> Numbers:
    """Make the cell of an estimate that is written in a way of its own."""
    parts = {"": estimate.value, _LOW: estimate.ci_low, _HIGH: estimate.ci_high}
    if estimate.ci_low is None and estimate.ci_high is None:
        return Numbers(text, {"": estimate.value, "standard error": estimate.std_error})
    if estimate.value is None and estimate.ci_high is None:
        return Numbers(text, {"at least": estimate.ci_low})
    return Numbers(text, parts)


def as_numbers(cell: object) -> Numbers:
    """Split any cell into its numbers. Plain text has none, and becomes the remark."""
    if isinstance(cell, Numbers):
        return cell
    if isinstance(cell, Estimate):
        return estimate_cell(str(cell), cell)
    if isinstance(cell, Real) and not isinstance(cell, bool) and cell_text(cell):
        return Numbers(cell_text(cell), float(cell))
    return Numbers(cell_text(cell), {}, cell_text(cell))


def caption(table: Table) -> str:
    """Give a table's title as a sentence, and say what its brackets hold if neither title nor headings do."""
    text = table.title if table.title.endswith(".") else f"{table.title}."
    if any("95%" in words for words in (table.title, *table.columns)):
        return text
    cells = (as_numbers(cell) for row in table.rows for cell in row)
    if any(cell.parts.get(_LOW) is not None or cell.parts.get(_HIGH) is not None for cell in cells):
        text += " Brackets show 95% confidence intervals."
    return text


def number_text(number: float) -> str:
    """Write a whole number in full, and any other to five digits."""
    return f"{number:.0f}" if float(number).is_integer() or abs(number) >= 1e5 else f"{number:.5g}"
