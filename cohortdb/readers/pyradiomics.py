"""What is particular to the batch output of pyradiomics: its rows are known by the paths of an image and a mask."""

import re
from dataclasses import replace

from cohortdb.errors import InputError
from cohortdb.readers import values
from cohortdb.readers.patient_tables import PatientTable
from cohortdb.readers.tables import Row

IMAGE_COLUMN = "Image"

_ENDINGS = re.compile(r"(\.seg)?\.(nii|nrrd|nhdr|mha|mhd|hdr|img|dcm)(\.gz)?$", re.IGNORECASE)
_NAMES_NOBODY = re.compile(r"(images?|imaging|img|scans?|volume|data|nifti|nrrd|ct|mri?|pet|t[12](w|c|ce)?|flair|adc)*")


def is_bookkeeping(column: str) -> bool:
    """Tell whether a column holds paths, hashes or settings, and so says nothing about the patient."""
    key = values.key(column)
    return key in ("image", "mask", "label") or key.startswith(("diagnostics", "generalinfo"))


def with_ids_from_images(table: PatientTable) -> PatientTable:
    """Turn each image's path into a patient's ID: its name or, for one such as ct.nii, the name of its folder."""
    first_of_id: dict[str, Row] = {}
    rows = []
    for row in table.rows:
        path = table.patient_id(row)
        names = [name for name in _parts(path) if not _NAMES_NOBODY.fullmatch(values.key(name))]
        if not names:
            raise InputError(f"the image of {table.place(row)} names no patient. Add a column 'Patient ID'")
        first = first_of_id.setdefault(names[-1], row)
        if table.patient_id(first) != path:
            raise InputError(
                f"the images of lines {first.line} and {row.line} could belong to one patient or to two. Add a column "
                "'Patient ID'"
            )
        cells = list(row.cells)
        cells[table.id_position] = names[-1]
        rows.append(Row(row.line, cells))
    return replace(table, rows=rows)


def lesion_names(table: PatientTable) -> list[str]:
    """Name each row's lesion by its mask's file, and by its label if the table gives one."""
    mask = values.position_of(table.header, ["mask"])
    label = values.position_of(table.header, ["label"])
    names = []
    for row in table.rows:
        words = []
        if mask is not None:
            words.append(_parts(row.cells[mask])[-1])
        if label is not None and not values.is_missing(row.cells[label]):
            words.append(f"label_{values.patient_id(row.cells[label])}")
        names.append(" ".join(words))
    return names


def _parts(path: str) -> list[str]:
    """Split a path of any operating system, without the file's endings."""
    return re.split(r"[/\\]", _ENDINGS.sub("", path))
