"""Every flag that a structure can carry: what it means, and how strongly it asks for a review (0 to 3)."""

from typing import NamedTuple


class Flag(NamedTuple):
    concern: int
    meaning: str


FLAGS = {
    "assumed_closed": Flag(1, "A contour has no known geometric type, and was taken as closed."),
    "chosen_in_review": Flag(0, "A review made this structure the patient's tumour."),
    "degenerate_contour": Flag(1, "A closed contour encloses nothing, and was ignored."),
    "duplicate_contour": Flag(1, "A contour was drawn more than once, and counts once."),
    "empty": Flag(0, "There is no closed contour, so nothing is measured."),
    "gap": Flag(3, "A slice is missing between two others. It is not bridged."),
    "holes": Flag(1, "The structure has holes, which are not part of its volume."),
    "no_ellipsoid": Flag(2, "The best quadric through the points is not an ellipsoid."),
    "no_outline": Flag(2, "No outline is stored (the body, or contours that are not flat), so there is no shape."),
    "no_spacing": Flag(3, "Nothing in the file gives the slice spacing, so there is no volume."),
    "nodal_name": Flag(2, "The name suggests a lymph node."),
    "not_axial": Flag(0, "The planes are oblique, sagittal or coronal. They are measured along their own normal."),
    "not_planar": Flag(3, "The contours do not lie on parallel planes, so there is no volume."),
    "off_plane": Flag(1, "A speck lay between two slices, and was moved to the nearer one."),
    "one_slice": Flag(2, "The structure lies on a single plane."),
    "open_contour": Flag(1, "Open contours enclose nothing, and were ignored."),
    "overlap": Flag(3, "Contours on one plane overlap in part. The overlap counts as a hole, which may not be meant."),
    "points": Flag(0, "Points enclose nothing, and were ignored."),
    "reference_differs": Flag(3, "The volume differs from the planning system's by more than 20%."),
    "review_reopened": Flag(3, "The patient was reviewed, but on a contour that has changed since."),
    "same_gtv_in_other_patient": Flag(3, "Another patient ID in the dataset has the very same GTV."),
    "self_crossing": Flag(1, "A contour crosses itself, and counts by its even-odd area."),
    "several_pieces": Flag(3, "The tumour is in more than one piece."),
    "skipped_slices": Flag(1, "It was drawn on only some of the scan's slices, and its own spacing is used."),
    "speck": Flag(1, "A piece has under 1% of the volume. It stays in the volume and the diameter."),
    "tied_revisions": Flag(3, "One ingest brought two versions of this set, with the same UID and dates. Check it."),
    "tied_sets": Flag(2, "Another structure set ranks the same. The files' hashes decided between them."),
    "too_few_slices": Flag(2, "An ellipsoid takes three slices or more."),
    "uncertain_spacing": Flag(3, "The slice spacing rests on one gap between two planes, which may skip slices."),
    "undeclared_roi": Flag(1, "The contours belong to an ROI number that the file does not name."),
    "uneven_spacing": Flag(1, "The slice thickness changes, so each slice reaches halfway to its neighbours."),
}
