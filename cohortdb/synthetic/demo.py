"""The demo's folder of invented exports, with a study file that repeats the paper on them."""

import csv
import shutil
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from cohortdb import geometry
from cohortdb.display import Progress
from cohortdb.errors import CohortDBError
from cohortdb.geometry.outline import Floats
from cohortdb.spelling import quoted
from cohortdb.synthetic import masks, metastases, phantoms, rtstruct, seer

N_LUNG = 200
N_CANINE = 96
N_KIDNEY = 16
N_MEASURED = 60
N_BRAIN = 20
N_REGISTRY = 80_000

Rois = dict[str, list[Floats]]
"""The contours of each structure, by its name."""

_SEED = 0
_PROGRESS_TASK = "Inventing exports"
_FIRST_STUDY_DATE = date(2018, 1, 1)
_STUDY_DAYS = 2000
_HALF_COPIED_BYTES = 5000
_LUNG_SPACING_MM = 3
_CANINE_SPACING_MM = 1.5
_WIDEST_IN_MASK_MM = 95

# One uniform draw from 0 to 1 decides what is unusual about a lung patient.
_NODE_IN_GTV_BELOW = 0.03
_MISSING_SLICE_BELOW = 0.05
_SEPARATE_NODE_ABOVE = 0.8

_SLICES_NEEDED_TO_MISS_ONE = 7
_MISNAMED_SHARE = 0.1
"""This share of the dogs' tumours has a name that needs a name rule."""


def new_folder() -> Path:
    """Give the first of cohortdb-demo, cohortdb-demo-2 and so on that does not exist."""
    folder = Path("cohortdb-demo")
    number = 1
    while folder.exists():
        number += 1
        folder = Path(f"cohortdb-demo-{number}")
    return folder


def write_demo(folder: Path, progress: Progress) -> Path:
    """Write the exports and the study file into a new or empty folder. Return the path of the study file."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise CohortDBError(f"{folder} is not empty. Name a new folder: cohortdb demo {quoted(f'{folder}-2')}")
        return _write_files(folder, progress)
    except OSError as error:
        raise CohortDBError(f"Cannot write the demo into {folder}: {error.strerror}. Name another folder.") from error


def _write_files(folder: Path, progress: Progress) -> Path:
    random = np.random.default_rng(_SEED)
    exports = folder / "exports"
    _write_lung_exports(exports, random, progress)
    _write_canine_exports(exports, random, progress)
    _write_kidney_masks(exports, random)
    _write_measured_sizes(exports, random)
    _write_brain_exports(exports, random)
    seer.write_listing(exports / "seer_listing.csv", N_REGISTRY, _SEED)
    study_file = folder / "study.toml"
    shutil.copyfile(Path(__file__).with_name("study.toml"), study_file)
    return study_file


def _write_lung_exports(exports: Path, random: np.random.Generator, progress: Progress) -> None:
    """Write the lung patients' structure sets, their clinical table, and one broken file."""
    rows = [["Patient ID", "Age", "Sex", "Stage"]]
    for number in range(1, N_LUNG + 1):
        patient_id = f"SYN-LUNG-{number:03}"
        rois = _lung_rois(random)
        last_file = _write_structure_set(exports / "lung" / patient_id / "RS.dcm", rois, _study_date(random))
        age = random.integers(45, 88)
        sex = random.choice(["female", "male"])
        stage = random.choice(["I", "II", "III"])
        rows.append([patient_id, str(age), sex, stage])
        progress(_PROGRESS_TASK, number, N_LUNG + N_CANINE)
    _write_table(exports / "lung_clinical.csv", rows)

    half_copied = last_file.read_bytes()[:_HALF_COPIED_BYTES]
    last_file.with_name("RS.half-copied.dcm").write_bytes(half_copied)


def _write_canine_exports(exports: Path, random: np.random.Generator, progress: Progress) -> None:
    """Write the dogs' structure sets, and a table of the volumes that a planning system would report."""
    rows = [["Patient ID", "Structure", "Volume [cm3]"]]
    for number in range(1, N_CANINE + 1):
        patient_id = f"SYN-DOG-{number:03}"
        rois = _canine_rois(random)
        path = exports / "canine" / patient_id / "RS.dcm"
        _write_structure_set(path, rois, _study_date(random), PatientSpeciesDescription="Canis lupus familiaris")
        tumour_name = next(iter(rois))
        volume_cm3 = geometry.measure(rois[tumour_name], spacing_mm=_CANINE_SPACING_MM).volume_cm3
        assert volume_cm3 is not None  # the contours are flat, and the spacing is given
        # A planning system rounds off the ends, so its volume is a little lower.
        reported_cm3 = volume_cm3 * random.normal(loc=0.97, scale=0.015)
        rows.append([patient_id, tumour_name, f"{reported_cm3:.4f}"])
        progress(_PROGRESS_TASK, N_LUNG + number, N_LUNG + N_CANINE)
    _write_table(exports / "canine_volumes.csv", rows)


