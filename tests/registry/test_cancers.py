"""Cohorts of any cancer, against SEER's published groups, size codes and limits. All cases are invented."""

import csv
from itertools import product

import pytest

from cohortdb import CohortDB
from cohortdb.cancers import CANCERS, recode_labels
from cohortdb.errors import UsageError
from cohortdb.figures.disclosure import Disclosure
from tests.builders import column, rows, write_text
from tests.tables.failures import failure_reason

CODED = "Year of diagnosis,Primary Site,Histologic Type ICD-O-3,Behavior code ICD-O-3"
RECODED = "Year of diagnosis,Site recode ICD-O-3 2023 Revision,Histologic Type ICD-O-3,Behavior code ICD-O-3"
SUMMARY = "Tumor Size Summary (2016+)"
CS = "CS tumor size (2004-2015)"
OVER_TIME = "Tumor Size Over Time Recode (1988+)"
SIZES = "SELECT size_status, size_low_mm, size_high_mm FROM registry_cases ORDER BY patient_id::INT"


def listing(path, header, lines):
    """Write a listing whose patients are numbered from 1."""
    numbered = [f"{number},{line}\n" for number, line in enumerate(lines, 1)]
    return write_text(path, f"Patient ID,{header}\n" + "".join(numbered))


def members(db, **rules):
    db.define("some", **rules)
    return column(db, "SELECT patient_id::INT FROM cohort_some ORDER BY 1")


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mixed")
    db = CohortDB(folder / "cohort.duckdb")
    coded = [
        "2018,739,8260,3,020",
        "2018,739,9680,3,020",  # a lymphoma of the thyroid
        "2018,739,8260,2,020",
        "2018,739,8260,3,095",  # over SEER's limit of 90 mm
        "2018,321,8070,3,020",
        "2018,101,8070,3,020",  # larynx only in the 2023 recode
        "2018,187,8140,3,020",
        "2018,209,8240,3,020",
        "2018,711,9530,3,020",
        "2018,,8140,3,020",
    ]
    db.ingest(listing(folder / "coded.csv", f"{CODED},{SUMMARY}", coded), dataset="coded")
    labels = ["Thyroid", "Larynx", "Colon And Rectum (Excluding Appendix)", "Kidney Parenchyma", "Our own group"]
    recoded = [f"2018,{label},8140,3,020" for label in labels]
    db.ingest(listing(folder / "recoded.csv", f"{RECODED},{SUMMARY}", recoded), dataset="recoded")
    db.ingest(listing(folder / "declared.csv", "size_mm", ["20"]), dataset="declared", cancer="thyroid")
    return db


@pytest.mark.parametrize(
    ("dataset", "rules", "expected"),
    [
        ("coded", {"cancer": "thyroid"}, [1]),
        ("coded", {"cancer": "larynx"}, [5]),
        ("coded", {"cancer": "larynx_2023"}, [5, 6]),
        ("coded", {"cancer": "Colon and Rectum"}, [7, 8]),
        ("coded", {"cancer": "cranial_nerves_other_nervous_system"}, [9]),
        ("coded", {"cancer": "brain"}, []),
        ("coded", {"site": "C73"}, [1, 3]),
        ("coded", {"site": ["c18-c20", "C32.1"]}, [5, 7, 8]),
        ("coded", {"site": "C18-C20", "histology": 8140}, [7]),
        ("coded", {"histology": ["8010-8139", "9530"]}, [5, 6, 9]),
        ("recoded", {"cancer": "thyroid"}, [1]),
        ("recoded", {"cancer": "larynx"}, [2]),
        ("recoded", {"cancer": "kidney_and_renal_pelvis"}, [4]),
        ("recoded", {"site": "C18-C20"}, [3]),
        ("declared", {"cancer": "thyroid"}, [1]),
        ("declared", {"cancer": "endocrine_system", "site": "C73"}, [1]),
        ("declared", {"cancer": "larynx"}, []),
    ],
)
def test_members_by_cancer_site_and_histology(mixed, dataset, rules, expected):
    assert members(mixed, dataset=dataset, **rules) == expected


