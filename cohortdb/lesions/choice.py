"""Choosing among a patient's outlines: one for each lesion and scan, one scan, and one tumour."""

from enum import StrEnum


class NamedScan(StrEnum):
    """The scans that can be asked for by a word, and not only by their number."""

    FIRST = "first"
    """The scan of the set that comes first in the order of sets. So a CT comes before an earlier MR."""
    LAST = "last"


_SCAN_NUMBERS: dict[str, str] = {
    NamedScan.FIRST: "arg_min(scan_number, (has_gone, set_order)) OVER (PARTITION BY pseudonym)",
    NamedScan.LAST: "max(scan_number) OVER (PARTITION BY pseudonym)",
}


def choice_among(outlines: str, scan: str = NamedScan.FIRST) -> str:
    """Give SQL for one row per lesion and scan, from a query with the columns of `lesion_outlines`.

    It adds `is_at_scan` for the lesions of the scan that was asked for, and `is_largest` for the tumour of each scan.
    """
    scan_number = _SCAN_NUMBERS.get(scan) or int(scan)
    return f"""
        SELECT *,
            scan_number = {scan_number} AS is_at_scan,
            size_order = min(size_order) OVER (PARTITION BY pseudonym, scan_number) AS is_largest
        FROM (FROM ({outlines}) QUALIFY set_order = min(set_order) OVER (PARTITION BY lesion_id, scan_number))
    """
