"""Find the structure sets under a folder, by reading every header with pydicom."""

import sys
from pathlib import Path

import pydicom

for path in Path(sys.argv[1]).rglob("*.dcm"):
    if pydicom.dcmread(path, stop_before_pixels=True).Modality == "RTSTRUCT":
        print(path)
