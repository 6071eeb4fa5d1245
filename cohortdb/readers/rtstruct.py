"""An RT Structure Set (PS3.3 C.8.8.5 and C.8.8.6) as a frozen record that holds only the fields we keep."""

import io
import math
import re
import warnings
import zlib
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime

from pydicom import Dataset
from pydicom.filereader import read_dataset
from pydicom.multival import MultiValue
from pydicom.tag import Tag
from pydicom.uid import DeflatedExplicitVRLittleEndian

from cohortdb.errors import InputError
from cohortdb.geometry import Outline
from cohortdb.readers import contour_data
from cohortdb.readers.dicom import class_name
from cohortdb.readers.elements import Item, Walker, damaged, raw_value
from cohortdb.readers.limits import MAX_STRUCTURE_SET_BYTES, too_large

# Nothing outside this list reaches pydicom, let alone the database.
_DECODED = [
    Tag(keyword)
    for keyword in (
        "SpecificCharacterSet",
        "InstanceCreationDate",
        "InstanceCreationTime",
        "SOPInstanceUID",
        "StudyDate",
        "PatientID",
        "IssuerOfPatientID",
        "PatientSpeciesDescription",
        "PatientSpeciesCodeSequence",
        "StructureSetDate",
        "StructureSetTime",
        "StructureSetROISequence",
        "RTROIObservationsSequence",
        "ApprovalStatus",
    )
]
_ROIS, _ROI_CONTOURS, _OBSERVATIONS = 0x30060020, 0x30060039, 0x30060080
_CONTOURS, _ROI_NUMBER, _PIXEL_PLANES, _SLICE_SPACING = 0x30060040, 0x30060084, 0x3006004A, 0x00180088
_IMAGES, _IMAGE_CLASS = 0x30060016, 0x00081150
_WAY_TO_IMAGES = (0x30060010, 0x30060012, 0x30060014, _IMAGES)
_ENTERED = frozenset({_ROIS, _ROI_CONTOURS, _CONTOURS, _PIXEL_PLANES, *_WAY_TO_IMAGES})
_MODALITIES = {"CT Image": "CT", "MR ": "MR", "PET ": "PT", "Positron": "PT", "Ultrasound": "US", "Nuclear": "NM"}


@dataclass(frozen=True)
class Roi:
    """A region of interest and its closed contours."""

    number: int
    name: str
    interpreted_type: str | None
    frame_uid: str
    stated_volume_cm3: float | None
    stated_spacing_mm: float | None
    outline: Outline
    flags: frozenset[str]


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


