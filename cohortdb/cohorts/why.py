"""Why a patient is in a cohort, or is not."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cohortdb.cohorts import catalogue
from cohortdb.cohorts.criteria import LesionChoice
from cohortdb.cohorts.rule import CHOICE_RULES, Rule, RuleKey, Unit, as_they_apply
from cohortdb.display import Block, Listing, Note, Table, cell_text, counted
from cohortdb.errors import CohortDBError
from cohortdb.file_kinds import MeasuredFrom
from cohortdb.store import Connection, lookup

Candidate = Mapping[str, Any]
"""One row of candidates, by column."""

_COLUMNS = ("rule", "outcome", "value")
_OUTCOMES = {True: "pass", False: "fail", None: "unknown"}
_GTVS = """
    SELECT CASE WHEN list_contains($2, structure_id) THEN 'chosen' ELSE '' END AS tumour, roi_name, role, volume_cm3,
        modality, study_date, approval_status, edited_at, structure_id, set_label, scan_number AS scan,
        CASE WHEN scan_number IS NOT NULL THEN dense_rank() OVER (ORDER BY first_seen) END AS lesion
    FROM structure_metrics LEFT JOIN (
        SELECT structure_id, scan_number, min((scan_number, size_order)) OVER (PARTITION BY lesion_id) AS first_seen
        FROM lesion_outlines WHERE pseudonym = $1
    ) USING (structure_id)
    WHERE pseudonym = $1 AND role IN ('gtv', 'union') ORDER BY scan, lesion, structure_set_id, roi_number
"""
_HOW_IT_IS_CHOSEN = (
    "Rows with the same scan and lesion are rival outlines. Structure sets are preferred in this order: CT, the "
    "earliest study, approved, the latest edit. A patient's tumour is the largest primary lesion. `cohortdb review "
    "choose` overrides that."
)


@dataclass(frozen=True, repr=False)
class Why(Listing):
    """`table` has each rule's outcome and value, and `gtvs` every GTV that the tumour was chosen from.

    In a cohort of lesions, `table` has the rules of each lesion, and `is_member` tells whether any is a member.
    """

    is_member: bool
    headline: str
    gtvs: Table

    def blocks(self) -> Iterator[Block]:
        yield self.headline
        yield self.table
        if len(self.gtvs.rows) > 1:
            yield self.gtvs.without_blank_columns()
            yield Note(_HOW_IT_IS_CHOSEN)


def why(connection: Connection, name: str, patient_name: str, dataset: str | None) -> Why:
    """Give a patient's tumour or lesions, and the outcome of each rule."""
    selection = catalogue.find(connection, name)
    if not selection.kind.has_patients:
        raise CohortDBError(f"{name} is a registry cohort, which has counts rather than patients. Try `cohort show`.")
    everyone = f"({selection.candidates(connection)})"
    datasets = [dataset] if dataset else selection.definition.datasets
    patient = lookup.patient(connection, patient_name, datasets, everyone)
    largest_first = "volume_cm3 DESC, max_diameter_mm DESC, structure_id"
    candidates = connection.records(f"FROM {everyone} WHERE pseudonym = ? ORDER BY {largest_first}", patient.pseudonym)
    n_members = sum(not failed_rules(selection.rules, candidate) for candidate in candidates)
    who = f"{patient.patient_id} ({patient.pseudonym})"
    unit = selection.definition[LesionChoice].unit
    if unit is Unit.LESION and candidates[0]["structure_id"]:
        lines = [f"{who} has {n_members} of {counted(len(candidates), 'lesion')} in cohort {name}."]
        table = _outcomes_by_lesion(selection.rules, candidates)
    else:
        lines = [f"{who} is {'in' if n_members else 'not in'} cohort {name}.", *_tumour_lines(candidates[0])]
        table = Table(_COLUMNS, _outcomes(selection.rules, candidates[0]))
    gtvs = connection.table(_GTVS, patient.pseudonym, [candidate["structure_id"] or "" for candidate in candidates])
    if selection.frozen:  # today's structures say nothing about the choice that was frozen
        gtvs = Table(gtvs.columns, [])
    return Why(table, "", is_member=n_members > 0, headline="\n".join(lines), gtvs=gtvs)


def failed_rules(rules: Sequence[Rule], candidate: Candidate) -> list[Rule]:
    """Give the rules that a candidate does not pass."""
    return [rule for rule in _rules_that_apply(rules, candidate) if not candidate.get(rule.column)]


def _rules_that_apply(rules: Sequence[Rule], candidate: Candidate) -> Sequence[Rule]:
    """Give the rules worth showing. Without a tumour, those end at the one that says why there is none."""
    if candidate.get("structure_id"):
        worded = as_they_apply(rules, {candidate["measured_from"]})
        return [rule for rule in worded if rule.key != RuleKey.PRESENT or not candidate[rule.column]]
    shown = []
    for rule in rules:
        if rule.key in CHOICE_RULES:
            shown.append(rule)
            if not candidate.get(rule.column):
                break
    return shown


def _outcomes(rules: Sequence[Rule], candidate: Candidate) -> list[tuple[str, str, str]]:
    return [
        (rule.label, _OUTCOMES[candidate[rule.column]], _rounded(candidate[rule.value_column]))
        for rule in _rules_that_apply(rules, candidate)
    ]


def _outcomes_by_lesion(rules: Sequence[Rule], candidates: Sequence[Candidate]) -> Table:
    rows = []
    for candidate in candidates:
        rows += [(candidate["roi_name"], *outcome) for outcome in _outcomes(rules, candidate)]
    return Table(["lesion", *_COLUMNS], rows)


def _tumour_lines(candidate: Candidate) -> Iterator[str]:
    if not candidate["structure_id"]:
        return
    facts = [str(candidate[name]) for name in ("modality", "study_date", "approval_status") if candidate[name]]
    origin = "Table" if candidate["measured_from"] == MeasuredFrom.TABLE else "Structure set"
    yield f"{origin}: {candidate['source_path']} ({', '.join(facts) or 'undated'})"
    structure = f"{candidate['roi_name']} (ROI {candidate['roi_number']})"
    if (candidate["n_lesions"] or 1) > 1:
        yield f"Total of {candidate['n_lesions']} lesions, of which the largest is {structure}"
    else:
        yield f"Tumour: {structure}"
    if candidate["flags"]:
        yield f"Flags: {', '.join(candidate['flags'])}"


def _rounded(text: str | None) -> str:
    """Shorten a stored value that is a number with many decimals."""
    if text and re.fullmatch(r"\d+\.\d{5,}", text):
        return cell_text(float(text))
    return text or ""
