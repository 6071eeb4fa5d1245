"""What a report says first, and how it is used on paper, on a phone, in the dark and with the keyboard."""

import re
import shutil
import subprocess

import pytest

from cohortdb import CohortDB
from tests.builders import write_text
from tests.reports import pages
from tests.reports.browsers import ChromiumProfile, wait_until

in_both_browsers = pytest.mark.parametrize("browser", ["chromium", "firefox"], indirect=True)

PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}
IS_CLIPPED = "(selector) => [...document.querySelectorAll(selector)].some((box) => box.scrollWidth > box.clientWidth)"


@pytest.fixture(scope="module")
def sizes(tmp_path_factory):
    """A report of 120 tumours from a table. Those of arm B are twice as long as those of arm A."""
    folder = tmp_path_factory.mktemp("layout")
    lines = ["Patient,Diameter (mm),Arm"]
    for size_mm in range(11, 71):
        lines += [f"A{size_mm},{size_mm},A", f"B{size_mm},{2 * size_mm},B"]
    db = CohortDB(folder / "cohort.duckdb")
    db.ingest(write_text(folder / "sizes.csv", "\n".join(lines)), read_as="sizes")
    db.define("all")
    db.compare("all", by="Arm")
    db.describe("all", by="Arm")
    return db.report(output=folder / "report.html")


def printed_pages(tab):
    """Print a report, and give the text of each page."""
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext is not installed")
    finished = subprocess.run(["pdftotext", "-layout", "-", "-"], input=tab.pdf(), capture_output=True, check=True)
    return finished.stdout.decode().split("\f")


def tabs_to(tab, selector, at_most):
    """Press Tab until an element has the focus. Tell whether it was reached."""
    for _ in range(at_most):
        tab.press_key("Tab")
        if tab.count(f"{selector}:focus"):
            return True
    return False


def lightness(colour):
    """Give the mean of a CSS colour's red, green and blue, from 0 to 255."""
    return sum(map(int, re.findall(r"\d+", colour)[:3])) / 3


def test_the_answer_comes_first_and_once(sizes):
    page = pages.own_part(sizes).partition("<main>")[2].partition("</main>")[0]
    summary = pages.inside("section", page)[0]
    answer = "diameter for Arm B is 2.000"
    assert answer in summary
    assert page.count(answer) == 1
    assert "Weibull" not in summary
    titles = pages.inside("h3", page)
    assert titles.index("Table 1, by Arm") < titles.index("Comparison by Arm") < titles.index("Diameters")
    assert "Models of diameter compared" not in re.sub(r"(?s)<details.*?</details>", "", page)
    assert "Models of diameter compared" in page


def test_an_empty_cohort_has_no_typical_tumour(tiny):
    tiny.define("none", max_volume=0.001)
    page = pages.own_part(tiny.report("none"))
    assert "The cohort is empty" in page
    assert "A typical tumour" not in page


def test_the_first_screen_of_several_cohorts_has_the_answers(visit, demo):
    page = visit(demo / "report.html")
    page.set_viewport_size({"width": 1280, "height": 900})
    for words in ("by Stage (overall", "a volume doubles in", "For each doubling of diameter", "Recorded sizes are"):
        box = page.get_by_text(words).bounding_box()  # fails if it is said twice
        assert box["y"] + box["height"] < 900


def test_rounded_counts_sort_as_numbers(visit, db):
    lines = ["size_mm,Arm"]
    for arm, n_unknown in {"a": 1200, "b": 90, "c": 300}.items():
        lines += [f"{size_mm},{arm}" for size_mm in [*range(10, 40), *[999] * n_unknown]]
    db.ingest(write_text("cases.csv", "\n".join(lines)))
    db.define("all")
    db.compare("all", by="Arm")
    table = visit(db.report()).locator("[aria-label='Comparison by Arm'] table").first
    table.get_by_role("button", name="Size unknown").click()
    counts = [text for text in table.locator("td:nth-child(3)").all_inner_texts() if text]
    assert counts == ["about 90", "about 300", "about 1,200"]


