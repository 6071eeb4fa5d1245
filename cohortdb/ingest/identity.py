"""Whose structure set a file is."""

import re
from pathlib import Path, PurePath

from cohortdb.errors import InputError

_PLACEHOLDER = re.compile(
    r"(anon|anonym|anonymous|anonymi[sz]ed|deidentified|unknown|none|null|na|no|removed|redacted|default|dummy|empty)?"
    r"(patient)?(id)?|0+|x+"
)
_GENERIC_FOLDER = re.compile(
    r"(rt)?(s|ss|struct|structs|structures?(sets?)?)?|rs|dicom|dcm|ct|mri?|data|exports?|contours?"
)


def _letters_and_digits(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())


def is_placeholder(patient_id: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(_letters_and_digits(patient_id)))


def checked_id(patient_id: str) -> str:
    """Refuses an ID that many patients could share."""
    if is_placeholder(patient_id):
        problem = f"its Patient ID is the placeholder '{patient_id}'" if patient_id else "it has no Patient ID"
        raise InputError(f"{problem}. Keep each patient in a folder of their own, and ingest with --id-from folder")
    return patient_id


def folder_id(path: str, root: Path) -> tuple[str, bool]:
    """The name of the patient's folder, and whether it lies below the path that was given.

    That is the first folder below it or, failing one, the nearest above. Names such as RTSTRUCT are passed over.
    """
    folders = [re.sub(r"(?i)\.zip$", "", part) for part in PurePath(path).parent.parts[1:]]
    n_above = len(root.parts) - 1
    for names, is_below in ((folders[n_above:], True), (folders[:n_above][::-1], False)):
        for name in names:
            if not _GENERIC_FOLDER.fullmatch(_letters_and_digits(name)):
                return name, is_below
    raise InputError("no folder above it names a patient")
