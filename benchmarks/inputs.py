"""Generated inputs of realistic size. Everything here is synthetic, and is kept between runs."""

import shutil

import numpy as np
from loky import get_reusable_executor
from pydicom import uid

from cohortdb.synthetic import phantoms, rtstruct, seer

# Like a file of the NSCLC-Radiomics collection: 1.7 MB, five structures, some 400 contours.
ORGANS = {
    "Lung-Left": ([105, 150, 255], [75, 0, 0], 0.12, 450),
    "Lung-Right": ([115, 160, 250], [-75, 0, 0], 0.12, 450),
    "Spinal-Cord": ([14, 14, 300], [0, 75, 0], 0.03, 40),
    "Heart": ([120, 105, 105], [20, -25, -60], 0.05, 220),
}


def kept(build):
    """Builds an input once. The first argument is where it goes."""

    def once(path, *arguments):
        if not path.exists():
            draft = path.with_name(path.name + ".part")
            shutil.rmtree(draft, ignore_errors=True)
            build(draft, *arguments)
            draft.rename(path)
        return path

    return once


def patient(number, with_organs):
    random = np.random.default_rng(number)
    rois = {"GTV-1": phantoms.tumour(random, max(70 * random.weibull(2.2), 12), 2.4, [70.3, 10.7, 21], 3, 160)}
    for name, (diameters, centre, roughness, n_points) in ORGANS.items() if with_organs else ():
        rois[name] = phantoms.lump(
            random, diameters, centre, 3, roughness=roughness, n_points=n_points, is_tilted=False
        )
        if name.startswith("Lung"):  # vessels, as holes
            rois[name] += phantoms.lump(random, [8, 8, 90], centre, 3, n_points=24, is_tilted=False)
    dataset = rtstruct.structure_set(f"SYN-{number:05}", rois, decimals=3, StudyDate="20200101")
    for roi in dataset.ROIContourSequence:
        roi.ROIDisplayColor = [255, 0, 0]
    return rtstruct.encode(dataset)


@kept
def structure_sets(folder, n, with_organs=True):
    folder.mkdir(parents=True)
    for number, data in enumerate(get_reusable_executor().map(patient, range(n), [with_organs] * n, chunksize=10)):
        (folder / f"RS{number:05}.dcm").write_bytes(data)


@kept
def sets_among_slices(folder, n_sets, n_slices):
    """Slices have a scanner's usual header, but 64 × 64 pixels: neither side reads those."""
    text = dict.fromkeys(
        [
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
        ],
        "synthetic",
    )
    numbers = dict.fromkeys(
        [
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
        ],
        1,
    )
    uids = {
        name: uid.generate_uid()
        for name in ("SOPInstanceUID", "StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID")
    }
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
        PixelData=bytes(8192),
        **text,
        **numbers,
        **uids,
    )
    data = rtstruct.encode(image)
    for number in range(n_sets):
        (own := folder / f"SYN-{number:05}").mkdir(parents=True)
        (own / "RS.dcm").write_bytes(patient(number, with_organs=False))
        for index in range(n_slices // n_sets):
            (own / f"CT{index:04}.dcm").write_bytes(data)


listing = kept(seer.write_listing)
