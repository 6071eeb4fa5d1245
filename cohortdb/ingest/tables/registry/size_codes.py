"""The meanings of SEER's size codes, as look-up tables for decode.sql.

In size_codes.csv, a later line overrides an earlier one. A line for some sites or histologies gives a special meaning.
The sites "unknown" stand for a case whose site is not known well enough to choose among those.
"""

import csv
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from cohortdb.cancers import CANCERS
from cohortdb.cancers.codes import ALL_HISTOLOGIES, ALL_SITES, Codes, parse_histologies, parse_sites, site_code
from cohortdb.readers.seer import SizeItem
from cohortdb.readers.seer.labels import NOT_A_CODE, NOT_CONSISTENT

UNKNOWN = "unknown"
_ANY = "any"
_INVALID = "invalid"


class _Meaning(NamedTuple):
    """What a size code says. A bound is None unless the code stands for a range of sizes."""

    status: str
    low_mm: float | None
    high_mm: float | None


class _Code(NamedTuple):
    item: str
    number: int


@dataclass(frozen=True)
class _Line:
    """A line of size_codes.csv."""

    codes: list[_Code]
    sites: Codes | None
    """None for the line of an unknown site."""
    histologies: Codes
    meaning: _Meaning

    @property
    def is_usual(self) -> bool:
        return self.sites == ALL_SITES and self.histologies == ALL_HISTOLOGIES


def lookups() -> dict[str, pa.Table]:
    """Give the tables by their names in decode.sql."""
    return {"usual_codes": _usual_codes(), "special_codes": _special_codes()}


@cache
def histology_classes() -> list[Codes]:
    """List all histologies, and then each set of them that has size codes of its own."""
    return list(dict.fromkeys(line.histologies for line in _lines()))


@cache
def _usual_meanings() -> dict[_Code, _Meaning]:
    meanings: dict[_Code, _Meaning] = {}
    for line in _lines():
        if line.is_usual:
            meanings |= dict.fromkeys(line.codes, line.meaning)
    return meanings


@cache
def _usual_codes() -> pa.Table:
    rows = []
    for code, meaning in _usual_meanings().items():
        rows.append({"item": code.item, "code": code.number, "code_text": _spelt(code.number)} | meaning._asdict())
    return pa.Table.from_pylist(rows)


@cache
def _special_codes() -> pa.Table:
    """Give the meanings that differ from the usual ones, by place: a site, a known group, or "unknown"."""
    rows = []
    for class_number, histologies in enumerate(histology_classes()):
        lines_of_code = defaultdict(list)
        for line in _lines():
            if not line.is_usual and histologies <= line.histologies:
                for code in line.codes:
                    lines_of_code[code].append(line)
        for code, lines in lines_of_code.items():
            key = {"item": code.item, "code": code.number, "class_of_histology": class_number}
            for place, meaning in _special_meanings(_usual_meanings()[code], lines).items():
                special = {f"special_{name}": value for name, value in meaning._asdict().items()}
                rows.append(key | {"place": place} | special)
    return pa.Table.from_pylist(rows)


def _special_meanings(usual: _Meaning, lines: list[_Line]) -> dict[str, _Meaning]:
    """Give one code's meaning at each place where it is not the usual one."""
    sites_of_meaning = {usual: ALL_SITES}
    at_unknown_site = usual
    for line in lines:
        if line.sites is None:
            at_unknown_site = line.meaning
            continue
        sites_of_meaning = {meaning: sites - line.sites for meaning, sites in sites_of_meaning.items()}
        sites_of_meaning[line.meaning] = Codes.union([sites_of_meaning.get(line.meaning, Codes()), line.sites])

    meaning_at = {UNKNOWN: at_unknown_site}
    for meaning, sites in sites_of_meaning.items():
        if meaning != usual:
            meaning_at |= dict.fromkeys(map(site_code, sites), meaning)
    for name, group in CANCERS.items():
        # A case of the group cannot come from a site at which its code does not exist.
        possible = [meaning for meaning, sites in sites_of_meaning.items() if sites & group.sites]
        valid = [meaning for meaning in possible if meaning.status != _INVALID]
        meaning_at[name] = valid[0] if len(valid) == 1 else at_unknown_site
    return {place: meaning for place, meaning in meaning_at.items() if meaning != usual}


@cache
def _lines() -> list[_Line]:
    with Path(__file__).with_suffix(".csv").open(encoding="utf-8") as file:
        return [_parse_line(cells) for cells in csv.DictReader(file)]


def _parse_line(cells: dict[str, str]) -> _Line:
    items = list(SizeItem) if cells["items"] == _ANY else map(SizeItem, cells["items"].split())
    numbers = range(int(cells["first_code"]), int(cells["last_code"]) + 1)
    return _Line(
        codes=[_Code(item.value, number) for item, number in product(items, numbers)],
        sites=None if cells["sites"] == UNKNOWN else parse_sites(cells["sites"]),
        histologies=parse_histologies(cells["histologies"]),
        meaning=_Meaning(cells["status"], _bound_mm(cells["low_mm"]), _bound_mm(cells["high_mm"])),
    )


def _bound_mm(text: str) -> float | None:
    return float(text) if text else None


def _spelt(code: int) -> str | None:
    """Spell a size code as SEER does."""
    if code == NOT_A_CODE:
        return None
    if code == NOT_CONSISTENT:
        return "XX1"
    return f"{code:03}"
