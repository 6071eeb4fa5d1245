"""The drawings in a report's data, and what the page makes of them."""

import json
import re

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from cohortdb import CohortDB, geometry
from cohortdb.geometry.simplifying import simplified
from cohortdb.synthetic import rtstruct
from tests.builders import box, circle, ellipsoid, save, square, turned, write_set
from tests.reports import pages
from tests.reports.drawings import STATED_TOLERANCE, centred, decoded, largest_error_mm

FAR_AWAY_MM = np.array([731, -542, 963])
"""Where the tumours lie in the patient."""


def with_stray_point():
    contours = [circle(15, z, 900) for z in range(0, 22, 2)]
    contours[5][451] = (-60, 0, 10)
    return contours


def with_faults():
    """Slices 0 to 6: 1 has a hole, 2 is drawn twice, 3 and 4 are missing, and 6 has a speck 45 mm out."""
    return [
        *box(planes=(0, 2, 4, 10, 12)),
        square(8, z=2),
        square(20, z=4, at=(0.01, 0.01)),
        square(0.3, z=12, at=(55, 0)),
    ]


SHAPES = {
    "stray": with_stray_point(),
    "faults": with_faults(),
    "main": ellipsoid(),
    "rival": turned(ellipsoid((38, 20, 28)), "x", 90),
    "far": turned(ellipsoid((14, 12, 10), at=(90, 40, 30)), "y", 20),
    "unplaced": ellipsoid((39, 29, 19)),
}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """An identified report of the patients "stray", "faults", and "many", who has the other four shapes."""
    folder = tmp_path_factory.mktemp("drawings")
    placed = {name: [contour + FAR_AWAY_MM for contour in contours] for name, contours in SHAPES.items()}
    for name in ("stray", "faults"):
        write_set(folder / f"export/{name}.dcm", name, {"GTV": placed[name]})
    rois = {f"GTV {name}": placed[name] for name in ("main", "rival", "far")}
    write_set(folder / "export/ct.dcm", "many", rois, ApprovalStatus="APPROVED")
    # The name makes it a rival of the far lesion, though it is in another frame of reference.
    other_frame = rtstruct.structure_set("many", {"GTV far": placed["unplaced"]})
    other_frame.StructureSetROISequence[0].ReferencedFrameOfReferenceUID = "1.2.3"
    save(folder / "export/mr.dcm", other_frame)
    db = CohortDB(folder / "cohort.duckdb")
    db.ingest(folder / "export")
    db.define("all")
    return db.report(output=folder / "report.html", identified=True)


@pytest.fixture(scope="module")
def data(report):
    return pages.embedded(pages.own_part(report))


def card_of(data, patient_id):
    return next(card for card in data["cards"]["all"] if card["id"] == patient_id)


def drawing_of(data, patient_id):
    return data["drawings"][card_of(data, patient_id)["contour"]]


@given(seed=st.integers(0, 1000), n_points=st.integers(3, 200), tolerance_mm=st.floats(0.01, 3))
def test_simplifying_keeps_the_tolerance_the_extremes_and_the_given_points(seed, n_points, tolerance_mm):
    random = np.random.default_rng(seed)
    contours = [circle(10, z, n_points) + random.normal(0, [0.3, 0.3, 0], (n_points, 3)) for z in (0, 2)]
    outline = geometry.Outline.of(contours)
    given_point = random.choice(outline.points_mm)
    kept = simplified(outline, tolerance_mm, given_point[None])
    assert given_point.tolist() in kept.points_mm.tolist()
    assert np.array_equal(kept.bounds_mm, outline.bounds_mm)
    for true, drawn in zip(contours, kept.contours(), strict=True):
        line = shapely.LineString(np.vstack([drawn, drawn[0]]))
        assert shapely.distance(shapely.points(true), line).max() <= tolerance_mm


def test_a_contour_that_is_not_flat_keeps_its_points():
    contour = circle(10, 0, 200)
    contour[77, 2] = 1
    assert simplified(geometry.Outline.of([contour]), 0.5, np.empty((0, 3))).counts == [200]


def test_a_stray_point_is_drawn_and_marked(data):
    drawing = drawing_of(data, "stray")
    assert largest_error_mm(drawing, SHAPES["stray"]) < STATED_TOLERANCE * 75
    assert sum(drawing["counts"]) < 11 * 30
    assert drawing["marks"] == [{"centre": [-37.5, 0, 0], "radius": 0, "halfHeight": 0}]
    assert [-37.5, 0, 0] in drawing["chord"]


