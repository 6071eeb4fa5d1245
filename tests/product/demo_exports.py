"""What the demo's exports hold, read with pydicom, Shapely and pandas, and without cohortdb."""

import numpy as np
import pandas as pd
import pydicom
import scipy.spatial
import shapely

LUNG_SPACING_MM = 3
CANINE_SPACING_MM = 1.5

NO_MASS_CODE = 0
UNKNOWN_CODE = 999
FIRST_VAGUE_CODE = 991
"""The codes 991 to 995 mean "less than 1 cm" to "less than 5 cm"."""
LAST_EOD_YEAR = 2003
EOD_CODES_WITHOUT_SIZE = (1, 2)
"""In breast and lung cancer, these mean that the tumour is microscopic, or was found but could not be measured."""
EOD_VAGUE_CODE = 3
"""This means "3 mm or less"."""
LARGEST_PLAUSIBLE_MM = 200


def read_tumours(folder, spacing_mm):
    """Measure each patient's tumour, which is the first structure of their file. The index is the patient ID."""
    tumours = []
    for path in sorted(folder.glob("*/RS.dcm")):
        dataset = pydicom.dcmread(path)
        names = [roi.ROIName for roi in dataset.StructureSetROISequence]
        contours = [read_points(contour) for contour in dataset.ROIContourSequence[0].ContourSequence]
        area_mm2 = sum(shapely.Polygon(contour[:, :2]).area for contour in contours)
        steps_mm = np.diff([contour[0, 2] for contour in contours])
        has_gap = steps_mm.max() > 1.5 * spacing_mm
        # The demo writes each piece from the bottom to the top, so a step down starts a second piece. So does a gap.
        is_one_piece = steps_mm.min() > 0 and not has_gap
        tumours.append(
            {
                "patient_id": dataset.PatientID,
                "roi_name": names[0],
                "has_node": "GTV-2 node" in names,
                "is_one_piece": is_one_piece,
                "has_gap": has_gap,
                "volume_cm3": area_mm2 * spacing_mm / 1000,
                "max_diameter_mm": scipy.spatial.distance.pdist(np.vstack(contours)).max(),
            }
        )
    return pd.DataFrame(tumours).set_index("patient_id")


def read_points(contour):
    """Give a contour's points in mm, with the shape (n, 3). Splitting its raw text is quicker than pydicom."""
    text = contour.get_item("ContourData").value
    return np.array(text.split(b"\\"), dtype=float).reshape(-1, 3)


def read_lung(exports):
    """Give the lung tumours, with the columns of the clinical table."""
    clinical = pd.read_csv(exports / "lung_clinical.csv", index_col="Patient ID")
    return read_tumours(exports / "lung", LUNG_SPACING_MM).join(clinical)


def read_dogs(exports):
    """Give the dogs' tumours, with the planning system's volumes."""
    volumes = pd.read_csv(exports / "canine_volumes.csv", index_col="Patient ID")
    dogs = read_tumours(exports / "canine", CANINE_SPACING_MM)
    return dogs.assign(reference_volume_cm3=volumes["Volume [cm3]"])


def read_cases(exports):
    """Give the breast cancers and the NSCLCs of the listing. `size_mm` is NaN unless the size is exact."""
    listing = pd.read_csv(exports / "seer_listing.csv", na_values="Blank(s)")
    year = listing["Year of diagnosis"]
    age = listing["Age recode with single ages and 90+"].str[:2].astype(int)
    histology = listing["Histologic Type ICD-O-3"]
    code = listing.filter(regex="(?i)size").max(axis="columns")  # only the column of the case's era is filled

    is_breast = (histology == 8500) & (listing["Sex"] == "Female") & (age >= 16)
    is_nsclc = histology == 8140
    is_eod = year <= LAST_EOD_YEAR
    is_eod_without_size = is_eod & code.isin(EOD_CODES_WITHOUT_SIZE)
    has_size = ~code.isin([NO_MASS_CODE, UNKNOWN_CODE]) & ~is_eod_without_size
    is_vague = (code >= FIRST_VAGUE_CODE) | (is_eod & (code == EOD_VAGUE_CODE))
    size_mm = code.where(has_size & ~is_vague)
    is_too_large = size_mm > LARGEST_PLAUSIBLE_MM
    cases = pd.DataFrame(
        {
            "cancer": np.where(is_breast, "breast", "nsclc"),
            "year": year,
            "age": age,
            "code": code,
            "size_mm": size_mm,
            "is_member": has_size & ~is_too_large,
        }
    )
    return cases[is_breast | is_nsclc]
