"""Print the volume of every structure in a folder, with dicompyler-core."""

import sys
from pathlib import Path

from dicompylercore.dicomparser import DicomParser

for path in sorted(Path(sys.argv[1]).iterdir()):
    parser = DicomParser(str(path))
    for number in parser.GetStructures():
        planes = parser.GetStructureCoordinates(number)
        thickness_mm = parser.CalculatePlaneThickness(planes)
        volume_cm3 = parser.CalculateStructureVolume(planes, thickness_mm)
        print(path.name, number, volume_cm3)
