"""The review cards: each tumour's facts, and its outline small enough to embed."""

import base64
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cohortdb import geometry
from cohortdb.cohorts.rules import Rule
from cohortdb.flags import FLAGS
from cohortdb.reporting.parts import Json, Subject
from cohortdb.reporting.plots import numbers
from cohortdb.store import Connection

POINTS_PER_REPORT = 1_500_000
_POINTS_PER_TUMOUR = (500, 4000)
_FEWEST_POINTS = 10
_VALUES = {
    "volume": "volume_cm3",
    "diameter": "max_diameter_mm",
    "mismatch": "ellipsoid_mismatch",
    "slices": "n_slices",
}
_IDENTIFYING = {"id": "patient_id", "structure": "roi_name", "date": "study_date", "path": "source_path"}


def gallery(connection: Connection, subjects: Sequence[Subject]) -> tuple[dict[str, list[Json]], dict[str, Json]]:
    """The cards of each contour cohort, and the drawings that they share, by contour hash."""
    contoured = [each for each in subjects if not each.cohort.is_registry]
    hashes = sorted({key for each in contoured for key in each.cohort.candidates["contour_hash"].dropna()})
    n_points = int(np.clip(POINTS_PER_REPORT / max(len(hashes), 1), *_POINTS_PER_TUMOUR))
    drawings = dict(_drawings(connection, hashes, n_points))
    return {each.name: _cards(each, drawings) for each in contoured}, drawings


def _cards(subject: Subject, drawings: Mapping[str, Json]) -> list[Json]:
    """Every patient with a tumour, member or not, the most suspicious first."""
    cohort, identified = subject.cohort, subject.disclosure.identified
    rows = cohort.candidates.astype(object).where(cohort.candidates.notna(), None).to_dict("records")
    made = [
        _card(row, rule, identified) | {"isDrawn": row["contour_hash"] in drawings}
        for row, rule in zip(rows, cohort.stopped_by, strict=True)
        if row["structure_id"]
    ]
    return sorted(made, key=lambda card: (bool(card["review"]), -card["concern"], card["pseudonym"]))


def _card(row: Mapping[Hashable, Any], stopped_by: Rule | None, identified: bool) -> Json:
    flags = list(row["flags"])
    card = {
        "pseudonym": row["pseudonym"],
        "contour": row["contour_hash"],
        **{name: row[column] and numbers([row[column]])[0] for name, column in _VALUES.items()},
        "flags": flags,
        "concern": sum(FLAGS[flag].concern for flag in flags) + 8 * min(row["ellipsoid_mismatch"] or 0, 1),
        "leftOut": stopped_by and stopped_by.shown(identified=identified),
        "isUnknown": bool(stopped_by and row[stopped_by.column] is None),
        "review": row["review"],
        "category": row["review_category"],
    }
    if identified:
        texts = {name: row[column] for name, column in _IDENTIFYING.items()}
        card |= {name: str(text.date()) if isinstance(text, pd.Timestamp) else text for name, text in texts.items()}
    return card


def _drawings(connection: Connection, hashes: list[str], n_points: int) -> Iterator[tuple[str, Json]]:
    cursor = connection.driver.execute(
        """SELECT contour_hash, packed, centre_mm, diameters_mm, axes FROM contours JOIN (
            SELECT DISTINCT ON (contour_hash) * FROM structures JOIN ellipsoid_fits USING (structure_id)
            WHERE contour_hash IN (SELECT unnest(?::VARCHAR[])) AND n_pieces > 0 ORDER BY structure_id
        ) USING (structure_id)""",
        [hashes],
    )
    while rows := cursor.fetchmany(100):
        for key, packed, *ellipsoid in rows:
            yield key, _drawing(geometry.Stack.unpack(packed), n_points, *ellipsoid)


def _drawing(
    stack: geometry.Stack, n_points: int, centre: list[float] | None, diameters: list[float], axes: list[float]
) -> Json:
    """In the frame of the slices, about the tumour's own middle: nothing tells where in the patient it lay."""
    outline = stack.outline
    columns = stack.basis @ outline.columns_mm
    middle = (columns.min(axis=1) + columns.max(axis=1)) / 2
    centred = columns.T - middle
    step_mm = np.abs(centred).max() / 127
    share = n_points / len(centred)
    counts = np.minimum(outline.counts, np.clip(outline.counts * share, _FEWEST_POINTS, 100)).astype(int)
    within = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    kept = np.repeat(outline.starts, counts) + (within * np.repeat(outline.counts / counts, counts)).astype(int)
    drawing = {
        "points": base64.b64encode(np.rint(centred[kept] / step_mm).astype(np.int8).tobytes()).decode(),
        "counts": counts.tolist(),
        "step": numbers([step_mm])[0],
        "thickness": numbers([np.nan_to_num(stack.slabs.thickness_mm.min(), nan=1)])[0],
        "chord": geometry.longest_chord(centred)[1].round(1).tolist(),
        "isAxial": bool(stack.basis[2, 2] > 0.9),
    }
    if centre:
        semi_axes = np.reshape(axes, (3, 3)) @ stack.basis.T * np.array(diameters)[:, None] / 2
        drawing |= {
            "centre": (stack.basis @ centre - middle).round(1).tolist(),
            "semiAxes": semi_axes.round(1).tolist(),
        }
    return drawing
