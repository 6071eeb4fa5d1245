"""Reading an RT Structure Set (PS3.3 C.8.8.5 and C.8.8.6) into frozen records with only the fields that we keep."""

import io
import math
import re
import warnings
import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Self

from pydicom import Dataset
from pydicom.filereader import read_dataset
from pydicom.tag import BaseTag
from pydicom.uid import DeflatedExplicitVRLittleEndian

from cohortdb.errors import InputError
from cohortdb.flags import Flag
from cohortdb.geometry import Outline
from cohortdb.geometry.voxels import Voxels
from cohortdb.readers import attributes, contour_data, dicom, tags
from cohortdb.readers.elements import Item, TopLevel, Walker, damaged, raw_value
from cohortdb.readers.limits import MAX_STRUCTURE_SET_BYTES, too_large
from cohortdb.readers.pixel_centres import runs_through_pixel_centres
from cohortdb.readers.species_codes import species_of

HEADER_TAGS = (
    tags.SPECIFIC_CHARACTER_SET,
    tags.INSTANCE_CREATION_DATE,
    tags.INSTANCE_CREATION_TIME,
    tags.SOP_INSTANCE_UID,
    tags.STUDY_DATE,
    tags.PATIENT_NAME,
    tags.PATIENT_ID,
    tags.ISSUER_OF_PATIENT_ID,
    tags.PATIENT_BIRTH_DATE,
    tags.PATIENT_SPECIES_DESCRIPTION,
    tags.PATIENT_SPECIES_CODE_SEQUENCE,
    tags.RESPONSIBLE_PERSON,
)
"""The attributes of a `Header` that a segmentation has too."""
# Nothing outside this list reaches pydicom. The names and the birth date are read only to blank them in the label.
_DECODED_TAGS = (
    *HEADER_TAGS,
    tags.STRUCTURE_SET_LABEL,
    tags.STRUCTURE_SET_DATE,
    tags.STRUCTURE_SET_TIME,
    tags.STRUCTURE_SET_ROI_SEQUENCE,
    tags.RT_ROI_OBSERVATIONS_SEQUENCE,
    tags.APPROVAL_STATUS,
)
_PATH_TO_IMAGES_OF_SET = (
    tags.REFERENCED_FRAME_OF_REFERENCE_SEQUENCE,
    tags.RT_REFERENCED_STUDY_SEQUENCE,
    tags.RT_REFERENCED_SERIES_SEQUENCE,
    tags.CONTOUR_IMAGE_SEQUENCE,
)
_PATH_TO_IMAGES_OF_CONTOURS = (
    tags.ROI_CONTOUR_SEQUENCE,
    tags.CONTOUR_SEQUENCE,
    tags.CONTOUR_IMAGE_SEQUENCE,
)
_ENTERED_SEQUENCES = frozenset(
    {
        tags.STRUCTURE_SET_ROI_SEQUENCE,
        tags.SOURCE_PIXEL_PLANES_CHARACTERISTICS_SEQUENCE,
        *_PATH_TO_IMAGES_OF_SET,
        *_PATH_TO_IMAGES_OF_CONTOURS,
    }
)
_MODALITY_BY_WORDS_IN_CLASS_NAME = {
    "CT Image": "CT",
    "MR ": "MR",
    "PET ": "PT",
    "Positron": "PT",
    "Ultrasound": "US",
    "Nuclear": "NM",
}
_APPROVAL_STATUSES = ("APPROVED", "UNAPPROVED", "REJECTED")
_UID = re.compile(r"\d+(\.\w+)+")
_VR_AFTER_FIRST_TAG = re.compile(rb".{4}[A-Z]{2}", re.DOTALL)
_BIG_ENDIAN_GROUP_0008 = b"\x00\x08"


@dataclass(frozen=True)
class Roi:
    """A region of interest, with its closed contours or its voxels."""

    number: int
    name: str
    interpreted_type: str | None
    frame_uid: str
    stated_volume_cm3: float | None
    stated_spacing_mm: float | None
    outline: Outline | Voxels
    flags: frozenset[Flag]
    is_xor: bool = False
    """The file says that an overlap of its contours is meant as a hole."""


@dataclass(frozen=True)
class Header:
    """Whose structure set it is, and when and on what it was drawn."""

    patient_id: str
    issuer: str | None
    species: str | None
    sop_instance_uid: str | None
    study_date: date | None
    edited_at: datetime | None
    created_at: datetime | None
    approval_status: str | None
    modality: str | None
    label: str | None = None
    day: int | None = None
    """The day of the scan, counted from any start, where its date is not known."""


