"""The flow diagram that STROBE asks for: who was left out at each step, and why."""

import html
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cohortdb.cohorts.cohort import Cohort
from cohortdb.display import plural
from cohortdb.figures.disclosure import Disclosure, Stage
from cohortdb.figures.parts import Section

# Lengths are in points. The width is that of a journal's column.
_WIDTH_MM = 85
_WIDTH = 241
_FONT_SIZE = 7.5
_LINE_HEIGHT = 9.5
_PADDING = 4
_EDGE = 1
_GAP = 6
_ARROW_HEAD = 4
_STEM_X = 45
_SIDE_X = 75
_MAIN_WIDTH = 165
_SIDE_WIDTH = _WIDTH - _SIDE_X - _EDGE

# An SVG file cannot measure its text. These are upper bounds for Arial, as shares of the font's size.
_NARROW_LETTERS = " fijlrt.,:;!'()[]/-"
_WIDE_LETTERS = "MWmw%@…—"
_NARROW_EM = 0.34
_SMALL_LETTER_EM = 0.58
_CAPITAL_EM = 0.78
_WIDE_EM = 1.02
_BOLD_FACTOR = 1.1


@dataclass(frozen=True)
class _Box:
    """A bold heading, with further lines under it. Exclusions stand to the side."""

    heading: str
    details: Sequence[str]
    is_exclusion: bool = False


def section(cohort: Cohort, disclosure: Disclosure) -> Section:
    """Make the report's section with the diagram."""
    return Section("Flow diagram", "flow", context={"name": cohort.name, "svg": flow_diagram(cohort, disclosure)})


def flow_diagram(cohort: Cohort, disclosure: Disclosure) -> str:
    """Draw the cohort's attrition as SVG, at one column's width. It has only the counts that may be shown."""
    shapes = []
    y: float = _EDGE
    stem_top = None
    for box in _boxes(cohort, disclosure):
        if box.is_exclusion:
            top = y + _GAP
            drawing, y = _draw_box(box, _SIDE_X, top, _SIDE_WIDTH)
            shapes += [drawing, _arrow_right(_STEM_X, _SIDE_X, (top + y) / 2)]
            continue
        if stem_top is not None:
            y += _GAP + _ARROW_HEAD
            shapes.append(_arrow_down(_STEM_X, stem_top, y))
        drawing, y = _draw_box(box, _EDGE, y, _MAIN_WIDTH)
        shapes.append(drawing)
        stem_top = y
    height = y + _EDGE
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH_MM}mm" height="{height * _WIDTH_MM / _WIDTH:.1f}mm" '
        f'viewBox="0 0 {_WIDTH} {height:g}" font-family="Arial, Helvetica, sans-serif" font-size="{_FONT_SIZE}">\n'
        f'<rect width="{_WIDTH}" height="{height:g}" fill="#fff"/>\n' + "\n".join(shapes) + "\n</svg>\n"
    )


def _boxes(cohort: Cohort, disclosure: Disclosure) -> Iterator[_Box]:
    """List the boxes from the top down. A rule that leaves out nobody is named in the box of those who passed it."""
    first, *later = disclosure.attrition()
    n_left = first.n_left
    labels = [first.label]
    if later and all(stage.n_out == 0 for stage in later):
        yield _Box(_counted(n_left, cohort, disclosure), labels)
        yield _Box("None excluded", [], is_exclusion=True)
        labels = []
    for stage in later:
        if stage.n_out != 0:
            yield _Box(_counted(n_left, cohort, disclosure), labels)
            yield _exclusion(stage, disclosure)
            labels = []
        n_left = stage.n_left
        labels.append(stage.label)
    yield _Box(f"{_counted(n_left, cohort, disclosure)} included", [*labels, *cohort.kind.left_aside(cohort)])


