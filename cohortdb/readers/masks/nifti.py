"""Reading a mask in NIfTI-1 or NIfTI-2."""

import math
from typing import Any

import numpy as np
from nibabel.nifti1 import Nifti1Header
from nibabel.nifti2 import Nifti2Header

from cohortdb.flags import Flag
from cohortdb.geometry.outline import Floats
from cohortdb.readers.masks import arrays, grids, signatures, streams
from cohortdb.readers.masks.labels import Scaling, not_a_mask
from cohortdb.readers.masks.segments import Mask
from cohortdb.readers.source import Source

_Header = Any
"""nibabel's header of either version. Its methods have no types."""

_EXTENSION_FLAG_BYTES = 4
_MAX_DIMENSIONS = 7
_SPACE_UNIT_BITS = 0b111
_NO_UNIT = 0
_MM_PER_UNIT_CODE = {_NO_UNIT: 1.0, 1: 1000.0, 2: 1.0, 3: 1e-3}
_RAS_TO_LPS = np.array([-1.0, -1.0, 1.0])
_QUATERNION_FIELDS = ("quatern_b", "quatern_c", "quatern_d")
_QUATERNION_ROUNDING = 1e-3


def read(source: Source) -> Mask:
    """Read a .nii or .nii.gz. Raises `NotAMaskError` for an image, and `InputError` for any other fault."""
    with streams.opened(source) as file:
        header = _read_header(file)
        layout = _layout(header)
        return arrays.read_plain(file, layout, _placement(header))


def _read_header(file: streams.Stream) -> _Header:
    """Read up to the first voxel."""
    data = streams.read_exactly(file, signatures.NIFTI_1_HEADER_BYTES)
    header_class: Any = Nifti1Header
    if signatures.is_nifti_2(data):
        data += streams.read_exactly(file, signatures.NIFTI_2_HEADER_BYTES - len(data))
        header_class = Nifti2Header
    header = header_class(data, check=False)  # the check would quietly change a voxel size of zero to 1

    if header["sizeof_hdr"] != len(data):
        raise streams.damaged()
    magic = header["magic"].item()
    if magic != header.single_magic:
        if magic == header.pair_magic or not file.read(1):
            raise streams.detached(".nii or .nii.gz")
        raise streams.damaged()
    streams.skip(file, max(int(header["vox_offset"]) - len(data), _EXTENSION_FLAG_BYTES))
    return header


def _layout(header: _Header) -> arrays.Layout:
    n_dimensions, *sizes = header["dim"].tolist()
    if not 1 <= n_dimensions <= _MAX_DIMENSIONS:
        raise streams.damaged()
    dtype = header.get_data_dtype()
    if dtype.names:
        raise not_a_mask("colours")
    if dtype.kind == "c":
        raise not_a_mask("complex values")
    if dtype.itemsize == 0:
        raise streams.damaged("its voxel type is not known")
    return arrays.Layout(sizes[:n_dimensions], dtype, scaling=_scaling(header))


def _scaling(header: _Header) -> Scaling:
    slope = float(header["scl_slope"])
    intercept = float(header["scl_inter"])
    if slope == 0 or not math.isfinite(slope):
        return Scaling()
    return Scaling(slope, intercept if math.isfinite(intercept) else 0.0)


def _placement(header: _Header) -> grids.Placement:
    """Place the voxels by the sform, or else by the qform, or else by their size alone."""
    if header["dim"][0] < 3:
        return Flag.NO_GEOMETRY
    unit_code = int(header["xyzt_units"]) & _SPACE_UNIT_BITS
    if unit_code not in _MM_PER_UNIT_CODE:
        raise streams.damaged("its unit of length is not known")
    sizes = np.abs(header["pixdim"][1:4].astype(float))  # these are the qform's sizes too
    has_sform = header["sform_code"] > 0
    sform = header.get_sform()

    if has_sform and grids.spans_space(sform[:3, :3].T):
        if grids.contradicts(sizes, sform[:3, :3].T):
            return Flag.TWO_VOXEL_SIZES
        affine = sform
    elif not grids.are_sizes(sizes):
        return Flag.NO_GEOMETRY
    elif header["qform_code"] > 0:
        affine = _qform(header, sizes)
    else:
        was_never_filled_in = unit_code == _NO_UNIT and (sizes == 1).all()
        if has_sform or was_never_filled_in:
            return Flag.NO_GEOMETRY
        affine = np.diag([*sizes, 1])

    to_lps_mm = _RAS_TO_LPS * _MM_PER_UNIT_CODE[unit_code]
    return grids.placed(affine[:3, 3] * to_lps_mm, affine[:3, :3].T * to_lps_mm)


def _qform(header: _Header, sizes: Floats) -> Floats:
    """Give the qform's matrix, forgiving what the standard's own library forgives and nibabel does not."""
    header = header.copy()
    handedness = -1 if header["pixdim"][0] < 0 else 1
    header["pixdim"][:4] = [handedness, *sizes]
    length = math.hypot(*(float(header[name]) for name in _QUATERNION_FIELDS))
    if 1 < length < 1 + _QUATERNION_ROUNDING:
        for name in _QUATERNION_FIELDS:
            header[name] = header[name] / length
    return np.asarray(header.get_qform(), float)