@dataclass(frozen=True)
class Encoding:
    """How the elements of a data set are written."""

    implicit: bool
    little_endian: bool

    @classmethod
    def of(cls, body: bytes) -> Self:
        """Tell the encoding from the first element. The file meta states it too, but is often wrong."""
        return cls(
            implicit=not _VR_AFTER_FIRST_TAG.match(body),
            little_endian=not body.startswith(_BIG_ENDIAN_GROUP_0008),
        )

    def walk(self, body: bytes, sequences: frozenset[int]) -> TopLevel:
        """Find all the elements, and enter these sequences."""
        return Walker(body, sequences, implicit=self.implicit, little_endian=self.little_endian).walk()

    def decode(self, body: bytes, top_level: TopLevel, wanted_tags: Sequence[int]) -> Dataset:
        """Have pydicom decode these elements, and no others."""
        elements = [body[top_level.spans[tag]] for tag in sorted(wanted_tags) if tag in top_level.spans]
        return read_dataset(io.BytesIO(b"".join(elements)), self.implicit, self.little_endian)


@dataclass
class _Drawing:
    """What the ROI Contour Sequence holds for one ROI."""

    contours: list[Item] = field(default_factory=list)
    spacing_mm: float | None = None


def read_structure_set(data: bytes) -> tuple[Header, list[Roi]]:
    """Read a file in any transfer syntax and character set, with or without its preamble."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pydicom warns of harmless deviations, quoting the patient's data
        body = _body(data)
        encoding = Encoding.of(body)
        top_level = encoding.walk(body, _ENTERED_SEQUENCES)
        _check_reaches_contours(top_level.values)

        dataset = encoding.decode(body, top_level, _DECODED_TAGS)
        modality = modality_of(body, top_level.values, (_PATH_TO_IMAGES_OF_SET, _PATH_TO_IMAGES_OF_CONTOURS))
        header = header_of(dataset, modality)
        return header, _rois(dataset, body, top_level.values)


def split_file_meta(data: bytes) -> tuple[str, bytes]:
    """Give the transfer syntax, which is empty if none is stated, and what follows the preamble and the file meta."""
    file = io.BytesIO(data)
    if data.startswith(dicom.PREFIX, dicom.PREAMBLE_BYTES):
        file.seek(dicom.PREAMBLE_BYTES + len(dicom.PREFIX))
    elif data.startswith(dicom.PREFIX):
        file.seek(len(dicom.PREFIX))
    meta = read_dataset(file, is_implicit_VR=False, is_little_endian=True, stop_when=_is_after_file_meta)
    return attributes.text(meta, "TransferSyntaxUID"), file.read()


def _body(data: bytes) -> bytes:
    """Give the data set, inflated if need be."""
    transfer_syntax, body = split_file_meta(data)
    if transfer_syntax != DeflatedExplicitVRLittleEndian:
        return body

    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    body = inflater.decompress(body, MAX_STRUCTURE_SET_BYTES + 1)
    if len(body) > MAX_STRUCTURE_SET_BYTES:
        raise too_large("its unpacked content", MAX_STRUCTURE_SET_BYTES)
    if not inflater.eof:
        raise damaged(len(data))
    return body


def _is_after_file_meta(tag: BaseTag, _vr: str | None, _length: int) -> bool:
    return tag.group != tags.FILE_META_GROUP


def _check_reaches_contours(top_level: Item) -> None:
    """Refuse a file that ends between two elements, before its contours. The walker cannot see that."""
    has_rois = tags.STRUCTURE_SET_ROI_SEQUENCE in top_level
    has_contours = bool(top_level.get(tags.ROI_CONTOUR_SEQUENCE))
    goes_past_contours = tags.RT_ROI_OBSERVATIONS_SEQUENCE in top_level
    if not has_rois or not (has_contours or goes_past_contours):
        raise InputError("it ends before any contours, so it is empty or incomplete. Export or copy it again")


def header_of(dataset: Dataset, modality: str | None) -> Header:
    """Read the header from the decoded attributes."""
    study_start = attributes.date_and_time(dataset, "StudyDate")
    uid = attributes.text(dataset, "SOPInstanceUID")
    approval = attributes.text(dataset, "ApprovalStatus").upper()
    return Header(
        patient_id=attributes.text(dataset, "PatientID"),
        issuer=attributes.text(dataset, "IssuerOfPatientID") or None,
        species=species_of(dataset),
        sop_instance_uid=uid if _UID.fullmatch(uid) else None,
        study_date=study_start.date() if study_start else None,
        edited_at=attributes.date_and_time(dataset, "StructureSetDate", "StructureSetTime"),
        created_at=attributes.date_and_time(dataset, "InstanceCreationDate", "InstanceCreationTime"),
        approval_status=approval if approval in _APPROVAL_STATUSES else None,
        modality=modality,
        label=without_names(attributes.text(dataset, "StructureSetLabel"), dataset),
    )


def without_names(label: str, dataset: Dataset) -> str | None:
    """Blank the patient's name, their owner's name and their birth date in a label that someone typed."""
    for keyword in ("PatientName", "ResponsiblePerson", "PatientBirthDate"):
        for word in re.findall(r"[^\W\d_]{3,}|\d{8}", attributes.text(dataset, keyword)):
            label = re.sub(re.escape(word), "…", label, flags=re.IGNORECASE)
    return label or None


def _rois(dataset: Dataset, body: bytes, top_level: Item) -> list[Roi]:
    """Join the three sequences that describe the ROIs, by ROI Number."""
    declarations = {int(roi.ROINumber): roi for roi in dataset.StructureSetROISequence}
    if len(declarations) < len(dataset.StructureSetROISequence):
        raise InputError("two of its structures share an ROI Number, so their contours cannot be distinguished")
    interpreted_types = _interpreted_types(dataset)
    drawings = _drawings(body, top_level)
    contour_data.check_count(body, n_contours=sum(len(drawing.contours) for drawing in drawings.values()))
    writer = raw_value(body, top_level, tags.MANUFACTURER) + raw_value(body, top_level, tags.MANUFACTURER_MODEL_NAME)

    rois = []
    for number in sorted(declarations.keys() | drawings.keys()):
        drawing = drawings.get(number, _Drawing())
        flagged = contour_data.read_outline(body, drawing.contours, number)
        flags = flagged.flags
        if runs_through_pixel_centres(flagged.outline, writer):
            flags |= {Flag.PIXEL_CENTRES}
        declaration = declarations.get(number)
        if declaration is None:
            declaration = Dataset()
            flags |= {Flag.UNDECLARED_ROI}
        roi = Roi(
            number=number,
            name=attributes.text(declaration, "ROIName"),
            interpreted_type=interpreted_types.get(number) or None,
            frame_uid=attributes.text(declaration, "ReferencedFrameOfReferenceUID"),
            stated_volume_cm3=_if_positive(attributes.number(declaration, "ROIVolume")),
            stated_spacing_mm=_if_positive(drawing.spacing_mm),
            outline=flagged.outline,
            flags=flags,
            is_xor=flagged.is_xor,
        )
        rois.append(roi)
    return rois


def _interpreted_types(dataset: Dataset) -> dict[float | None, str]:
    """Give each ROI's type, such as GTV or ORGAN, by ROI Number."""
    types = {}
    for observation in dataset.get("RTROIObservationsSequence", []):
        number = attributes.number(observation, "ReferencedROINumber")
        types[number] = attributes.text(observation, "RTROIInterpretedType").upper()
    return types


