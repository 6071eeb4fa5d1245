"""The look-up tables of decode.sql, made from the CSV files beside this one.

A line of those files covers a range of codes, and is spread out to one row per code. A later line overrides an
earlier one.
"""

import csv
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from cohortdb.cancers import CANCERS
from cohortdb.readers.seer import SizeItem
from cohortdb.readers.seer.labels import NOT_A_CODE, NOT_CONSISTENT

_ANY = "any"
_UNKNOWN_GROUP = "unknown"
_HIGHEST_RECODE_LIMIT_MM = 400.0
"""The over-time recode gives no size above this, at any site."""


class _Meaning(NamedTuple):
    """What a size code says. A bound is None unless the code stands for a range of sizes."""

    status: str
    low_mm: float | None
    high_mm: float | None


@cache
def sites() -> pa.Table:
    """Give each ICD-O-3 site's group, whether SEER records sizes there, and the over-time recode's limit."""
    row_of_site = {}
    for line in _read_csv("sites.csv"):
        for site in _inclusive_range(line["first_site"], line["last_site"]):
            row_of_site[site] = {
                "site": site,
                "site_code": f"C{site:03}",
                "group_of_site": line["site_group"],
                "site_has_size": line["has_size"] == "true",
                "site_limit_mm": float(line["recode_limit_mm"]),
            }
    return pa.Table.from_pylist(list(row_of_site.values()))


@cache
def site_groups() -> pa.Table:
    """Give each site group's cancer, and the lowest limit that the over-time recode sets within the group."""
    limit_mm_of_group = {_UNKNOWN_GROUP: _HIGHEST_RECODE_LIMIT_MM}
    for line in _read_csv("sites.csv"):
        group = line["site_group"]
        lowest_so_far_mm = limit_mm_of_group.get(group, _HIGHEST_RECODE_LIMIT_MM)
        limit_mm_of_group[group] = min(lowest_so_far_mm, float(line["recode_limit_mm"]))
    cancer_of_group = {cancer.site_group: name for name, cancer in CANCERS.items()}
    rows = []
    for group, limit_mm in limit_mm_of_group.items():
        rows.append({"size_group": group, "group_cancer": cancer_of_group.get(group), "group_limit_mm": limit_mm})
    return pa.Table.from_pylist(rows)


@cache
def size_codes() -> pa.Table:
    """Give the meaning of each size code, by size item and site group."""
    all_groups = site_groups()["size_group"].to_pylist()
    meanings = {}
    for line in _read_csv("size_codes.csv"):
        items = list(SizeItem) if line["item"] == _ANY else [SizeItem(line["item"])]
        groups = all_groups if line["site_group"] == _ANY else [line["site_group"]]
        codes = _inclusive_range(line["first_code"], line["last_code"])
        meaning = _Meaning(line["status"], _bound_mm(line["low_mm"]), _bound_mm(line["high_mm"]))
        for item_group_and_code in product(items, groups, codes):
            meanings[item_group_and_code] = meaning

    item_column, group_column, code_column = zip(*meanings, strict=True)
    text_of_code = _texts_of_codes()
    return pa.table(
        {
            "item": pa.array(item_column, pa.string()),
            "size_group": pa.array(group_column, pa.string()),
            "code": pa.array(code_column, pa.int64()),
            "code_text": pa.array([text_of_code[code] for code in code_column], pa.string()),
            "status": pa.array([meaning.status for meaning in meanings.values()], pa.string()),
            "low_mm": pa.array([meaning.low_mm for meaning in meanings.values()], pa.float64()),
            "high_mm": pa.array([meaning.high_mm for meaning in meanings.values()], pa.float64()),
        }
    )


def _texts_of_codes() -> dict[int, str | None]:
    """Spell each size code as SEER does."""
    texts: dict[int, str | None] = {code: f"{code:03}" for code in range(NOT_A_CODE)}
    texts[NOT_A_CODE] = None
    texts[NOT_CONSISTENT] = "XX1"
    return texts


def _read_csv(name: str) -> list[dict[str, str]]:
    with Path(__file__).with_name(name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def _inclusive_range(first: str, last: str) -> range:
    return range(int(first), int(last) + 1)


def _bound_mm(text: str) -> float | None:
    return float(text) if text else None