def _exclusion(stage: Stage, disclosure: Disclosure) -> _Box:
    """Say how many failed a rule, and apart from them, for how many its outcome is unknown."""
    rule = f"“{stage.label}”"
    if stage.n_out is None or stage.n_unknown is None:
        reasons = [f"Did not meet, or could not be assessed for, {rule}"]
    else:
        n_unknown = min(stage.n_unknown, stage.n_out)  # the two may have been rounded in different directions
        counts = {"did not meet": stage.n_out - n_unknown, "could not be assessed for": n_unknown}
        reasons = [f"{_number(n, disclosure)} {outcome} {rule}" for outcome, n in counts.items() if n]
    if stage.n_out is None:
        return _Box("Excluded", reasons, is_exclusion=True)
    return _Box(f"{_number(stage.n_out, disclosure)} excluded", reasons, is_exclusion=True)


def _counted(n: int | None, cohort: Cohort, disclosure: Disclosure) -> str:
    noun = cohort.kind.candidate_noun(cohort.definition)
    return f"{_number(n, disclosure)} {plural(n or 0, noun)}"


def _number(n: int | None, disclosure: Disclosure) -> str:
    if n is None:
        return f"Fewer than {disclosure.smallest_count}"
    return disclosure.for_totals.count_text(n).capitalize()


def _draw_box(box: _Box, left: float, top: float, width: float) -> tuple[str, float]:
    """Draw a box that is as high as its text needs. Gives it with the place of its lower edge."""
    room = width - 2 * _PADDING
    lines = [(line, "bold") for line in wrapped(box.heading, room / _BOLD_FACTOR)]
    for detail in box.details:
        lines += [(line, "normal") for line in wrapped(detail, room)]
    height = len(lines) * _LINE_HEIGHT + 2 * _PADDING
    shapes = [
        f'<rect x="{left:g}" y="{top:g}" width="{width:g}" height="{height:g}" '
        'fill="none" stroke="#000" stroke-width="0.6"/>'
    ]
    for position, (line, weight) in enumerate(lines):
        baseline = top + _PADDING + position * _LINE_HEIGHT + _FONT_SIZE
        text = html.escape(line, quote=False)
        shapes.append(f'<text x="{left + _PADDING:g}" y="{baseline:g}" font-weight="{weight}">{text}</text>')
    return "<g>" + "\n".join(shapes) + "</g>", top + height


def _arrow_down(x: float, top: float, tip: float) -> str:
    half = _ARROW_HEAD / 2
    return _arrow(f"M{x:g} {top:g}V{tip - _ARROW_HEAD:g}", f"M{x:g} {tip:g}l{-half:g} {-_ARROW_HEAD}h{_ARROW_HEAD}z")


def _arrow_right(left: float, tip: float, y: float) -> str:
    half = _ARROW_HEAD / 2
    return _arrow(f"M{left:g} {y:g}H{tip - _ARROW_HEAD:g}", f"M{tip:g} {y:g}l{-_ARROW_HEAD} {-half:g}v{_ARROW_HEAD}z")


def _arrow(shaft: str, head: str) -> str:
    return f'<path d="{shaft}" stroke="#000" stroke-width="0.6"/><path d="{head}"/>'


def wrapped(text: str, room: float) -> list[str]:
    """Break a text into lines of at most `room` points. A word that is longer than a line is broken too."""
    printable = "".join(letter if letter.isprintable() else " " for letter in text)  # XML has no control characters
    lines = []
    line = ""
    for letter in " ".join(printable.split()):
        line += letter
        if _width(line.rstrip()) <= room:
            continue
        before, space, last_word = line.rpartition(" ")
        if space:
            lines.append(before)
            line = last_word
        else:
            lines.append(line[:-1])
            line = letter
    return [*lines, line]


def _width(text: str) -> float:
    return _FONT_SIZE * sum(map(_letter_em, text))


def _letter_em(letter: str) -> float:
    if letter in _NARROW_LETTERS:
        return _NARROW_EM
    if letter in _WIDE_LETTERS or unicodedata.east_asian_width(letter) in ("W", "F"):
        return _WIDE_EM
    if letter.isascii() and (letter.islower() or letter.isdigit()):
        return _SMALL_LETTER_EM
    return _CAPITAL_EM
