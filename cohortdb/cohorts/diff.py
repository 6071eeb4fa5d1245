"""What changed in a cohort since it was frozen, and why."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from cohortdb.cohorts import catalogue
from cohortdb.cohorts.criteria import HasVolume, LesionChoice
from cohortdb.cohorts.kinds.clinical_values import candidates_with_clinical
from cohortdb.cohorts.pairing import paired_rows
from cohortdb.cohorts.rule import Rule, RuleKey, Unit
from cohortdb.cohorts.selection import Selection
from cohortdb.cohorts.why import Candidate, failed_rules
from cohortdb.display import Block, Listing, Table, cell_text, counted
from cohortdb.file_kinds import MeasuredFrom
from cohortdb.flags import Flag
from cohortdb.store import Connection
from cohortdb.store.views.clinical import clinical_columns

_SETS_SINCE = """
    SELECT content_id FROM readings JOIN sightings USING (reading_id) JOIN imports USING (import_id)
    GROUP BY content_id HAVING min(started_at) > $1
    UNION ALL
    SELECT structure_set_id FROM listed_scans JOIN sightings USING (reading_id) JOIN imports USING (import_id)
    GROUP BY structure_set_id HAVING min(started_at) > $1
"""


class Change(StrEnum):
    """What happened to a patient's membership. CHANGED is a member who stayed, with other values."""

    CAME = "came"
    CHANGED = "changed"
    LEFT = "left"


class Cause(StrEnum):
    """Why it happened."""

    NEW_PATIENT = "new patient"
    IMPORT_UNDONE = "import undone"
    NEW_CONTOUR = "new contour"
    REVIEW = "review"
    CHANGED_RULE = "changed rule"
    NEW_DATA = "new data"


class Difference(NamedTuple):
    """One row of a diff."""

    patient_id: str
    pseudonym: str
    change: str
    cause: str
    detail: str


@dataclass(frozen=True, repr=False)
class Diff(Listing):
    """`table` has a row per patient or lesion that came, left, or stayed with other values."""

    headline: str

    def blocks(self) -> Iterator[Block]:
        yield self.headline
        yield from super().blocks()


def diff(connection: Connection, name: str, label: str) -> Diff:
    """Compare a live cohort with its frozen copy."""
    new = catalogue.find_live(connection, name)
    old = catalogue.find(connection, f"{name}@{label}")
    lines = [f"{old.name} had {old.stored.n_members:,} members, and {name} has {new.stored.n_members:,}."]
    lines += [f"Rule dropped: {rule}" for rule in _labels(old) if rule not in _labels(new)]
    lines += [f"Rule added: {rule}" for rule in _labels(new) if rule not in _labels(old)]
    if not (old.kind.has_patients and new.kind.has_patients):
        verdict = "The cases differ. Registry cases cannot be listed one by one."
        if old.stored.members_hash == new.stored.members_hash:
            verdict = "Nothing changed."
        return Diff(Table(Difference._fields, []), verdict, "\n".join(lines))
    assert old.frozen
    if old.frozen.n_erased:
        lines.append(f"These counts do not include {counted(old.frozen.n_erased, 'member')} that `forget` erased.")
    if old.frozen.clinical_columns is None and clinical_columns(connection, old.definition.datasets):
        lines.append("Version 0.1 froze it without its clinical values, so those are not compared.")
    differences = sorted(_differences(connection, old, new), key=lambda row: (row.change, row.patient_id))
    return Diff(
        Table(Difference._fields, differences), "Nobody joined or left, and no value changed.", "\n".join(lines)
    )


@dataclass(frozen=True)
class _Side:
    """A patient or lesion as one of the two cohorts sees it. The row is empty if the patient is not in its datasets."""

    selection: Selection
    row: Candidate

    @property
    def failed_rules(self) -> list[Rule]:
        return failed_rules(self.selection.rules, self.row)

    @property
    def is_member(self) -> bool:
        return not self.failed_rules

    @property
    def is_chosen_in_review(self) -> bool:
        return Flag.CHOSEN_IN_REVIEW in (self.row["flags"] or ())

    @property
    def is_excluded(self) -> bool:
        return bool(self.row["review"] == "exclude")


def _labels(selection: Selection) -> list[str]:
    datasets = f"In {', '.join(selection.definition.datasets)}"
    labels = [rule.label for rule in selection.rules if rule.key != RuleKey.PRESENT]  # every cohort has that one
    return [datasets, f"Unit {_unit(selection)}", *labels]


def _unit(selection: Selection) -> Unit:
    return selection.definition[LesionChoice].unit


def _differences(connection: Connection, old: Selection, new: Selection) -> Iterator[Difference]:
    assert old.frozen
    clinical_names = list(old.frozen.clinical_columns or ())
    before = _candidates(connection, old, clinical_names)
    after = _candidates(connection, new, clinical_names)
    is_by_lesion = Unit.LESION in (_unit(old), _unit(new))
    redrawn = _patients_with_other_sets(connection, old, before)
    for row_before, row_after in paired_rows(before, after, is_by_lesion=is_by_lesion):
        was = _Side(old, row_before)
        now = _Side(new, row_after)
        row = row_after if row_after.get("structure_id") else row_before or row_after
        pseudonym = row["pseudonym"]
        changed_columns = [name for name in new.kind.fitted_columns if was.row.get(name) != now.row.get(name)]
        changed_columns += _changed_clinical_columns(was.row, now.row, clinical_names)
        change = _change(was, now, changed_columns)
        if change:
            cause, detail = _explain(was, now, redrawn, changed_columns)
            if is_by_lesion:
                detail = ": ".join(filter(None, (row["roi_name"], detail)))
            yield Difference(row["patient_id"], pseudonym, change.value, str(cause), detail)


