"""The report in a real browser."""

import csv
import shutil
from xml.etree import ElementTree

import pytest

from tests.builders import column, ellipsoid, rows, write_set

MARKUP = '<img src=x onerror="window.ran=1"></script><b>'


def saved(page, button):
    """Click a button that downloads a file, and give the path of that file."""
    with page.expect_download() as download:
        button.click()
    return shutil.copy(download.value.path(), download.value.suggested_filename)


def test_every_figure_is_drawn_once_it_is_in_view(visit, demo):
    page = visit(demo / "report.html")
    figures = page.locator("figure").all()
    assert page.locator(".js-plotly-plot").count() < 7
    assert page.locator(".card svg").count() == 0
    for fold in page.locator("details:has(figure) > summary").all():
        fold.click()
    for figure in figures:
        figure.scroll_into_view_if_needed()
        figure.locator(".trace, .model path").first.wait_for(state="attached")
    papers = " ".join(page.locator(".paper").all_inner_texts())
    for number in (1, 2, 3, 4, 5, 6, "7, 8", "9A", "9B", "A.10"):
        assert f"Fig. {number} of Radonic et al." in papers
    assert page.locator(".modebar-btn").count() == 0
    page.locator(".gallery").first.scroll_into_view_if_needed()
    page.locator(".card svg").first.wait_for()
    assert page.locator(".card").count() > 40
    assert page.locator(".card:has(svg)").count() < 40


def test_a_narrow_screen_does_not_scroll_sideways(visit, demo):
    page = visit(demo / "report.html")
    page.set_viewport_size({"width": 390, "height": 800})
    page.wait_for_function("document.documentElement.scrollWidth === 390")


def test_decisions_survive_a_reload_and_change_the_cohort(visit, small):
    page = visit(small.report())
    first, second, third = page.locator(".card").all()[:3]
    first.scroll_into_view_if_needed()
    first.get_by_label("Reason for excluding").select_option("not_a_tumour")
    first.get_by_label("Note").fill(MARKUP)
    first.get_by_role("button", name="Exclude").click()
    second.focus()
    page.keyboard.type("a2")
    pseudonyms = [card.locator("h4").inner_text() for card in (first, second, third)]
    page.reload()
    assert page.locator("#decisions span").inner_text() == "3 unsaved decisions"
    decisions = saved(page, page.get_by_role("button", name="Save decisions"))
    assert small.ingest(decisions).ok
    query = "SELECT pseudonym, [review, review_category] FROM structure_metrics WHERE review IS NOT NULL"
    reviews = dict(rows(small, query))
    assert reviews[pseudonyms[0]] == ["exclude", "not_a_tumour"]
    assert reviews[pseudonyms[1]] == ["accept", "checked"]
    assert reviews[pseudonyms[2]] == ["exclude", "wrong_structure"]
    assert column(small, "SELECT count(*) FROM cohort_all") == [12]
    later = visit(small.report())
    assert later.locator("#decisions").is_hidden()
    assert "Not excluded in review" in later.locator(".attrition").inner_text()


def test_a_point_leads_to_its_card_and_the_model_turns(visit, small):
    page = visit(small.report())
    plot = page.locator("[data-figure='all/volume_law_contour']")
    plot.scroll_into_view_if_needed()
    plot.locator(".point").last.click(force=True)
    page.locator(".card:focus").wait_for()
    pseudonym = page.evaluate("data.figures['all/volume_law_contour'].data[0].customdata.at(-1)")
    assert page.locator(".card:focus h4").inner_text() == pseudonym
    page.keyboard.press("r")
    before = page.locator("#viewer .model").inner_html()
    page.keyboard.press("ArrowLeft")
    assert page.locator("#viewer .model").inner_html() != before


def test_tables_sort_and_save_and_figures_save(visit, small):
    page = visit(small.report())
    members = page.locator(".table.long")
    members.get_by_role("button", name="Volume").click()
    table = saved(page, members.get_by_role("button", name="CSV"))
    with open(table, encoding="utf-8-sig") as file:
        volumes = [float(row["Volume (cm³)"]) for row in csv.DictReader(file)]
    expected = column(small, "SELECT volume_cm3 FROM cohort_all ORDER BY 1")
    assert sorted(volumes) == pytest.approx(expected, abs=0.01)
    position = members.locator("th").all_inner_texts().index("Volume (cm³)") + 1
    shown = members.locator(f"td:nth-child({position})").all_inner_texts()
    assert [float(text) for text in shown] == pytest.approx(expected, abs=0.01)
    page.locator("nav").get_by_role("link", name="Agreement").click()
    for figure in (page.locator("figure").first, page.locator("figure:has(.model)")):
        drawing = saved(page, figure.get_by_role("button", name="SVG"))
        assert ElementTree.parse(drawing).getroot().tag.endswith("svg")


def test_markup_stays_text(visit, small):
    small.ingest(write_set("marked", MARKUP, {f"GTV{MARKUP}": ellipsoid()}))
    small.define("all", where=f"roi_name <> '{MARKUP}'")
    small.review("accept", MARKUP, reason=MARKUP)
    page = visit(small.report(identified=True, title=MARKUP))
    card = page.locator(".card").last
    card.scroll_into_view_if_needed()
    assert page.locator("h1").inner_text() == MARKUP
    assert card.locator("h4").inner_text() == MARKUP
    assert MARKUP in page.locator(".attrition").inner_text()
    assert MARKUP in page.locator(".table.long").inner_text()
    assert MARKUP in card.locator(".identity").inner_text()
    assert page.locator("main img, main b").count() == 0
    assert page.evaluate("window.ran") is None