@pytest.mark.parametrize(
    ("dataset", "rules", "n_unknown"),
    [
        ("coded", {"cancer": "thyroid"}, 1),
        ("recoded", {"site": "C18"}, 2),  # colon or rectum, and the label that is not SEER's
        ("declared", {"histology": "8260"}, 1),
    ],
)
def test_what_a_case_leaves_open_is_unknown(mixed, dataset, rules, n_unknown):
    assert mixed.define("some", dataset=dataset, **rules).attrition[0].n_unknown == n_unknown


@pytest.mark.parametrize(
    "rules", [{"site": "64"}, {"site": "C20-C18"}, {"site": "C81"}, {"histology": "814"}, {"histology": "8140/3"}]
)
def test_malformed_codes_are_refused(mixed, rules):
    with pytest.raises(UsageError, match="such as"):
        mixed.define("some", dataset="coded", **rules)


def test_cancers_that_share_cases_have_their_counts_rounded_in_a_report(mixed):
    names = ("thyroid", "endocrine_system", "larynx")
    thyroid, endocrine, larynx = (mixed.define(name, dataset="coded", cancer=name) for name in names)
    assert Disclosure.among(thyroid, [thyroid, endocrine], identified=False).rounds
    assert not Disclosure.among(thyroid, [thyroid, larynx], identified=False).rounds


def test_the_2023_recode_as_labels_and_as_codes(db):
    lines = [
        '2019,"Brain, CNS Other and Intracranial Gland (Benign and Borderline)",9530,Benign,025',
        "2019,Meninges (Malignant),9530,Malignant,041",
        "2019,Brain (Malignant),9530,Malignant,033",
        "2019,Lung And Bronchus,8140,Malignant,030",
        "2018,30,8140,3,025",
        "2018,81,9530,0,025",
    ]
    db.ingest(listing("recode.csv", f"{RECODED},{SUMMARY}", lines))
    assert members(db, cancer="meningioma") == [1, 2, 3, 6]
    assert members(db, cancer="nsclc") == [4, 5]


def test_a_heading_of_the_2023_recode_is_a_total(db):
    counts = "Head and Neck,20,9\nLarynx,20,5\nOropharynx,20,4\nSkin,20,3\nMelanoma of the Skin,20,3\nBreast,20,1\n"
    db.ingest(write_text("counts.csv", f"Site recode ICD-O-3 2023 Revision,{SUMMARY},Count\n{counts}"))
    assert column(db, "SELECT sum(n_cases) FROM registry_cases") == [13]


def test_files_of_different_cancers_do_not_overlap(db):
    assert db.ingest(write_text("a.csv", "size_mm,count\n20,7\n"), cancer="thyroid").ok
    assert db.ingest(write_text("b.csv", "size_mm,count\n20,5\n"), cancer="larynx", replace=True).ok
    assert column(db, "SELECT sum(n_cases) FROM registry_cases") == [12]
    with_site = listing("c.csv", "Primary Site,size_mm", ["739,30"])
    assert "overlap" in failure_reason(db.ingest(with_site))


def test_the_size_codes_of_other_sites(db):
    expected = {
        "649,8310,3,997": ("at_least", 70, None),
        "402,9180,3,996": ("interval", 50, 80),
        "739,8260,3,996": ("at_least", 50, None),
        "169,8142,3,998": ("diffuse", None, None),
        "169,8936,3,996": ("interval", 50, 100),
        "111,8070,3,996": ("invalid", None, None),
        "696,9699,3,020": ("not_applicable", None, None),
        "445,8720,3,020": ("not_applicable", None, None),
        "341,8140,3,888": ("not_applicable", None, None),
        "341,8140,3,988": ("exact", 987.5, 988.5),
    }
    result = db.ingest(listing("cs.csv", f"{CODED},{CS}", [f"2012,{case}" for case in expected]))
    assert rows(db, SIZES) == list(expected.values())
    assert "No size is given to 3 cases" in " ".join(result.notes)


