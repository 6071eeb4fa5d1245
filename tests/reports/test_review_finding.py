"""Finding a tumour's card, and the way back."""

import pytest

SHOWN = ".card:not([hidden])"

COVERED_CONTROLS = """() => {
  const covered = [];
  for (const control of document.querySelectorAll("main button, main select, main input, main a")) {
    control.focus();
    if (document.activeElement !== control) continue;
    const box = control.getBoundingClientRect();
    const onTop = document.elementFromPoint(box.x + box.width / 2, Math.min(box.bottom, innerHeight) - 2);
    if (onTop?.closest("#decisions")) covered.push(control.outerHTML);
  }
  return covered;
}"""


@pytest.fixture
def tab(browser, tiny):
    return browser.open("report.html")


def test_back_returns_from_a_card_to_its_plot(browser, small):
    tab = browser.open(small.report())
    plot = "[data-figure='all/volume_law_contour']"
    for _ in range(2):  # the second time, the address that is left behind is already a card's
        tab.scroll_to(plot)
        tab.wait_for(f"{plot} .point")
        tab.page.locator(f"{plot} .point").first.click(force=True)
        tab.wait_until_in_view(".card:focus")
        assert not tab.is_in_view(plot)
    tab.back()
    tab.wait_until_in_view(plot)


def test_a_search_shows_one_card_and_its_letters_decide_nothing(tab, label):
    tab.write(".toolbar input[type=search]", label["PAT-002"].lower())
    assert tab.count(SHOWN) == 1
    assert tab.read(SHOWN, "dataset.label") == label["PAT-002"]
    assert tab.read(".toolbar output") == "1 of 6"
    tab.press("\n")
    assert tab.read(".card:focus", "dataset.label") == label["PAT-002"]
    tab.write(".toolbar input[type=search]", "ax1")
    assert tab.count(".card[data-decision=accept], .card[data-decision=exclude]") == 0


def test_a_member_links_to_a_card_that_the_filter_hides(tab, label):
    tab.write(".toolbar input[type=search]", label["PAT-001"])
    link = f'.table.long a[href*="{label["PAT-002"]}"]'
    tab.click(link)
    assert tab.read(".card:focus", "dataset.label") == label["PAT-002"]
    tab.wait_until_in_view(".card:focus")
    tab.back()
    tab.wait_until_in_view(link)


def test_a_same_gtv_flag_links_to_the_other_patient(tab, label):
    tab.click(f"{tab.card(label['TWIN-1'])} .flags a")
    tab.wait_for(f'.card[data-label="{label["TWIN-2"]}"]:focus')
    tab.back()
    tab.wait_for(f'.card[data-label="{label["TWIN-1"]}"]:focus')


def test_the_save_bar_covers_no_control(tab, label):
    tab.accept(label["PAT-001"])
    tab.save()  # the longest message
    for width in (1300, 390):
        tab.page.set_viewport_size({"width": width, "height": 700})
        tab.page.wait_for_function(f"document.documentElement.scrollWidth === {width}")
        for pseudonym in label.values():
            tab.card(pseudonym)
        assert tab.is_in_view("#decisions button")
        assert tab.run(COVERED_CONTROLS) == []