def _candidates(connection: Connection, selection: Selection, clinical_names: Sequence[str]) -> Sequence[Candidate]:
    """Load the candidates with their clinical values as JSON, in which a date equals the same date as text."""
    candidates = candidates_with_clinical(connection, selection, clinical_names)
    return connection.records(f"SELECT * REPLACE (to_json(clinical) AS clinical) FROM ({candidates})")


def _patients_with_other_sets(connection: Connection, old: Selection, before: Sequence[Candidate]) -> set[str]:
    """Give the patients who have got a structure set since the freeze, or have lost the one that counted."""
    patient_of_set = dict(connection.rows("SELECT DISTINCT structure_set_id, pseudonym FROM structure_metrics"))
    arrived = connection.column(_SETS_SINCE, old.stored.frozen_at)
    patients = {patient_of_set[set_id] for set_id in arrived if set_id in patient_of_set}
    for row in before:
        if row["structure_set_id"] and row["structure_set_id"] not in patient_of_set:
            patients.add(row["pseudonym"])
    return patients


def _change(was: _Side, now: _Side, changed_columns: list[str]) -> Change | None:
    if was.is_member and now.is_member:
        return Change.CHANGED if changed_columns else None
    if was.is_member:
        return Change.LEFT
    if now.is_member:
        return Change.CAME
    return None


def _explain(was: _Side, now: _Side, redrawn: set[str], changed_columns: list[str]) -> tuple[str, str]:
    """Give the cause of a change, and its detail."""
    dataset = (was.row or now.row)["dataset"]
    if dataset not in was.selection.definition.datasets or dataset not in now.selection.definition.datasets:
        return Cause.CHANGED_RULE, f"dataset {dataset}"
    if not was.row:
        return Cause.NEW_PATIENT, ""
    if not now.row:
        return Cause.IMPORT_UNDONE, ""
    causes = ", ".join(_causes(was, now, redrawn)) or Cause.NEW_DATA
    failures = [f"failed the rule '{rule.label}'" for rule in was.failed_rules if rule.column in was.row]
    failures += [f"fails the rule '{rule.label}'" for rule in now.failed_rules if rule.column in now.row]
    if failures:
        return causes, "; ".join(failures)
    if not (was.row["structure_id"] and now.row["structure_id"]):
        return causes, ""
    if "volume_cm3" in changed_columns:  # the other sizes then go without saying
        volumes = f"volume {cell_text(was.row['volume_cm3'])} to {cell_text(now.row['volume_cm3'])} cm³"
        clinical = [name for name in changed_columns if name not in now.selection.kind.fitted_columns]
        return causes, ", ".join([volumes, *clinical])
    return causes, ", ".join(changed_columns)


def _causes(was: _Side, now: _Side, redrawn: set[str]) -> Iterator[Cause]:
    compared = ["contour_hash", "n_gtvs", "has_gtv_union"]
    if _unit(now.selection) is Unit.TOTAL:  # the hash is only that of the largest lesion
        compared += ["contour_volume_cm3", "max_diameter_mm"]
    has_other_gtvs = any(was.row[name] != now.row[name] for name in compared)
    has_changed_set = now.row["pseudonym"] in redrawn
    is_new_contour = has_other_gtvs and has_changed_set
    if is_new_contour:
        is_from_table = MeasuredFrom.TABLE in (was.row["measured_from"], now.row["measured_from"])
        yield Cause.NEW_DATA if is_from_table else Cause.NEW_CONTOUR

    has_new_decision = now.is_excluded or (now.is_chosen_in_review and not was.is_chosen_in_review)
    has_lost_decision = was.is_excluded or (was.is_chosen_in_review and not now.is_chosen_in_review)
    is_reviewed = has_new_decision or (has_lost_decision and not is_new_contour)  # a new contour ends a decision too
    if is_reviewed:
        yield Cause.REVIEW

    shared_labels = set(_labels(was.selection)) & set(_labels(now.selection))
    other_labels = {*_labels(was.selection), *_labels(now.selection)} - shared_labels
    fails_other_rule = any(rule.label in other_labels for rule in was.failed_rules + now.failed_rules)
    has_other_options = any(
        was.selection.definition[criterion] != now.selection.definition[criterion]
        for criterion in (HasVolume, LesionChoice)
    )
    has_other_name_rule = has_other_gtvs and not is_new_contour and not is_reviewed  # nothing else explains it
    if fails_other_rule or has_other_options or has_other_name_rule:
        yield Cause.CHANGED_RULE


def _changed_clinical_columns(before: Candidate, after: Candidate, names: Sequence[str]) -> list[str]:
    """Give the frozen clinical columns in which a member now has another value."""
    frozen = json.loads(before.get("clinical") or "{}")
    live = {name.lower(): value for name, value in json.loads(after.get("clinical") or "{}").items()}
    return [name for name in names if frozen.get(name) != live.get(name.lower())]
