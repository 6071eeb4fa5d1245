"""Every number that is measured on a structure. Each is declared here once.

A declaration makes a column of `structure_metrics`, of every cohort and of the manual. One with a `heading` is also in
the report's table of members. To add a measure of shape, write one more function under `@shape_metric`: it is then
measured on new tumours, and on those already stored.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cohortdb.geometry import Shape

ShapeMeasure = Callable[["Shape"], float | None]


class Size(Enum):
    """Whether a metric grows with the tumour, and which options then limit it.

    A `where` on a size is refused: it would truncate the distribution without the fits knowing.
    """

    NO = ()
    LIKE_DIAMETER = ("min_size", "max_size")
    LIKE_VOLUME = ("min_volume", "max_volume")


class InTotal(Enum):
    """What a metric is for all of a patient's lesions together."""

    SUM = auto()
    HIGHEST = auto()
    OF_LARGEST_LESION = auto()
    UNKNOWN = auto()


@dataclass(frozen=True)
class Metric:
    """A column of `structure_metrics`. Its name ends in its unit."""

    name: str
    meaning: str
    size: Size
    sql: str
    """Its value, in the last step of structure_metrics.sql."""
    heading: str | None = None
    factor: float = 1
    """What the report multiplies it by: 100 for a share that is shown in percent."""
    decimals: int = 2
    in_total: InTotal = InTotal.UNKNOWN
    measure: ShapeMeasure | None = None
    version: int = 1
    """Raise this when `measure` changes. All stored tumours are then measured again."""


METRICS: list[Metric] = []


def _declare(metric: Metric) -> None:
    METRICS.append(metric)


def shape_metric(
    name: str,
    meaning: str,
    size: Size,
    *,
    heading: str | None = None,
    in_total: InTotal = InTotal.UNKNOWN,
    version: int = 1,
) -> Callable[[ShapeMeasure], ShapeMeasure]:
    """Declare a metric that is measured on the stored outline of each GTV."""

    def declare(measure: ShapeMeasure) -> ShapeMeasure:
        sql = _for_gtvs(f"(fits.metrics ->> '{name}')::DOUBLE")
        text = f"{meaning} GTVs only."
        _declare(Metric(name, text, size, sql, heading, in_total=in_total, measure=measure, version=version))
        return measure

    return declare


def measure_all(shape: "Shape") -> dict[str, float | None]:
    """Measure every shape metric on one tumour. A value that is not finite is unknown."""
    values: dict[str, float | None] = {}
    for metric in METRICS:
        if metric.measure:
            value = metric.measure(shape)
            values[metric.name] = float(value) if value is not None and math.isfinite(value) else None
    return values


def signature() -> str:
    """Name the shape metrics with their versions. Stored values that were made under another signature are old."""
    return ", ".join(f"{metric.name} {metric.version}" for metric in METRICS if metric.measure)


def _for_gtvs(sql: str) -> str:
    return f"CASE WHEN is_gtv THEN {sql} END"


_declare(
    Metric(
        "n_slices",
        "The number of planes with a closed contour. NULL for a table's row.",
        Size.LIKE_DIAMETER,
        "CASE WHEN NOT is_listed THEN n_slices END",
    )
)
_declare(
    Metric(
        "slice_spacing_mm",
        "The slice spacing that was used. If it changes within the structure, the mean thickness.",
        Size.NO,
        "slice_spacing_mm",
        in_total=InTotal.OF_LARGEST_LESION,
    )
)
_declare(
    Metric(
        "spacing_source",
        "The source of the spacing: pixel_planes, own_planes or frame (all structures in the frame of reference).",
        Size.NO,
        "spacing_source",
        in_total=InTotal.OF_LARGEST_LESION,
    )
)
_declare(
    Metric(
        "n_pieces",
        "The number of pieces that are connected in 3D, not counting harmless specks. GTVs only.",
        Size.NO,
        _for_gtvs("n_pieces"),
        in_total=InTotal.HIGHEST,
    )
)
_declare(
    Metric(
        "volume_cm3",
        "Area times slice spacing. In a cohort with --volume reference, the reference volume.",
        Size.LIKE_VOLUME,
        "volume_cm3",
        in_total=InTotal.SUM,
        heading="Volume (cm³)",
    )
)
_declare(
    Metric(
        "contour_volume_cm3",
        "Area times slice spacing, whichever volume a cohort uses.",
        Size.LIKE_VOLUME,
        "volume_cm3",
        in_total=InTotal.SUM,
    )
)
_declare(
    Metric(
        "max_diameter_mm",
        "The largest distance between two contour points.",
        Size.LIKE_DIAMETER,
        "max_diameter_mm",
        heading="Diameter (mm)",
        decimals=1,
        in_total=InTotal.SUM,
    )
)
_declare(
    Metric(
        "ibsi_diameter_mm",
        "The largest distance between the centres of exposed voxel faces, as in IBSI and pyradiomics. Masks only.",
        Size.LIKE_DIAMETER,
        "ibsi_diameter_mm",
        in_total=InTotal.SUM,
    )
)


@shape_metric(
    "max_in_plane_diameter_mm", "The largest distance within one slice.", Size.LIKE_DIAMETER, in_total=InTotal.SUM
)
def _in_plane_diameter_mm(shape: "Shape") -> float:
    return shape.max_in_plane_diameter_mm


_declare(
    Metric(
        "ellipsoid_a_mm",
        "The largest diameter of the fitted ellipsoid. GTVs only.",
        Size.LIKE_DIAMETER,
        _for_gtvs("diameters_mm[1]"),
    )
)
_declare(
    Metric(
        "ellipsoid_b_mm",
        "The middle diameter of the fitted ellipsoid.",
        Size.LIKE_DIAMETER,
        _for_gtvs("diameters_mm[2]"),
    )
)
_declare(
    Metric(
        "ellipsoid_c_mm",
        "The smallest diameter of the fitted ellipsoid.",
        Size.LIKE_DIAMETER,
        _for_gtvs("diameters_mm[3]"),
    )
)
_declare(
    Metric(
        "ellipsoid_volume_cm3",
        "The volume of the fitted ellipsoid.",
        Size.LIKE_VOLUME,
        "pi() / 6000 * ellipsoid_a_mm * ellipsoid_b_mm * ellipsoid_c_mm",
    )
)
_declare(
    Metric(
        "ellipsoid_mismatch",
        "The difference between the ellipsoid's volume and volume_cm3, divided by volume_cm3.",
        Size.NO,
        "abs(ellipsoid_volume_cm3 - volume_cm3) / volume_cm3",
        heading="Mismatch (%)",
        factor=100,
        in_total=InTotal.HIGHEST,
        decimals=1,
    )
)
_declare(
    Metric(
        "reference_volume_cm3",
        "The planning system's own volume.",
        Size.LIKE_VOLUME,
        "coalesce(imported_cm3, stated_volume_cm3)",
        in_total=InTotal.SUM,
    )
)
