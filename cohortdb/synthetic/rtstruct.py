"""Writing contours as a real RT Structure Set."""

import io
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydicom import Dataset, dcmwrite, uid
from pydicom.dataelem import RawDataElement
from pydicom.dataset import FileMetaDataset
from pydicom.tag import Tag

from cohortdb.geometry.outline import Floats

_CONTOUR_DATA = Tag("ContourData")


def item(**elements: object) -> Dataset:
    """Make a data set, or an item of a sequence, from DICOM keywords and their values."""
    dataset = Dataset()
    dataset.update(elements)  # type: ignore[arg-type]
    return dataset


def structure_set(
    patient_id: str, rois: Mapping[str, Sequence[Floats]], *, decimals: int = 3, **elements: object
) -> Dataset:
    """Make a structure set on CT. `rois` maps each name to a list of (n, 3) contours in mm.

    `elements` are DICOM keywords that add to the defaults or replace them.
    The UIDs follow from the patient ID and the elements, so the same call always gives the same file.
    """

    def new_uid(*parts: object) -> uid.UID:
        return uid.generate_uid(entropy_srcs=[patient_id, repr(parts)])

    frame_uid = new_uid("frame", elements.get("StudyDate"))
    images = [item(ReferencedSOPClassUID=uid.CTImageStorage, ReferencedSOPInstanceUID=new_uid("image"))]

    declarations = []
    roi_contours = []
    observations = []
    for number, name in enumerate(rois, start=1):
        contours = [_contour(points_mm, images, decimals) for points_mm in rois[name]]
        declarations.append(item(ROINumber=number, ReferencedFrameOfReferenceUID=frame_uid, ROIName=name))
        roi_contours.append(item(ReferencedROINumber=number, ContourSequence=contours))
        observations.append(item(ObservationNumber=number, ReferencedROINumber=number, RTROIInterpretedType=""))

    defaults = {
        "SpecificCharacterSet": "ISO_IR 192",
        "SOPClassUID": uid.RTStructureSetStorage,
        "SOPInstanceUID": new_uid(elements),
        "Modality": "RTSTRUCT",
        "Manufacturer": "cohortdb (synthetic)",
        "PatientName": "Synthetic",
        "PatientID": patient_id,
        "StudyInstanceUID": new_uid("study"),
        "SeriesInstanceUID": new_uid("series"),
        "StructureSetLabel": "Synthetic",
        "StructureSetROISequence": declarations,
        "ROIContourSequence": roi_contours,
        "RTROIObservationsSequence": observations,
    }
    return item(**(defaults | elements))


def encode(dataset: Dataset, syntax: uid.UID = uid.ImplicitVRLittleEndian) -> bytes:
    """Give the bytes of a DICOM file in this transfer syntax. This replaces the data set's file meta."""
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    file = io.BytesIO()
    dcmwrite(file, dataset, enforce_file_format=True)
    return file.getvalue()


def _contour(points_mm: Floats, images: list[Dataset], decimals: int) -> Dataset:
    contour = item(
        ContourImageSequence=images, ContourGeometricType="CLOSED_PLANAR", NumberOfContourPoints=len(points_mm)
    )
    # Give pydicom the finished text, because it is slow to make an object of each coordinate.
    text = decimal_strings(points_mm, decimals)
    contour[_CONTOUR_DATA] = RawDataElement(
        tag=_CONTOUR_DATA,
        VR="DS",
        length=len(text),
        value=text,
        value_tell=0,
        is_implicit_VR=True,
        is_little_endian=True,
    )
    contour.set_original_encoding(is_implicit_vr=True, is_little_endian=True, character_encoding=contour._character_set)
    return contour


def decimal_strings(points_mm: Floats, decimals: int) -> bytes:
    """Write the coordinates as one DICOM value: with backslashes between them, and padded to an even length."""
    coordinates = np.round(points_mm, decimals).ravel()
    words = pa.array(coordinates).cast(pa.string())
    one_list = pa.ListArray.from_arrays([0, len(words)], words)
    text: str = pc.binary_join(one_list, "\\")[0].as_py()
    if len(text) % 2 == 1:
        text += " "
    return text.encode()
