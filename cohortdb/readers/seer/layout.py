"""Which SEER variable is where in a file. A layout only supplies columns of text."""

import configparser
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath

import numpy as np
import pyarrow.compute as pc

from cohortdb.errors import InputError
from cohortdb.readers import values
from cohortdb.readers.seer import fields
from cohortdb.readers.sheets import Sheet, read_text
from cohortdb.readers.tables import Chunk, TextTable, find_table, split_line

_DELIMITERS = {"tab": "\t", "comma": ",", "semi-colon": ";", "space": " "}
_GENERIC_NAMES = {"sex", "gender", "age", "ageyears", "year", "count", "counts", "ncases"}
_SAS_INPUT = re.compile(r"@\s*(\d+)\s+(\w+)\s+(?:\$char)?(\d+)\.", re.IGNORECASE)
_NOVEMBER_2017 = (
    "@1 PUBCSNUM 8. @24 SEX 1. @25 AGE_DX 3. @39 YEAR_DX 4. @43 PRIMSITE 4. @53 HISTO3V 4. @57 BEHO3V 1. "
    "@61 EOD10_SZ 3. @96 CSTUMSIZ 3. @176 REC_NO 2. @199 SITERWHO 5."
)
_INPUT_BY_LINE_LENGTH = {362: _NOVEMBER_2017, 394: _NOVEMBER_2017 + " @364 TUMSIZS 3."}


@dataclass(frozen=True)
class Layout:
    """`labels` translates the grouping positions of a numeric table, by column name."""

    table: TextTable
    names: Sequence[str]
    has_seer_codes: bool = False
    labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    spans: Sequence[tuple[int, int]] = ()
    """In a fixed-width file, where each column starts and ends within a line."""

    def variables(self) -> dict[int, fields.Field]:
        """The known columns by position, in their order of precedence."""
        found = {index: known for index, name in enumerate(self.names) if (known := fields.field_named(name))}
        for output in ("size_from", "n_cases"):  # two spellings of a SEER variable agree; two sizes or counts need not
            if len(twins := [self.names[index] for index, each in found.items() if output in each.outputs]) > 1:
                raise InputError(f"it has both '{twins[0]}' and '{twins[1]}'. Keep one of them")
        ordered = sorted(found.items(), key=lambda pair: fields.FIELDS.index(pair[1]))
        return {
            i: fields.CODED_SEX if each.outputs == ("sex",) and self.has_seer_codes else each for i, each in ordered
        }

    def chunks(self, wanted: Sequence[int]) -> Iterator[Chunk]:
        if not self.spans:
            yield from self.table.chunks(wanted, list(self.variables()))
            return
        width = len(self.table.sheet.head.splitlines()[0])
        for chunk in self.table.chunks([0]):
            lengths = np.asarray(pc.binary_length(chunk.columns[0]))
            whole = chunk.columns[0].filter(lengths == width)
            yield replace(
                chunk,
                columns=[pc.utf8_slice_codeunits(whole, *self.spans[position]) for position in wanted],
                lines=chunk.lines[lengths == width],
                unreadable=chunk.unreadable + chunk.lines[(lengths != width) & (lengths > 1)].tolist(),
                n_remarks=chunk.n_remarks + int((lengths <= 1).sum()),
            )


def find_layout(sheets: Sequence[Sheet]) -> Layout | None:
    """None if the file is not a registry export. A header line wins over the dictionary, which can be stale."""
    if not sheets or re.match(r"\s*\[(System|Session Options)\]", sheets[0].head):
        return None
    table, text = find_table(sheets, _is_header), sheets[0]
    if not table and re.match(r"\d{18}[^\t,;]{40,}$", text.head.partition("\n")[0]):
        return _fixed_width(text)
    dictionary = None if text.name else _dictionary(text)
    if not dictionary:
        return Layout(table, table.header) if table else None
    options = dictionary["Export Options"]
    kind = dictionary.get("Session Options", "Type", fallback="Case Listing")
    if kind not in ("Case Listing", "Frequency", "Rate") or options.get("Column Variables as Stats") == "true":
        raise InputError("its dictionary describes neither a case listing nor a table with one cell per line")
    table = table or _headless(text, dictionary)
    is_numeric = options.get("Variable format") == "numeric"
    formats = {name[7:]: dict(dictionary[name]) for name in dictionary if is_numeric and name.startswith("Format=")}
    return Layout(table, table.header, has_seer_codes=True, labels=formats)


def _is_header(cells: list[str]) -> bool:
    known = {values.key(cell): found for cell in cells if (found := fields.field_named(cell))}
    has_size = any(each.outputs[0] in fields.SIZE_ITEMS for each in known.values())
    is_title = sum(map(bool, cells)) == 1 and known.keys() <= {"tumorsize", "tumoursize"}
    return (has_size and not is_title) or len(known.keys() - _GENERIC_NAMES) >= 2


def _dictionary(sheet: Sheet) -> configparser.ConfigParser | None:
    name = PurePath(sheet.source.name).name.casefold()
    beside = {PurePath(each.name).stem.casefold(): each for each in sheet.source.neighbours(".dic")}
    stem = PurePath(name).stem
    source = beside.get(stem) or beside.get(name) or (beside.get(PurePath(stem).stem) if name.endswith(".gz") else None)
    if source is None or name.endswith((".dic", ".sas", ".sl", ".slm", ".html", ".toml", ".r", ".py")):
        return None
    parser = configparser.ConfigParser(delimiters=("=",), interpolation=None, strict=False, allow_no_value=True)
    parser.optionxform = str  # type: ignore[assignment,method-assign]
    try:
        parser.read_string(read_text(source))
    except configparser.Error:
        raise InputError(f"its dictionary {PurePath(source.name).name} is damaged. Export both again") from None
    return parser if {"Export Options", "Variables"} <= set(parser) else None


def _headless(sheet: Sheet, dictionary: configparser.ConfigParser) -> TextTable:
    numbered = (re.fullmatch(r"Var(\d+)Name", option) for option in dictionary["Variables"])
    names = [dictionary["Variables"][found[0]] for found in sorted(filter(None, numbered), key=lambda m: int(m[1]))]
    options = dictionary["Export Options"]
    delimiter = _DELIMITERS.get(options.get("Field delimiter", ""), "\t")
    if not _is_header(names):
        raise InputError("it has no tumour size variable. Add one to the SEER*Stat session and export it again")
    n_columns = len(split_line(sheet.head.partition("\n")[0].strip("\r"), delimiter))
    if n_columns != len(names):
        raise InputError(f"it has {n_columns} columns and no header, but its dictionary names {len(names)}")
    return TextTable(sheet, delimiter, names, 0)


def _fixed_width(sheet: Sheet) -> Layout:
    width = len(sheet.head.splitlines()[0])
    stem = PurePath(sheet.source.name).stem
    programs = [each for level in range(3) for each in sheet.source.neighbours(".sas", level)]
    programs.sort(key=lambda each: PurePath(each.name).stem != stem)
    texts = (text for text in map(read_text, programs) if re.search(rf"(?i)lrecl\s*=\s*{width}\b", text))
    inputs = _SAS_INPUT.findall(next(texts, None) or _INPUT_BY_LINE_LENGTH.get(width, ""))
    if not _is_header(names := [name for _, name, _ in inputs]):
        raise InputError(f"it has fixed-width lines of {width} characters. Put its read.seer.research.*.sas beside it")
    spans = [(int(start) - 1, int(start) - 1 + int(length)) for start, _, length in inputs]
    return Layout(TextTable(sheet, "\x1f", ["line"], 0), names, has_seer_codes=True, spans=spans)
