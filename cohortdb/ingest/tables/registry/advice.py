"""What a registry file turned out to hold, and the signs that its query was narrower than it seems."""

from collections import Counter

from cohortdb.display import counted
from cohortdb.ingest.tables.reader import Target
from cohortdb.readers.seer import Account

_ERAS = {"eod": "1988-2003", "cs": "2004-2015", "summary": "2016 on"}
_LARGE_FILE = 1000


def describe(target: Target, filled: set[str], account: Account) -> tuple[list[str], list[str]]:
    """Lines for the summary, and notes."""
    groups = target.connection.records(
        "SELECT cancer, possible_cancer, size_status, behaviour = 3 AS is_malignant, sex IS NULL AS lacks_sex, "
        "CASE WHEN year_low >= 2016 THEN 'summary' WHEN year_low >= 2004 THEN 'cs' "
        "WHEN year_low >= 1988 THEN 'eod' END AS era, "
        "sum(n_cases)::BIGINT AS n FROM registry_records WHERE reading_id = ? GROUP BY ALL",
        target.reading.reading_id,
    )

    def count(column: str, cancer: str | None = None) -> Counter[object]:
        counts: Counter[object] = Counter()
        for group in groups:
            if cancer in (None, group["cancer"]):
                counts[group[column]] += group["n"]
        return counts

    statuses, cancers = count("size_status"), count("cancer")
    n_undecided = cancers.total() - count("possible_cancer")[None]
    lacking = [
        years for era, years in _ERAS.items() if count("era")[era] and not filled & {era, "over_time", "size_from"}
    ]
    signs = {
        f"The cancer of {counted(n_undecided, 'case')} is undecided, for lack of a site, histology, sex or age. "
        "If the query fixed it, ingest the file again with --cancer.": n_undecided and not target.reading.declared,
        f"It has no size column for {' or '.join(lacking)}, so those cases have no size.": lacking,
        "Its sex is coded in numbers, whose meaning is unknown without the export's .dic. Sex was left unknown.": (
            "sex" in filled and not count("lacks_sex")[False] and "n_cases" not in filled
        ),
        "All its meningiomas are malignant, where about 99% are not: the query probably left those out.": (
            count("is_malignant", "meningioma").keys() == {True}
        ),
        "It has no unknown sizes, so it was probably filtered. If that was by size, give the cohort the same "
        "--min-size and --max-size.": statuses.total() > _LARGE_FILE
        and not statuses["unknown"]
        and "size_to" not in filled,
        "Some counts are not shown in the export, so their cases are missing from every fit.": account.left_out[
            "count not shown"
        ],
    }
    details = [
        "Cases by cancer: "
        + ", ".join(f"{name or 'other or undecided'} {n:,}" for name, n in cancers.most_common())
        + ".",
        "Cases by size status: " + ", ".join(f"{status} {n:,}" for status, n in statuses.most_common()) + ".",
    ]
    return details, [note for note, applies in signs.items() if applies]