def test_no_table_is_cut_at_the_edge(visit, demo):
    page = visit(demo / "report.html")
    page.set_viewport_size({"width": 1280, "height": 900})
    page.locator("nav").get_by_role("link", name="Models side by side").click()
    assert page.get_by_text("Left after each rule").is_visible()
    assert not page.evaluate(IS_CLIPPED, "#c1 .scroll")

    # A4 less its margins. Table 3 has a row for each cohort, so more of them would not widen it.
    page.set_viewport_size({"width": 680, "height": 900})
    page.emulate_media(media="print")
    page.evaluate("unfoldForPrint()")
    assert page.locator("table[aria-label*='Table 3'] tbody tr").count() >= 6
    assert not page.evaluate(IS_CLIPPED, ".scroll")


@in_both_browsers
def test_print_repeats_the_headings_and_unfolds_everything(browser, sizes):
    tab = browser.open(sizes)
    printed = printed_pages(tab)
    with_members = [text for text in printed if re.search(r"(?m)^\s*P-\w{8} +\d+ *$", text)]
    assert len(with_members) >= 3
    assert all("Pseudonym" in text for text in with_members)
    text = " ".join(printed)
    assert "Models of diameter compared" in text
    assert not re.search(r"(?i)\b(click|drag|keys|Contents|CSV)\b", text)
    wait_until(lambda: not tab.count("details[open]"), "the folds to close again")


def test_the_screen_is_dark_and_the_print_is_not(visit, tiny):
    page = visit("report.html")
    page.locator(".card").first.scroll_into_view_if_needed()
    page.locator(".card svg").first.wait_for()
    for media, is_dark in (("screen", True), ("print", False)):
        page.emulate_media(media=media, color_scheme="dark")
        for selector in ("body", ".card", "#viewer"):
            element = page.locator(selector).first
            paper = lightness(element.evaluate("(element) => getComputedStyle(element).backgroundColor"))
            ink = lightness(element.evaluate("(element) => getComputedStyle(element).color"))
            assert (ink - paper if is_dark else paper - ink) > 180
        drawing_filter = page.locator(".card svg").first.evaluate("(svg) => getComputedStyle(svg).filter")
        assert ("invert" in drawing_filter) == is_dark


def test_a_phone_has_the_contents_at_the_end_of_the_page(chromium, sizes):
    phone = ChromiumProfile(chromium, **PHONE)
    tab = phone.open(sizes)
    tab.scroll_to("footer")
    assert tab.is_in_view("nav > button")
    tab.page.touchscreen.tap(60, 20)
    tab.page.locator("nav").get_by_role("link", name="Comparison by Arm").tap()
    tab.wait_until_in_view("[aria-label='Comparison by Arm'] h3")
    assert tab.page.locator("nav > ol").is_hidden()
    assert tab.run("() => document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
    phone.close()


@in_both_browsers
def test_a_few_tabs_pass_the_gallery_and_the_members(browser, sizes):
    tab = browser.open(sizes)
    tab.click(".toolbar [type=search]")
    tab.wait_for(".card h4")
    assert tabs_to(tab, ".card:first-child", at_most=1)
    tab.press("j")
    assert tabs_to(tab, ".card:nth-child(2) [data-act=accept]", at_most=1)
    assert tabs_to(tab, ".long th:first-child button", at_most=8)
    tab.press_key("ArrowRight")
    assert tab.count(".long th:nth-child(2) :focus")
    assert tabs_to(tab, ".long tbody tr:first-child a", at_most=1)
    tab.press_key("ArrowDown")
    assert tab.count(".long tbody tr:nth-child(2) :focus")
    tab.press_key("Tab")
    assert not tab.count(".long :focus")

    last_label = tab.read(".card:last-child", "dataset.label")
    tab.write(".toolbar [type=search]", last_label)
    assert tabs_to(tab, ".card:last-child", at_most=1)
