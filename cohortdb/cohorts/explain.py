"""Why a patient is in or out, and what changed since a cohort was frozen."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from cohortdb.cohorts import catalogue
from cohortdb.cohorts.queries import FITTED_VALUES, Queries, clinical_as_json
from cohortdb.cohorts.rules import Rule
from cohortdb.display import Block, Listing, Note, Table, cell_text
from cohortdb.errors import CohortDBError
from cohortdb.store import Connection, lookup
from cohortdb.store.views.clinical import clinical_columns

Candidate = Mapping[str, Any]
_OUTCOMES = {True: "pass", False: "fail", None: "unknown"}


@dataclass(frozen=True, repr=False)
class Why(Listing):
    """`table` has each rule's outcome and value, and `gtvs` every GTV that the tumour was chosen from."""

    is_member: bool
    headline: str
    gtvs: Table

    def blocks(self) -> Iterator[Block]:
        yield self.headline
        yield self.table
        if len(self.gtvs.rows) > 1:
            yield self.gtvs
            yield Note(
                "The set is chosen by CT first, then the earliest study, approval and the latest edit; the tumour is "
                "its largest GTV. `cohortdb review choose` overrides that."
            )


@dataclass(frozen=True, repr=False)
class Diff(Listing):
    """`table` has a row per patient who came, left, or stayed with other values."""

    headline: str

    def blocks(self) -> Iterator[Block]:
        yield self.headline
        yield from super().blocks()


def why(connection: Connection, name: str, patient: str, dataset: str | None) -> Why:
    queries = catalogue.find(connection, name)
    if queries.definition.kind != "contours":
        raise CohortDBError(f"{name} is a registry cohort, which has counts rather than patients. Try `cohort show`.")
    candidates = queries.candidates(connection)
    among = [dataset] if dataset else queries.definition.datasets
    who = lookup.patient(connection, patient, among, f"({candidates})")
    (row,) = connection.records(f"FROM ({candidates}) WHERE pseudonym = ?", who.pseudonym)
    rules = queries.rules if row["structure_id"] else queries.rules[:1]
    outcomes = [(rule.label, _OUTCOMES[row[rule.column]], _rounded(row[f"value_{rule.key}"])) for rule in rules]
    is_member = not _Side(queries, row).failed
    lines = [f"{who.patient_id} ({who.pseudonym}) is {'in' if is_member else 'not in'} cohort {name}."]
    if row["structure_id"]:
        facts = ", ".join(str(row[each]) for each in ("modality", "study_date", "approval_status") if row[each])
        lines += [
            f"Structure set: {row['source_path']} ({facts or 'undated'})",
            f"Tumour: {row['roi_name']} (ROI {row['roi_number']})",
        ]
        lines += [f"Flags: {', '.join(row['flags'])}"] if row["flags"] else []
    gtvs = connection.table(
        "SELECT if(is_chosen, 'chosen', '') AS tumour, roi_name, role, volume_cm3, "
        "modality, study_date, approval_status, "
        "edited_at, structure_id FROM structure_metrics WHERE pseudonym = ? AND role IN ('gtv', 'union') AND NOT ? "
        "ORDER BY study_date, structure_set_id, roi_number",
        who.pseudonym,
        queries.is_frozen,
    )
    return Why(Table(["rule", "outcome", "value"], outcomes), "", is_member, "\n".join(lines), gtvs)


def diff(connection: Connection, name: str, label: str) -> Diff:
    old, new = catalogue.find(connection, f"{name}@{label}"), catalogue.find(connection, name)
    (old_hash, n_old), (new_hash, n_new) = old.summary(connection), new.summary(connection)
    lines = [f"{old.name} had {n_old:,} members, and {name} has {n_new:,}."]
    was, now = ([f"In {', '.join(q.definition.datasets)}", *(rule.label for rule in q.rules)] for q in (old, new))
    lines += [f"Rule dropped: {each}" for each in was if each not in now]
    lines += [f"Rule added: {each}" for each in now if each not in was]
    columns = ["patient_id", "pseudonym", "change", "cause", "detail"]
    if "registry" in (old.definition.kind, new.definition.kind):
        verdict = (
            "Nothing changed." if old_hash == new_hash else "The cases differ; a registry cannot say who they are."
        )
        return Diff(Table(columns, []), verdict, "\n".join(lines))
    before, after = ({r["pseudonym"]: r for r in connection.records(q.candidates(connection))} for q in (old, new))
    # The sets that arrived since the freeze, or that were still current then and no longer are.
    fresh = connection.column(
        "SELECT content_id FROM readings JOIN sightings USING (reading_id) JOIN imports USING (import_id) GROUP BY 1 "
        "HAVING min(started_at) > (SELECT frozen_at FROM cohorts WHERE cohort = ?)",
        old.name,
    )
    current = set(connection.column("SELECT DISTINCT structure_set_id FROM structure_metrics"))
    new_sets = {*fresh, *({row["structure_set_id"] for row in before.values()} - current)} - {None}
    changed_columns = _changed_clinical_columns(connection, old)
    changes = []
    for pseudonym, row in (before | after).items():
        sides = (_Side(old, before.get(pseudonym, {})), _Side(new, after.get(pseudonym, {})))
        change = _change(*sides, new_sets, changed_columns.get(pseudonym, []))
        if change:
            changes.append((row["patient_id"], pseudonym, *change))
    assert old.frozen
    if old.frozen.clinical_columns is None and clinical_columns(connection, old.definition.datasets):
        lines.append("Version 0.1 froze it without its clinical values, so those are not compared.")
    changes.sort(key=lambda row: (row[2], row[0]))
    return Diff(Table(columns, changes), "Nobody came or left, and no value changed.", "\n".join(lines))


