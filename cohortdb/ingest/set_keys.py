"""Which stored set a file is.

A DICOM file is known by its content alone. A mask names no patient, and two patients can have the very same one, such
as an empty one. So a mask is known by its content together with the patient and scan that its path gives.
"""

import hashlib

from cohortdb.ingest.job import Item
from cohortdb.ingest.ledger import Ledger
from cohortdb.ingest.path_facts import path_facts
from cohortdb.ingest.whereabouts import Whereabouts
from cohortdb.store.models import Reading

_OWNER_DIGITS = 10


def set_id_of(ledger: Ledger, item: Item) -> str:
    """Give the key of a file's set. Its digest must be known."""
    assert item.digest
    assert item.found.reader
    content_id = ledger.content_id(item.digest)
    if item.found.reader.names_patient:
        return content_id
    facts = path_facts(item)
    assert facts
    owner = f"{facts.patient_id}\0{facts.study_date}\0{facts.day}"
    return f"{content_id}-{hashlib.sha256(owner.encode()).hexdigest()[:_OWNER_DIGITS]}"


def readings_of(ledger: Ledger, item: Item) -> list[Reading]:
    """List the readings of a file's set, with any that counts first."""
    readings = ledger.readings_of(item.digest)
    if not readings:
        return []
    set_id = set_id_of(ledger, item)
    return [reading for reading in readings if reading.content_id == set_id]


def under_earlier_id(ledger: Ledger, item: Item) -> list[Reading]:
    """List what this very file counts as so far, if other options now give it another patient or scan."""
    seen = ledger.latest.get(item.source.path)
    if not seen or not seen.reading_id or ledger.digest_at(seen) != item.digest:
        return []
    reading = ledger.readings[seen.reading_id]
    if reading.replaced_by is not None or reading.content_id == set_id_of(ledger, item):
        return []
    return [reading]


def renamed_from(ledger: Ledger, item: Item, where: Whereabouts) -> list[Reading]:
    """List the readings of the same mask under another patient or scan, whose files are all gone."""
    assert item.digest
    set_id = set_id_of(ledger, item)
    still_there = {ledger.latest[path].reading_id for path in ledger.paths_of(item.digest) if not where.is_gone(path)}
    return [
        reading
        for reading in ledger.readings_of(item.digest)
        if reading.content_id != set_id and reading.replaced_by is None and reading.reading_id not in still_there
    ]
