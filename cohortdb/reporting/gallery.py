"""The review cards: each tumour's facts, for the page's script to lay out beside its drawing."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from cohortdb.cohorts.cohort import Cohort
from cohortdb.cohorts.rule import Rule
from cohortdb.figures.parts import Json
from cohortdb.flags import Flag
from cohortdb.reporting.drawings import load_drawings
from cohortdb.reporting.other_outlines import load_others, rounded
from cohortdb.store import Connection

_CONCERN_OF_TOTAL_MISMATCH = 8
"""A tumour whose ellipsoid is off by its whole volume ranks like one with three serious flags."""
_PATIENTS_BY_GTV = """
    SELECT dataset, contour_hash, list(DISTINCT pseudonym ORDER BY pseudonym) FROM structure_metrics
    WHERE list_contains(flags, ?) GROUP BY ALL
"""


@dataclass(frozen=True)
class Tumour:
    """A candidate who has a tumour, member or not."""

    values: Mapping[Hashable, Any]
    """The columns of `structure_metrics`, and the rules' outcomes. An unknown value is None."""
    stopped_by: Rule | None
    label: str
    """The pseudonym, and in a cohort of lesions the lesion's number."""

    @property
    def study_date(self) -> str | None:
        """The date of the study, as YYYY-MM-DD."""
        day = self.values["study_date"]
        return str(day.date()) if day else None


@dataclass(frozen=True)
class Gallery:
    """The cards of each cohort by its name, and the drawings that they share by contour hash."""

    cards: Mapping[str, list[Json]] = field(default_factory=dict)
    drawings: Mapping[str, Json] = field(default_factory=dict)

    @classmethod
    def load(cls, connection: Connection, cohorts: Sequence[Cohort], *, identified: bool) -> Self:
        """Make the cards and the drawings of every cohort that has patients."""
        cards = {}
        every_card: list[Json] = []
        for cohort in cohorts:
            if cohort.kind.has_patients:
                cards[cohort.name] = _cards(connection, cohort, identified=identified)
                every_card += cards[cohort.name]
        groups = [[card, *card.get("others", ())] for card in every_card]
        drawings = load_drawings(connection, [[outline["contour"] for outline in group] for group in groups])
        for group in groups:
            for outline in group:
                outline["isDrawn"] = outline["contour"] in drawings
        return cls(cards, drawings)

    @property
    def pseudonyms(self) -> list[str]:
        """Everyone who has a card, or is named on one."""
        pseudonyms: set[str] = set()
        for cards in self.cards.values():
            for card in cards:
                pseudonyms.update([card["pseudonym"], *card.get("sameAs", ())])
        return sorted(pseudonyms)


def tumours_of(cohort: Cohort) -> list[Tumour]:
    """List the candidates who have a tumour."""
    rows = cohort.candidates.astype(object).where(cohort.candidates.notna(), None).to_dict("records")
    candidates = map(Tumour, rows, cohort.stopped_by, cohort.labels)
    return [tumour for tumour in candidates if tumour.values["structure_id"]]


def _cards(connection: Connection, cohort: Cohort, *, identified: bool) -> list[Json]:
    """Make a cohort's cards, in the order in which they are shown."""
    tumours = tumours_of(cohort)
    others_of = load_others(connection, cohort, identified=identified)
    same_as_of = _same_as(connection, tumours)
    cards = []
    for tumour in tumours:
        card = _card(tumour, identified=identified)
        if others := others_of.get(tumour.values["structure_id"]):
            card["others"] = others
        if same_as := same_as_of.get(tumour.label):
            card["sameAs"] = same_as
        cards.append(card)
    return sorted(cards, key=_most_suspicious_first)


def _same_as(connection: Connection, tumours: Sequence[Tumour]) -> dict[str, list[str]]:
    """Give for each tumour's label the pseudonyms of the other patients who have the very same GTV."""
    flagged = [tumour for tumour in tumours if Flag.SAME_GTV_IN_OTHER_PATIENT in tumour.values["flags"]]
    if not flagged:
        return {}
    rows = connection.rows(_PATIENTS_BY_GTV, Flag.SAME_GTV_IN_OTHER_PATIENT.value)
    patients_with = {(dataset, contour_hash): pseudonyms for dataset, contour_hash, pseudonyms in rows}
    same_as_of = {}
    for tumour in flagged:
        values = tumour.values
        sharing = patients_with.get((values["dataset"], values["contour_hash"]), [])
        same_as_of[tumour.label] = [pseudonym for pseudonym in sharing if pseudonym != values["pseudonym"]]
    return same_as_of


def _card(tumour: Tumour, *, identified: bool) -> Json:
    """Make a card, with the names that cards.js reads."""
    values = tumour.values
    rule = tumour.stopped_by
    concern = sum(Flag(flag).concern for flag in values["flags"])
    concern += _CONCERN_OF_TOTAL_MISMATCH * min(values["ellipsoid_mismatch"] or 0, 1)
    card = {
        "pseudonym": values["pseudonym"],
        "label": tumour.label,
        "contour": values["contour_hash"],
        "volume": rounded(values["volume_cm3"]),
        "diameter": rounded(values["max_diameter_mm"]),
        "mismatch": rounded(values["ellipsoid_mismatch"]),
        "slices": values["n_slices"],
        "flags": list(values["flags"]),
        "concern": concern,
        "leftOut": rule.shown(identified=identified) if rule else None,
        "isUnknown": rule is not None and values[rule.column] is None,
        "review": values["review"],
        "category": values["review_category"],
    }
    if (values["n_lesions"] or 1) > 1:
        card["lesions"] = values["n_lesions"]
    if identified:
        card["id"] = values["patient_id"]
        card["structure"] = values["roi_name"]
        card["date"] = tumour.study_date
        card["path"] = values["source_path"]
    return card


def _most_suspicious_first(card: Json) -> tuple[bool, float, str]:
    is_reviewed = card["review"] is not None and Flag.REVIEW_DISPUTED not in card["flags"]
    return is_reviewed, -card["concern"], card["label"]
