"""Check values are from an independent implementation of the same fits."""

import numpy as np
import pytest

from cohortdb import geometry
from cohortdb.geometry import ellipsoid as fits
from tests import builders


def stack(bump):
    angle = 2 * np.pi * np.arange(24) / 24
    contours = []
    for height in np.linspace(-0.75, 0.75, 6):
        radius = np.sqrt(1 - height**2) * (1 + bump * np.cos(3 * angle + 2 * height))
        contours.append(
            np.column_stack([2 * radius * np.cos(angle), 1.5 * radius * np.sin(angle), np.full(24, height)])
        )
    return [10 * (each + np.array([1, 2, 3])) for each in builders.turned(contours, "z", 30)]


def in_cm(*values):
    return pytest.approx(10 * np.array(values), rel=1e-5)


@pytest.mark.parametrize(("bump", "volume", "diameter"), [(0, 12.3690, 3.96611), (0.1, 12.4127, 4.03065)])
def test_volume_and_diameter(bump, volume, diameter):
    size = geometry.measure(stack(bump))
    assert (size.volume_cm3, size.max_diameter_mm / 10) == pytest.approx((volume, diameter), rel=1e-5)


@pytest.mark.parametrize(
    ("bump", "centre", "recommended", "whitened", "plain", "plane_section"),
    [
        (0, (1, 2, 3), *[(4, 3, 2)] * 4),
        (
            0.1,
            (0.990604, 1.99458, 3),
            (4.09126, 3.04904, 1.92064),
            (4.06978, 3.05807, 1.92579),
            (3.95508, 2.95545, 2.09562),
            (4.00999, 3.00749, 2),
        ),
    ],
)
def test_the_fits(bump, centre, recommended, whitened, plain, plane_section):
    outline = geometry.Outline.of(stack(bump))
    points, found = outline.points_mm, geometry.fit_ellipsoid(stack(bump))
    assert found.centre_mm == in_cm(*centre)
    assert found.diameters_mm == in_cm(*recommended)
    assert fits.fit_quadric(points, fits.arc_weights(outline), fits.LI_GRIFFITHS, whiten=True).diameters_mm == in_cm(
        *whitened
    )
    assert fits.fit_quadric(points, np.ones(len(points)), fits.LI_GRIFFITHS).diameters_mm == in_cm(*plain)
    assert geometry.fit_ellipsoid(builders.turned(stack(bump), "x", 70), method="plane_section").diameters_mm == in_cm(
        *plane_section
    )


def test_axes_and_volume():
    found = geometry.fit_ellipsoid(stack(0))
    assert abs(found.axes[0] @ [np.cos(np.pi / 6), np.sin(np.pi / 6), 0]) == pytest.approx(1)
    assert found.volume_cm3 == pytest.approx(np.pi / 6 * 24)


def test_neither_a_cylinder_nor_two_slices_determine_an_ellipsoid():
    angle = np.linspace(0, 2 * np.pi, 30, endpoint=False)
    cylinder = [builders.polygon(10 * np.column_stack([np.cos(angle), np.sin(angle)]), z) for z in range(0, 30, 2)]
    assert geometry.fit_ellipsoid(cylinder) is None
    assert geometry.fit_ellipsoid(stack(0)[:2]) is None
