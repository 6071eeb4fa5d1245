"""Why a patient is in a cohort, or is not."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cohortdb.cohorts import catalogue
from cohortdb.cohorts.rule import Rule, RuleKey, as_they_apply
from cohortdb.display import Block, Listing, Note, Table, cell_text
from cohortdb.errors import CohortDBError
from cohortdb.file_kinds import MeasuredFrom
from cohortdb.store import Connection, lookup

Candidate = Mapping[str, Any]
"""One patient's row of candidates, by column."""

_OUTCOMES = {True: "pass", False: "fail", None: "unknown"}
_GTVS = """
    SELECT CASE WHEN is_chosen THEN 'chosen' ELSE '' END AS tumour, roi_name, role, volume_cm3, modality, study_date,
        approval_status, edited_at, structure_id
    FROM structure_metrics WHERE pseudonym = ? AND role IN ('gtv', 'union')
    ORDER BY study_date, structure_set_id, roi_number
"""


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


def why(connection: Connection, name: str, patient_name: str, dataset: str | None) -> Why:
    """Give a patient's tumour, and the outcome of each rule."""
    selection = catalogue.find(connection, name)
    if not selection.kind.has_patients:
        raise CohortDBError(f"{name} is a registry cohort, which has counts rather than patients. Try `cohort show`.")
    candidates = f"({selection.candidates(connection)})"
    datasets = [dataset] if dataset else selection.definition.datasets
    patient = lookup.patient(connection, patient_name, datasets, candidates)
    (candidate,) = connection.records(f"FROM {candidates} WHERE pseudonym = ?", patient.pseudonym)
    rules = rules_that_apply(selection.rules, candidate)
    outcomes = [
        (rule.label, _OUTCOMES[candidate[rule.column]], _rounded(candidate[rule.value_column])) for rule in rules
    ]
    is_member = all(candidate[rule.column] for rule in rules)
    lines = [f"{patient.patient_id} ({patient.pseudonym}) is {'in' if is_member else 'not in'} cohort {name}."]
    lines += _tumour_lines(candidate)
    gtvs = connection.table(_GTVS, patient.pseudonym)
    if selection.frozen:  # today's structures say nothing about the choice that was frozen
        gtvs = Table(gtvs.columns, [])
    table = Table(["rule", "outcome", "value"], outcomes)
    return Why(table, "", is_member=is_member, headline="\n".join(lines), gtvs=gtvs)


def rules_that_apply(rules: Sequence[Rule], candidate: Candidate) -> Sequence[Rule]:
    """Give the rules worth showing for a patient. Without a tumour, that is only the one which asks for a GTV."""
    if candidate.get("structure_id"):
        return as_they_apply(rules, {candidate["measured_from"]})
    return [rule for rule in rules if rule.key == RuleKey.GTV]


def _tumour_lines(candidate: Candidate) -> Iterator[str]:
    if not candidate["structure_id"]:
        return
    facts = [str(candidate[name]) for name in ("modality", "study_date", "approval_status") if candidate[name]]
    origin = "Table" if candidate["measured_from"] == MeasuredFrom.TABLE else "Structure set"
    yield f"{origin}: {candidate['source_path']} ({', '.join(facts) or 'undated'})"
    yield f"Tumour: {candidate['roi_name']} (ROI {candidate['roi_number']})"
    if candidate["flags"]:
        yield f"Flags: {', '.join(candidate['flags'])}"


def _rounded(text: str | None) -> str:
    """Shorten a stored value that is a number with many decimals."""
    if text and re.fullmatch(r"\d+\.\d{5,}", text):
        return cell_text(float(text))
    return text or ""
