"""The other outlines on a review card: the rest of its scan's lesions, and rival outlines."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from cohortdb.cohorts import catalogue
from cohortdb.cohorts.choices import try_choices
from cohortdb.cohorts.cohort import Cohort
from cohortdb.cohorts.criteria import HasVolume
from cohortdb.cohorts.rule import Unit
from cohortdb.figures.parts import Json
from cohortdb.figures.plots import numbers
from cohortdb.flags import Flag
from cohortdb.store import Connection

_OUTLINES = """
    SELECT structure_id, pseudonym, scan_number, lesion_id, contour_hash, roi_name, {volume} AS volume_cm3,
        max_diameter_mm AS diameter_mm, structure_metrics.flags,
        1 = row_number() OVER (PARTITION BY pseudonym, contour_hash ORDER BY study_date, structure_id) AS is_first_copy
    FROM structure_metrics JOIN lesion_outlines USING (structure_id, pseudonym)
    WHERE dataset IN ? AND NOT has_gone
    QUALIFY count(DISTINCT contour_hash) OVER (PARTITION BY pseudonym, scan_number) > 1
    ORDER BY {volume} DESC, diameter_mm DESC, is_first_copy DESC, structure_id
"""


@dataclass(frozen=True)
class _Outline:
    """One outline of a scan that has several."""

    structure_id: str
    pseudonym: str
    scan_number: int
    lesion_id: str
    contour_hash: str
    roi_name: str
    volume_cm3: float | None
    diameter_mm: float | None
    flags: Sequence[str]
    is_first_copy: bool
    """Of a patient's identical outlines, a choice takes the first."""


@dataclass(frozen=True)
class _Other:
    """An outline as one card lists it."""

    outline: _Outline
    name: str
    is_rival: bool
    is_offered: bool


def load_others(connection: Connection, cohort: Cohort, *, identified: bool) -> dict[str, list[Json]]:
    """Give the other outlines of each candidate by its structure_id, largest first, with the names that scripts read.

    A frozen cohort keeps no outlines but its own, so it gets today's.
    """
    tumours = cohort.candidates.dropna(subset="structure_id")
    has_rivals = any(Flag.RIVAL_OUTLINES in flags for flags in tumours["flags"])
    if not has_rivals and not (tumours["n_gtvs"] > 1).any():
        return {}
    structure_ids = set(tumours["structure_id"])
    others_of = {}
    for scan in _scans(connection, cohort):
        for own in scan:
            if own.structure_id in structure_ids:
                others_of[own.structure_id] = _others(own, scan, cohort, identified=identified)

    offered: set[str] = set()
    for others in others_of.values():
        offered.update(other.outline.structure_id for other in others if other.is_offered)
    first_failed = try_choices(connection, cohort.name, offered)
    label_of = {rule.key: rule.shown(identified=identified) for rule in cohort.rules}

    def as_json(other: _Other) -> Json:
        can_choose = other.is_offered and other.outline.structure_id in first_failed
        rule = first_failed[other.outline.structure_id] if can_choose else None
        return {
            "contour": other.outline.contour_hash,
            "name": other.name,
            "volume": rounded(other.outline.volume_cm3),
            "diameter": rounded(other.outline.diameter_mm),
            "isRival": other.is_rival,
            "canChoose": can_choose,
            "fails": label_of[rule.key] if rule else None,
        }

    return {structure_id: list(map(as_json, others)) for structure_id, others in others_of.items()}


def rounded(value: float | None) -> float | None:
    """Shorten a card's number, which may be unknown."""
    return None if value is None else numbers([value])[0]


def _scans(connection: Connection, cohort: Cohort) -> list[list[_Outline]]:
    """Give the scans that have a second outline, each as its outlines from the largest down."""
    volume = "reference_volume_cm3" if cohort.definition[HasVolume].is_by_reference else "volume_cm3"
    scans = defaultdict(list)
    for row in connection.records(_OUTLINES.format(volume=volume), list(cohort.definition.datasets)):
        outline = _Outline(**row)
        scans[outline.pseudonym, outline.scan_number].append(outline)
    return list(scans.values())


def _others(own: _Outline, scan: Sequence[_Outline], cohort: Cohort, *, identified: bool) -> list[_Other]:
    """List the outlines of a scan that differ from a card's own, and from each other."""
    distinct: dict[str, _Outline] = {}
    for outline in scan:
        distinct.setdefault(outline.contour_hash, outline)
    numbered_names = _numbered_names(list(distinct.values()))
    del distinct[own.contour_hash]
    return [
        _Other(
            outline,
            name=outline.roi_name if identified else numbered_names[outline.contour_hash],
            is_rival=outline.lesion_id == own.lesion_id,
            is_offered=_is_offered(outline, own, scan, cohort),
        )
        for outline in distinct.values()
    ]


def _is_offered(outline: _Outline, own: _Outline, scan: Sequence[_Outline], cohort: Cohort) -> bool:
    """Tell whether it makes sense to choose an outline on the card of `own`."""
    if catalogue.is_frozen(cohort.name) or not outline.is_first_copy:
        return False
    if cohort.unit is Unit.PATIENT:
        return True
    # Every lesion counts, so only rivals are left to choose between. A patient has one choice, and this one must not
    # undo that for another lesion unseen.
    if any(Flag.CHOSEN_IN_REVIEW in other.flags and other.lesion_id != outline.lesion_id for other in scan):
        return False
    if cohort.unit is Unit.LESION:
        return outline.lesion_id == own.lesion_id
    return Flag.RIVAL_OUTLINES in outline.flags


def _numbered_names(outlines: Sequence[_Outline]) -> dict[str, str]:
    """Name outlines by their contour hash without any free text: "GTV 2", "Node 1", or "GTV 1, outline 2"."""
    outlines_of_lesion = defaultdict(list)
    for outline in outlines:
        outlines_of_lesion[outline.lesion_id].append(outline)
    n_named: Counter[str] = Counter()
    names = {}
    for rivals in outlines_of_lesion.values():
        noun = "Node" if all(Flag.NODAL_NAME in rival.flags for rival in rivals) else "GTV"
        n_named[noun] += 1
        for number, rival in enumerate(rivals, 1):
            names[rival.contour_hash] = f"{noun} {n_named[noun]}"
            if len(rivals) > 1:
                names[rival.contour_hash] += f", outline {number}"
    return names
