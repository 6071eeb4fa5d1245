"""The flow diagram, from attritions that are written out here."""

import re
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from cohortdb.cohorts.attrition import Attrition, Step
from cohortdb.cohorts.rule import Rule
from cohortdb.figures.disclosure import Disclosure
from cohortdb.reporting.flow import flow_diagram

SVG = "{http://www.w3.org/2000/svg}"


def diagram(n_candidates, *steps, smallest_count=1, left_aside=()):
    """Draw steps that are given as a label, the number who failed, and the number unknown."""
    made = []
    n_left = n_candidates
    for label, n_failed, n_unknown in steps:
        n_left -= n_failed + n_unknown
        made.append(Step(Rule("rule", label, None), n_failed, n_unknown, n_left))
    kind = SimpleNamespace(
        smallest_count_shown=smallest_count, candidate_noun=lambda _: "patient", left_aside=lambda _: left_aside
    )
    cohort = SimpleNamespace(attrition=Attrition("In lung", n_candidates, made), kind=kind, definition=None)
    return flow_diagram(cohort, Disclosure.among(cohort, [cohort], identified=False))


def boxes(svg):
    groups = ElementTree.fromstring(svg).iter(f"{SVG}g")
    return [" ".join(line.text for line in group.iter(f"{SVG}text")) for group in groups]


def test_failures_and_unknowns_stand_apart():
    svg = diagram(100, ("Has a GTV", 0, 0), ("Adult", 7, 2), ("Single GTV", 1, 0), left_aside=["Left aside: 3."])
    assert boxes(svg) == [
        "100 patients In lung Has a GTV",
        "9 excluded 7 did not meet “Adult” 2 could not be assessed for “Adult”",
        "91 patients Adult",
        "1 excluded 1 did not meet “Single GTV”",
        "90 patients included Single GTV Left aside: 3.",
    ]


def test_it_says_so_if_nobody_is_excluded():
    assert boxes(diagram(8, ("Adult", 0, 0))) == ["8 patients In lung", "None excluded", "8 patients included Adult"]


def test_no_small_registry_count_shows_or_follows():
    svg = diagram(1000, ("Adult", 100, 3), ("Female", 2, 0), ("Sized", 50, 0), ("Rare", 841, 0), smallest_count=5)
    text = " ".join(boxes(svg)).replace(",", "")
    counts = {int(number) for number in re.findall(r"\d+", text.replace("than 5", ""))}
    assert 1000 in counts
    assert not {abs(a - b) for a in counts for b in counts | {0}} & {1, 2, 3, 4}
    assert "Fewer than 5 patients included" in text


WIDTH_OF_A_DIGIT_IN_ARIAL = """() => {
  const pen = document.createElement("canvas").getContext("2d");
  pen.font = "1000px Arial, sans-serif";
  return Math.round(pen.measureText("0").width);
}"""


def test_long_and_marked_up_text_stays_text_inside_its_box(browser, tmp_path):
    label = "Where <script>a & b</script>\x01 " + "W" * 60 + " 腫瘍" * 20 + " Observed OQG 0123456789 ≥ dependence" * 4
    svg = diagram(123456789, (label, 7, 2))
    assert "<script>a & b</script>" in boxes(svg)[-1]
    (tmp_path / "flow.html").write_text(f'<meta charset="utf-8">{svg}', "utf-8")
    sticking_out = """() => [...document.querySelectorAll("text")].filter((line) => {
      const text = line.getBoundingClientRect();
      const box = line.parentNode.firstChild.getBoundingClientRect();
      return text.right > box.right || text.bottom > box.bottom;
    }).length"""
    page = browser.open(tmp_path / "flow.html")
    if page.run(WIDTH_OF_A_DIGIT_IN_ARIAL) != 556:
        pytest.skip("the diagram is laid out for Arial, and this machine has no font of its widths")
    assert page.run(sticking_out) == 0
