"""Reading the structures' volumes from a DVH export of Eclipse, RayStation or Monaco."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from cohortdb.errors import InputError
from cohortdb.readers import values
from cohortdb.readers.sheets import Sheet
from cohortdb.readers.stated_volumes import Entry, StatedVolume, stated_volumes

# Eclipse translates its labels, but keeps its layout and its units.
_LABELLED_LINE = re.compile(r"(?P<label>[^:]+?)\s*:(?P<value>.*)")
_ECLIPSE_VOLUME = re.compile(r"[^:\[\n]+\[(cm.{0,2}|ccm?|ml)\][ \t]*:")
_ECLIPSE_PATIENT = re.compile(r"(?=.*\bpa[tcz][ij])(?=.*(id|ident\w*|nr|no|nummer)\b).*")
_ECLIPSE_STRUCTURE = re.compile(r"\s*(structure|struktur|estructura|estrutura|struttura|structuur)\s*:", re.IGNORECASE)
_ECLIPSE_PATIENT_LINE = 2
"""Where the ID is, in a language whose label for it is not known."""

_RAYSTATION_VOLUME = re.compile(r"#RoiVolume\s*:")

_MONACO_HEADER = re.compile(r"Patient ID:\s*(?:[^~|\n]*~)?(?P<id>[^|\n]*)\|.*Volume Units:(?P<unit>[^|\n]*)")
"""The ID follows the number of the clinic and a tilde."""
_MONACO_ROW = re.compile(r"(?P<structure>\S.*?)\s+(?P<dose>[\d.,]+)\s+(?P<volume>[\d.,]+)\s*")


@dataclass(frozen=True)
class _Layout:
    """One planning system's export."""

    sign: re.Pattern[str]
    """A line that such a file has near its start."""
    entries: Callable[[Sequence[str]], Iterator[Entry]]


def read_dvh(sheets: Sequence[Sheet]) -> list[StatedVolume] | None:
    """Read a DVH export, or give None if the file is not one."""
    sheet = sheets[0]
    if sheet.name:  # a workbook
        return None
    first_lines = sheet.head.splitlines()
    for layout in _LAYOUTS:
        # The first lines decide, so that a large table of another kind is not read in full.
        if any(map(layout.sign.match, first_lines)) and any(layout.entries(first_lines)):
            entries = list(layout.entries(sheet.text().splitlines()))
            return stated_volumes(entries, "Volume", _decimal_mark(entries), cm3_per_unit=1)
    return None


def _decimal_mark(entries: Sequence[Entry]) -> values.DecimalMark:
    """Give the export's decimal mark. A DVH never separates thousands."""
    has_comma = any("," in entry.volume for entry in entries)
    return values.DecimalMark.COMMA if has_comma else values.DecimalMark.POINT


def _eclipse_entries(lines: Sequence[str]) -> Iterator[Entry]:
    """Give the first volume of each structure's paragraph. It starts with the structure's name."""
    patient_id = ""
    structure = ""
    starts_paragraph = False
    has_known_labels = any(map(_names_structure, lines))
    for number, line in enumerate(lines, 1):
        labelled = _LABELLED_LINE.match(line)
        if labelled:
            label = values.words_of(labelled["label"])
            value = values.clean(labelled["value"])
            if _ECLIPSE_PATIENT.fullmatch(label) or (number == _ECLIPSE_PATIENT_LINE and not patient_id):
                patient_id = values.patient_id(value)
            elif _ECLIPSE_VOLUME.match(line):
                if structure:
                    yield Entry(number, patient_id, structure, value)
                structure = ""
            elif _names_structure(line) or (starts_paragraph and not has_known_labels):
                structure = value
        starts_paragraph = not line.strip()


def _names_structure(line: str) -> bool:
    return bool(_ECLIPSE_STRUCTURE.match(line))


def _raystation_entries(lines: Sequence[str]) -> Iterator[Entry]:
    patient_id = ""
    structure = ""
    for number, line in enumerate(lines, 1):
        label, _, value = line.partition(":")
        match values.key(label) if label.startswith("#") else None:
            case "patientid":
                patient_id = values.clean(value)
            case "roiname":
                structure = values.clean(value)
            case "roivolume":
                yield Entry(number, patient_id, structure, values.clean(value))


def _monaco_entries(lines: Sequence[str]) -> Iterator[Entry]:
    """Give each structure's volume at zero dose, which in a cumulative histogram is its whole volume."""
    patient_id = ""
    structure = ""
    last_volume = 0.0
    for number, line in enumerate(lines, 1):
        header = _MONACO_HEADER.match(line)
        if header:
            if "%" in header["unit"]:
                raise InputError("its volumes are in percent. Export the DVH with absolute volumes")
            patient_id = values.clean(header["id"])
            structure = ""
        row = _MONACO_ROW.fullmatch(line)
        if not row or not patient_id:
            continue
        volume = _number(row["volume"])
        is_first_row = row["structure"] != structure
        if (is_first_row and _number(row["dose"]) > 0) or (not is_first_row and volume > last_volume):
            raise InputError(
                f"line {number} is not part of a cumulative DVH that starts at zero dose. Export a cumulative DVH"
            )
        if is_first_row:
            structure = row["structure"]
            yield Entry(number, patient_id, structure, row["volume"])
        last_volume = volume


def _number(text: str) -> float:
    return float(text.replace(",", "."))


_LAYOUTS = (
    _Layout(_RAYSTATION_VOLUME, _raystation_entries),
    _Layout(_MONACO_HEADER, _monaco_entries),
    _Layout(_ECLIPSE_VOLUME, _eclipse_entries),
)
