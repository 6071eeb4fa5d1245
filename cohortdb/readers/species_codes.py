"""The species in a DICOM file. Its code comes first, since the words beside the code can be in any language."""

from pydicom import Dataset

from cohortdb.readers import attributes

_OLD_SNOMED_SCHEMES = ("SRT", "SNM3", "99SDM")
_RETIRED_CODES = {
    "30996001": "human",
    "69986009": "canine",
    "23826000": "feline",
}
"""Codes of SNOMED CT that earlier editions of the standard listed."""


def species_of(dataset: Dataset) -> str | None:
    """Give the standard's name for the species code. With no known code, give the file's own words."""
    for code in dataset.get("PatientSpeciesCodeSequence") or []:
        name = _standard_name(code) or attributes.text(code, "CodeMeaning")
        if name:
            return name
    return attributes.text(dataset, "PatientSpeciesDescription") or None


def _standard_name(code: Dataset) -> str | None:
    """Look a code up in the standard's list of species (PS3.16 CID 7454)."""
    from pydicom.sr.codedict import codes  # slow, and few files have a species code
    from pydicom.sr.coding import snomed_mapping  # type: ignore[attr-defined]

    scheme = attributes.text(code, "CodingSchemeDesignator").upper()
    value = attributes.text(code, "CodeValue").upper()
    if scheme in _OLD_SNOMED_SCHEMES:
        scheme = "SCT"
        value = snomed_mapping["SRT"].get(value, value)
    for species in codes.CID7454.concepts.values():
        if species.scheme_designator == scheme and species.value == value:
            return str(species.meaning)
    if scheme == "SCT":
        return _RETIRED_CODES.get(value)
    return None
