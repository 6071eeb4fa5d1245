"""What a file's path says about it, under --id-from or --id-pattern."""

import re
from dataclasses import dataclass
from datetime import date
from pathlib import PurePath

from cohortdb.errors import InputError
from cohortdb.ingest.identity import PatientFolder, patient_folder
from cohortdb.ingest.job import Item
from cohortdb.ingest.options import IdFrom
from cohortdb.readers import dates

_ENDINGS = re.compile(r"(?i)(\.(gz|nii|nrrd|seg|mha|dcm))+$")


@dataclass(frozen=True)
class PathFacts:
    """Whose file it is, and perhaps of which scan and structure."""

    patient_id: str
    study_date: date | None = None
    day: int | None = None
    structure: str | None = None


def path_facts(item: Item) -> PathFacts | None:
    """Read a file's path as its options ask. None if they ask for nothing, or if the pattern does not match."""
    if item.options.id_pattern:
        return _matched(item, item.options.id_pattern)
    if item.options.id_from is IdFrom.NAME:
        return PathFacts(bare_name(item))
    if item.options.id_from is IdFrom.FOLDER:
        return PathFacts(folder_of(item).name)
    return None


def bare_name(item: Item) -> str:
    """Give a file's name without endings such as .nii.gz."""
    name = PurePath(item.source.path).name
    return _ENDINGS.sub("", name) or name


def folder_of(item: Item) -> PatientFolder:
    return patient_folder(item.source.path, item.patients_folder or item.root)


def _matched(item: Item, pattern: str) -> PathFacts | None:
    path = PurePath(item.source.path)
    below_root = path.parts[len((item.patients_folder or item.root).parts) :]
    match = re.search(pattern, "/".join(below_root) or path.name)
    if not match or not match["patient"]:
        return None
    groups = match.groupdict()
    return PathFacts(match["patient"], _date(groups.get("date")), _day(groups.get("day")), groups.get("structure"))


def _date(text: str | None) -> date | None:
    if not text:
        return None
    written = text.replace("_", "-")
    if not dates.is_date(written, allows_numbers=len(written) == len("YYYYMMDD")):
        raise InputError("the date that --id-pattern finds in its path is not a date")
    return dates.read_dates([written], "date in its path", usual_order=None)[written]


def _day(text: str | None) -> int | None:
    if not text:
        return None
    if not re.fullmatch(r"[+-]?\d{1,6}", text):
        raise InputError("the day that --id-pattern finds in its path is not a whole number")
    return int(text)