def test_a_melanomas_depth_is_no_size_even_without_its_histology(db):
    lines = ["1999,Melanoma of the Skin,075", "1999,Other Non-Epithelial Skin,075"]
    header = "Year of diagnosis,Site recode ICD-O-3/WHO 2008,EOD 10 - size (1988-2003)"
    db.ingest(listing("skin.csv", header, lines))
    assert rows(db, SIZES) == [("not_applicable", None, None), ("exact", 74.5, 75.5)]


def test_the_over_time_limits_of_the_nervous_system(db):
    lines = [f"2018,{site},9530,Benign,025" for site in (711, 716, 722, 700)]
    db.ingest(listing("cns.csv", f"{CODED},{OVER_TIME}", lines))
    assert column(db, "SELECT size_limit_mm FROM registry_cases ORDER BY patient_id") == [90, 80, 60, 150]


def published(real_data, name):
    with (real_data / "seer/definitions" / name).open(encoding="utf-8") as file:
        return list(csv.reader(file))


def numbers_in(text):
    """Spell out a list such as "C000-C002,C008"."""
    numbers = set()
    for item in filter(None, text.replace("C", "").split(",")):
        first, _, last = item.partition("-")
        numbers |= set(range(int(first), int(last or first) + 1))
    return numbers


def test_every_limit_is_seers(db, real_data):
    limits = [line for line in published(real_data, "over-time-limits.csv") if line[1].startswith("000-")]
    db.ingest(listing("limits.csv", f"Primary Site,{OVER_TIME}", [f"{site[:4]},010" for site, _ in limits]))
    ours = column(db, "SELECT size_limit_mm FROM registry_cases ORDER BY patient_id::INT")
    assert ours == [int(codes[4:7]) for _, codes in limits]


def test_every_group_of_2008_is_seers(real_data):
    sites = {int(line[0][1:4]) for line in published(real_data, "over-time-limits.csv")}
    histologies = {8000, 8070, 8140, 8720, 9050, 9140, 9530, 9650, 9680, 9732, 9823, 9861}
    expected = {}
    for *_, sites_in, sites_out, types_in, types_out, code, _ in published(real_data, "site-recode-data-2008.csv")[1:]:
        its_sites = sites & (numbers_in(sites_in) or sites) - numbers_in(sites_out)
        its_histologies = histologies & (numbers_in(types_in) or histologies) - numbers_in(types_out)
        expected.setdefault(code, set()).update(product(its_sites, its_histologies))
    for entry in recode_labels():
        if entry.revision == "2008" and entry.code:
            ours = set()
            for part in CANCERS[entry.name].parts:
                ours.update(product(sites & set(part.sites), histologies & set(part.histologies)))
            assert ours == expected[entry.code], entry.label


def test_every_cs_code_above_995_is_seers(db, real_data):
    bounds_of_words = {
        '"greater than 10 cm"': (100, None),
        '"greater than 8 cm"': (80, None),
        '"greater than 7 cm"': (70, None),
        '"greater than 5': (50, None),
        '"less than 10 cm': (50, 100),
        '"less than 8 cm"': (50, 80),
        '"7 cm or less"': (0, 70),
    }
    meanings = {(table, code): meaning for table, code, meaning in published(real_data, "cs-size-codes.csv")}
    expected = {}
    for _, sites, histologies, table in published(real_data, "cs-schemas.csv")[1:]:
        # C11.1 has two schemas, and the case does not tell which. C69.0 has no size at all.
        its_sites = numbers_in(sites) - {111, 690}
        for site, histology, code in product(its_sites, numbers_in(histologies) & {8140, 8247, 8936}, (996, 997, 998)):
            meaning = meanings.get((table, str(code)), "").removeprefix("Described as ")
            bounds = [bounds for words, bounds in bounds_of_words.items() if meaning.startswith(words)]
            expected.setdefault(f"2012,{site},{histology},3,{code}", bounds[0] if bounds else (None, None))
    db.ingest(listing("cs.csv", f"{CODED},{CS}", expected))
    ours = [(low_mm, high_mm) for _, low_mm, high_mm in rows(db, SIZES)]
    assert dict(zip(expected, ours, strict=True)) == expected
