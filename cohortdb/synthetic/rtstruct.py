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
    dataset = Dataset()
    dataset.update(elements)  # type: ignore[arg-type]
    return dataset


def structure_set(
    patient_id: str, rois: Mapping[str, Sequence[Floats]], *, decimals: int = 3, **elements: object
) -> Dataset:
    """ROIs by name, each a list of (n, 3) contours in mm. The UIDs follow from the patient and the elements."""

    def new_uid(*parts: object) -> uid.UID:
        return uid.generate_uid(entropy_srcs=[patient_id, repr(parts)])

    frame, numbers = new_uid("frame", elements.get("StudyDate")), list(enumerate(rois, 1))
    image = [item(ReferencedSOPClassUID=uid.CTImageStorage, ReferencedSOPInstanceUID=new_uid("image"))]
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
        "StructureSetROISequence": [
            item(ROINumber=n, ReferencedFrameOfReferenceUID=frame, ROIName=name) for n, name in numbers
        ],
        "ROIContourSequence": [
            item(ReferencedROINumber=n, ContourSequence=[_contour(points, image, decimals) for points in rois[name]])
            for n, name in numbers
        ],
        "RTROIObservationsSequence": [
            item(ObservationNumber=n, ReferencedROINumber=n, RTROIInterpretedType="") for n, _ in numbers
        ],
    }
    return item(**defaults | elements)


def encode(dataset: Dataset, syntax: uid.UID = uid.ImplicitVRLittleEndian) -> bytes:
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    file = io.BytesIO()
    dcmwrite(file, dataset, enforce_file_format=True)
    return file.getvalue()


def _contour(points: Floats, image: list[Dataset], decimals: int) -> Dataset:
    contour = item(ContourImageSequence=image, ContourGeometricType="CLOSED_PLANAR", NumberOfContourPoints=len(points))
    words = pa.array(np.round(points, decimals).ravel()).cast(pa.string())
    text = pc.binary_join(pa.ListArray.from_arrays([0, len(words)], words), "\\")[0].as_py().encode()
    text += b" " * (len(text) % 2)
    # As raw text, since pydicom would make an object of each coordinate.
    contour[_CONTOUR_DATA] = RawDataElement(_CONTOUR_DATA, "DS", len(text), text, 0, True, True)
    contour.set_original_encoding(True, True, contour._character_set)
    return contour
