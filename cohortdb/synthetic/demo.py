"""The demo's folder of invented exports, with a study file that repeats the paper on them."""

import csv
import itertools
import shutil
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from cohortdb import geometry
from cohortdb.display import Progress
from cohortdb.errors import CohortDBError
from cohortdb.geometry.outline import Floats
from cohortdb.synthetic import phantoms, rtstruct, seer

N_LUNG, N_CANINE, N_REGISTRY = 200, 96, 150_000
Rois = dict[str, list[Floats]]


def new_folder() -> Path:
    names = (f"cohortdb-demo-{number}".removesuffix("-1") for number in itertools.count(1))
    return next(path for path in map(Path, names) if not path.exists())


def write_demo(folder: Path, progress: Progress, seed: int = 0) -> Path:
    """Returns the study file."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise CohortDBError(f"{folder} is not empty. Name a new folder: cohortdb demo {folder}-2")
        return _write_files(folder, progress, seed)
    except OSError as error:
        raise CohortDBError(f"Cannot write the demo into {folder}: {error.strerror}. Name another folder.") from error


def _write_files(folder: Path, progress: Progress, seed: int) -> Path:
    random, exports = np.random.default_rng(seed), folder / "exports"
    clinical = [["Patient ID", "Age", "Sex", "Stage"]]
    volumes = [["Patient ID", "Structure", "Volume [cm3]"]]
    for number in range(1, N_LUNG + 1):
        patient_id = f"SYN-LUNG-{number:03}"
        path = _write(exports / "lung", patient_id, _lung(random), random)
        clinical.append(
            [
                patient_id,
                str(random.integers(45, 88)),
                random.choice(["female", "male"]),
                random.choice(["I", "II", "III"]),
            ]
        )
        progress("Inventing exports", number, N_LUNG + N_CANINE)
    path.with_name("RS.half-copied.dcm").write_bytes(path.read_bytes()[:5000])
    for number in range(1, N_CANINE + 1):
        patient_id, rois = f"SYN-DOG-{number:03}", _dog(random)
        _write(exports / "canine", patient_id, rois, random, PatientSpeciesDescription="Canis lupus familiaris")
        name = next(iter(rois))
        # A planning system rounds off the ends, so it reads a little low.
        volume_cm3 = (geometry.measure(rois[name], spacing_mm=1.5).volume_cm3 or 0) * random.normal(0.97, 0.015)
        volumes.append([patient_id, name, f"{volume_cm3:.4f}"])
        progress("Inventing exports", N_LUNG + number, N_LUNG + N_CANINE)
    for name, rows in (("lung_clinical.csv", clinical), ("canine_volumes.csv", volumes)):
        with (exports / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(rows)
    seer.write_listing(exports / "seer_listing.csv", N_REGISTRY, seed)
    return Path(shutil.copyfile(Path(__file__).with_name("study.toml"), folder / "study.toml"))


def _write(folder: Path, patient_id: str, rois: Rois, random: np.random.Generator, **elements: object) -> Path:
    day = f"{date(2018, 1, 1) + timedelta(int(random.integers(2000))):%Y%m%d}"
    dataset = rtstruct.structure_set(patient_id, rois, decimals=2, StudyDate=day, ApprovalStatus="APPROVED", **elements)
    (folder / patient_id).mkdir(parents=True)
    (path := folder / patient_id / "RS.dcm").write_bytes(rtstruct.encode(dataset))
    return path


def _lung(random: np.random.Generator) -> Rois:
    centre, luck = random.normal([70, 0, 0], 12), random.random()
    gtv = phantoms.tumour(random, max(66 * random.weibull(2.15), 10), 2.45, centre, 3)
    node = phantoms.tumour(random, random.uniform(12, 25), 2.6, centre - [90, 0, 20], 3)
    rois = {
        "GTV-1": gtv + node if luck < 0.03 else gtv,
        "Heart": phantoms.lump(random, [110, 90, 40], [-30, -20, -60], 3, n_points=24, is_tilted=False),
    }
    if 0.03 <= luck < 0.05 and len(gtv) > 6:
        del gtv[len(gtv) // 2]  # a slice that was skipped
    return rois | ({"GTV-2 node": node} if luck > 0.8 else {})


def _dog(random: np.random.Generator) -> Rois:
    gtv = phantoms.tumour(random, max(23 * random.weibull(3.0), 6), 2.8, random.normal(0, 6, 3), 1.5, 36)
    eye = phantoms.lump(random, [20, 20, 12], [25, -45, 0], 1.5, roughness=0, n_points=16, is_tilted=False)
    return {"Meningeom" if random.random() < 0.1 else "GTV": gtv, "Eye_L": eye}
