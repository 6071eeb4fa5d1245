"""A wrong argument raises an error that says what to give. Every reasonable form of a right one is taken."""

import numpy as np
import pandas as pd
import pytest

from cohortdb import CohortDBError, geometry
from tests.builders import box, ellipsoid, square

SQUARE = square(20, 0)


def message_of(function, *arguments, **options):
    """Call a function that must refuse its arguments, and give the error's message."""
    with pytest.raises(CohortDBError) as raised:
        function(*arguments, **options)
    assert isinstance(raised.value, ValueError)
    return str(raised.value)


@pytest.mark.parametrize("function", [geometry.measure, geometry.fit_ellipsoid])
@pytest.mark.parametrize(
    ("contours", "problem", "advice"),
    [
        pytest.param([SQUARE[:3, :2]], "contours[0] has shape (3, 2)", "(n, 3) array", id="no z"),
        pytest.param([SQUARE, SQUARE.T], "contours[1] has shape (3, 4)", "(n, 3) array", id="transposed"),
        pytest.param([SQUARE.ravel()], "has shape (12,)", "(n, 3) array", id="flat"),
        pytest.param([box()], "has shape (5, 4, 3)", "(n, 3) array", id="list of structures"),
        pytest.param(SQUARE, "is one point", "write [contour]", id="one array"),
        pytest.param(SQUARE.tolist(), "is one point", "write [contour]", id="one list of points"),
        pytest.param([[[0, 0, 0], [1, 1]]], "rows of equal length", "(n, 3) array", id="ragged"),
        pytest.param([SQUARE * np.nan], "NaN", "finite coordinates", id="NaN"),
        pytest.param([SQUARE + np.inf], "infinite", "finite coordinates", id="infinite"),
        pytest.param([[[0, 0, None]]], "missing", "finite coordinates", id="None for a number"),
        pytest.param([SQUARE.astype(str)], "only numbers", "(n, 3) array", id="text"),
        pytest.param([SQUARE * 1j], "only numbers", "(n, 3) array", id="complex"),
        pytest.param("RS.dcm", "type str", "Give a list", id="file name"),
        pytest.param({"GTV": box()}, "type dict", "Give a list", id="dict"),
        pytest.param(None, "type NoneType", "Give a list", id="None"),
        pytest.param(np.array(3.0), "type", "Give a list", id="one number"),
        pytest.param([], "no points", "Give a list", id="no contours"),
        pytest.param([[], np.empty((0, 3))], "no points", "Give a list", id="only empty contours"),
    ],
)
def test_wrong_contours(function, contours, problem, advice):
    message = message_of(function, contours)
    assert problem in message
    assert advice in message


@pytest.mark.parametrize("function", [geometry.max_diameter, geometry.longest_chord])
@pytest.mark.parametrize(
    ("points", "problem"),
    [
        pytest.param([1, 2, 3], "shape (3,)", id="flat"),
        pytest.param(SQUARE.T, "shape (3, 4)", id="transposed"),
        pytest.param(box(), "shape (5, 4, 3)", id="list of contours"),
        pytest.param([SQUARE, SQUARE[:3]], "rows of equal length", id="ragged"),
        pytest.param([[0, 0], [1, np.nan]], "NaN", id="NaN"),
        pytest.param([["0", "0"], ["3", "4"]], "only numbers", id="text"),
        pytest.param(pd.DataFrame({"x": [0, 3], "y": ["0", "4"]}), "only numbers", id="column of text"),
        pytest.param(np.empty((0, 3)), "empty", id="no points"),
    ],
)
def test_wrong_points(function, points, problem):
    message = message_of(function, points)
    assert problem in message
    assert "Give " in message


@pytest.mark.parametrize("spacing_mm", [-2, 0, np.nan, np.inf, "2", [2, 2], True])
def test_a_wrong_spacing(spacing_mm):
    assert "Give one number above 0" in message_of(geometry.measure, box(), spacing_mm=spacing_mm)


@pytest.mark.parametrize("contours", [ellipsoid(), [SQUARE]], ids=["ellipsoid", "too few slices"])
@pytest.mark.parametrize("method", ["ying", None])
def test_an_unknown_method(contours, method):
    assert "'recommended' or 'plane_section'" in message_of(geometry.fit_ellipsoid, contours, method=method)


@pytest.mark.parametrize(
    "contours",
    [
        pytest.param(np.array(box()), id="one 3D array"),
        pytest.param(np.array(box(), dtype=int).tolist(), id="lists of integers"),
        pytest.param([pd.DataFrame(contour, dtype="Float64") for contour in box()], id="DataFrames"),
        pytest.param([[], *box()], id="an empty contour among others"),
    ],
)
def test_other_forms_of_contours_are_taken(contours):
    assert geometry.measure(contours, spacing_mm=np.int64(2)).volume_cm3 == 4


def test_the_fewest_points_are_taken():
    assert geometry.max_diameter([[1, 2, 3]]) == 0
    chord = geometry.longest_chord([[0, 0], [3, 4]])
    assert chord.length == 5
    assert sorted(chord.ends.tolist()) == [[0, 0], [3, 4]]
