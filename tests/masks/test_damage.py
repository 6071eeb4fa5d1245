"""A damaged file is refused, or else it is read as it was written."""

import gzip
import random
import zipfile
from pathlib import Path

import pytest
from pydicom import uid

from cohortdb.errors import InputError
from cohortdb.readers.masks import mha, nifti, nrrd, seg
from cohortdb.readers.source import Source, close_archives
from tests.masks.reading import volumes_cm3
from tests.masks.writers import box, save, segmentation, write_mha, write_nifti, write_nrrd, write_seg, write_seg_nrrd

N_TRIALS = 80


def compressed_seg(syntax):
    dataset = segmentation({"GTV": box()}, kind="LABELMAP", SOPInstanceUID="1.2.3")
    if syntax == uid.RLELossless:
        dataset.compress(syntax, generate_instance_uid=False)
    dataset.file_meta.TransferSyntaxUID = syntax
    return save("m", dataset)


FORMATS = {
    "nifti": (nifti.read, lambda: write_nifti("m.nii", box())),
    "nrrd": (nrrd.read, lambda: write_nrrd("m", box())),
    "raw nrrd": (nrrd.read, lambda: write_nrrd("m", box(), fields={"encoding": "raw"})),
    "bzip2 nrrd": (nrrd.read, lambda: write_nrrd("m", box(), fields={"encoding": "bzip2"})),
    "seg.nrrd": (nrrd.read, lambda: write_seg_nrrd("m", {"GTV": box()})),
    "mha": (mha.read, lambda: write_mha("m", box())),
    "raw mha": (mha.read, lambda: write_mha("m", box(), compress=False)),
    "seg": (seg.read, lambda: write_seg("m", {"GTV": box()}, "P1", SOPInstanceUID="1.2.3")),
    "rle seg": (seg.read, lambda: compressed_seg(uid.RLELossless)),
    "deflated seg": (seg.read, lambda: compressed_seg(uid.DeflatedExplicitVRLittleEndian)),
}


def attempt(reader, data, in_zip=False):
    """Read these bytes. Give None if they are refused."""
    path = Path("damaged").resolve()
    path.unlink(missing_ok=True)  # on some file systems, overwriting waits for the disk
    path.write_bytes(data)
    source = Source.at(path)
    if in_zip:
        (source,) = source.members()
    try:
        return reader(source)
    except InputError as error:
        assert str(error)[0].islower()
        assert not str(error).endswith(".")
        return None
    finally:
        close_archives()


def corruptions(data, start=0, stop=None):
    generator = random.Random(1)
    for _ in range(N_TRIALS):
        changed = bytearray(data)
        changed[generator.randrange(start, stop or len(data))] ^= generator.randrange(1, 256)
        yield bytes(changed)


def check_whole(mask):
    if mask is not None:
        assert volumes_cm3(mask) == pytest.approx([1])


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("is_gzipped", [False, True])
def test_a_truncated_file_is_refused(name, is_gzipped):
    reader, write = FORMATS[name]
    data = write().read_bytes()
    if is_gzipped:
        data = gzip.compress(data)
    lengths = random.Random(1).sample(range(len(data) - 1), 40)
    for length in [*lengths, *range(len(data) - 12, len(data) - 1)]:
        assert attempt(reader, data[:length]) is None, length
    check_whole(attempt(reader, data[:-1]))  # the last byte may be padding


@pytest.mark.parametrize("name", FORMATS)
def test_damage_under_a_checksum_never_changes_the_tumour(name):
    reader, write = FORMATS[name]
    path = write()
    for data in corruptions(gzip.compress(path.read_bytes(), mtime=0)):
        check_whole(attempt(reader, data))

    with zipfile.ZipFile("m.zip", "w") as archive:
        archive.write(path)
    for data in corruptions(Path("m.zip").read_bytes(), stop=path.stat().st_size):
        check_whole(attempt(reader, data, in_zip=True))


@pytest.mark.parametrize("name", ["nrrd", "bzip2 nrrd", "mha"])
def test_a_format_with_its_own_checksum_never_loses_voxels(name):
    reader, write = FORMATS[name]
    for data in corruptions(write().read_bytes()):
        mask = attempt(reader, data)
        if mask is not None:
            assert [segment.voxels.count for segment in mask.segments] == [500]


@pytest.mark.parametrize("name", FORMATS)
def test_damage_raises_nothing_but_an_input_error(name):
    reader, write = FORMATS[name]
    for data in corruptions(write().read_bytes()):
        attempt(reader, data)
