"""Reading a written report, as someone who was sent the file could."""

import html
import json
import re
from typing import NamedTuple


class Stage(NamedTuple):
    """A line of the attrition. A count that the page does not print is 0."""

    n_left: int
    n_out: int
    n_unknown: int


def own_part(path):
    """Give the page without Plotly's code."""
    return path.read_text(encoding="utf-8").partition("<script>")[0]


def embedded(page):
    """Give the data that the page's scripts draw from."""
    return json.loads(re.search(r'id="data">(.*?)</script>', page)[1])


def inside(tag, markup):
    """Give the markup inside each element with this tag."""
    return re.findall(rf"(?s)<{tag}\b[^>]*>(.*?)</{tag}>", markup)


def text_of(markup):
    return html.unescape(re.sub(r"<[^>]+>", "", markup))


def counts_in(text):
    """Give the counts in a text such as "1,200 → 35". "Fewer than 5" is not a count."""
    numbers = re.findall(r"\d+(?:,\d{3})*", text.lower().replace("fewer than 5", ""))
    return [int(number.replace(",", "")) for number in numbers]


def table_cells(page, heading):
    """Give the text of each cell under this heading, from all tables."""
    cells = []
    for table in inside("table", page):
        headings = [text_of(markup) for markup in inside("th", table)]
        if heading in headings:
            all_cells = [text_of(markup) for markup in inside("td", table)]
            cells += all_cells[headings.index(heading) :: len(headings)]
    return cells


def attritions(page):
    """Give each cohort's attrition, as a list of stages."""
    lists = re.findall(r'(?s)<ol class="attrition">(.*?)</ol>', page)
    return [read_attrition(markup) for markup in lists]


def read_attrition(markup):
    stages = []
    for line in inside("li", markup):
        left_text = inside("strong", line)[0]
        out_text = re.search(r'(?s)<span class="out">(.*?)</span>', line)[1]  # "−7", "−7 unknown" or "−12, 7 unknown"
        out_counts = counts_in(out_text) or [0]
        n_unknown = out_counts[-1] if "unknown" in out_text else 0
        stages.append(Stage(n_left=sum(counts_in(left_text)), n_out=out_counts[0], n_unknown=n_unknown))
    return stages


def histograms(page):
    """Give the bars of each histogram, as Plotly traces."""
    traces = []
    for figure in embedded(page)["figures"].values():
        traces += [trace for trace in figure["data"] if trace["type"] == "bar"]
    return traces
