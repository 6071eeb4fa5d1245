"""Write the volume and the Feret diameter of the tumour in every mask of a folder, with SimpleITK.

python simpleitk_sizes.py FOLDER LABEL CORES TABLE.csv
"""

import csv
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import SimpleITK

SimpleITK.ProcessObject.SetGlobalDefaultNumberOfThreads(1)  # each core has a process of its own


def measure(path, label):
    """Give a mask's name, and its tumour's volume in cm³ and diameter in mm. Other labels are not measured."""
    tumour = SimpleITK.ReadImage(path) == label
    shapes = SimpleITK.LabelShapeStatisticsImageFilter()
    shapes.ComputeFeretDiameterOn()
    shapes.ComputePerimeterOff()
    shapes.Execute(tumour)
    return path.name.removesuffix(".nii.gz"), shapes.GetPhysicalSize(1) / 1000, shapes.GetFeretDiameter(1)


if __name__ == "__main__":
    folder, label, n_cores, table = sys.argv[1:]
    with ProcessPoolExecutor(int(n_cores)) as pool, Path(table).open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["mask", "volume_cm3", "feret_diameter_mm"])
        writer.writerows(pool.map(partial(measure, label=int(label)), sorted(Path(folder).iterdir())))
