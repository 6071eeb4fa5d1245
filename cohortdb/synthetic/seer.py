"""A SEER*Stat case listing of invented cases. Like a real one, it has three eras of size codes, and rounded sizes.

Larger tumours have later stages. Within a stage, the hazard of death is `HAZARD_RATIO_PER_DOUBLING` times as high for
twice the diameter.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import ArrayLike

from cohortdb.geometry.outline import Floats, Ints

_CASES_AT_ONCE = 500_000
_FIRST_PATIENT_ID = 90_000_000

_FIRST_YEAR = 1988
_FIRST_CS_YEAR = 2004
_FIRST_SUMMARY_YEAR = 2016
_LAST_YEAR = 2021
_SIZE_COLUMNS = ("EOD 10 - size (1988-2003)", "CS tumor size (2004-2015)", "Tumor Size Summary (2016+)")
"""The column that holds the size in each era."""

_AGE_SD_YEARS = 11
_YOUNGEST_AGE = 12
_OLDEST_AGE = 90
"""All older patients share this age."""

_NO_MASS_CODE = 0
_UNDER_1_CM_CODE = 991
"""The codes 991 to 995 mean "less than 1 cm" to "less than 5 cm", in the CS era only."""
_UNKNOWN_CODE = 999
_BLANK = 1000
"""The index of "Blank(s)", which follows the labels of the codes 000 to 999."""

_LARGEST_SIZE_MM = 400
_VAGUE_SIZE_LIMIT_MM = 50
"""Only a smaller tumour can get a vague code, such as "less than 2 cm"."""
_ROUNDINGS_MM = (1, 5)
_ROUNDING_SHARES = (0.6, 0.4)

# One uniform draw from 0 to 1 decides whether a case gets a special code.
_VAGUE_BELOW = 0.01
_NO_MASS_ABOVE = 0.877
_UNKNOWN_ABOVE = 0.88

HAZARD_RATIO_PER_DOUBLING = 1.4
_HAZARD_RATIO_OF_STAGE = {"Localized": 1.0, "Regional": 1.5, "Distant": 3.0}
_STAGE_THRESHOLDS = (0.0, 1.5)
"""Where the doublings beyond the typical size, plus logistic noise, pass from one stage to the next."""
_UNSTAGED_SHARE = 0.04
_TYPICAL_SIZE_MM = 30
_TYPICAL_HAZARD_PER_MONTH = 0.008
_UNKNOWN_MONTHS_SHARE = 0.01
_MONTHS_COLUMN = "Survival months"
_STATUS_COLUMN = "Vital status recode (study cutoff used)"


class _Cancer(NamedTuple):
    """One kind of case: its labels, its share of all cases, and the Weibull distribution of its sizes."""

    site: str
    site_recode: str
    histology: int
    share: float
    mean_age: float
    scale_mm: float
    shape: float
    tail_sigma: float = 0.0
    """Sizes are multiplied by a lognormal factor with this σ, to give the heavier tail of real sizes."""
    male_share: float = 0.5
    behaviour: str = "Malignant"
    first_year: int = _FIRST_YEAR


_CANCERS = [
    _Cancer(
        "C50.4-Upper-outer quadrant of breast",
        "Breast",
        8500,
        share=0.25,
        mean_age=61,
        scale_mm=24,
        shape=2.0,
        tail_sigma=0.35,
        male_share=0.01,
    ),
    _Cancer(
        "C34.1-Upper lobe, lung",
        "Lung and Bronchus",
        8140,
        share=0.50,
        mean_age=69,
        scale_mm=43,
        shape=2.3,
        tail_sigma=0.35,
    ),
    _Cancer(
        "C70.0-Cerebral meninges",
        "Cranial Nerves Other Nervous System",
        9530,
        share=0.07,
        mean_age=63,
        scale_mm=31,
        shape=1.8,
        behaviour="Benign",
        first_year=2004,
    ),
    _Cancer("C11.9-Nasopharynx, NOS", "Nasopharynx", 8070, share=0.03, mean_age=55, scale_mm=42, shape=2.5),
    _Cancer("C22.0-Liver", "Liver", 8170, share=0.08, mean_age=64, scale_mm=65, shape=1.6),
    _Cancer("C34.3-Lower lobe, lung", "Lung and Bronchus", 8041, share=0.07, mean_age=67, scale_mm=52, shape=2.0),
]

# Columns that only make the listing as wide as a real one, with the labels to draw from.
_OTHER_COLUMNS = {
    "Race recode (White, Black, Other)": ["White", "Black", "Unknown"],
    "Marital status at diagnosis": ["Married (including common law)", "Widowed", "Divorced"],
    "Laterality": ["Left - origin of primary", "Right - origin of primary", "Not a paired site"],
    "Grade": ["Well differentiated", "Poorly differentiated", "Unknown"],
    "Sequence number": ["One primary only", "1st of 2 or more primaries"],
    # `_outcomes` overwrites these two. They are still drawn, so that a seed keeps giving the same sizes.
    _MONTHS_COLUMN: ["0004", "0023", "0118"],
    _STATUS_COLUMN: ["Alive", "Dead"],
    "Diagnostic Confirmation": ["Positive histology", "Radiography without microscopic confirm"],
}


def write_listing(path: Path, n_cases: int, seed: int = 0) -> None:
    """Write a listing of invented cases: 21 columns, separated by commas, with quoted labels."""
    random = np.random.default_rng(seed)
    outcome_random = np.random.default_rng([seed, 1])
    with path.open("wb") as file:
        for first_case in range(0, n_cases, _CASES_AT_ONCE):
            n_in_batch = min(_CASES_AT_ONCE, n_cases - first_case)
            cases = _cases(random, outcome_random, first_case, n_in_batch)
            options = pyarrow.csv.WriteOptions(include_header=first_case == 0)
            pyarrow.csv.write_csv(cases, file, options)


def _cases(random: np.random.Generator, outcome_random: np.random.Generator, first_case: int, n_cases: int) -> pa.Table:
    cancer_of_case = random.choice(len(_CANCERS), n_cases, p=[cancer.share for cancer in _CANCERS])

    def by_case(values_by_cancer: ArrayLike) -> np.ndarray:
        return np.asarray(values_by_cancer)[cancer_of_case]

    first_years = by_case([cancer.first_year for cancer in _CANCERS])
    years = random.integers(first_years, _LAST_YEAR + 1)

    mean_ages = by_case([cancer.mean_age for cancer in _CANCERS])
    exact_ages = random.normal(mean_ages, _AGE_SD_YEARS)
    ages = np.clip(exact_ages, _YOUNGEST_AGE, _OLDEST_AGE).round().astype(int)
    age_labels = [f"{age:02} years" for age in range(_OLDEST_AGE)] + [f"{_OLDEST_AGE}+ years"]

    scales_mm = by_case([cancer.scale_mm for cancer in _CANCERS])
    shapes = by_case([cancer.shape for cancer in _CANCERS])
    tail_sigmas = by_case([cancer.tail_sigma for cancer in _CANCERS])
    sizes_mm = scales_mm * random.weibull(shapes) * random.lognormal(0, tail_sigmas)
    size_codes = _size_codes(random, sizes_mm, years)

    male_shares = by_case([cancer.male_share for cancer in _CANCERS])
    is_male = random.random(n_cases) < male_shares

    columns = {
        "Patient ID": pc.cast(_FIRST_PATIENT_ID + first_case + np.arange(n_cases), pa.string()),
        "Record number recode": pa.repeat("01", n_cases),
        "Sex": pc.if_else(is_male, "Male", "Female"),
        "Age recode with single ages and 90+": _column(age_labels, ages),
        "Year of diagnosis": years,
        "Site recode ICD-O-3/WHO 2008": _column([cancer.site_recode for cancer in _CANCERS], cancer_of_case),
        "Primary Site - labeled": _column([cancer.site for cancer in _CANCERS], cancer_of_case),
        "Histologic Type ICD-O-3": _column([cancer.histology for cancer in _CANCERS], cancer_of_case),
        "Behavior code ICD-O-3": _column([cancer.behaviour for cancer in _CANCERS], cancer_of_case),
    }
    columns |= _size_columns(size_codes, years)
    for name, labels in _OTHER_COLUMNS.items():
        columns[name] = _column(labels, random.integers(0, len(labels), n_cases))
    columns |= _outcomes(outcome_random, sizes_mm, years)
    return pa.table(columns)


def _outcomes(random: np.random.Generator, sizes_mm: Floats, years: Ints) -> dict[str, pa.Array]:
    """Draw each case's stage, and its survival in whole months up to the end of the last year."""
    n_cases = len(years)
    doublings = np.log2(sizes_mm / _TYPICAL_SIZE_MM)
    stages = np.digitize(doublings + random.logistic(size=n_cases), _STAGE_THRESHOLDS)
    stage_ratios = np.array(list(_HAZARD_RATIO_OF_STAGE.values()))[stages]
    hazards_per_month = _TYPICAL_HAZARD_PER_MONTH * HAZARD_RATIO_PER_DOUBLING**doublings * stage_ratios
    months_to_death = np.floor(random.exponential(1 / hazards_per_month)).astype(int)
    months_to_cutoff = 12 * (_LAST_YEAR - years) + random.integers(0, 12, n_cases)
    months = np.minimum(months_to_death, months_to_cutoff)

    stage_labels = [*_HAZARD_RATIO_OF_STAGE, "Unknown/unstaged"]
    stages[random.random(n_cases) < _UNSTAGED_SHARE] = len(stage_labels) - 1
    month_labels = [f"{month:04}" for month in range(months.max() + 1)] + ["Unknown"]
    months[random.random(n_cases) < _UNKNOWN_MONTHS_SHARE] = len(month_labels) - 1
    return {
        _MONTHS_COLUMN: _column(month_labels, months),
        _STATUS_COLUMN: pc.if_else(months_to_death <= months_to_cutoff, "Dead", "Alive"),
        "Summary stage": _column(stage_labels, stages),
    }