def _write_kidney_masks(exports: Path, random: np.random.Generator) -> None:
    for number in range(1, N_KIDNEY + 1):
        diameter_mm = min(_weibull_diameter_mm(random, scale_mm=45, shape=2.4, at_least_mm=14), _WIDEST_IN_MASK_MM)
        masks.write_kidney(exports / "kidney" / f"SYN-KIDNEY-{number:03}.nii.gz", random, diameter_mm)


def _write_measured_sizes(exports: Path, random: np.random.Generator) -> None:
    """Write a colleague's spreadsheet of tumours that were measured elsewhere."""
    rows = [["Patient ID", "Diameter (mm)", "Volume (cm3)", "Grade"]]
    for number in range(1, N_MEASURED + 1):
        diameter_mm = _weibull_diameter_mm(random, scale_mm=38, shape=2.2, at_least_mm=8)
        volume_cm3 = np.pi / 6 * (diameter_mm / 10) ** 2.5 * random.lognormal(sigma=0.25)
        grade = random.integers(1, 4)
        rows.append([f"SYN-TABLE-{number:03}", f"{diameter_mm:.1f}", f"{volume_cm3:.2f}", str(grade)])
    _write_table(exports / "measured_sizes.csv", rows)


def _write_brain_exports(exports: Path, random: np.random.Generator) -> None:
    for number in range(1, N_BRAIN + 1):
        patient_id = f"SYN-BRAIN-{number:03}"
        first_date = _study_date(random)
        for scan_number, scan in enumerate(metastases.follow_up(random), 1):
            path = exports / "brain" / patient_id / f"RS.{scan_number}.dcm"
            _write_structure_set(path, scan.rois, first_date + timedelta(days=scan.day))


def _write_table(path: Path, rows: list[list[str]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def _study_date(random: np.random.Generator) -> date:
    return _FIRST_STUDY_DATE + timedelta(days=int(random.integers(_STUDY_DAYS)))


def _write_structure_set(path: Path, rois: Rois, study_date: date, **elements: object) -> Path:
    """Write a structure set for the patient whom its folder is named after."""
    dataset = rtstruct.structure_set(
        path.parent.name, rois, decimals=2, StudyDate=f"{study_date:%Y%m%d}", ApprovalStatus="APPROVED", **elements
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(rtstruct.encode(dataset))
    return path


def _lung_rois(random: np.random.Generator) -> Rois:
    """Invent a lung tumour and a heart. Some patients also have a lymph node, or a fault for the review to find."""
    centre_mm = random.normal(loc=[70, 0, 0], scale=12)
    draw = random.random()
    diameter_mm = _weibull_diameter_mm(random, scale_mm=66, shape=2.15, at_least_mm=10)
    gtv = phantoms.tumour(random, diameter_mm, m=2.45, centre_mm=centre_mm, spacing_mm=_LUNG_SPACING_MM)

    node_diameter_mm = random.uniform(12, 25)
    node_centre_mm = centre_mm - [90, 0, 20]
    node = phantoms.tumour(random, node_diameter_mm, m=2.6, centre_mm=node_centre_mm, spacing_mm=_LUNG_SPACING_MM)
    heart = phantoms.lump(
        random,
        diameters_mm=[110, 90, 40],
        centre_mm=[-30, -20, -60],
        spacing_mm=_LUNG_SPACING_MM,
        n_points=24,
        is_tilted=False,
    )

    if draw < _NODE_IN_GTV_BELOW:
        gtv += node
    elif draw < _MISSING_SLICE_BELOW and len(gtv) >= _SLICES_NEEDED_TO_MISS_ONE:
        del gtv[len(gtv) // 2]

    rois = {"GTV-1": gtv, "Heart": heart}
    if draw > _SEPARATE_NODE_ABOVE:
        rois["GTV-2 node"] = node
    return rois


def _canine_rois(random: np.random.Generator) -> Rois:
    """Invent a dog's meningioma and an eye, in that order."""
    diameter_mm = _weibull_diameter_mm(random, scale_mm=23, shape=3.0, at_least_mm=6)
    centre_mm = random.normal(loc=0, scale=6, size=3)
    gtv = phantoms.tumour(random, diameter_mm, m=2.8, centre_mm=centre_mm, spacing_mm=_CANINE_SPACING_MM, n_points=36)
    eye = phantoms.lump(
        random,
        diameters_mm=[20, 20, 12],
        centre_mm=[25, -45, 0],
        spacing_mm=_CANINE_SPACING_MM,
        roughness=0,
        n_points=16,
        is_tilted=False,
    )
    tumour_name = "GTV"
    if random.random() < _MISNAMED_SHARE:
        tumour_name = "Meningeom"
    return {tumour_name: gtv, "Eye_L": eye}


def _weibull_diameter_mm(random: np.random.Generator, scale_mm: float, shape: float, at_least_mm: float) -> float:
    return max(scale_mm * random.weibull(shape), at_least_mm)
