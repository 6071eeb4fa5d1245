"""What decode.sql looks up about a case's site, histology and group."""

import csv
from functools import cache
from pathlib import Path

import pyarrow as pa

from cohortdb.cancers import CANCERS, LARGEST_PLAUSIBLE_MM, PAPERS_CANCERS, Cancer, real_sites, recode_limits_mm
from cohortdb.cancers.codes import ALL_HISTOLOGIES, ALL_SITES, SOLID, Codes, parse_histologies, parse_sites, site_code
from cohortdb.ingest.tables.registry.size_codes import UNKNOWN, histology_classes

OTHER = "other"
"""The site group of all sites that have none of their own."""

_MELANOMA = parse_histologies("8720-8790")
_HISTOLOGIES_WITHOUT_SIZE = Codes.union([_MELANOMA, parse_histologies("9140 9590-9993")])
_SKIN = parse_sites("C44")
_INTRACRANIAL_GLANDS = parse_sites("C751-C753")


def lookups(declared: str | None) -> dict[str, pa.Table]:
    """Give the tables by their names in decode.sql. `declared` is the cancer that the user declared for the file."""
    declared_sites = []
    declared_groups = []
    if declared:
        cancer = CANCERS[declared]
        declared_sites = list(Codes.union(part.sites for part in cancer.parts))
        declared_groups = [name for name, group in CANCERS.items() if group.overlaps(cancer)]
    return {
        "sites": _sites(),
        "histologies": _histologies(),
        "groups": _groups(),
        "papers_cancers": _papers_cancers(),
        "declared_sites": pa.table({"site": pa.array(declared_sites, pa.int16())}),
        "declared_groups": pa.table({"name": pa.array(declared_groups, pa.string())}),
    }


@cache
def named_site_groups() -> dict[str, Codes]:
    """Give the sites of each site group that has a name of its own."""
    return {line["site_group"]: parse_sites(line["sites"]) for line in _site_lines() if line["site_group"] != OTHER}


@cache
def _sites() -> pa.Table:
    """Give each site's group, whether SEER records sizes there, and the over-time recode's limit."""
    group_of_site = {site: name for name, sites in named_site_groups().items() for site in sites}
    rows = []
    for site in ALL_SITES:
        rows.append(
            {
                "site": site,
                "site_code": site_code(site),
                "group_of_site": group_of_site.get(site, OTHER),
                "site_has_size": site not in _sites_without_size(),
                "site_is_skin": site in _SKIN,
                "site_limit_mm": _lowest_limit_mm(_site_or_its_organ(site)),
            }
        )
    return pa.Table.from_pylist(rows)


@cache
def _histologies() -> pa.Table:
    """Give each histology's class of size codes, and one bit for each of the paper's cancers that can have it."""
    class_of_histology: dict[int, int] = {}
    for class_number, histologies in enumerate(histology_classes()):
        class_of_histology |= dict.fromkeys(histologies, class_number)
    bits_of_histology = dict.fromkeys(ALL_HISTOLOGIES, 0)
    for position, cancer in enumerate(PAPERS_CANCERS.values()):
        for histology in cancer.histologies:
            bits_of_histology[histology] += 2**position
    return pa.table(
        {
            "histology": list(ALL_HISTOLOGIES),
            "histology_class": [class_of_histology[histology] for histology in ALL_HISTOLOGIES],
            "histology_has_size": [histology not in _HISTOLOGIES_WITHOUT_SIZE for histology in ALL_HISTOLOGIES],
            "bits_of_cancers": list(bits_of_histology.values()),
        }
    )


@cache
def _papers_cancers() -> pa.Table:
    """Give the rest of the definition of the paper's cancer in each site group."""
    rows = []
    for position, cancer in enumerate(PAPERS_CANCERS.values()):
        rows.append(
            {
                "size_group": _site_group(cancer),
                "group_cancer": cancer.name,
                "cancer_bit": 2**position,
                "cancer_behaviours": sorted(cancer.behaviours),
                "cancer_sex": cancer.sex,
                "youngest_age": cancer.youngest_age,
            }
        )
    return pa.Table.from_pylist(rows)


@cache
def _groups() -> pa.Table:
    """Give what a group of the site recode, or a declared cancer, tells about a case."""
    papers_cancer_in = {_site_group(cancer): cancer for cancer in PAPERS_CANCERS.values()}
    rows = []
    for name, group in CANCERS.items():
        site_group = _site_group(group)
        papers_cancer = papers_cancer_in.get(site_group)
        has_size = bool(group.sites - _sites_without_size()) and bool(group.histologies - _HISTOLOGIES_WITHOUT_SIZE)
        rows.append(
            {
                "known_group": name,
                "site_group_of_group": site_group,
                "group_settles_histology": papers_cancer is not None and group.histologies <= papers_cancer.histologies,
                "group_has_size": has_size,
                "group_is_skin": group.sites <= _SKIN,
                "group_has_melanoma": bool(group.histologies & _MELANOMA),
                "group_limit_mm": _lowest_limit_mm(group.sites),
            }
        )
    rows.append(
        {
            "known_group": UNKNOWN,
            "site_group_of_group": UNKNOWN,
            "group_has_size": True,
            "group_has_melanoma": True,
            "group_limit_mm": float(LARGEST_PLAUSIBLE_MM),
        }
    )
    return pa.Table.from_pylist(rows)


def _site_group(cancer: Cancer) -> str:
    """Name the site group that holds all of a cancer's sites. It is unknown if they lie in several."""
    if not cancer.histologies & SOLID:
        return OTHER
    # The 2023 recode puts benign tumours of these glands with those of the brain and the meninges.
    sites = cancer.sites - _INTRACRANIAL_GLANDS
    names = [name for name, its_sites in named_site_groups().items() if its_sites & sites]
    if not names:
        return OTHER
    if sites <= named_site_groups()[names[0]]:
        return names[0]
    return UNKNOWN


def _site_or_its_organ(site: int) -> Codes:
    """Give the site, or all the subsites of its organ if ICD-O-3 has no such code."""
    if site in real_sites():
        return Codes.between(site, site)
    return parse_sites(site_code(site)[:3])


def _lowest_limit_mm(sites: Codes) -> float:
    return float(min(recode_limits_mm(sites), default=LARGEST_PLAUSIBLE_MM))


@cache
def _sites_without_size() -> Codes:
    return Codes.union(parse_sites(line["sites"]) for line in _site_lines() if line["has_size"] == "false")


def _site_lines() -> list[dict[str, str]]:
    with Path(__file__).with_name("sites.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))
