"""Writing masks with other libraries than the readers' own code.

Arrays are indexed by x, y and z. In every format the first voxel is at the origin and the axes run along DICOM's.
"""

import zlib
from pathlib import Path

import nibabel
import nrrd
import numpy as np
from pydicom import Dataset, FileMetaDataset, dcmwrite
from pydicom.pixels import pack_bits
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, SegmentationStorage, generate_uid

LABEL_MAP_STORAGE = "1.2.840.10008.5.1.4.1.1.66.7"
TISSUE = ("85756007", "SCT", "Tissue")
_MET_TYPES = {
    "u1": "UCHAR",
    "i2": "SHORT",
    "u2": "USHORT",
    "i4": "INT",
    "i8": "LONG_LONG",
    "f4": "FLOAT",
    "f8": "DOUBLE",
}


def box(size=(10, 10, 5), corner=(2, 3, 1), shape=(16, 15, 8), value=1, dtype=np.uint8):
    """Make an array with one box. With the default spacing, the default box has 1 cm³."""
    array = np.zeros(shape, dtype)
    array[tuple(slice(start, start + length) for start, length in zip(corner, size, strict=True))] = value
    return array


def _numeric(array):
    return array.astype(np.uint8) if array.dtype == bool else array


def write_nifti(path, array_xyz, spacing_mm=(1, 1, 2), **fields):
    """Write a .nii or .nii.gz. `fields` replace those of the header."""
    array = _numeric(array_xyz)
    affine = np.diag([-spacing_mm[0], -spacing_mm[1], spacing_mm[2], 1.0])
    header = nibabel.Nifti1Image(array, affine, dtype=array.dtype).header
    header.set_qform(affine, code=1)
    header.set_xyzt_units("mm")
    header["vox_offset"] = 352
    for name, value in fields.items():
        header[name] = value
    with nibabel.openers.Opener(str(path), "wb") as file:
        file.write(header.binaryblock + bytes(4) + array.tobytes(order="F"))
    return Path(path)


def write_nrrd(path, array_xyz, spacing_mm=(1, 1, 2), fields=None):
    """Write a .nrrd. `fields` replace those of the header, and None removes one."""
    header = {
        "space": "left-posterior-superior",
        "space directions": np.diag(spacing_mm).astype(float),
        "space origin": np.zeros(3),
        **(fields or {}),
    }
    nrrd.write(str(path), _numeric(array_xyz), {name: value for name, value in header.items() if value is not None})
    return Path(path)


def write_seg_nrrd(path, arrays_by_name, spacing_mm=(1, 1, 2), fields=None):
    """Write a .seg.nrrd with one layer for each segment."""
    header = {
        "kinds": ["list", "domain", "domain", "domain"],
        "space directions": np.vstack([np.full(3, np.nan), np.diag(spacing_mm)]),
    }
    for index, name in enumerate(arrays_by_name):
        header[f"Segment{index}_Name"] = name
        header[f"Segment{index}_Layer"] = str(index)
        header[f"Segment{index}_LabelValue"] = "1"
    layers = np.stack([array != 0 for array in arrays_by_name.values()])
    return write_nrrd(path, layers, spacing_mm, header | (fields or {}))


def write_mha(path, array_xyz, spacing_mm=(1, 1, 2), compress=True, **fields):
    """Write a .mha. `fields` replace those of the header, and None removes one."""
    array = _numeric(array_xyz)
    header = {
        "ObjectType": "Image",
        "NDims": array.ndim,
        "BinaryData": True,
        "BinaryDataByteOrderMSB": array.dtype.str.startswith(">"),
        "CompressedData": compress,
        "ElementSpacing": " ".join(map(str, spacing_mm)),
        "DimSize": " ".join(map(str, array.shape)),
        "ElementType": "MET_" + _MET_TYPES[array.dtype.str[1:]],
        **fields,
    }
    header.setdefault("ElementDataFile", "LOCAL")
    text = "".join(f"{name} = {value}\n" for name, value in header.items() if value is not None)
    data = array.tobytes(order="F")
    Path(path).write_bytes(text.encode() + (zlib.compress(data) if compress else data))
    return Path(path)


def item(**attributes):
    """Make a DICOM data set."""
    dataset = Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    return dataset


def code(value, scheme, meaning):
    """Make a code sequence."""
    return [item(CodeValue=value, CodingSchemeDesignator=scheme, CodeMeaning=meaning)]


def segmentation(arrays_by_label, patient_id="P1", spacing_mm=(1, 1, 2), kind="BINARY", codes=None, **attributes):
    """Make a DICOM SEG without its empty frames. `codes` gives a label's type as a value, a scheme and a meaning."""
    segments = []
    for number, label in enumerate(arrays_by_label, start=1):
        coded_type = code(*(codes or {}).get(label, TISSUE))
        segments.append(item(SegmentNumber=number, SegmentLabel=label, SegmentedPropertyTypeCodeSequence=coded_type))
    volumes = list(arrays_by_label.values())
    if kind == "LABELMAP":
        volumes = [sum(number * (volume != 0) for number, volume in enumerate(volumes, start=1))]

    frames = []
    groups = []
    for number, volume in enumerate(volumes, start=1):
        for z in np.flatnonzero(volume.any(axis=(0, 1))):
            frames.append(volume[:, :, z].T)
            group = item(PlanePositionSequence=[item(ImagePositionPatient=[0, 0, round(float(z * spacing_mm[2]), 6)])])
            if kind != "LABELMAP":
                group.SegmentIdentificationSequence = [item(ReferencedSegmentNumber=number)]
            groups.append(group)
    pixels = np.array(frames)

    measures = item(
        PixelSpacing=[spacing_mm[1], spacing_mm[0]], SliceThickness=spacing_mm[2], SpacingBetweenSlices=spacing_mm[2]
    )
    orientation = item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])
    n_bits = 1 if kind == "BINARY" else 8
    dataset = item(
        SpecificCharacterSet="ISO_IR 192",
        SOPClassUID=LABEL_MAP_STORAGE if kind == "LABELMAP" else SegmentationStorage,
        SOPInstanceUID=generate_uid(),
        Modality="SEG",
        PatientID=patient_id,
        FrameOfReferenceUID="1.2.3.4",
        ReferencedSeriesSequence=[item(ReferencedInstanceSequence=[item(ReferencedSOPClassUID=CTImageStorage)])],
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        NumberOfFrames=len(frames),
        Rows=pixels.shape[1],
        Columns=pixels.shape[2],
        BitsAllocated=n_bits,
        BitsStored=n_bits,
        HighBit=n_bits - 1,
        PixelRepresentation=0,
        SegmentationType=kind,
        SegmentSequence=segments,
        SharedFunctionalGroupsSequence=[item(PixelMeasuresSequence=[measures], PlaneOrientationSequence=[orientation])],
        PerFrameFunctionalGroupsSequence=groups,
        PixelData=pack_bits((pixels != 0).astype(np.uint8)) if n_bits == 1 else pixels.astype(np.uint8).tobytes(),
    )
    if kind == "FRACTIONAL":
        dataset.MaximumFractionalValue = 255
    dataset.update(item(**attributes))
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    return dataset


def save(path, dataset):
    """Write a data set in the transfer syntax that its file meta states."""
    dcmwrite(path, dataset, enforce_file_format=True)
    return Path(path)


def write_seg(path, arrays_by_label, patient_id, spacing_mm=(1, 1, 2), **options):
    """Write a DICOM SEG. The options are those of `segmentation`, such as StudyDate="20200131"."""
    return save(path, segmentation(arrays_by_label, patient_id, spacing_mm, **options))
