"""Why a patient is in or out, and what changed since a cohort was frozen."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from cohortdb.cohorts import catalogue
from cohortdb.cohorts.queries import FITTED_VALUES, Queries
from cohortdb.display import Block, Listing, Note, Table, cell_text
from cohortdb.errors import CohortDBError
from cohortdb.store import Connection, lookup

Candidate = Mapping[str, Any]
_OUTCOMES = {True: "pass", False: "fail", None: "unknown"}


@dataclass(frozen=True, repr=False)
class Why(Listing):
    """`table` has each rule's outcome and value, and `gtvs` every GTV that the tumour was chosen from."""

    is_member: bool = False
    headline: str = ""
    gtvs: Table = Table([], [])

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

    headline: str = ""

    def blocks(self) -> Iterator[Block]:
        yield self.headline
        yield from super().blocks()


def why(connection: Connection, name: str, patient: str, dataset: str | None) -> Why:
    queries = catalogue.find(connection, name)
    if queries.definition.kind != "contours":
        raise CohortDBError(f"{name} is a registry cohort, which has counts rather than patients. Try `cohort show`.")
    candidates = queries.candidates(connection)
    among = [dataset] if dataset else queries.definition.datasets
    who = lookup.patient(connection, patient, among, f"SELECT dataset, patient_id, pseudonym FROM ({candidates})")
    (row,) = connection.records(f"FROM ({candidates}) WHERE pseudonym = ?", who.pseudonym)
    rules = queries.rules if row["structure_id"] else queries.rules[:1]
    outcomes = [(rule.label, _OUTCOMES[row[rule.column]], _rounded(row[f"value_{rule.key}"])) for rule in rules]
    is_member = _is_member(queries, row)
    lines = [f"{who.patient_id} ({who.pseudonym}) is {'in' if is_member else 'not in'} cohort {name}."]
    if row["structure_id"]:
        facts = ", ".join(str(row[each]) for each in ("modality", "study_date", "approval_status") if row[each])
        lines += [
            f"Structure set: {row['source_path']} ({facts or 'undated'})",
            f"Tumour: {row['roi_name']} (ROI {row['roi_number']})",
        ]
        lines += [f"Flags: {', '.join(row['flags'])}"] if row["flags"] else []
    gtvs = connection.table(
        "SELECT if(is_chosen, 'chosen', '') AS tumour, roi_name, role, volume_cm3, modality, study_date, approval_status, "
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
    changes = []
    for pseudonym, row in (before | after).items():
        if change := _change(old, before.get(pseudonym), new, after.get(pseudonym)):
            changes.append((row["patient_id"], pseudonym, *change))
    changes.sort(key=lambda row: (row[2], row[0]))
    return Diff(Table(columns, changes), "Nobody came or left, and no value changed.", "\n".join(lines))


def _is_member(queries: Queries, row: Candidate | None) -> bool:
    return row is not None and all(row[rule.column] for rule in queries.rules)


def _change(
    old: Queries, before: Candidate | None, new: Queries, after: Candidate | None
) -> tuple[str, str, str] | None:
    was_in, is_in = _is_member(old, before), _is_member(new, after)
    if not was_in and not is_in:
        return None
    change = "changed" if was_in and is_in else "came" if is_in else "left"
    if before is None or after is None:
        dataset = (before or after or {})["dataset"]
        if dataset not in old.definition.datasets or dataset not in new.definition.datasets:
            return change, "changed rule", f"dataset {dataset}"
        return change, "new patient" if after else "import undone", ""
    moved = [name for name in FITTED_VALUES if before[name] != after[name]]
    if change == "changed" and not moved:
        return None
    outside, row, inside = (new, after, old) if was_in else (old, before, new)
    failed = [rule for rule in outside.rules if not row[rule.column]]
    failed = failed if row["structure_id"] else failed[:1]
    is_new_rule = any(rule.condition not in {each.condition for each in inside.rules} for rule in failed)
    was_picked, is_picked = ("chosen_in_review" in (each["flags"] or ()) for each in (before, after))
    is_new_set = before["structure_set_id"] != after["structure_set_id"]
    is_renamed = not is_new_set and any(
        before[each] != after[each] for each in ("structure_id", "n_gtvs", "has_gtv_union")
    )
    is_new_contour = is_new_set and (
        before["contour_hash"] != after["contour_hash"] or before["n_gtvs"] != after["n_gtvs"]
    )
    is_excluded_now = was_in and after["review"] == "exclude"
    is_reviewed = (
        is_excluded_now or (not is_new_set and any(rule.key == "review" for rule in failed)) or is_picked > was_picked
    )
    is_reviewed |= was_picked > is_picked and "review_reopened" not in (after["flags"] or ())
    causes = {
        "new contour": is_new_contour and was_picked == is_picked or (is_new_contour and not is_reviewed),
        "review": is_reviewed,
        "changed rule": is_new_rule
        or old.definition.volume != new.definition.volume
        or (is_renamed and not is_reviewed),
    }
    volumes = f"volume {cell_text(before['volume_cm3'])} to {cell_text(after['volume_cm3'])} cm³"
    detail = "; ".join(f"{'fails' if was_in else 'failed'}: {rule.label}" for rule in failed)
    detail = detail or (volumes if "volume_cm3" in moved else ", ".join(moved))
    return change, ", ".join(cause for cause, applies in causes.items() if applies) or "new data", detail


def _rounded(text: str | None) -> str:
    return cell_text(float(text)) if text and re.fullmatch(r"\d+\.\d{5,}", text) else text or ""
