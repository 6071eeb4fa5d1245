"""Sets of ICD-O-3 sites and histologies, and how people write them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

_SUBSITES_PER_ORGAN = 10
_SITE = re.compile(r"C(?P<organ>\d\d)(\.?(?P<subsite>\d))?", re.IGNORECASE)
_DASH = re.compile(r"\s*[-–]\s*")


class Behaviour(IntEnum):
    """ICD-O-3's behaviour code."""

    BENIGN = 0
    BORDERLINE = 1
    IN_SITU = 2
    MALIGNANT = 3


@dataclass(frozen=True)
class Codes:
    """A set of whole numbers. Site C34.1 is the number 341."""

    bits: int = 0
    """Bit n is set if n is a member. Hundreds of sets are made at each start, and this is quick."""

    @classmethod
    def between(cls, first: int, last: int) -> Self:
        """Make the set of a range, with both ends included."""
        return cls((1 << (last + 1)) - (1 << first))

    @classmethod
    def union(cls, sets: Iterable["Codes"]) -> Self:
        """Make the set of the members of several."""
        bits = 0
        for codes in sets:
            bits |= codes.bits
        return cls(bits)

    def ranges(self) -> list[tuple[int, int]]:
        """Give the first and the last of each run of consecutive members."""
        lowest_bit_first = f"{self.bits:b}"[::-1]
        return [(run.start(), run.end() - 1) for run in re.finditer("1+", lowest_bit_first)]

    def __iter__(self) -> Iterator[int]:
        for first, last in self.ranges():
            yield from range(first, last + 1)

    def __contains__(self, code: int) -> bool:
        return bool(self.bits >> code & 1)

    def __bool__(self) -> bool:
        return bool(self.bits)

    def __and__(self, other: "Codes") -> "Codes":
        return Codes(self.bits & other.bits)

    def __sub__(self, other: "Codes") -> "Codes":
        return Codes(self.bits & ~other.bits)

    def __le__(self, other: "Codes") -> bool:
        return not self - other


ALL_SITES = Codes.between(0, 809)
ALL_HISTOLOGIES = Codes.between(8000, 9993)


def parse_sites(text: str) -> Codes:
    """Read sites such as "C64", "C34.1" or "C18-C20 C260". Raises `ValueError` at anything else."""
    if text == "any":
        return ALL_SITES
    mistake = ValueError(f"It cannot be '{text}'. Write a site from C00 to C80, such as C64, C34.1 or C18-C20")
    ranges = []
    for start, end in _ends_of_ranges(text):
        first = _SITE.fullmatch(start)
        last = _SITE.fullmatch(end)
        if not first or not last:
            raise mistake
        first_site = _SUBSITES_PER_ORGAN * int(first["organ"]) + int(first["subsite"] or "0")
        last_site = _SUBSITES_PER_ORGAN * int(last["organ"]) + int(last["subsite"] or "9")
        if first_site > last_site or last_site not in ALL_SITES:
            raise mistake
        ranges.append(Codes.between(first_site, last_site))
    return Codes.union(ranges)


def parse_histologies(text: str) -> Codes:
    """Read histologies such as "8140" or "8010-8040 8046". Raises `ValueError` at anything else."""
    if text == "any":
        return ALL_HISTOLOGIES
    if text == "solid":
        return SOLID
    mistake = ValueError(f"It cannot be '{text}'. Write a histology from 8000 to 9993, such as 8140 or 8010-8576")
    ranges = []
    for start, end in _ends_of_ranges(text):
        if not start.isdecimal() or not end.isdecimal():
            raise mistake
        first = int(start)
        last = int(end)
        if first > last or first not in ALL_HISTOLOGIES or last not in ALL_HISTOLOGIES:
            raise mistake
        ranges.append(Codes.between(first, last))
    return Codes.union(ranges)


def site_code(site: int) -> str:
    """Spell a site as it is stored, such as C341."""
    return f"C{site:03}"


def _ends_of_ranges(text: str) -> Iterator[tuple[str, str]]:
    """Split a list at its commas and spaces. A single code is a range with equal ends."""
    for item in re.split(r"[,\s]+", _DASH.sub("-", text.strip())):
        start, dash, end = item.partition("-")
        yield start, end if dash else start


SOLID = ALL_HISTOLOGIES - parse_histologies("9050-9055 9140 9590-9993")
"""All but mesothelioma, Kaposi sarcoma, lymphoma and leukaemia, which SEER groups apart from their sites."""
