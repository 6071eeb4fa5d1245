"""A SEER*Stat case listing of invented cases, with its codes, eras and heaping."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import ArrayLike

# Site, site recode, histology, behaviour, share of cases, mean age, and the sizes' Weibull λ (mm) and k.
_KINDS = [
    ("C50.4-Upper-outer quadrant of breast", "Breast", 8500, "Malignant", 0.25, 61, 24, 2.0),
    ("C34.1-Upper lobe, lung", "Lung and Bronchus", 8140, "Malignant", 0.50, 69, 43, 2.3),
    ("C70.0-Cerebral meninges", "Cranial Nerves Other Nervous System", 9530, "Benign", 0.07, 63, 31, 1.8),
    ("C11.9-Nasopharynx, NOS", "Nasopharynx", 8070, "Malignant", 0.03, 55, 42, 2.5),
    ("C22.0-Liver", "Liver", 8170, "Malignant", 0.08, 64, 65, 1.6),
    ("C34.3-Lower lobe, lung", "Lung and Bronchus", 8041, "Malignant", 0.07, 67, 52, 2.0),
]
_FILLERS = {
    "Race recode (White, Black, Other)": ["White", "Black", "Unknown"],
    "Marital status at diagnosis": ["Married (including common law)", "Widowed", "Divorced"],
    "Laterality": ["Left - origin of primary", "Right - origin of primary", "Not a paired site"],
    "Grade": ["Well differentiated", "Poorly differentiated", "Unknown"],
    "Sequence number": ["One primary only", "1st of 2 or more primaries"],
    "Survival months": ["0004", "0023", "0118"],
    "Vital status recode (study cutoff used)": ["Alive", "Dead"],
    "Diagnostic Confirmation": ["Positive histology", "Radiography without microscopic confirm"],
}


def write_listing(path: Path, n_cases: int, seed: int = 0) -> None:
    """Twenty columns, comma-separated with quoted labels. Every case is invented."""
    random = np.random.default_rng(seed)
    with path.open("wb") as file:
        for first in range(0, n_cases, 500_000):
            cases = _cases(random, first, min(500_000, n_cases - first))
            pyarrow.csv.write_csv(cases, file, pyarrow.csv.WriteOptions(include_header=not first))


def _cases(random: np.random.Generator, first: int, n: int) -> pa.Table:
    sites, groups, histologies, behaviours, *numbers = zip(*_KINDS, strict=True)
    shares, ages, scales_mm, shapes = np.array(numbers)
    kind = random.choice(len(_KINDS), n, p=shares)
    year = random.integers(np.where(kind == 2, 2004, 1988), 2022)
    age = np.clip(random.normal(ages[kind], 11), 12, 90).round().astype(int)
    # Real breast and lung sizes have a heavier tail than a Weibull law.
    sizes_mm = scales_mm[kind] * random.weibull(shapes[kind]) * random.lognormal(0, 0.35 * (kind < 2))
    code, era = _size_codes(random, sizes_mm, year), np.digitize(year, [2004, 2016])

    def labels(options: ArrayLike, index: ArrayLike) -> pa.Array:
        return pa.array(options).take(index)

    codes = [*(f"{each:03}" for each in range(1000)), "Blank(s)"]
    items = ("EOD 10 - size (1988-2003)", "CS tumor size (2004-2015)", "Tumor Size Summary (2016+)")
    return pa.table(
        {
            "Patient ID": pc.cast(90_000_000 + first + np.arange(n), pa.string()),
            "Record number recode": labels(["01"], 0 * kind),
            "Sex": labels(["Female", "Male"], (random.random(n) < np.where(kind == 0, 0.01, 0.5)).astype(int)),
            "Age recode with single ages and 90+": labels(
                [*(f"{each:02} years" for each in range(90)), "90+ years"], age
            ),
            "Year of diagnosis": year,
            "Site recode ICD-O-3/WHO 2008": labels(groups, kind),
            "Primary Site - labeled": labels(sites, kind),
            "Histologic Type ICD-O-3": labels(histologies, kind),
            "Behavior code ICD-O-3": labels(behaviours, kind),
            **{name: labels(codes, np.where(era == index, code, 1000)) for index, name in enumerate(items)},
            **{name: labels(options, random.integers(0, len(options), n)) for name, options in _FILLERS.items()},
        }
    )


def _size_codes(random: np.random.Generator, sizes_mm: np.ndarray, year: np.ndarray) -> np.ndarray:
    grid, luck = random.choice([1, 5], len(year), p=[0.6, 0.4]), random.random(len(year))
    codes = np.clip(np.round(sizes_mm / grid) * grid, grid, 400).astype(int)
    is_vague = (year >= 2004) & (year <= 2015) & (sizes_mm < 50) & (luck < 0.01)
    return np.select([luck > 0.88, luck > 0.877, is_vague], [999, 0, 991 + (sizes_mm // 10).astype(int)], codes)
