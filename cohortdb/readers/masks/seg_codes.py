"""What the codes of a segment say that it is, in SNOMED CT or in its older form SRT."""

import re

from pydicom import Dataset

from cohortdb.readers import attributes
from cohortdb.roles import CodedType

_SNOMED_SCHEMES = ("SCT", "SRT", "SNM3", "99SDM")
_NEOPLASMS = {
    *("108369006", "M-8FFFF"),  # neoplasm
    *("86049000", "M-80003", "372087000"),  # neoplasm, primary
    *("4147007", "M-03000"),  # mass
    *("52988006", "M-01100"),  # lesion
    *("301766008", "F-A004A"),  # lesion of brain
    *("228791009", "R-429E0"),  # gross tumour volume
    *("1187425009", "1187396000", "2424003"),  # carcinoma, and sarcoma twice
}
_SECONDARY_NEOPLASMS = {
    *("14799000", "M-80006"),  # neoplasm, secondary
    *("128462008", "DF-00436"),  # metastasis
    *("94222008", "D1-F0106"),  # metastasis in bone
    *("94391008", "D2-F1106"),  # metastasis in lung
}
_ABNORMAL_STRUCTURES = {"49755003", "M-01000"}
_OUTSIDES = {
    *("39937001", "T-01000"),  # skin
    *("38266002", "T-D0010"),  # entire body
}
_MORPHOLOGY_OF_NEOPLASM = re.compile(r"M-[89]\d{3}(?P<behaviour>\d)")
"""These follow ICD-O."""
_METASTATIC_BEHAVIOUR = "6"
_LYMPH_NODE = re.compile(r"59441001$|T-C4")
_BACKGROUND = ("DCM", "125040")


def coded_type(segment: Dataset) -> CodedType | None:
    """Judge an item of the Segment Sequence by its type, its category and its anatomic region."""
    type_code = _first(segment, "SegmentedPropertyTypeCodeSequence")
    value = _snomed_value(type_code)
    morphology = _MORPHOLOGY_OF_NEOPLASM.fullmatch(value)
    if value in _SECONDARY_NEOPLASMS or (morphology and morphology["behaviour"] == _METASTATIC_BEHAVIOUR):
        return CodedType.SECONDARY
    if value in _NEOPLASMS or morphology:
        is_in_node = any(map(_is_lymph_node, segment.get("AnatomicRegionSequence") or []))
        return CodedType.SECONDARY if is_in_node else CodedType.NEOPLASM
    category = _snomed_value(_first(segment, "SegmentedPropertyCategoryCodeSequence"))
    if category in _ABNORMAL_STRUCTURES and _is_lymph_node(type_code):
        return CodedType.SECONDARY
    if value in _OUTSIDES:
        return CodedType.EXTERNAL
    return None


def is_background(segment: Dataset) -> bool:
    """Tell whether an item of a label map's Segment Sequence stands for no segment."""
    type_code = _first(segment, "SegmentedPropertyTypeCodeSequence")
    if (attributes.text(type_code, "CodingSchemeDesignator"), attributes.text(type_code, "CodeValue")) == _BACKGROUND:
        return True
    return segment.SegmentNumber == 0 and attributes.text(segment, "SegmentLabel").casefold() in ("", "background")


def _first(segment: Dataset, keyword: str) -> Dataset:
    codes: list[Dataset] = segment.get(keyword) or [Dataset()]
    return codes[0]


def _snomed_value(code: Dataset) -> str:
    if attributes.text(code, "CodingSchemeDesignator").upper() not in _SNOMED_SCHEMES:
        return ""
    return attributes.text(code, "CodeValue").upper()


def _is_lymph_node(code: Dataset) -> bool:
    """SNOMED CT has about 200 codes for lymph nodes. The meaning of each has the word."""
    return bool(_LYMPH_NODE.match(_snomed_value(code))) or "lymph" in attributes.text(code, "CodeMeaning").casefold()
