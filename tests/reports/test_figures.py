"""Figures as files, and on the page by keyboard, by touch, in the dark and in print."""

import re
import shutil
import struct
import sys
import zlib
from pathlib import Path
from xml.etree import ElementTree

import pytest

from cohortdb import CohortDB
from cohortdb.figures import plots, styles
from cohortdb.figures.parts import Figure
from cohortdb.reporting.figure_files import FiguresUnavailable, figure_files
from tests.reports.browsers import wait_until

SVG = "{http://www.w3.org/2000/svg}"
HISTOGRAM = "[data-figure='all/diameter_contour']"


def two_curves(name, **layout):
    shown = plots.curve(styles.Line("Shown", styles.INK), [0, 1], [0, 1])
    other = plots.curve(styles.Line("λ < 2", styles.GREY), [0, 1], [1, 0])
    hidden = plots.curve(styles.Line("Hidden", styles.GREY), [0, 1], [1, 1], visible="legendonly")
    return Figure(name, "", "", [shown, other, hidden], plots.layout("Volume (cm³)", "Share", **layout))


def legend_of(svg):
    return [text.text for text in ElementTree.fromstring(svg).iter(f"{SVG}text") if text.get("class") == "legendtext"]


def png_chunks(png):
    """Read a PNG file's chunks, and check their sums."""
    chunks = {}
    position = 8
    while position < len(png):
        (length,) = struct.unpack_from(">I", png, position)
        named = png[position + 4 : position + 8 + length]
        assert struct.unpack_from(">I", png, position + 8 + length) == (zlib.crc32(named),)
        chunks[named[:4]] = named[4:]
        position += length + 12
    return chunks


@pytest.fixture(scope="module")
def report(small_original, tmp_path_factory):
    folder = tmp_path_factory.mktemp("figures")
    return CohortDB(shutil.copy(small_original, folder)).report(output=folder / "report.html")


def drawn(page, selector=HISTOGRAM):
    plot = page.locator(selector)
    plot.evaluate("(plot) => { const fold = plot.closest('details'); if (fold) fold.open = true; }")
    plot.evaluate("(plot) => plot.scrollIntoView({ block: 'center', behavior: 'instant' })")
    plot.locator(".legend .traces[tabindex]").first.wait_for()
    return plot


def test_files_have_a_journals_width_resolution_and_type(chromium):
    files = dict(figure_files([two_curves("one"), two_curves("two", meta=plots.TWO_COLUMNS)]))
    assert list(files) == ["one.svg", "one.png", "two.svg", "two.png"]
    for name, width_mm in (("one", 85), ("two", 175)):
        svg = ElementTree.fromstring(files[f"{name}.svg"])
        assert svg.get("width") == f"{width_mm}mm"
        points_per_unit = width_mm / 25.4 * 72 / float(svg.get("viewBox").split()[2])
        sizes = re.findall(rb"font-size: ([\d.]+)px", files[f"{name}.svg"])
        assert min(map(float, sizes)) * points_per_unit >= 7
        assert legend_of(files[f"{name}.svg"]) == ["Shown", "λ < 2"]
        chunks = png_chunks(files[f"{name}.png"])
        assert struct.unpack_from(">I", chunks[b"IHDR"]) == (round(width_mm / 25.4 * 300),)
        assert struct.unpack(">IIB", chunks[b"pHYs"]) == (11811, 11811, 1)  # 300 dpi, per metre


def test_a_missing_browser_or_extra_is_explained(monkeypatch, tmp_path):
    monkeypatch.setenv("BROWSER_PATH", str(tmp_path / "none"))
    with pytest.raises(FiguresUnavailable, match="Chrome, Chromium or Edge"):
        figure_files([two_curves("one")])
    monkeypatch.setitem(sys.modules, "kaleido", None)
    with pytest.raises(FiguresUnavailable, match=r'pip install "\.\[figures\]"'):
        figure_files([two_curves("one")])


@pytest.mark.parametrize(
    ("column", "title"),
    [("Overall.Stage", "Overall Stage"), ("age_y", "Age y"), ("pT", "pT"), ("PM2.5", "PM2.5"), ("<b>", "&lt;b&gt;")],
)
def test_a_columns_name_becomes_a_title(column, title):
    assert plots.column_title(column) == title


