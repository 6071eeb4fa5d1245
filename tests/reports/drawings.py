"""Decoding a report's drawings without its scripts, and comparing them with the true contours."""

import base64

import numpy as np
import shapely

STATED_TOLERANCE = 0.006
"""The share of the diameter that the report and the manual state."""


def decoded(drawing):
    """Give each contour of a drawing as an (n, 3) array in mm."""
    moves = []
    unsigned = 0
    n_bits = 0
    for byte in base64.b64decode(drawing["points"]):
        unsigned |= (byte & 0x7F) << n_bits
        n_bits += 7
        if byte < 0x80:
            moves.append((unsigned >> 1) ^ -(unsigned & 1))
            unsigned = 0
            n_bits = 0
    points = np.reshape(moves, (-1, 3)).cumsum(axis=0) * drawing["step"]
    return np.split(points, np.cumsum(drawing["counts"])[:-1])


def centred(contours):
    """Move contours so that the middle of the box around them is at the origin."""
    points = np.vstack(contours)
    return [contour - (points.min(axis=0) + points.max(axis=0)) / 2 for contour in contours]


def largest_error_mm(drawing, true_contours):
    """Give an upper limit on the distance from any point of these flat, axial contours to its own drawn contour."""
    errors = []
    for drawn, true in zip(decoded(drawing), centred(true_contours), strict=True):
        line = shapely.LineString(np.vstack([drawn, drawn[0]]))
        in_plane = shapely.distance(shapely.points(true[:, :2]), line).max()
        in_height = max(true[:, 2].max() - drawn[:, 2].min(), drawn[:, 2].max() - true[:, 2].min())
        errors.append(np.hypot(in_plane, in_height))
    return max(errors)