def read_structure_set(data: bytes) -> tuple[Header, list[Roi]]:
    """Reads a file in any transfer syntax and character set, with or without its preamble."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pydicom warns of harmless deviations, quoting the patient's data
        body = _body(data)
        implicit, little_endian = not re.match(rb"[A-Z]{2}", body[4:6]), body[:2] != b"\x00\x08"
        values, spans = Walker(body, _ENTERED, implicit=implicit, little_endian=little_endian).walk()
        if _ROIS not in values or not (values.get(_ROI_CONTOURS) or _OBSERVATIONS in values):
            raise InputError("it ends before any contours, so it is empty or cut short. Export or copy it again")
        kept = b"".join(body[spans[tag]] for tag in _DECODED if tag in spans)
        dataset = read_dataset(io.BytesIO(kept), implicit, little_endian)
        return _header(dataset, _modality(body, values)), _rois(dataset, body, values.get(_ROI_CONTOURS, []))


def _body(data: bytes) -> bytes:
    """The data set after the preamble and file meta. Its own bytes tell its encoding: the meta is often wrong."""
    file = io.BytesIO(data)
    file.seek(next((start for start in (132, 4) if data[start - 4 : start] == b"DICM"), 0))
    meta = read_dataset(file, False, True, stop_when=lambda tag, *_: tag.group != 2)
    body = file.read()
    if meta.get("TransferSyntaxUID") != DeflatedExplicitVRLittleEndian:
        return body
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    body = inflater.decompress(body, MAX_STRUCTURE_SET_BYTES + 1)
    if len(body) > MAX_STRUCTURE_SET_BYTES:
        raise too_large("once inflated it", MAX_STRUCTURE_SET_BYTES)
    if not inflater.eof:
        raise damaged(len(data))
    return body


def _header(dataset: Dataset, modality: str | None) -> Header:
    codes = dataset.get("PatientSpeciesCodeSequence") or [Dataset()]
    study, uid = _moment(_text(dataset, "StudyDate")), _text(dataset, "SOPInstanceUID")
    approval = _text(dataset, "ApprovalStatus").upper()
    return Header(
        patient_id=_text(dataset, "PatientID"),
        issuer=_text(dataset, "IssuerOfPatientID") or None,
        species=_text(codes[0], "CodeMeaning") or _text(dataset, "PatientSpeciesDescription") or None,
        sop_instance_uid=uid if re.fullmatch(r"\d+(\.\w+)+", uid) else None,
        study_date=study.date() if study else None,
        edited_at=_moment(_text(dataset, "StructureSetDate"), _text(dataset, "StructureSetTime")),
        created_at=_moment(_text(dataset, "InstanceCreationDate"), _text(dataset, "InstanceCreationTime")),
        approval_status=approval if approval in ("APPROVED", "UNAPPROVED", "REJECTED") else None,
        modality=modality,
    )


def _rois(dataset: Dataset, body: bytes, contour_items: list[Item]) -> list[Roi]:
    declared = {int(roi.ROINumber): roi for roi in dataset.StructureSetROISequence}
    if len(declared) < len(dataset.StructureSetROISequence):
        raise InputError("two of its structures share an ROI Number, so their contours cannot be told apart")
    types = {
        _number(each, "ReferencedROINumber"): _text(each, "RTROIInterpretedType").upper()
        for each in dataset.get("RTROIObservationsSequence", [])
    }
    contours: dict[int, list[Item]] = defaultdict(list)
    spacings = {}
    for item in contour_items:
        if item.get(_CONTOURS):
            number = int(float(raw_value(body, item, _ROI_NUMBER)))
            contours[number] += item[_CONTOURS]
            for planes in item.get(_PIXEL_PLANES, []):
                spacings[number] = abs(float(raw_value(body, planes, _SLICE_SPACING) or 0))
    contour_data.check_count(body, [each for group in contours.values() for each in group])
    rois = []
    for number in sorted(declared.keys() | contours.keys()):
        roi = declared.get(number, Dataset())
        outline, flags = contour_data.read_outline(body, contours[number], number)
        rois.append(
            Roi(
                number=number,
                name=_text(roi, "ROIName"),
                interpreted_type=types.get(number) or None,
                frame_uid=_text(roi, "ReferencedFrameOfReferenceUID"),
                stated_volume_cm3=_positive(_number(roi, "ROIVolume")),
                stated_spacing_mm=_positive(spacings.get(number)),
                outline=outline,
                flags=frozenset(flags if number in declared else flags | {"undeclared_roi"}),
            )
        )
    return rois


def _modality(body: bytes, values: Item) -> str | None:
    """The kind of image that most references name, among those of the set or else those of its contours."""
    classes = Counter(
        raw_value(body, image, _IMAGE_CLASS)
        for way in (_WAY_TO_IMAGES, (_ROI_CONTOURS, _CONTOURS, _IMAGES))
        for image in _descend(values, way)
    )
    names = (class_name(uid) for uid, _ in classes.most_common())
    return next((modality for name in names for word, modality in _MODALITIES.items() if word in name), None)


def _descend(item: Item, way: tuple[int, ...]) -> list[Item]:
    items = [item]
    for tag in way:
        items = [child for each in items for child in each.get(tag, [])]
    return items


def _text(dataset: Dataset, keyword: str) -> str:
    value = dataset.get(keyword)
    parts = value if isinstance(value, MultiValue) else [value]  # a backslash splits a name into several values
    return "\\".join("" if part is None else str(part) for part in parts).replace("\0", "").strip()


def _number(dataset: Dataset, keyword: str) -> float | None:
    try:
        return float(_text(dataset, keyword))
    except ValueError:
        return None


def _positive(value: float | None) -> float | None:
    return value if value and 0 < value < math.inf else None


def _moment(day: str, time: str = "") -> datetime | None:
    """DICOM's DA and TM, also in the older spelling with dots and colons. An impossible date is unknown."""
    clock, _, fraction = time.replace(":", "").partition(".")
    for text in (f"{clock:0<6}.{fraction[:6]:0<6}", "000000.0"):
        with suppress(ValueError):
            return datetime.strptime(f"{re.sub('[.-]', '', day):x<8} {text}", "%Y%m%d %H%M%S.%f")
    return None
