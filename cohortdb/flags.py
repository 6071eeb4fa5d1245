"""The flags that a structure can carry. Each marks something unusual about its contours or its history."""

from enum import StrEnum
from typing import Self


class Flag(StrEnum):
    """One flag, declared as its stored text, its concern and its meaning.

    `concern` is how strongly the flag asks for a review, from 0 (only a note) to 3 (the size may be wrong).
    `meaning` is the explanation that the manual and the reports show.
    """

    concern: int
    meaning: str

    # The defaults are only for type checkers, which take the look-up Flag("gap") for a call of this.
    def __new__(cls, text: str, concern: int = 0, meaning: str = "") -> Self:
        flag = str.__new__(cls, text)
        flag._value_ = text
        flag.concern = concern
        flag.meaning = meaning
        return flag

    ASSUMED_CLOSED = ("assumed_closed", 1, "A contour has no known geometric type, and was treated as closed.")
    CHOSEN_IN_REVIEW = ("chosen_in_review", 0, "A review made this structure the patient's tumour.")
    DEGENERATE_CONTOUR = ("degenerate_contour", 1, "A closed contour encloses nothing, and was ignored.")
    DUPLICATE_CONTOUR = ("duplicate_contour", 1, "A contour was drawn more than once, and counts once.")
    EMPTY = ("empty", 0, "There is no closed contour, so nothing is measured.")
    GAP = ("gap", 3, "The structure skips a slice between two others. The gap is not filled.")
    HOLES = ("holes", 1, "The structure has holes, which are not part of its volume.")
    LINK_IN_DOUBT = (
        "link_in_doubt",
        3,
        "Its name matches one lesion of another scan, but its position matches another.",
    )
    MAY_NOT_BE_LARGEST = ("may_not_be_largest", 3, "A table has another lesion at that time, of unknown size.")
    NO_ELLIPSOID = ("no_ellipsoid", 2, "The quadric surface that best fits the points is not an ellipsoid.")
    NO_GEOMETRY = (
        "no_geometry",
        3,
        "The mask does not give the position of its voxels in three dimensions, so it has no size.",
    )
    NO_OUTLINE = (
        "no_outline",
        2,
        "No outline is stored (the body, or contours that are not flat), so there is no shape.",
    )
    NO_SPACING = ("no_spacing", 3, "Nothing in the file gives the slice spacing, so there is no volume.")
    NODAL_NAME = ("nodal_name", 2, "The name suggests a lymph node.")
    NOT_AXIAL = (
        "not_axial",
        0,
        "The planes are oblique, sagittal or coronal. They are measured along their own normal.",
    )
    NOT_LINKED = ("not_linked", 1, "The lesion is new in this scan, or was not found in any later one.")
    NOT_PLANAR = ("not_planar", 3, "The contours do not lie on parallel planes, so there is no volume.")
    OFF_PLANE = ("off_plane", 1, "A speck was between two slices, and was moved to the nearer one.")
    ONE_SLICE = ("one_slice", 2, "The structure lies on a single plane.")
    OPEN_CONTOUR = ("open_contour", 1, "Open contours enclose nothing, and were ignored.")
    OVERLAP = (
        "overlap",
        3,
        "Contours on one plane overlap in part. The overlap counts as a hole, which may not be intended.",
    )
    OVERLAPS_OTHER_LESION = (
        "overlaps_other_lesion",
        3,
        "It overlaps another GTV of its scan, but too little to be a rival outline. They count as two lesions.",
    )
    PIXEL_CENTRES = (
        "pixel_centres",
        3,
        "The outline runs through the centres of a mask's outer pixels, so it is smaller than the mask.",
    )
    POINTS = ("points", 0, "Points enclose nothing, and were ignored.")
    REFERENCE_DIFFERS = (
        "reference_differs",
        3,
        "The volume differs from the planning system's by more than 20% plus the rounding error.",
    )
    REFERENCE_ROUNDED = (
        "reference_rounded",
        0,
        "The planning system's volume has so few digits that its error can exceed 10%.",
    )
    REVIEW_DISPUTED = ("review_disputed", 3, "Reviewers disagree. An exclusion applies until the dispute is resolved.")
    REVIEW_REOPENED = ("review_reopened", 3, "The patient was reviewed, but on a contour that has changed since.")
    RIVAL_OUTLINES = ("rival_outlines", 2, "The lesion has several outlines in this scan. Only one of them is used.")
    ROWS_DISAGREE = (
        "rows_disagree",
        3,
        "A table gives the lesion different sizes at one time, so its size is unknown.",
    )
    SAME_GTV_IN_OTHER_PATIENT = (
        "same_gtv_in_other_patient",
        3,
        "Another patient ID in the dataset has an identical GTV.",
    )
    SCAN_GAP = (
        "scan_gap",
        0,
        "A slice is missing from the scan. Each adjacent slice is extended halfway across the gap.",
    )
    SELF_CROSSING = ("self_crossing", 1, "A contour crosses itself, and its area follows the even-odd rule.")
    SEVERAL_PIECES = ("several_pieces", 3, "The tumour is in more than one piece.")
    SKIPPED_SLICES = (
        "skipped_slices",
        1,
        "It was drawn on only some of the scan's slices, and its own spacing is used.",
    )
    SPECK = ("speck", 1, "A piece has under 1% of the volume. It is included in the volume and the diameter.")
    TIED_REVISIONS = (
        "tied_revisions",
        3,
        "One ingest found two versions of this set, with the same UID and dates. Check it.",
    )
    TIED_SETS = ("tied_sets", 2, "Another structure set has the same rank. The files' hashes decided between them.")
    TOO_FEW_SLICES = ("too_few_slices", 2, "An ellipsoid needs at least 3 slices.")
    TWO_VOXEL_SIZES = ("two_voxel_sizes", 3, "The mask's header gives two voxel sizes, so it has no size.")
    UNCERTAIN_SPACING = (
        "uncertain_spacing",
        3,
        "The slice spacing comes from the distances between planes, which may skip slices.",
    )
    UNDECLARED_ROI = ("undeclared_roi", 1, "The contours belong to an ROI number that the file does not name.")
    UNEVEN_SPACING = (
        "uneven_spacing",
        1,
        "The slice thickness changes, so each slice extends halfway to its neighbours.",
    )
    VANISHED = ("vanished", 0, "A table gives its size as zero: the lesion has vanished.")