def test_gaps_copies_and_specks_are_in_the_data(data):
    drawing = drawing_of(data, "faults")
    assert largest_error_mm(drawing, SHAPES["faults"]) < STATED_TOLERANCE * 65
    assert drawing["heights"] == [-6, -4, -2, 0, 2, 4, 6]
    assert drawing["sliceOfContour"] == [0, 1, 2, 5, 6, 1, 2, 6]
    assert drawing["copies"] in ([2], [6])
    (mark,) = drawing["marks"]
    assert mark["centre"] == pytest.approx([55 - (55.15 - 10) / 2, 0, 6], abs=0.01)
    assert "marks" not in drawing_of(data, "many")


def test_no_patient_coordinate_is_in_the_drawings(data):
    for drawing in data["drawings"].values():
        assert np.abs(np.vstack(decoded(drawing))).max() < 100
        placements = list(drawing.get("neighbours", {}).values())
        text = json.dumps([drawing | {"points": None, "neighbours": placements}])
        assert max(map(float, re.findall(r"[\d.]+", text))) < 200


def test_the_page_decodes_the_same_points_and_places_the_other_outlines(visit, report, data):
    page = visit(report)
    for contour_hash, drawing in data["drawings"].items():
        contours = page.evaluate("hash => contoursOf(data.drawings[hash])", contour_hash)
        assert list(map(len, contours)) == drawing["counts"]
        assert np.array_equal(np.vstack(contours), np.vstack(decoded(drawing)))

    card = card_of(data, "many")
    neighbours = page.evaluate("card => sceneOf(card).neighbours.map((other) => other.contours)", card)
    shift_mm = centred(SHAPES["main"])[0][0] - SHAPES["main"][0][0]
    assert len(card["others"]) == 3
    for name, contours in zip(("rival", "far"), neighbours, strict=True):
        distances_mm = cdist(np.vstack(contours), np.vstack(SHAPES[name]) + shift_mm)
        assert distances_mm.min(axis=1).max() < 0.1

    element = page.locator(f".card[data-label='{card['label']}']")
    element.scroll_into_view_if_needed()
    assert element.locator(".others").inner_text().count("position unknown") == 1
    assert element.locator("svg").count() == 6
    element.locator("[data-act=view]").click()
    # The rival's slices cross this one. Each of them is at its widest here.
    rival = page.locator(".slice .neighbour").first
    width_mm, height_mm = rival.evaluate("e => [e.getBBox().width, e.getBBox().height]")
    assert (width_mm, height_mm) == pytest.approx(np.ptp(np.vstack(SHAPES["rival"]), axis=0)[:2], abs=0.25)
    page.locator("#viewer").get_by_role("button", name="position unknown").click()
    assert page.locator("#viewer .neighbour").count() == 0


def test_the_large_view_shows_holes_gaps_and_specks(visit, report, data):
    page = visit(report)
    card = page.locator(f".card[data-label='{card_of(data, 'faults')['label']}']")
    card.scroll_into_view_if_needed()
    card.locator("[data-act=view]").click()
    assert card.locator("svg .mark").count() == 3
    slice_box = page.locator("#viewer .slice")

    def is_filled(x_mm):
        point = {"x": x_mm - (55.15 - 10) / 2, "y": 0}
        return slice_box.locator(".region").evaluate("(e, point) => e.isPointInFill(DOMPoint.fromPoint(point))", point)

    assert "No contour on this slice" in slice_box.text_content()
    assert page.locator("#viewer .strip .missing").count() == 2
    page.keyboard.press("ArrowDown")
    assert is_filled(0)  # the copy does not cancel its original
    slice_box.dispatch_event("wheel", {"deltaY": 100})
    assert page.locator("#viewer output").inner_text().startswith("Slice 2 of 7")
    assert is_filled(7)
    assert not is_filled(0)
    assert slice_box.locator(".mark").count() == 0
    page.locator("#viewer").get_by_role("slider").fill("6")
    assert slice_box.locator(".mark").count() == 1
    bar_mm = slice_box.locator(".scale").evaluate("e => e.getBBox().width")
    assert slice_box.text_content() == f"{round(bar_mm, 1):g} mm"