def _changed_clinical_columns(connection: Connection, old: Queries) -> dict[str, list[str]]:
    """Give, by pseudonym, the frozen clinical columns in which a patient now has another value."""
    assert old.frozen
    names = list(old.frozen.clinical_columns or ())
    live_names = [column.name for column in clinical_columns(connection)]
    rows = connection.rows(
        "SELECT pseudonym, frozen.clinical_values, live.clinical_values FROM snapshot_rows AS frozen "
        f"LEFT JOIN ({clinical_as_json(live_names)}) AS live "
        "ON live.dataset = (row_values ->> 'dataset') AND live.patient_id = (row_values ->> 'patient_id') "
        "WHERE cohort = ?",
        old.name,
    )
    changed = {}
    for pseudonym, frozen_json, live_json in rows:
        frozen = json.loads(frozen_json or "{}")
        live = {name.lower(): value for name, value in json.loads(live_json or "{}").items()}
        changed[pseudonym] = [name for name in names if frozen.get(name) != live.get(name.lower())]
    return changed


@dataclass(frozen=True)
class _Side:
    """A patient as one cohort sees them. The row is empty if they are not in its datasets."""

    queries: Queries
    row: Candidate

    @property
    def failed(self) -> list[Rule]:
        rules = self.queries.rules if self.row.get("structure_id") else self.queries.rules[:1]
        return [rule for rule in rules if not self.row.get(rule.column)]

    def has_flag(self, flag: str) -> bool:
        return flag in (self.row["flags"] or ())


def _change(old: _Side, new: _Side, new_sets: set[str], clinical: list[str]) -> tuple[str, str, str] | None:
    """What happened, why, and the detail; None if nothing did."""
    moved = [name for name in FITTED_VALUES if old.row.get(name) != new.row.get(name)] + clinical
    if (old.failed and new.failed) or not (old.failed or new.failed or moved):
        return None
    change = "came" if old.failed else "left" if new.failed else "changed"
    dataset = (old.row or new.row)["dataset"]
    if any(dataset not in side.queries.definition.datasets for side in (old, new)):
        return change, "changed rule", f"dataset {dataset}"
    if not old.row or not new.row:
        return change, "new patient" if new.row else "import undone", ""
    failed = "; ".join(
        f"{'fails' if new.failed else 'failed'} the rule '{rule.label}'" for rule in old.failed + new.failed
    )
    volumes = f"volume {cell_text(old.row['volume_cm3'])} to {cell_text(new.row['volume_cm3'])} cm³"
    return (
        change,
        _causes(old, new, new_sets),
        failed or ", ".join([volumes, *clinical] if "volume_cm3" in moved else moved),
    )


def _causes(old: _Side, new: _Side, new_sets: set[str]) -> str:
    is_redrawn = any(old.row[name] != new.row[name] for name in ("contour_hash", "n_gtvs", "has_gtv_union"))
    is_new_contour = is_redrawn and any(side.row["structure_set_id"] in new_sets for side in (old, new))
    was_picked, is_picked = (side.has_flag("chosen_in_review") for side in (old, new))
    is_reviewed = new.row["review"] == "exclude" or is_picked > was_picked
    if not is_new_contour:  # which would itself have reopened the decision
        is_reviewed = is_reviewed or old.row["review"] == "exclude" or was_picked > is_picked
    shared = {rule.label for rule in old.queries.rules} & {rule.label for rule in new.queries.rules}
    is_new_rule = any(rule.label not in shared for rule in old.failed + new.failed)
    is_new_rule = is_new_rule or old.queries.definition.volume != new.queries.definition.volume
    is_renamed = is_redrawn and not is_new_contour and not is_reviewed  # only a name rule is left to explain it
    causes = {"new contour": is_new_contour, "review": is_reviewed, "changed rule": is_new_rule or is_renamed}
    return ", ".join(cause for cause, applies in causes.items() if applies) or "new data"


def _rounded(text: str | None) -> str:
    return cell_text(float(text)) if text and re.fullmatch(r"\d+\.\d{5,}", text) else text or ""
