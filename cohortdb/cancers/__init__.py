"""The cancers that a registry cohort can name: the paper's five, and the groups of SEER's site recodes.

They are defined in the CSV files beside this one, whose README names the sources.
"""

import csv
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from cohortdb.cancers.codes import Codes, parse_histologies, parse_sites

LARGEST_PLAUSIBLE_MM = 400
"""SEER takes a larger size for a mistake, at any site."""

_MALIGNANT = 3


class Tumours(NamedTuple):
    """The tumours that have one of these sites and one of these histologies."""

    sites: Codes
    histologies: Codes

    def overlaps(self, other: "Tumours") -> bool:
        """Tell whether a tumour can be among both."""
        return bool(self.sites & other.sites & real_sites()) and bool(self.histologies & other.histologies)

    def without(self, other: "Tumours") -> list["Tumours"]:
        """Give what is left of these tumours, at sites that exist, once the others are taken out."""
        sites = self.sites & real_sites()
        at_other_sites = Tumours(sites - other.sites, self.histologies)
        of_other_histologies = Tumours(sites & other.sites, self.histologies - other.histologies)
        return [rest for rest in (at_other_sites, of_other_histologies) if rest.sites and rest.histologies]


@dataclass(frozen=True)
class Cancer:
    """The definition of a cancer."""

    name: str
    title: str
    parts: Sequence[Tumours]
    """A tumour must be among one of these."""
    behaviours: frozenset[int]
    sex: str | None = None
    youngest_age: int | None = None
    stated_plausible_mm: int | None = None

    @cached_property
    def sites(self) -> Codes:
        """The sites at which it can occur."""
        return Codes.union(part.sites for part in self.parts) & real_sites()

    @cached_property
    def histologies(self) -> Codes:
        """The histologies that it can have."""
        return Codes.union(part.histologies for part in self.parts)

    @property
    def largest_plausible_mm(self) -> int:
        """The size above which a cohort takes a record for a mistake."""
        return self.stated_plausible_mm or largest_plausible_mm(self.sites)

    def includes(self, other: "Cancer") -> bool:
        """Tell whether it has every site and histology of another cancer."""
        left = list(other.parts)
        for part in self.parts:
            left = [rest for tumours in left for rest in tumours.without(part)]
        return not left

    def overlaps(self, other: "Cancer") -> bool:
        """Tell whether it has a site and histology in common with another cancer."""
        return any(part.overlaps(other_part) for part in self.parts for other_part in other.parts)


class RecodeLabel(NamedTuple):
    """How one revision of SEER's site recode writes a cancer."""

    revision: str
    code: str
    """Empty for a heading, which sums other groups."""
    label: str
    name: str


@cache
def recode_labels() -> list[RecodeLabel]:
    """List the groups of every revision of the site recode, the oldest revision first."""
    return [RecodeLabel(**line) for line in _read_csv("site_recode_labels.csv")]


@cache
def real_sites() -> Codes:
    """Give the sites that ICD-O-3 has. Its numbering leaves gaps."""
    return Codes.union(parse_sites(line["sites"]) for line in _read_csv("subsites.csv"))


def recode_limits_mm(sites: Codes) -> list[int]:
    """List the sizes above which SEER's over-time recode gives none, for those of these sites that have one."""
    return [limit_mm for limit_mm, its_sites in _sites_by_limit_mm().items() if its_sites & sites]


def largest_plausible_mm(sites: Codes) -> int:
    """Give the largest size that SEER believes at any of these sites."""
    return max(recode_limits_mm(sites), default=LARGEST_PLAUSIBLE_MM)


@cache
def _sites_by_limit_mm() -> dict[int, Codes]:
    return {int(line["limit_mm"]): parse_sites(line["sites"]) for line in _read_csv("subsites.csv") if line["limit_mm"]}


def _read_csv(name: str) -> list[dict[str, str]]:
    with Path(__file__).with_name(name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def _tumours(line: dict[str, str]) -> Tumours:
    return Tumours(parse_sites(line["sites"]), parse_histologies(line["histologies"]))


def _behaviours(line: dict[str, str]) -> frozenset[int]:
    return frozenset(map(int, line["behaviours"].split()))


def _read_papers_cancers() -> dict[str, Cancer]:
    cancers = {}
    for line in _read_csv("paper.csv"):
        cancers[line["name"]] = Cancer(
            name=line["name"],
            title=line["title"],
            parts=[_tumours(line)],
            behaviours=_behaviours(line),
            sex=line["sex"] or None,
            youngest_age=int(line["youngest_age"]) if line["youngest_age"] else None,
            stated_plausible_mm=int(line["largest_plausible_mm"]),
        )
    return cancers


def _read_recode_groups() -> dict[str, Cancer]:
    lines_of_name = defaultdict(list)
    for line in _read_csv("site_recode_groups.csv"):
        lines_of_name[line["name"]].append(line)
    cancers = {}
    for name, lines in lines_of_name.items():
        title = lines[0]["title"]
        behaviours = _behaviours(lines[0])
        if behaviours == {_MALIGNANT} and "Malignant" not in title:
            title += ", malignant"
        cancers[name] = Cancer(name, title, [_tumours(line) for line in lines], behaviours)
    return cancers


PAPERS_CANCERS = _read_papers_cancers()
CANCERS = PAPERS_CANCERS | _read_recode_groups()
