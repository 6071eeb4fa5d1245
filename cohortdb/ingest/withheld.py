"""Recognising a forgotten patient's ID, files and paths from keyed hashes alone."""

import os
import re
from collections.abc import Iterable, Iterator
from enum import StrEnum
from functools import cache
from pathlib import PurePath

from sqlalchemy import select

from cohortdb.ingest.contents import content_id
from cohortdb.ingest.options import DEFAULT_DATASET
from cohortdb.readers.values import without_leading_zeros
from cohortdb.store import Connection
from cohortdb.store.models import Forgotten, Import, Patient

SHORTEST_ID_IN_TEXT = 4
"""A shorter ID, such as 12, turns up in paths and other text by chance."""

_SHORTEST_NUMBER_IN_DATA = 6
"""A shorter number is more likely a year, a code or a dose than an ID."""

BLANK = "[forgotten]"
ALIAS_PREFIX = "withheld-"
_ANY_DATASET = ""


class _Trace(StrEnum):
    """What a hash is of. The values go into the stored hashes."""

    ID = "id"
    NUMBER = "number"
    CONTENT = "content"
    PATH = "path"


class Withheld:
    """What must not be stored again in one dataset.

    Files land in the default dataset when --dataset is left out by mistake. So that one also keeps out everyone who was
    forgotten in any other.
    """

    def __init__(self, connection: Connection, dataset: str) -> None:
        self._hasher = connection.hasher
        self._dataset = dataset
        self._digests = set(connection.scalars(select(Forgotten.digest)))
        self._present = set(connection.scalars(select(Patient.patient_id).where(Patient.dataset == dataset)))
        self._datasets = {dataset}
        if dataset == DEFAULT_DATASET:
            self._datasets |= {_ANY_DATASET, *connection.scalars(select(Import.dataset))}
        self._names_patient = cache(self._has_id_among_words)

    def add(self, connection: Connection, patient_id: str, digests: Iterable[str], paths: Iterable[str]) -> None:
        """Store the hashes of a patient's ID, of their files' contents and of their paths."""
        new = {self._digest(self._dataset, _Trace.PATH, path) for path in paths}
        for dataset in (self._dataset, _ANY_DATASET):
            new.add(self._digest(dataset, _Trace.ID, patient_id.casefold()))
            new.add(self._digest(dataset, _Trace.NUMBER, without_leading_zeros(patient_id)))
            new |= {self._digest(dataset, _Trace.CONTENT, content_id(digest, dataset)) for digest in digests}
        connection.add([Forgotten(digest=digest) for digest in sorted(new - self._digests)])
        self._digests |= new
        self._names_patient.cache_clear()

    def has_id(self, patient_id: str) -> bool:
        """Tell whether the ID is a forgotten patient's, in any letter case."""
        if not self._digests:
            return False
        # Version 0.1 hashed an ID as it was spelt, so the usual spellings are tried too.
        spellings = {patient_id.casefold(), patient_id, patient_id.upper(), patient_id.title()}
        datasets = {self._dataset} if patient_id in self._present else self._datasets
        return any(self._has(dataset, _Trace.ID, spelling) for dataset in datasets for spelling in spellings)

    def has_row_of(self, patient_id: str) -> bool:
        """Tell whether a table's row is a forgotten patient's, even if the ID has lost its leading zeros."""
        if self.has_id(patient_id):
            return True
        if patient_id in self._present:
            return False
        return any(self._has(dataset, _Trace.NUMBER, without_leading_zeros(patient_id)) for dataset in self._datasets)

    def has_content(self, digest: str) -> bool:
        return any(self._has(dataset, _Trace.CONTENT, content_id(digest, dataset)) for dataset in self._datasets)

    def has_path(self, path: str) -> bool:
        """Tell whether a forgotten patient's file was at this very path."""
        return bool(self._digests) and any(self._has(dataset, _Trace.PATH, path) for dataset in self._datasets)

    def is_named_in(self, path: str) -> bool:
        """Tell whether any part of the path holds a forgotten patient's ID."""
        return bool(self._digests) and any(map(self._names_patient, path.split(os.sep)))

    def blank(self, text: str) -> str:
        """Blank the IDs of forgotten patients in a table's text."""
        if not self._digests or not self._names_patient(text):
            return text
        for run in sorted(_runs_of_words(text), key=len, reverse=True):
            if stands_out_in_data(run) and self.has_id(run):
                text = mention_of(run).sub(BLANK, text)
        return text

    def has_folder_of(self, path: str) -> bool:
        """Tell whether the file lies in a folder whose whole name is a forgotten patient's ID."""
        return any(len(name) >= SHORTEST_ID_IN_TEXT and self.has_id(name) for name in path.split(os.sep)[:-1])

    def alias(self, path: str) -> str:
        """Give the path to store for a file that is named after a forgotten patient, and yet holds other patients."""
        if not self.is_named_in(path):
            return path
        return ALIAS_PREFIX + self._hasher.digest("forgotten", self._dataset, "alias", path).hex()[:12]

    def own_folders(self, theirs: Iterable[str], others: Iterable[str]) -> tuple[str, ...]:
        """Give the folders that hold one of their files and none of the others, as the prefixes of paths.

        Where such a folder is named after them, it is theirs, and those above it are not.
        """
        shared = {folder for path in others for folder in PurePath(path).parents}
        own = set()
        for path in theirs:
            folders = [str(folder) for folder in PurePath(path).parents if folder not in shared]
            named = [folder for folder in folders if self.is_named_in(folder)]
            own.update(named or folders)
        return tuple(folder + os.sep for folder in own)

    def _has_id_among_words(self, name: str) -> bool:
        return any(len(run) >= SHORTEST_ID_IN_TEXT and self.has_id(run) for run in _runs_of_words(name))

    def _has(self, dataset: str, trace: _Trace, text: str) -> bool:
        return bool(self._digests) and self._digest(dataset, trace, text) in self._digests

    def _digest(self, dataset: str, trace: _Trace, text: str) -> bytes:
        return self._hasher.digest("forgotten", dataset, trace, text)


def stands_out_in_data(patient_id: str) -> bool:
    """Tell whether an ID is too long to turn up in a table's text by chance."""
    return len(patient_id) >= (_SHORTEST_NUMBER_IN_DATA if patient_id.isdigit() else SHORTEST_ID_IN_TEXT)


def mention_of(patient_id: str) -> re.Pattern[str]:
    """Give the pattern of an ID in any letter case, unless it is part of a longer word."""
    return re.compile(rf"(?<![^\W_]){re.escape(patient_id)}(?![^\W_])", re.IGNORECASE)


def _runs_of_words(text: str) -> Iterator[str]:
    """Give each stretch of up to five words, since an ID can hold dashes and spaces."""
    words = list(re.finditer(r"[^\W_]+", text))
    for position, first in enumerate(words):
        for last in words[position : position + 5]:
            yield text[first.start() : last.end()]
