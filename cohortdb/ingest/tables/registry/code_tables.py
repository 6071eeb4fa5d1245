"""The tables beside this file, spread out to one row per code. In each, a later line overrides an earlier one."""

import csv
from functools import cache
from itertools import product
from pathlib import Path

import pyarrow as pa

from cohortdb.cancers import CANCERS
from cohortdb.readers.seer.fields import NOT_A_CODE

ITEMS = ("eod", "cs", "summary", "over_time", "table")


def _lines(name: str) -> list[dict[str, str]]:
    with Path(__file__).with_name(name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@cache
def sites() -> pa.Table:
    """What follows from each ICD-O-3 site."""
    rows = {
        site: {
            "site": site,
            "site_code": f"C{site:03}",
            "own_group": line["site_group"],
            "has_size": line["has_size"] == "true",
            "own_limit_mm": float(line["recode_limit_mm"]),
        }
        for line in _lines("sites.csv")
        for site in range(int(line["first_site"]), int(line["last_site"]) + 1)
    }
    return pa.Table.from_pylist(list(rows.values()))


@cache
def site_groups() -> pa.Table:
    """Each group's cancer, and the lowest limit that the over-time recode sets within it."""
    limits_mm = {"unknown": 400.0}
    for line in _lines("sites.csv"):
        limits_mm[line["site_group"]] = min(limits_mm.get(line["site_group"], 400), float(line["recode_limit_mm"]))
    cancers = {cancer.site_group: name for name, cancer in CANCERS.items()}
    columns = [list(limits_mm), [cancers.get(group) for group in limits_mm], list(limits_mm.values())]
    return pa.table(columns, names=["size_group", "group_cancer", "group_limit_mm"])


@cache
def size_codes() -> pa.Table:
    """The meaning of each size code, by item and site group."""
    meanings = {}
    for line in _lines("size_codes.csv"):
        meaning = (line["status"], *(float(line[bound]) if line[bound] else None for bound in ("low_mm", "high_mm")))
        for key in product(
            ITEMS if line["item"] == "any" else [line["item"]],
            site_groups()["size_group"].to_pylist() if line["site_group"] == "any" else [line["site_group"]],
            range(int(line["first_code"]), int(line["last_code"]) + 1),
        ):
            meanings[key] = meaning
    items, groups, codes = zip(*meanings, strict=True)
    texts = [*(f"{code:03}" for code in range(NOT_A_CODE)), None, "XX1"]
    numbers = [ITEMS.index(item) + 1 for item in items]
    return pa.table(
        [numbers, items, groups, codes, [texts[code] for code in codes], *zip(*meanings.values(), strict=True)],
        names=["item_number", "item", "size_group", "code", "code_text", "status", "low_mm", "high_mm"],
    )
