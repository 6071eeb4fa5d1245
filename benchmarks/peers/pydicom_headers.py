"""List the structure sets under a folder in a file, by reading every header with pydicom."""

import sys
from pathlib import Path

import pydicom

with open(sys.argv[2], "w") as found:
    for path in Path(sys.argv[1]).resolve().rglob("*.dcm"):
        if pydicom.dcmread(path, stop_before_pixels=True).Modality == "RTSTRUCT":
            print(path, file=found)
