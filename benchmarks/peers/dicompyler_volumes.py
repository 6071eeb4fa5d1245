"""The volume of every structure in a folder, with dicompyler-core."""

import sys
from pathlib import Path

from dicompylercore.dicomparser import DicomParser

for path in sorted(Path(sys.argv[1]).iterdir()):
    parser = DicomParser(str(path))
    for number in parser.GetStructures():
        planes = parser.GetStructureCoordinates(number)
        print(path.name, number, parser.CalculateStructureVolume(planes, parser.CalculatePlaneThickness(planes)))
