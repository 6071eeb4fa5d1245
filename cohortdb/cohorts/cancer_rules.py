"""Conditions on a registry case's site, histology and behaviour.

A case may lack any of them, and yet belong to a known group: that of SEER's site recode, or the cancer that was
declared for its file. The group then decides, if all its tumours would pass or all would fail.
"""

from collections.abc import Callable, Collection
from typing import Any

import sqlalchemy as sa

from cohortdb.cancers import CANCERS, PAPERS_CANCERS, Cancer, recode_labels
from cohortdb.cancers.codes import Behaviour, Codes, site_code
from cohortdb.cohorts.columns import Condition, case

_GroupTest = Callable[[Cancer], bool]


def has_site(sites: Codes) -> Condition:
    """Make the condition that a case is at one of these sites."""
    by_own_site = sa.or_(*(case.site.between(site_code(first), site_code(last)) for first, last in sites.ranges()))
    by_group = _by_group(lambda group: group.sites <= sites, lambda group: not group.sites & sites)
    return sa.func.coalesce(by_own_site, *by_group)


def has_histology(histologies: Codes) -> Condition:
    """Make the condition that a case has one of these histologies."""
    by_own_histology = sa.or_(*(case.histology.between(first, last) for first, last in histologies.ranges()))
    by_group = _by_group(
        lambda group: group.histologies <= histologies, lambda group: not group.histologies & histologies
    )
    return sa.func.coalesce(by_own_histology, *by_group)


def has_cancer(cancer: Cancer) -> Condition:
    """Make the condition that a case meets a cancer's definition."""
    if cancer.name in PAPERS_CANCERS:  # the decoder has applied these definitions
        is_undecided = case.possible_cancer.in_([cancer.name, "any"])
        return sa.case((case.cancer == cancer.name, sa.true()), (is_undecided, sa.null()), else_=sa.false())
    by_parts = sa.or_(*(has_site(part.sites) & has_histology(part.histologies) for part in cancer.parts))
    by_group = _by_group(cancer.includes, lambda group: not cancer.overlaps(group))
    by_label = sa.case((case.site.is_(None) & case.site_recode.in_(_namesakes(cancer)), sa.true()))
    return sa.func.coalesce(by_parts, *by_group, by_label) & _has_behaviour(cancer.behaviours)


def _has_behaviour(behaviours: frozenset[int]) -> Condition:
    def all_pass(group: Cancer) -> bool:
        return group.behaviours <= behaviours

    def all_fail(group: Cancer) -> bool:
        return not group.behaviours & behaviours

    # The site recode tells the behaviour only in its one group of benign and borderline tumours.
    benign_groups = [group for group in CANCERS.values() if Behaviour.MALIGNANT not in group.behaviours]
    return sa.func.coalesce(
        case.behaviour.in_(sorted(behaviours)),
        _decided_by(case.site_recode, benign_groups, all_pass, all_fail),
        _decided_by(case.declared_cancer, CANCERS.values(), all_pass, all_fail),
    )


def _by_group(all_pass: _GroupTest, all_fail: _GroupTest) -> list[Condition]:
    """Give the verdict of a case's site recode, and then that of its declared cancer."""
    columns = (case.site_recode, case.declared_cancer)
    return [_decided_by(column, CANCERS.values(), all_pass, all_fail) for column in columns]


def _decided_by(
    column: sa.ColumnElement[Any], groups: Collection[Cancer], all_pass: _GroupTest, all_fail: _GroupTest
) -> Condition:
    passing = [group.name for group in groups if all_pass(group)]
    failing = [group.name for group in groups if all_fail(group)]
    return sa.case((_is_among(column, passing), sa.true()), (_is_among(column, failing), sa.false()))


def _is_among(column: sa.ColumnElement[Any], names: list[str]) -> Condition:
    if not names:
        return sa.false()
    # For a long IN, DuckDB would make a join that every case goes through.
    return sa.func.list_contains(sa.func.list_value(*names), column)


def _namesakes(cancer: Cancer) -> list[str]:
    """Name the groups that have this cancer's label in any revision of the site recode."""
    labels = {entry.label for entry in recode_labels() if entry.name == cancer.name}
    return sorted({entry.name for entry in recode_labels() if entry.label in labels})
