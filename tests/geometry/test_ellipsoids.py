"""The ellipsoid fits. The expected values are from an independent implementation of the same fits."""

import numpy as np
import pytest

from cohortdb import geometry
from cohortdb.geometry.ellipsoid import LI_GRIFFITHS, arc_weights, fit_quadric
from tests.builders import circle, turned

MM_PER_CM = 10


def bumpy_ellipsoid(bump):
    """Make six contours of an ellipsoid of 4 × 3 × 2 cm, turned by 30° and moved to (1, 2, 3) cm."""
    n_points = 24
    angles = 2 * np.pi * np.arange(n_points) / n_points
    contours_cm = []
    for height in np.linspace(-0.75, 0.75, 6):
        radii = np.sqrt(1 - height**2) * (1 + bump * np.cos(3 * angles + 2 * height))
        x = 2 * radii * np.cos(angles)
        y = 1.5 * radii * np.sin(angles)
        contours_cm.append(np.column_stack([x, y, np.full(n_points, height)]))
    centre_cm = np.array([1, 2, 3])
    return [MM_PER_CM * (contour + centre_cm) for contour in turned(contours_cm, "z", 30)]


def approx_mm(lengths_cm):
    return pytest.approx(MM_PER_CM * np.array(lengths_cm), rel=1e-5)


@pytest.mark.parametrize(("bump", "volume_cm3", "diameter_cm"), [(0, 12.3690, 3.96611), (0.1, 12.4127, 4.03065)])
def test_volume_and_diameter(bump, volume_cm3, diameter_cm):
    size = geometry.measure(bumpy_ellipsoid(bump))
    assert size.volume_cm3 == pytest.approx(volume_cm3, rel=1e-5)
    assert size.max_diameter_mm == approx_mm(diameter_cm)


@pytest.mark.parametrize(
    ("bump", "centre_cm", "diameters_cm"),
    [(0, (1, 2, 3), (4, 3, 2)), (0.1, (0.990604, 1.99458, 3), (4.09126, 3.04904, 1.92064))],
)
def test_the_recommended_fit(bump, centre_cm, diameters_cm):
    fitted = geometry.fit_ellipsoid(bumpy_ellipsoid(bump))
    assert fitted.centre_mm == approx_mm(centre_cm)
    assert fitted.diameters_mm == approx_mm(diameters_cm)


@pytest.mark.parametrize(("bump", "diameters_cm"), [(0, (4, 3, 2)), (0.1, (4.06978, 3.05807, 1.92579))])
def test_li_and_griffiths_fit_on_weighted_and_whitened_points(bump, diameters_cm):
    outline = geometry.Outline.of(bumpy_ellipsoid(bump))
    fitted = fit_quadric(outline.points_mm, arc_weights(outline), LI_GRIFFITHS, whiten=True)
    assert fitted.diameters_mm == approx_mm(diameters_cm)


@pytest.mark.parametrize(("bump", "diameters_cm"), [(0, (4, 3, 2)), (0.1, (3.95508, 2.95545, 2.09562))])
def test_li_and_griffiths_fit_on_plain_points(bump, diameters_cm):
    points_mm = np.vstack(bumpy_ellipsoid(bump))
    fitted = fit_quadric(points_mm, np.ones(len(points_mm)), LI_GRIFFITHS)
    assert fitted.diameters_mm == approx_mm(diameters_cm)


@pytest.mark.parametrize(("bump", "diameters_cm"), [(0, (4, 3, 2)), (0.1, (4.00999, 3.00749, 2))])
def test_the_plane_section_fit_on_oblique_slices(bump, diameters_cm):
    oblique = turned(bumpy_ellipsoid(bump), "x", 70)
    fitted = geometry.fit_ellipsoid(oblique, method="plane_section")
    assert fitted.diameters_mm == approx_mm(diameters_cm)


def test_axes_and_volume():
    fitted = geometry.fit_ellipsoid(bumpy_ellipsoid(0))
    long_axis = [np.cos(np.pi / 6), np.sin(np.pi / 6), 0]
    assert abs(fitted.axes[0] @ long_axis) == pytest.approx(1)
    assert fitted.volume_cm3 == pytest.approx(np.pi / 6 * 4 * 3 * 2)


def test_neither_a_cylinder_nor_two_slices_determine_an_ellipsoid():
    cylinder = [circle(10, z, n_points=30) for z in range(0, 30, 2)]
    assert geometry.fit_ellipsoid(cylinder) is None
    assert geometry.fit_ellipsoid(bumpy_ellipsoid(0)[:2]) is None
