"""Reading the dictionary (.dic) that SEER*Stat saves beside an export."""

import configparser
import re
from pathlib import PurePath

from cohortdb.errors import InputError
from cohortdb.readers.chunks import split_line
from cohortdb.readers.seer.variables import is_header
from cohortdb.readers.sheets import Sheet, read_text
from cohortdb.readers.source import Source
from cohortdb.readers.tables import TextTable

_OPTIONS = "Export Options"
_VARIABLES = "Variables"
_FORMAT_PREFIX = "Format="

_READABLE_SESSIONS = ("Case Listing", "Frequency", "Rate")
_DELIMITERS = {"tab": "\t", "comma": ",", "semi-colon": ";", "space": " "}
_SUFFIXES_WITHOUT_DATA = (".dic", ".sas", ".sl", ".slm", ".html", ".toml", ".r", ".py")
"""Such a file may share its name with an export, but the dictionary does not describe it."""


class Dictionary:
    """SEER*Stat's description of an export."""

    def __init__(self, sections: configparser.ConfigParser) -> None:
        self._sections = sections
        self._options = sections[_OPTIONS]

    def check_readable(self) -> None:
        """Refuse an export that has neither one case nor one count on each line."""
        session = self._sections.get("Session Options", "Type", fallback="Case Listing")
        has_counts_side_by_side = self._options.get("Column Variables as Stats") == "true"
        if session not in _READABLE_SESSIONS or has_counts_side_by_side:
            raise InputError("its dictionary describes neither a case listing nor a table with one cell per line")

    def headless_table(self, sheet: Sheet) -> TextTable:
        """Describe the table of an export that has no header line."""
        names = self._column_names()
        if not is_header(names):
            raise InputError("it has no tumour size variable. Add one to the SEER*Stat session and export it again")
        delimiter_name = self._options.get("Field delimiter", "")
        delimiter = _DELIMITERS.get(delimiter_name, "\t")
        first_line, _, _ = sheet.head.partition("\n")
        n_columns = len(split_line(first_line.strip("\r"), delimiter))
        if n_columns != len(names):
            raise InputError(f"it has {n_columns} columns and no header, but its dictionary names {len(names)}")
        return TextTable(sheet, delimiter, header=names, n_skipped=0)

    def grouping_labels(self) -> dict[str, dict[str, str]]:
        """Give the label of each grouping's position, by column name. Only a numeric export has positions."""
        if self._options.get("Variable format") != "numeric":
            return {}
        labels = {}
        for section in self._sections:
            if section.startswith(_FORMAT_PREFIX):
                column_name = section.removeprefix(_FORMAT_PREFIX)
                labels[column_name] = dict(self._sections[section])
        return labels

    def _column_names(self) -> list[str]:
        """Give the values of Var1Name, Var2Name and so on, in order."""
        variables = self._sections[_VARIABLES]
        number_of_option = {}
        for option in variables:
            match = re.fullmatch(r"Var(\d+)Name", option)
            if match:
                number_of_option[option] = int(match[1])
        options = sorted(number_of_option, key=lambda option: number_of_option[option])
        return [variables[option] for option in options]


def is_dictionary(head: str) -> bool:
    """Tell from its first lines whether a text is itself a dictionary."""
    return bool(re.match(r"\s*\[(System|Session Options)\]", head))


def find_dictionary(export: Source) -> Dictionary | None:
    """Read the dictionary beside an export, if there is one."""
    source = _dictionary_file(export)
    if source is None:
        return None
    sections = configparser.ConfigParser(delimiters=("=",), interpolation=None, strict=False, allow_no_value=True)
    sections.optionxform = str  # type: ignore[assignment,method-assign]  # keeps the letter case of names
    try:
        sections.read_string(read_text(source))
    except configparser.Error:
        raise InputError(f"its dictionary {PurePath(source.name).name} is damaged. Export both files again") from None
    if _OPTIONS in sections and _VARIABLES in sections:
        return Dictionary(sections)
    return None


def _dictionary_file(export: Source) -> Source | None:
    """Find cases.dic or cases.txt.dic beside cases.txt, in any letter case. The export may also be cases.txt.gz."""
    dictionary_of_stem = {PurePath(source.name).stem.casefold(): source for source in export.neighbours(".dic")}
    name = PurePath(export.name).name.casefold()
    if name.endswith(_SUFFIXES_WITHOUT_DATA):
        return None
    without_suffix = PurePath(name).stem
    stems = [without_suffix, name]
    if name.endswith(".gz"):
        stems.append(PurePath(without_suffix).stem)
    for stem in stems:
        if stem in dictionary_of_stem:
            return dictionary_of_stem[stem]
    return None