def _drawings(body: bytes, top_level: Item) -> dict[int, _Drawing]:
    """Collect the contours by ROI Number. Several items may refer to one ROI."""
    drawings: dict[int, _Drawing] = defaultdict(_Drawing)
    for item in top_level.get(tags.ROI_CONTOUR_SEQUENCE, []):
        contours = item.get(tags.CONTOUR_SEQUENCE)
        if not contours:
            continue
        number = int(float(raw_value(body, item, tags.REFERENCED_ROI_NUMBER)))
        drawing = drawings[number]
        drawing.contours += contours
        for planes in item.get(tags.SOURCE_PIXEL_PLANES_CHARACTERISTICS_SEQUENCE, []):
            spacing_text = raw_value(body, planes, tags.SPACING_BETWEEN_SLICES)
            drawing.spacing_mm = abs(float(spacing_text)) if spacing_text else None
    return drawings


def _if_positive(value: float | None) -> float | None:
    if value is not None and 0 < value < math.inf:
        return value
    return None


def modality_of(body: bytes, top_level: Item, paths_to_images: Sequence[tuple[int, ...]]) -> str | None:
    """Give the modality of the class of image that is referred to most often, in these nested sequences."""
    images = []
    for path in paths_to_images:
        images += _items_at(top_level, path)
    classes = Counter(raw_value(body, image, tags.REFERENCED_SOP_CLASS_UID) for image in images)
    for uid, _ in classes.most_common():
        name = dicom.class_name(uid)
        for words, modality in _MODALITY_BY_WORDS_IN_CLASS_NAME.items():
            if words in name:
                return modality
    return None


def _items_at(top_level: Item, path: tuple[int, ...]) -> list[Item]:
    """Follow a path of nested sequences, and give all the items of the last one."""
    items = [top_level]
    for tag in path:
        children = []
        for item in items:
            children += item.get(tag, [])
        items = children
    return items
