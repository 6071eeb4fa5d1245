"""Other registries' tables: named columns, units, ranges, and sizes that cannot be believed or are not told."""

import math
from collections import Counter

import pytest

from cohortdb.errors import InputError
from cohortdb.readers.seer.plain_sizes import PlainSizes, Unit
from tests.builders import column, rows, write_set, write_text
from tests.tables.failures import failure_reason

BINS = "SELECT size_low_mm, size_high_mm, n_cases FROM registry_cases ORDER BY ALL"
LUNG_BINS = (
    "1,7,8 8,12,35 13,17,70 18,22,113 23,27,110 28,32,112 33,37,76 38,42,72 43,47,67 48,52,55 53,57,35 58,62,43 "
    "63,67,40 68,72,39 73,77,26 78,82,33 83,87,20 88,92,14 93,97,5 98,102,10 103,107,7 108,112,9 113,117,5 118,122,5 "
    "123,137,5 138,152,6"
)


def write_bins(bins):
    return write_text("bins.csv", "\n".join(["from_mm,to_mm,count", *bins.split()]))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("11-20 mm", (11, 20)),
        ("11mm – 20mm", (11, 20)),
        ("11 to 20", (11, 20)),
        ("≤10", (1, 10)),
        ("<10 mm", (1, 9)),
        ("10 or less", (1, 10)),
        ("10-<20", (10, 19)),
        (">50 mm", (51, None)),
        ("50+", (50, None)),
        ("50 mm or more", (50, None)),
        ("over 2 to 5 cm", (21, 50)),
        (">2 cm and ≤5 cm", (21, 50)),
        ("1,1-2,0 cm", (11, 20)),
        ("2.3 cm", (23, 23)),
        ("0.3", (1, 1)),
        ("025 (millimetres)", (25, 25)),
        ("Not stated", (999, 999)),
    ],
)
def test_labels(text, expected):
    assert PlainSizes().parse(text) == expected


@pytest.mark.parametrize("text", ["20-11", "Nov-20", "2 3", "20x30", "-5", "5 mm-2 cm", "1,200", "2 in", ">5-5"])
def test_labels_that_are_unreadable(text):
    with pytest.raises(ValueError, match=r"."):
        PlainSizes().parse(text)


@pytest.mark.parametrize("texts", ["1 2 3 5 12", "2.5 3.1", "1 2 3 99 999", "<=2 >2-5 >5", "8 15 16 22 30"])
def test_a_unit_that_is_open_is_asked_for(texts):
    with pytest.raises(InputError, match="diameter_cm=Size"):
        PlainSizes.of_column("Size", None, Counter(texts.split()))


@pytest.mark.parametrize(
    ("texts", "unit"), [("5 12 45", Unit.MM), ("18 20 25", Unit.MM), ("005 012", Unit.MM), ("<=2 >2cm", Unit.CM)]
)
def test_a_unit_that_the_values_tell(texts, unit):
    assert PlainSizes.of_column("Size", None, Counter(texts.split())).unit is unit


def test_ranges_that_share_an_end_are_refused():
    with pytest.raises(InputError, match="overlap at 20 mm"):
        PlainSizes.of_column("Size", Unit.CM, Counter(["1-2", "2-3"]))


def test_range_labels(db):
    counts = {"<=10 mm": 313, "11-20 mm": 1307, "21-50 mm": 1824, ">50 mm": 580, "Unknown": 100, "All sizes": 4124}
    lines = [f"2015,F,{label},{count}\n" for label, count in counts.items()]
    assert db.ingest(write_text("ranges.csv", "Year,Sex,Tumour size,Count\n" + "".join(lines))).ok
    expected = [(0, 10.5, 313), (10.5, 20.5, 1307), (20.5, 50.5, 1824), (50.5, None, 580), (None, None, 100)]
    assert rows(db, BINS) == expected
    assert column(db, "SELECT size_status FROM registry_cases WHERE n_cases = 100") == ["unknown"]


def test_whole_centimetres_wait_for_their_unit(db):
    path = write_text("cm.csv", "Tumor Size,Count\n1,5\n2,9\n7,6\n")
    assert "diameter_cm=Tumor Size" in failure_reason(db.ingest(path))
    assert db.ingest(path, columns="diameter_cm=Tumor Size").ok
    assert rows(db, BINS) == [(0, 15, 5), (15, 25, 9), (65, 75, 6)]


def test_columns_by_the_users_names(db):
    path = write_text("de.csv", "Durchmesser\nFall;Durchmesser;Anzahl\nA;≤2;5\nB;>2-5;9\nC;>5;6\n")
    assert "Did you mean 'Durchmesser'" in failure_reason(db.ingest(path, columns="diameter_cm=Durchmeser"))
    assert db.ingest(path, columns={"diameter_cm": "Durchmesser", "count": "Anzahl"}).ok
    assert rows(db, BINS) == [(0, 20.5, 5), (20.5, 50.5, 9), (50.5, None, 6)]
    listing = write_text("cases.csv", "Fall;Durchmesser\nA;2,5\n")
    db.ingest(listing, dataset="cases", columns={"diameter_cm": "Durchmesser", "patient": "Fall"})
    assert rows(db, "SELECT patient_id, size_mm FROM registry_cases WHERE dataset = 'cases'") == [("A", 25)]


def test_a_clinical_table_beside_contours_is_not_taken_for_a_registry(db):
    result = db.ingest(write_set("RS", "P1"), write_text("clinical.csv", "ID,Tumor size (cm)\nP1,2.5\n"))
    assert "--as clinical" in failure_reason(result)


def test_one_size_of_920_mm_is_counted_out(db):
    db.ingest(write_bins(f"{LUNG_BINS} 920,920,1"))
    last_step = db.define("all").attrition[-1]
    assert "largest plausible" in last_step.rule.label
    assert last_step.n_failed == 1
    assert db.analyze("all").estimate("diameter", "k").value == pytest.approx(1.7758, abs=0.001)


def test_an_open_top_bin_gives_only_a_lower_bound_of_the_mean_volume(db):
    db.ingest(write_bins("1,20,1845 21,50,6622 51,,7397"))
    db.define("liver")
    analysis = db.analyze("liver", m=2.2)
    least_cm3 = math.pi / 6 * (6622 * 2.05**2.2 + 7397 * 5.05**2.2) / 15864
    assert analysis.estimate("volume", "mean").ci_low == pytest.approx(least_cm3)
    means = "FROM fit_results WHERE quantity = 'volume' AND parameter = 'mean'"
    assert rows(db, f"SELECT DISTINCT value, ci_high {means}") == [(None, None)]
    assert "only a lower bound" in db.report().read_text(encoding="utf-8")
