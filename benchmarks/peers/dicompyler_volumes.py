"""Write the volume of every structure in a folder to a CSV file, with dicompyler-core."""

import csv
import sys
from pathlib import Path

from dicompylercore.dicomparser import DicomParser

with open(sys.argv[2], "w", newline="") as file:
    table = csv.writer(file)
    for path in sorted(Path(sys.argv[1]).iterdir()):
        parser = DicomParser(str(path))
        for number, structure in parser.GetStructures().items():
            planes = parser.GetStructureCoordinates(number)
            thickness_mm = parser.CalculatePlaneThickness(planes)
            volume_cm3 = parser.CalculateStructureVolume(planes, thickness_mm)
            table.writerow([path.name, structure["name"], volume_cm3])
