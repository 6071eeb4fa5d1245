"""Checking the values that a user gives to the options of `criteria`, and writing each in one way."""

import re

from cohortdb.cancers import CANCERS
from cohortdb.cancers.codes import parse_histologies, parse_sites
from cohortdb.errors import UsageError, suggest
from cohortdb.lesions.choice import NamedScan
from cohortdb.species import species_name


def checked_scan(given: object) -> str:
    """Check a scan, which is a word or a number from 1."""
    word = str(given).strip().casefold()
    if word not in list(NamedScan) and not re.fullmatch(r"[1-9][0-9]{0,5}", word):
        raise ValueError(f"It cannot be '{given}'. Give first, last, or a scan's number from 1")
    return word


def species_names(names: tuple[str, ...]) -> tuple[str, ...]:
    """Give each species once, under its standard name."""
    return tuple(sorted(set(map(species_name, names))))


def cancer_name(text: object) -> str | None:
    """Check the name of a cancer, which may also be written as SEER's label: "Lung and Bronchus"."""
    if text is None:
        return None
    name = re.sub(r"\W+", "_", str(text).casefold()).strip("_")
    if name in CANCERS:
        return name
    longer_names = [known for known in CANCERS if name in known.split("_")]
    if longer_names:
        raise ValueError(f"It cannot be '{text}'. Did you mean {' or '.join(longer_names)}?")
    raise ValueError(f"It cannot be '{text}'. {suggest(name, CANCERS)}")


def checked_sites(texts: tuple[str, ...]) -> tuple[str, ...]:
    """Check ICD-O-3 sites, and write them in upper case."""
    sites = tuple(text.strip().upper() for text in texts)
    for text in sites:
        parse_sites(text)
    return sites


def checked_histologies(given: object) -> tuple[str, ...]:
    """Check histologies. In Python and in a study file they may be numbers."""
    items = given if isinstance(given, list | tuple) else [given]
    histologies = tuple(str(item).strip() for item in items)
    for text in histologies:
        parse_histologies(text)
    return histologies


def check_limits(low: float | None, high: float | None) -> None:
    """Refuse a minimum and a maximum that no tumour could meet."""
    if high is not None and (high == 0 or (low or 0) > high):
        raise UsageError(f"No tumour can be between a minimum of {low or 0:g} and a maximum of {high:g}.")
