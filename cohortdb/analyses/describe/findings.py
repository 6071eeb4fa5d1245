"""A description in one sentence."""

from collections.abc import Iterator

from cohortdb.analyses.describe.details import DescribeDetails, Number
from cohortdb.analyses.describe.table_one import value_text
from cohortdb.cohorts.categories import FEWEST_IN_CATEGORY


def findings(details: DescribeDetails) -> Iterator[str]:
    """Give the medians of all the members, or the groups with the smallest and the largest median."""
    ranges = list(filter(None, (_range_over_groups(details, size) for size in details.sizes)))
    if ranges:
        yield f"By {details.by}, the median {', and the median '.join(ranges)}."
        return
    medians = []
    for size in details.sizes:
        everyone = size.groups[0]
        if everyone.n_known >= FEWEST_IN_CATEGORY:
            quartiles = f"quartiles {value_text(everyone.q1)} to {value_text(everyone.q3)}"
            medians.append(f"{size.name.lower()} is {value_text(everyone.median)} {size.unit} ({quartiles})")
    if medians:
        yield f"The median {', and the median '.join(medians)}."


def _range_over_groups(details: DescribeDetails, size: Number) -> str | None:
    """Small groups are left out, since their medians are uncertain and their names may identify someone."""
    median_of = {}
    for group, quartiles in zip(details.groups, size.groups, strict=True):
        if group.level is not None and min(group.n_patients, quartiles.n_known) >= FEWEST_IN_CATEGORY:
            median_of[group.level] = quartiles.median
    if len(median_of) < 2:
        return None
    lowest, *_, highest = sorted(median_of, key=lambda level: median_of[level].value or median_of[level].ci_low or 0)
    ends = [f"{value_text(median_of[level])} {size.unit} ({level})" for level in (lowest, highest)]
    return f"{size.name.lower()} ranges from {ends[0]} to {ends[1]}"
