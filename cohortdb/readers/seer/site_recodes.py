"""Reading the labels and codes of SEER's site recodes as the names of cancers."""

from enum import StrEnum
from functools import cache

from cohortdb.cancers import CANCERS, RecodeLabel, recode_labels
from cohortdb.readers import values


class Revision(StrEnum):
    """An edition of the site recode. The same code, and sometimes the same label, differs between them."""

    WHO_2008 = "2008"
    OF_2023 = "2023"
    EXPANDED = "2023_expanded"


def parse_site_recode(text: str, *, revision: Revision) -> str | None:
    """Name the group that has this label or code.

    Gives None for any other text, such as SEER*Stat's internal index of the 2008 groups, which is not documented.
    """
    if values.is_number(text):
        return _names_by_code(revision).get(values.whole_number(text))
    entry = _entries_by_label(revision).get(_label_key(text))
    return entry.name if entry else None


def is_heading_of(heading: str, label: str, revision: Revision) -> bool:
    """Tell whether a label is a heading, such as Digestive System, whose count includes that of another label."""
    entries = _entries_by_label(revision)
    outer = entries.get(_label_key(heading))
    if outer is None or outer.code:
        return False
    inner = entries.get(_label_key(label))
    if inner is None or inner.name == outer.name:
        return False
    return CANCERS[outer.name].includes(CANCERS[inner.name])


@cache
def _names_by_code(revision: Revision) -> dict[int, str]:
    return {int(entry.code): entry.name for entry in recode_labels() if entry.code and entry.revision == revision}


@cache
def _entries_by_label(revision: Revision) -> dict[str, RecodeLabel]:
    """Give the groups of every revision. Of two with one label, that of this revision counts."""
    entries: dict[str, RecodeLabel] = {}
    for entry in recode_labels():
        key = _label_key(entry.label)
        if key not in entries or entry.revision == revision:
            entries[key] = entry
    return entries


def _label_key(label: str) -> str:
    return values.key(label).replace("and", "")  # it is also written as &
