"""The review cards: each tumour's facts, for the page's script to lay out beside its drawing."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from cohortdb.cohorts.cohort import Cohort
from cohortdb.cohorts.rule import Rule
from cohortdb.figures.parts import Json
from cohortdb.figures.plots import numbers
from cohortdb.flags import Flag
from cohortdb.reporting.drawings import load_drawings
from cohortdb.store import Connection

_CONCERN_OF_TOTAL_MISMATCH = 8
"""A tumour whose ellipsoid is off by its whole volume ranks like one with three serious flags."""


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
        tumours = {cohort.name: tumours_of(cohort) for cohort in cohorts if cohort.kind.has_patients}
        hashes: set[str] = set()
        for cohort_tumours in tumours.values():
            hashes.update(tumour.values["contour_hash"] for tumour in cohort_tumours)
        drawings = load_drawings(connection, sorted(hashes - {None}))
        cards = {}
        for name, cohort_tumours in tumours.items():
            unsorted = [_card(tumour, drawings, identified=identified) for tumour in cohort_tumours]
            cards[name] = sorted(unsorted, key=_most_suspicious_first)
        return cls(cards, drawings)

    @property
    def pseudonyms(self) -> list[str]:
        """Everyone who has a card."""
        pseudonyms: set[str] = set()
        for cards in self.cards.values():
            pseudonyms.update(card["pseudonym"] for card in cards)
        return sorted(pseudonyms)


def tumours_of(cohort: Cohort) -> list[Tumour]:
    """List the candidates who have a tumour."""
    rows = cohort.candidates.astype(object).where(cohort.candidates.notna(), None).to_dict("records")
    candidates = map(Tumour, rows, cohort.stopped_by, cohort.labels)
    return [tumour for tumour in candidates if tumour.values["structure_id"]]


def _card(tumour: Tumour, drawings: Mapping[str, Json], *, identified: bool) -> Json:
    """Make a card, with the names that review.js reads."""
    values = tumour.values
    rule = tumour.stopped_by
    concern = sum(Flag(flag).concern for flag in values["flags"])
    concern += _CONCERN_OF_TOTAL_MISMATCH * min(values["ellipsoid_mismatch"] or 0, 1)
    card = {
        "pseudonym": values["pseudonym"],
        "label": tumour.label,
        "contour": values["contour_hash"],
        "volume": _rounded(values["volume_cm3"]),
        "diameter": _rounded(values["max_diameter_mm"]),
        "mismatch": _rounded(values["ellipsoid_mismatch"]),
        "slices": values["n_slices"],
        "flags": list(values["flags"]),
        "concern": concern,
        "leftOut": rule.shown(identified=identified) if rule else None,
        "isUnknown": rule is not None and values[rule.column] is None,
        "review": values["review"],
        "category": values["review_category"],
        "isDrawn": values["contour_hash"] in drawings,
    }
    if (values["n_lesions"] or 1) > 1:
        card["lesions"] = values["n_lesions"]
    if identified:
        card["id"] = values["patient_id"]
        card["structure"] = values["roi_name"]
        card["date"] = tumour.study_date
        card["path"] = values["source_path"]
    return card


def _rounded(value: float | None) -> float | None:
    return None if value is None else numbers([value])[0]


def _most_suspicious_first(card: Json) -> tuple[bool, float, str]:
    is_reviewed = card["review"] is not None
    return is_reviewed, -card["concern"], card["label"]
