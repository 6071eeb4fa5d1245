"""What a browser keeps between tabs, reloads and reports. Chromium and Firefox differ in that, so both are tested."""

import pytest

from tests.builders import column
from tests.reports.browsers import wait_until
from tests.reports.reviewing import members, reason, reviews

pytestmark = pytest.mark.parametrize("browser", ["chromium", "firefox"], indirect=True)


def test_a_new_report_overrules_what_the_browser_kept(browser, tiny, label):
    tab = browser.open("report.html")
    tab.accept(label["PAT-001"])
    assert tiny.ingest(tab.save()).ok
    tiny.review("exclude", "PAT-001", reason="not_a_tumour")
    tiny.report()
    tab.reload()
    assert tab.decision(label["PAT-001"]) == "exclude"
    assert tab.badge(label["PAT-001"]) == "Excluded"
    tab.accept(label["PAT-002"])
    path = tab.save()
    assert label["PAT-001"] not in path.read_text(encoding="utf-8")
    assert tiny.ingest(path).ok
    assert reviews(tiny) == {"PAT-001": "exclude", "PAT-002": "accept"}


def test_one_tab_saves_the_decisions_of_two(browser, tiny, label):
    one = browser.open("report.html")
    other = browser.open("report.html")
    one.accept(label["PAT-001"])
    other.exclude(label["PAT-002"])
    wait_until(lambda: one.message() == "2 unsaved decisions", "the other tab's decision")
    assert one.decision(label["PAT-002"]) == "exclude"
    assert tiny.ingest(one.save()).ok
    assert reviews(tiny) == {"PAT-001": "accept", "PAT-002": "exclude"}
    wait_until(lambda: other.message().startswith("Saved"), "the other tab to learn of the save")


def test_the_bar_names_the_file_of_the_latest_save(browser, tiny, label, cli, monkeypatch):
    tab = browser.open("report.html")
    tab.accept(label["PAT-001"])
    assert tiny.ingest(tab.save()).ok
    tab.exclude(label["PAT-001"])
    tab.accept(label["PAT-002"])
    path = tab.save()
    instruction = tab.message().partition("cohortdb ")[2]
    monkeypatch.setenv("COHORTDB_DB", str(tiny.path))
    monkeypatch.chdir(path.parent)
    assert cli(instruction).code == 0
    assert reviews(tiny) == {"PAT-001": "exclude", "PAT-002": "accept"}


def test_a_note_and_a_corrected_reason_survive_a_reload(browser, tiny, label):
    tab = browser.open("report.html")
    tab.exclude(label["PAT-001"], "contour_error")
    assert tiny.ingest(tab.save()).ok
    tiny.report()
    tab.reload()
    tab.pick(f"{tab.card(label['PAT-001'])} select", "after_treatment")
    tab.write(f"{tab.card(label['PAT-002'])} input", "ask Jo")
    tab.reload()
    assert tab.read(f"{tab.card(label['PAT-001'])} select", "value") == "after_treatment"
    assert tab.read(f"{tab.card(label['PAT-002'])} input", "value") == "ask Jo"
    tab.accept(label["PAT-002"])
    assert tiny.ingest(tab.save()).ok
    assert reviews(tiny) == {"PAT-001": "exclude", "PAT-002": "accept"}
    assert reason(tiny, "PAT-001") == "after_treatment"
    assert column(tiny, "SELECT note FROM reviews WHERE decision = 'accept'") == ["ask Jo"]


def test_decisions_are_saved_though_storage_is_switched_off(browser, tiny, label):
    browser.switch_off_storage()
    tab = browser.open("report.html")
    warns_on_leaving = "() => !dispatchEvent(new Event('beforeunload', { cancelable: true }))"
    tab.accept(label["PAT-001"])
    assert tab.run(warns_on_leaving)
    assert tiny.ingest(tab.save()).ok
    tab.exclude(label["PAT-002"])
    assert tiny.ingest(tab.save()).ok
    assert not tab.run(warns_on_leaving)
    assert reviews(tiny) == {"PAT-001": "accept", "PAT-002": "exclude"}
    assert "PAT-002" not in members(tiny)


def test_a_reload_keeps_the_place_and_the_filter(browser, tiny, label):
    tab = browser.open("report.html")
    tab.pick(".toolbar select.filter", "flagged")
    n_shown = tab.count(".card:not([hidden])")
    assert 2 <= n_shown < 6
    tab.click(f"{tab.card(label['TWIN-2'])} h4")
    tab.reload()
    assert tab.read(".toolbar select.filter", "value") == "flagged"
    assert tab.count(".card:not([hidden])") == n_shown
    assert tab.read(".card:focus", "dataset.label") == label["TWIN-2"]
    tab.wait_until_in_view(".card:focus")
    tab.press("x")
    assert tiny.ingest(tab.save()).ok
    assert reviews(tiny) == {"TWIN-2": "exclude"}
