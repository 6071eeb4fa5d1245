"""Blanking a forgotten patient's ID in what people typed: conditions, review notes and the text of tables."""

import json
import re
from collections.abc import Callable
from typing import Any

from sqlalchemy import select, update
from sqlalchemy.orm import InstrumentedAttribute

from cohortdb.ingest.withheld import BLANK, SHORTEST_ID_IN_TEXT, mention_of, stands_out_in_data
from cohortdb.store import Connection
from cohortdb.store.models import (
    ClinicalValue,
    FitRun,
    Review,
    Sighting,
    SnapshotRow,
    StoredCohort,
    Structure,
    StructureSet,
)

_NOBODY = "-1"
_TYPED_OPTIONS = ("title", "structure", "set")


def erase(connection: Connection, dataset: str, patient_id: str) -> None:
    """Blank every mention of the ID, in any letter case."""
    mention = _Mention(patient_id)
    _edit(connection, Review.note, mention.blank)
    if stands_out_in_data(patient_id):
        _edit(connection, Sighting.reason, mention.blank)
        _edit(connection, Structure.roi_name, mention.blank)
        _edit(connection, Review.roi_name, mention.blank)
        _edit(connection, StructureSet.label, mention.blank)
        _edit(connection, ClinicalValue.value, mention.blank)
        _edit(connection, ClinicalValue.lesion, mention.blank)
        _edit(connection, SnapshotRow.clinical_values, mention.blank_in_json)
    if len(patient_id) >= SHORTEST_ID_IN_TEXT:
        _edit(connection, SnapshotRow.row_values, mention.blank_in_path)
    _erase_from_definitions(connection, dataset, patient_id)


def _erase_from_definitions(connection: Connection, dataset: str, patient_id: str) -> None:
    mention = _Mention(patient_id)

    def blank_definition(text: str) -> str:
        definition = json.loads(text)
        if dataset not in definition["datasets"]:
            return text
        if stands_out_in_data(patient_id):
            definition |= {key: mention.blank(definition[key]) for key in _TYPED_OPTIONS if definition.get(key)}
        return json.dumps(definition | {"where": [mention.blank_in_condition(one) for one in definition["where"]]})

    def blank_frozen_rules(text: str) -> str:
        frozen = json.loads(text)
        for rule in frozen["rules"]:
            rule["label"] = mention.blank_in_condition(rule["label"])
            if rule["key"] in _TYPED_OPTIONS and stands_out_in_data(patient_id):
                rule["label"] = mention.blank(rule["label"])
        return json.dumps(frozen)

    _edit(connection, FitRun.definition, blank_definition)
    for cohort in connection.load(select(StoredCohort)):
        if dataset in json.loads(cohort.definition)["datasets"]:
            its_row = update(StoredCohort).where(StoredCohort.cohort == cohort.cohort)
            connection.run(its_row.values(definition=blank_definition(cohort.definition)))
            if cohort.frozen:
                connection.run(its_row.values(frozen=blank_frozen_rules(cohort.frozen)))


class _Mention:
    def __init__(self, patient_id: str) -> None:
        self._patient_id = patient_id
        self._pattern = mention_of(patient_id)

    def blank(self, text: str) -> str:
        return self._pattern.sub(BLANK, text)

    def blank_in_json(self, text: str) -> str:
        if not self._pattern.search(text):
            return text
        values = json.loads(text)
        return json.dumps({name: self.blank(v) if isinstance(v, str) else v for name, v in values.items()})

    def blank_in_path(self, text: str) -> str:
        """Blank the ID in the path that another patient's frozen row came from."""
        if not self._pattern.search(text):
            return text
        values = json.loads(text)
        if not values.get("source_path"):
            return text
        return json.dumps(values | {"source_path": self.blank(values["source_path"])})

    def blank_in_condition(self, condition: str) -> str:
        """Put a value that matches nobody in place of the ID, so that the condition selects whom it did."""
        if not re.search(r"(?i)patient_id|source_path", condition):
            return condition
        return re.sub(r"'(?:[^']|'')*'|\b\d+\b", lambda token: self._blank_token(token[0]), condition)

    def _blank_token(self, token: str) -> str:
        is_long_id = len(self._patient_id) >= SHORTEST_ID_IN_TEXT
        if not token.startswith("'"):
            is_id = self._patient_id.isdigit() and token == self._patient_id.lstrip("0")
            return _NOBODY if is_id and is_long_id else token
        if token[1:-1].replace("''", "'").casefold() == self._patient_id.casefold():
            return f"'{_NOBODY}'"
        return self.blank(token) if is_long_id else token


def _edit(connection: Connection, column: InstrumentedAttribute[Any], change: Callable[[str], str]) -> None:
    """Apply a change to every text in a column."""
    for text in connection.scalars(select(column).where(column.is_not(None)).distinct()):
        changed = change(text)
        if changed != text:
            connection.run(update(column.class_).where(column == text).values({column: changed}))
