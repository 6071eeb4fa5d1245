"""Sound files that are written in unusual ways. Most are invented after public bug reports."""

from dataclasses import replace

import numpy as np
import pytest

from cohortdb.errors import InputError
from cohortdb.geometry import Outline
from cohortdb.ingest.measuring import measure_file
from cohortdb.readers.pixel_centres import runs_through_pixel_centres
from cohortdb.readers.rtstruct import read_structure_set
from cohortdb.readers.species_codes import species_of
from cohortdb.species import species_name
from cohortdb.synthetic.rtstruct import item
from tests.builders import OWN_FLAGS, PLANES, ROOT, polygon, rows

FAULTS = ROOT / "tests/data/faults/dicom"
TUMOURS = {
    "scan_gap_one.dcm": ("GTV-1", 8.4, 1, None, {"scan_gap"}),
    "rtutils_pixel_centres.dcm": ("GTV", 0.81, 1, None, {"pixel_centres"}),
    "xor_overlap.dcm": ("GTV", 4.0, 2, None, {"several_pieces"}),
    "species_french.dcm": ("GTV", 4.0, 1, "canine", set()),
    "encapsulated_icon.dcm": ("GTV", 4.0, 1, None, set()),
    "node_french_name.dcm": ("GTV primaire", 4.0, 1, None, set()),
    "gtv_with_size_in_name.dcm": ("GTV T et N >1 cm", 4.0, 1, None, set()),
}
"""The name, volume in cm³, pieces, species and flags of each file's primary tumour."""


def test_odd_files_give_the_right_tumour(db):
    (failure,) = db.ingest(FAULTS / "deflate64.zip", *(FAULTS / name for name in TUMOURS), jobs=1).failures
    assert "deflate64.zip" in failure.path
    assert "Unpack it first" in failure.reason
    assert "damaged" not in failure.reason
    tumours = rows(
        db,
        f"SELECT parse_filename(source_path), roi_name, round(volume_cm3, 6), n_pieces, species, {OWN_FLAGS} "
        "FROM structure_metrics WHERE role = 'gtv' AND 'nodal_name' NOT IN flags",
    )
    found = {name: (*facts, set(flags) - {"same_gtv_in_other_patient"}) for name, *facts, flags in tumours}
    assert found == TUMOURS


def test_the_same_overlap_is_flagged_unless_the_file_says_xor():
    header, (roi,) = read_structure_set((FAULTS / "xor_overlap.dcm").read_bytes())
    (structure,) = measure_file(lambda: (header, [replace(roi, is_xor=False)]), []).structures
    assert "overlap" in structure.flags


@pytest.mark.parametrize("n_lost", [1, 16, 24, 30, 40])
def test_an_icon_that_is_cut_short_is_damage(n_lost):
    with pytest.raises(InputError, match="damaged"):
        read_structure_set((FAULTS / "encapsulated_icon.dcm").read_bytes()[:-n_lost])


@pytest.mark.parametrize(
    ("scheme", "value", "meaning", "name"),
    [
        ("SCT", "448771007", "Собака", "canine"),
        ("SRT", "L-88124", "Koira", "canine"),
        ("SRT", "L-80A00", "Kissa", "feline"),
        ("SCT", "447482001", "Mysz", "mouse"),
        ("SCT", "36571002", "Lapin", "oryctolagus cuniculus"),
        ("99LOCAL", "448771007", "Axolotl", "axolotl"),
        ("99LOCAL", "1", "Chien", "canine"),
    ],
)
def test_a_species_code_counts_in_any_language(scheme, value, meaning, name):
    code = item(CodingSchemeDesignator=scheme, CodeValue=value, CodeMeaning=meaning)
    assert species_name(species_of(item(PatientSpeciesCodeSequence=[code]))) == name


CENTRES = [(1, 0), (4, 0), (5, 1), (5, 6), (4, 7), (2, 7), (0, 5), (0, 1)]
MIDDLES = [(1, -0.5), (4, -0.5), (5.5, 1), (5.5, 6), (5, 6.5), (1, 6.5), (0.5, 6), (0.5, 0)]
EDGES = [(0, 0), (3, 0), (3, 1), (4, 1), (4, 6), (0, 6)]
OCTAGON = [(1, 0), (2, 0), (3, 1), (3, 2), (2, 3), (1, 3), (0, 2), (0, 1)]
FREEHAND = [*CENTRES[:-1], (0.3, 1)]


@pytest.mark.parametrize("corners", [CENTRES, MIDDLES, EDGES, OCTAGON, FREEHAND])
def test_pixel_centres_show_in_the_steps_of_a_file_that_names_no_writer(corners):
    corners_mm = (np.array(corners) * 0.9765625 - 103.7).round(2)
    outline = Outline.of([polygon(corners_mm, z) for z in PLANES])
    assert runs_through_pixel_centres(outline, b"") == (corners is CENTRES)