def _size_codes(random: np.random.Generator, sizes_mm: Floats, years: Ints) -> Ints:
    """Code the sizes as a registry would. Most codes are a rounded size in mm, and some have a special meaning."""
    roundings_mm = random.choice(_ROUNDINGS_MM, len(years), p=_ROUNDING_SHARES)
    rounded_mm = np.round(sizes_mm / roundings_mm) * roundings_mm
    codes: Ints = np.clip(rounded_mm, roundings_mm, _LARGEST_SIZE_MM).astype(int)

    draws = random.random(len(years))
    is_cs_era = (years >= _FIRST_CS_YEAR) & (years < _FIRST_SUMMARY_YEAR)
    is_vague = is_cs_era & (sizes_mm < _VAGUE_SIZE_LIMIT_MM) & (draws < _VAGUE_BELOW)
    whole_cm = (sizes_mm[is_vague] // 10).astype(int)
    codes[is_vague] = _UNDER_1_CM_CODE + whole_cm
    codes[draws > _NO_MASS_ABOVE] = _NO_MASS_CODE
    codes[draws > _UNKNOWN_ABOVE] = _UNKNOWN_CODE
    return codes


def _size_columns(size_codes: Ints, years: Ints) -> dict[str, pa.Array]:
    """Put each case's code in the column of its era, and leave the other two columns blank."""
    labels = [f"{code:03}" for code in range(_BLANK)] + ["Blank(s)"]
    era_of_case = np.digitize(years, [_FIRST_CS_YEAR, _FIRST_SUMMARY_YEAR])
    columns = {}
    for era, name in enumerate(_SIZE_COLUMNS):
        columns[name] = _column(labels, np.where(era_of_case == era, size_codes, _BLANK))
    return columns


def _column(labels: ArrayLike, label_of_case: ArrayLike) -> pa.Array:
    """Make a column from a few labels, and the index of each case's label."""
    return pa.array(labels).take(label_of_case)
