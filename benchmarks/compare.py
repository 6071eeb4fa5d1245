"""Run cohortdb and its peers side by side on generated inputs, and print the ratios.

    python -m benchmarks.compare [dicom slices masks seer fits commands] [--work FOLDER]

The peers are installed into an environment of their own. Commands are timed whole, from a new process.
"""

import argparse
from pathlib import Path

from benchmarks import commands, contours, fits, inputs, masks, registry
from cohortdb.display import Table

BENCHMARKS = {
    "dicom": contours.dicom,
    "slices": contours.slices,
    "masks": masks.masks,
    "seer": registry.seer,
    "fits": fits.fits,
    "commands": commands.commands,
}


def main():
    """Run the benchmarks that the command line names, or all of them."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(BENCHMARKS))
    parser.add_argument("--work", type=Path, default=inputs.DEFAULT_FOLDER)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    rows = []
    for name in arguments.names:
        benchmark = BENCHMARKS[name]
        rows += [comparison.row() for comparison in benchmark(arguments.work)]
    print(Table(["work", "seconds", "against", "seconds", "times as fast"], rows))


if __name__ == "__main__":
    main()
