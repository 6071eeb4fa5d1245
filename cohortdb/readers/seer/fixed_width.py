"""Reading SEER's older fixed-width files, whose columns a SAS program describes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

import numpy as np
import pyarrow.compute as pc

from cohortdb.errors import InputError
from cohortdb.readers.chunks import Chunk
from cohortdb.readers.seer.variables import is_header
from cohortdb.readers.sheets import Sheet, read_text
from cohortdb.readers.source import Source
from cohortdb.readers.tables import TextTable

_FIXED_WIDTH_LINE = re.compile(r"\d{18}[^\t,;]{40,}$")
"""Eight digits for the patient and ten for the registry, then a long run without delimiters."""
_UNUSED_DELIMITER = "\x1f"
_LONGEST_EMPTY_LINE = 1
"""A line of one character, such as an end-of-file mark, counts as empty."""

_FOLDERS_SEARCHED = 3
"""The SAS program is looked for in the file's own folder and in the two above it."""
_SAS_INPUT = re.compile(r"@\s*(?P<start>\d+)\s+(?P<name>\w+)\s+(?:\$char)?(?P<length>\d+)\.", re.IGNORECASE)
_NOVEMBER_2017_PROGRAM = (
    "@1 PUBCSNUM 8. @24 SEX 1. @25 AGE_DX 3. @39 YEAR_DX 4. @43 PRIMSITE 4. @53 HISTO3V 4. @57 BEHO3V 1. "
    "@61 EOD10_SZ 3. @96 CSTUMSIZ 3. @176 REC_NO 2. @199 SITERWHO 5."
)
_NOVEMBER_2018_PROGRAM = _NOVEMBER_2017_PROGRAM + " @364 TUMSIZS 3."
_KNOWN_PROGRAM_BY_WIDTH = {362: _NOVEMBER_2017_PROGRAM, 394: _NOVEMBER_2018_PROGRAM}


@dataclass(frozen=True)
class FixedColumn:
    """A column that takes the characters `line[start:end]`."""

    name: str
    start: int
    end: int


def is_fixed_width(sheet: Sheet) -> bool:
    """Tell from its first line whether a sheet is one of SEER's fixed-width files."""
    first_line, _, _ = sheet.head.partition("\n")
    return bool(_FIXED_WIDTH_LINE.match(first_line))


def table_of_lines(sheet: Sheet) -> TextTable:
    """Describe a sheet as a table whose one column holds the whole lines."""
    return TextTable(sheet, _UNUSED_DELIMITER, header=["line"], n_skipped=0)


def find_columns(sheet: Sheet) -> list[FixedColumn]:
    """Find the columns in a SAS program near the file or, without one, from the width of its lines."""
    width = _line_width(sheet)
    program = _find_program(sheet.source, width) or _KNOWN_PROGRAM_BY_WIDTH.get(width, "")
    columns = []
    for match in _SAS_INPUT.finditer(program):
        start = int(match["start"]) - 1  # SAS counts from 1
        columns.append(FixedColumn(match["name"], start, end=start + int(match["length"])))
    if not is_header([column.name for column in columns]):
        raise InputError(
            f"it has fixed-width lines of {width} characters. Put its read.seer.research.*.sas file in the same folder"
        )
    return columns


def read_chunks(table: TextTable, columns: Sequence[FixedColumn]) -> Iterator[Chunk]:
    """Slice these columns out of a table of lines. A line that is not as wide as the first is unreadable."""
    width = _line_width(table.sheet)
    for chunk in table.chunks(wanted=[0]):
        (texts,) = chunk.columns
        lengths = np.asarray(pc.binary_length(texts))
        is_whole = lengths == width
        is_empty = lengths <= _LONGEST_EMPTY_LINE
        is_unreadable = ~is_whole & ~is_empty
        whole_texts = texts.filter(is_whole)
        yield replace(
            chunk,
            columns=[pc.utf8_slice_codeunits(whole_texts, column.start, column.end) for column in columns],
            lines=chunk.lines[is_whole],
            unreadable=chunk.unreadable + chunk.lines[is_unreadable].tolist(),
            n_remarks=chunk.n_remarks + int(is_empty.sum()),
        )


def _line_width(sheet: Sheet) -> int:
    return len(sheet.head.splitlines()[0])


def _find_program(data_file: Source, width: int) -> str | None:
    """Read the nearest SAS program for lines of this width. One that is named like the file comes first."""
    programs = []
    for levels_up in range(_FOLDERS_SEARCHED):
        programs += data_file.neighbours(".sas", levels_up)
    stem = PurePath(data_file.name).stem
    namesakes = [program for program in programs if PurePath(program.name).stem == stem]
    others = [program for program in programs if program not in namesakes]
    for program in namesakes + others:
        text = read_text(program)
        if re.search(rf"lrecl\s*=\s*{width}\b", text, re.IGNORECASE):  # SAS's "logical record length"
            return text
    return None
