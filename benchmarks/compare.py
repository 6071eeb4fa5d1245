"""Run cohortdb and its peers side by side on generated inputs, and print the ratios.

    python -m benchmarks.compare [NAME ...] [--work FOLDER]

The peers are installed into an environment of their own. Commands are timed whole, from a new process.
"""

from benchmarks import commands, contours, fits, masks, registry
from benchmarks.timing import command_line
from cohortdb.display import Table

BENCHMARKS = {
    "dicom": contours.dicom,
    "plastimatch": contours.plastimatch,
    "slices": contours.slices,
    "masks": masks.masks,
    "seer": registry.seer,
    "fits": fits.fits,
    "commands": commands.commands,
    "cohorts": commands.cohorts,
    "small_ingests": commands.small_ingests,
}


def main():
    """Run the benchmarks that the command line names, or all of them."""
    arguments = command_line(__doc__, BENCHMARKS)
    rows = []
    for name in arguments.names:
        benchmark = BENCHMARKS[name]
        rows += [comparison.row() for comparison in benchmark(arguments.work)]
    print(Table(["work", "ours", "against", "theirs", "theirs / ours"], rows, "Seconds, unless the work says MB"))


if __name__ == "__main__":
    main()