def test_long_labels_are_wrapped_and_take_two_columns():
    assert plots.wrapped("squamous cell <carcinoma>", 16, n_lines=2) == "squamous cell<br>&lt;carcinoma&gt;"
    assert plots.width_for(["I", "II", "IIIa", "IIIb"]) == {}
    assert plots.width_for(["adenocarcinoma", "large cell", "squamous cell carcinoma"]) == {"columns": 2}


@pytest.mark.parametrize("browser", ["chromium", "firefox"], indirect=True)
def test_the_keyboard_switches_a_curve_and_the_buttons_save_what_is_drawn(browser, report, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tab = browser.open(report)
    tab.scroll_to(HISTOGRAM)
    tab.wait_for(f"{HISTOGRAM} .traces[tabindex='0']")
    tab.run("(plot) => document.querySelector(`${plot} .traces:nth-of-type(1)`).focus()", HISTOGRAM)
    tab.press(" ")
    tab.wait_for(f"{HISTOGRAM} .traces[aria-pressed=false]:focus")
    assert tab.count(f"{HISTOGRAM} .barlayer .point") == 0
    legend = legend_of(Path(tab.download(f"figure:has({HISTOGRAM}) [data-save=svg]")).read_bytes())
    assert legend[0] == "Weibull"
    assert len(legend) == tab.count(f"{HISTOGRAM} .scatterlayer .trace") < tab.count(f"{HISTOGRAM} .traces")
    assert b"pHYs" in png_chunks(Path(tab.download(f"figure:has({HISTOGRAM}) [data-save=png]")).read_bytes())
    tab.click("section.flow summary")
    assert b"14 patients included" in Path(tab.download(".flow-diagram [data-save]")).read_bytes()


def test_a_swipe_scrolls_the_page_and_a_tap_switches_a_curve(chromium, report):
    with chromium.new_context(has_touch=True, is_mobile=True, viewport={"width": 390, "height": 800}) as phone:
        page = phone.new_page()
        page.goto(report.as_uri())
        plot = drawn(page)
        plot.locator(".traces").first.tap()
        plot.locator(".traces:first-of-type[aria-pressed=false]").wait_for()
        ranges = "(plot) => [plot.layout.xaxis.range, plot.layout.yaxis.range]"
        ranges_before = plot.evaluate(ranges)
        top_before = page.evaluate("scrollY")
        area = plot.locator(".nsewdrag").bounding_box()
        finger = phone.new_cdp_session(page)
        for step, kind in enumerate(["touchStart", *["touchMove"] * 5]):
            point = {"x": area["x"] + 100 + 4 * step, "y": area["y"] + area["height"] - 10 - 25 * step}
            finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
        finger.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        wait_until(lambda: page.evaluate("scrollY") > top_before + 50, "the page to scroll")
        assert plot.evaluate(ranges) == ranges_before


def test_tab_reaches_the_legend_and_only_the_screen_is_dark(visit, report):
    page = visit(report)
    plot = drawn(page)
    page.locator(f"figure:has({HISTOGRAM}) [data-save=png]").focus()
    page.keyboard.press("Tab")
    assert plot.locator(".traces:focus").text_content() == "Contours"

    def brightness():
        fill = plot.evaluate("(plot) => plot.querySelector('.xtitle').style.fill")
        return int(re.findall(r"\d+", fill)[0])

    assert brightness() < 50
    page.emulate_media(color_scheme="dark")
    wait_until(lambda: brightness() > 200, "light text")
    saved = page.evaluate("figureFile(data.figures['all/diameter_contour'], 'svg').then((file) => file.text())")
    assert set(re.findall(r"font-size: [\d.]+px; fill: ([^;]+);", saved)) == {"rgb(0, 0, 0)"}
    n_entries = plot.locator(".traces").count()
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert brightness() == 0
    assert plot.locator(".traces").count() == plot.locator(".trace").count() < n_entries
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert brightness() > 200
    assert plot.locator(".traces").count() == n_entries
    wait_until(
        lambda: plot.evaluate("(plot) => Math.abs(plot.querySelector('svg').clientWidth - plot.clientWidth) < 2"),
        "its width",
    )
