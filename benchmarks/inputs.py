"""Generated inputs of realistic size, which are kept between runs. All but `real_copies` are synthetic."""

import io
import shutil
import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from loky import get_reusable_executor
from pydicom import dcmread, uid

from cohortdb.synthetic import phantoms, rtstruct, seer

DEFAULT_FOLDER = Path(tempfile.gettempdir(), "cohortdb-benchmarks")
SPACING_MM = 3
DECIMALS = 2
CHEST_CENTRE_MM = np.array([0, -170, -400.5])
"""A scanner's origin is far from the chest, which makes the numbers in a file longer."""


class Organ(NamedTuple):
    """The size and place of an organ, and the number of points in each of its contours."""

    diameters_mm: list[float]
    centre_mm: list[float]
    roughness: float
    n_points: int
    has_vessel: bool = False


# Like a file of the NSCLC-Radiomics collection: 1.7 MB, six structures, some 470 contours and 78,000 points.
ORGANS = {
    "Lung-Left": Organ([105, 150, 255], [75, 0, 0], roughness=0.12, n_points=330, has_vessel=True),
    "Lung-Right": Organ([115, 160, 250], [-75, 0, 0], roughness=0.12, n_points=330, has_vessel=True),
    "Spinal-Cord": Organ([14, 14, 300], [0, 75, 0], roughness=0.03, n_points=60),
    "Esophagus": Organ([18, 14, 240], [0, 40, 0], roughness=0.05, n_points=72),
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
    in_scanner = {name: [points_mm + CHEST_CENTRE_MM for points_mm in contours] for name, contours in rois.items()}
    dataset = rtstruct.structure_set(f"SYN-{number:05}", in_scanner, decimals=DECIMALS, StudyDate="20200101")
    for roi in dataset.ROIContourSequence:
        roi.ROIDisplayColor = [255, 0, 0]
    refer_to_images(dataset, in_scanner)
    leave_lengths_undefined(dataset)
    return rtstruct.encode(dataset)


def refer_to_images(dataset, rois):
    """Make each contour refer to the CT slice at its height, and list all those slices in the header."""
    images = {}
    for roi, contours in zip(dataset.ROIContourSequence, rois.values(), strict=True):
        for contour, points_mm in zip(roi.ContourSequence, contours, strict=True):
            height = f"{points_mm[0, 2]:.1f}"
            if height not in images:
                image_uid = uid.generate_uid(entropy_srcs=[dataset.PatientID, height])
                images[height] = rtstruct.item(
                    ReferencedSOPClassUID=uid.CTImageStorage, ReferencedSOPInstanceUID=image_uid
                )
            contour.ContourImageSequence = [images[height]]
    series = rtstruct.item(SeriesInstanceUID=dataset.SeriesInstanceUID, ContourImageSequence=list(images.values()))
    study = rtstruct.item(ReferencedSOPInstanceUID=dataset.StudyInstanceUID, RTReferencedSeriesSequence=[series])
    frame_uid = dataset.StructureSetROISequence[0].ReferencedFrameOfReferenceUID
    frame = rtstruct.item(FrameOfReferenceUID=frame_uid, RTReferencedStudySequence=[study])
    dataset.ReferencedFrameOfReferenceSequence = [frame]


def leave_lengths_undefined(dataset):
    """End every sequence and item with a marker, as the collection does. A reader cannot skip those."""
    for element in dataset.elements():
        if element.VR == "SQ":
            element.is_undefined_length = True
            for item in element.value:
                item.is_undefined_length_sequence_item = True
                leave_lengths_undefined(item)


def real_copy(number, originals):
    """Give the bytes of a real structure set, with another patient ID, other UIDs and shifted coordinates."""
    dataset = dcmread(originals[number % len(originals)])
    dataset.PatientID = f"COPY-{number:05}"
    for keyword in ("SOPInstanceUID", "StudyInstanceUID", "SeriesInstanceUID"):
        setattr(dataset, keyword, uid.generate_uid(entropy_srcs=[dataset.PatientID, keyword]))
    shift_mm = np.array([0.01 * number, 0.02 * number, 0])
    for roi in dataset.ROIContourSequence:
        for contour in roi.ContourSequence:
            element = contour.get_item("ContourData")
            points_mm = np.array(element.value.split(b"\\"), dtype=float).reshape(-1, 3)
            text = rtstruct.decimal_strings(points_mm + shift_mm, DECIMALS)
            contour[element.tag] = element._replace(value=text, length=len(text))
    file = io.BytesIO()
    dataset.save_as(file)
    return file.getvalue()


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


def write_sets(folder, n_sets, make_file):
    """Fill a new folder with the files that a function makes from their numbers."""
    folder.mkdir(parents=True)
    files = get_reusable_executor().map(make_file, range(n_sets), chunksize=10)
    for number, data in enumerate(files):
        (folder / f"RS{number:05}.dcm").write_bytes(data)


@kept
def structure_sets(folder, n_sets, with_organs=True):
    """Write the structure sets of lung patients into one folder."""
    write_sets(folder, n_sets, partial(patient, with_organs=with_organs))


@kept
def real_copies(folder, n_sets, originals):
    """Write copies of real structure sets into one folder. No two have the same content or outlines."""
    write_sets(folder, n_sets, partial(real_copy, originals=originals))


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
