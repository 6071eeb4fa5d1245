"""A vectorised pandas script that decodes a listing, and stores it in DuckDB with all its other columns."""

import sys

import duckdb
import numpy as np
import pandas as pd

COLUMNS = {
    "Patient ID": "patient_id",
    "Record number recode": "record_number",
    "Sex": "sex",
    "Age recode with single ages and 90+": "age",
    "Year of diagnosis": "year",
    "Primary Site - labeled": "site",
    "Histologic Type ICD-O-3": "histology",
    "Behavior code ICD-O-3": "behaviour",
    "EOD 10 - size (1988-2003)": "eod",
    "CS tumor size (2004-2015)": "cs",
    "Tumor Size Summary (2016+)": "summary",
}

listing_path = sys.argv[1]
database_path = sys.argv[2]

unknown = {name: ["Blank(s)"] for name in COLUMNS} | {"Survival months": ["Unknown"]}
cases = pd.read_csv(listing_path, na_values=unknown).rename(columns=COLUMNS)
cases["age"] = cases["age"].str[:2].astype(int)
cases["site"] = cases["site"].str[:5]
cases["size_code"] = np.select([cases.year < 2004, cases.year < 2016], [cases.eod, cases.cs], cases.summary)
cases["size_mm"] = cases.size_code.where(cases.size_code.between(1, 988))

organ = cases.site.str[:3]
is_malignant = cases.behaviour == "Malignant"
is_carcinoma = cases.histology.between(8010, 8576)
is_small_cell = cases.histology.between(8041, 8045)
is_meningioma = cases.histology.between(9530, 9539)
cases["cancer"] = pd.Series(None, index=cases.index, dtype="str").case_when(
    [
        ((organ == "C50") & is_malignant & (cases.sex == "Female") & (cases.age > 15), "breast"),
        ((organ == "C34") & is_malignant & is_carcinoma & ~is_small_cell, "nsclc"),
        (organ.isin(["C70", "C71", "C72"]) & is_meningioma, "meningioma"),
        ((organ == "C11") & is_malignant, "nasopharynx"),
        ((cases.site == "C22.0") & is_malignant, "liver"),
    ]
)

with duckdb.connect(database_path) as database:
    database.execute("CREATE TABLE registry AS SELECT * EXCLUDE (eod, cs, summary) FROM cases")
