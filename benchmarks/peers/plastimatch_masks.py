"""Rasterise every structure set of a folder with plastimatch, several at a time.

    python plastimatch_masks.py FOLDER N_JOBS

The masks are written uncompressed, which is fastest, and then deleted. Their voxels are not even counted.
"""

import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

IMAGE = "structures.mha"
NAMES = "structures.txt"


def rasterise(path, folder):
    """Write one image with a bit for each structure. Without the CT, plastimatch chooses a grid of 512 × 512."""
    outputs = ["--output-ss-img", Path(folder, IMAGE), "--output-ss-list", Path(folder, NAMES)]
    # By default it fills the holes in a lung.
    command = ["plastimatch", "convert", "--input", path, "--xor-contours", *outputs]
    subprocess.run(command, check=True, capture_output=True)


def rasterise_and_delete(path):
    """Rasterise a file into a folder that is not kept."""
    with tempfile.TemporaryDirectory() as folder:
        rasterise(path, folder)


if __name__ == "__main__":
    with ThreadPoolExecutor(int(sys.argv[2])) as threads:
        list(threads.map(rasterise_and_delete, sorted(Path(sys.argv[1]).iterdir())))
