"""Generated inputs of realistic size. Everything here is synthetic, and is kept between runs."""

import shutil
import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from loky import get_reusable_executor
from pydicom import uid

from cohortdb.synthetic import phantoms, rtstruct, seer

DEFAULT_FOLDER = Path(tempfile.gettempdir(), "cohortdb-benchmarks")
SPACING_MM = 3


class Organ(NamedTuple):
    """The size and place of an organ, and the number of points in each of its contours."""

    diameters_mm: list[float]
    centre_mm: list[float]
    roughness: float
    n_points: int
    has_vessel: bool = False


# Like a file of the NSCLC-Radiomics collection: 1.7 MB, five structures, some 400 contours.
ORGANS = {
    "Lung-Left": Organ([105, 150, 255], [75, 0, 0], roughness=0.12, n_points=450, has_vessel=True),
    "Lung-Right": Organ([115, 160, 250], [-75, 0, 0], roughness=0.12, n_points=450, has_vessel=True),
    "Spinal-Cord": Organ([14, 14, 300], [0, 75, 0], roughness=0.03, n_points=40),
    "Heart": Organ([120, 105, 105], [20, -25, -60], roughness=0.05, n_points=220),
}

# The elements that fill a scanner's usual header.
CT_TEXTS = [
    "Manufacturer",
    "InstitutionName",
    "StationName",
    "StudyDescription",
    "SeriesDescription",
    "ManufacturerModelName",
    "ProtocolName",
    "ConvolutionKernel",
    "FilterType",
    "SoftwareVersions",
    "AccessionNumber",
    "StudyID",
    "PatientName",
    "PatientID",
]
CT_NUMBERS = [
    "SliceThickness",
    "KVP",
    "DataCollectionDiameter",
    "ReconstructionDiameter",
    "DistanceSourceToDetector",
    "TableHeight",
    "DistanceSourceToPatient",
    "GantryDetectorTilt",
    "ExposureTime",
    "XRayTubeCurrent",
    "Exposure",
    "SeriesNumber",
    "InstanceNumber",
    "AcquisitionNumber",
    "SliceLocation",
    "WindowCenter",
    "WindowWidth",
    "RescaleIntercept",
    "RescaleSlope",
]
CT_UIDS = ["SOPInstanceUID", "StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID"]


def kept(build):
    """Make a function build its input only if it does not exist yet. Its first argument is the input's path."""

    def build_once(path, *arguments, **options):
        if not path.exists():
            draft = path.with_name(path.name + ".part")
            shutil.rmtree(draft, ignore_errors=True)
            build(draft, *arguments, **options)
            draft.rename(path)
        return path

    return build_once


def organ_contours(random, organ):
    """Make the contours of an organ. A vessel is a hole along its middle."""
    contours = phantoms.lump(
        random,
        organ.diameters_mm,
        organ.centre_mm,
        SPACING_MM,
        roughness=organ.roughness,
        n_points=organ.n_points,
        is_tilted=False,
    )
    if organ.has_vessel:
        contours += phantoms.lump(random, [8, 8, 90], organ.centre_mm, SPACING_MM, n_points=24, is_tilted=False)
    return contours


def patient(number, with_organs):
    """Give the bytes of one lung patient's structure set."""
    random = np.random.default_rng(number)
    diameter_mm = max(70 * random.weibull(2.2), 12)
    gtv = phantoms.tumour(random, diameter_mm, m=2.4, centre_mm=[70.3, 10.7, 21], spacing_mm=SPACING_MM, n_points=160)
    rois = {"GTV-1": gtv}
    if with_organs:
        for name, organ in ORGANS.items():
            rois[name] = organ_contours(random, organ)
    dataset = rtstruct.structure_set(f"SYN-{number:05}", rois, decimals=3, StudyDate="20200101")
    for roi in dataset.ROIContourSequence:
        roi.ROIDisplayColor = [255, 0, 0]
    return rtstruct.encode(dataset)


def ct_slice():
    """Give the bytes of a CT slice. It has only 64 × 64 pixels, because neither we nor the peer read them."""
    image = rtstruct.item(
        SOPClassUID=uid.CTImageStorage,
        Modality="CT",
        StudyDate="20200101",
        ImagePositionPatient=[0, 0, 0],
        ImageOrientationPatient=[1, 0, 0, 0, 1, 0],
        PixelSpacing=[1, 1],
        Rows=64,
        Columns=64,
        BitsAllocated=16,
        PixelData=bytes(64 * 64 * 2),
    )
    image.update(dict.fromkeys(CT_TEXTS, "synthetic"))
    image.update(dict.fromkeys(CT_NUMBERS, 1))
    image.update({keyword: uid.generate_uid() for keyword in CT_UIDS})
    return rtstruct.encode(image)


@kept
def structure_sets(folder, n_sets, with_organs=True):
    """Write the structure sets of lung patients into one folder."""
    folder.mkdir(parents=True)
    make_file = partial(patient, with_organs=with_organs)
    files = get_reusable_executor().map(make_file, range(n_sets), chunksize=10)
    for number, data in enumerate(files):
        (folder / f"RS{number:05}.dcm").write_bytes(data)


@kept
def sets_among_slices(folder, n_sets, n_slices):
    """Write a folder for each patient, with one structure set and an equal share of the CT slices."""
    slice_bytes = ct_slice()
    for number in range(n_sets):
        patient_folder = folder / f"SYN-{number:05}"
        patient_folder.mkdir(parents=True)
        (patient_folder / "RS.dcm").write_bytes(patient(number, with_organs=False))
        for index in range(n_slices // n_sets):
            (patient_folder / f"CT{index:04}.dcm").write_bytes(slice_bytes)


listing = kept(seer.write_listing)
