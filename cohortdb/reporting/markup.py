"""The templates' environment, and how text and table cells become HTML."""

import re

import jinja2
from markupsafe import Markup, escape

from cohortdb.display import cell_text
from cohortdb.figures.cells import as_numbers, caption, number_text
from cohortdb.literature import PAPER
from cohortdb.resources import data_dir
from cohortdb.stats.estimate import Estimate, significant

_SUBSCRIPT = re.compile(r"\b([kλVσ])_(V|C|m|ellipsoid)\b")
_EXPONENT = re.compile(r"\^(?:\(([\w−]+)\)|([mα]\b|[\d.]+))")


def environment(**more_globals: object) -> jinja2.Environment:
    """Make the environment of the templates in `reports`. It escapes all text."""
    loader = jinja2.FileSystemLoader(data_dir("reports"))
    templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.globals |= {"asset": _asset, "PAPER": PAPER, **more_globals}
    templates.filters |= {
        "caption": caption,
        "cell": _cell,
        "sort_value": _sort_value,
        "symbols": _symbols,
        "significant": significant,
    }
    return templates


def _asset(name: str) -> Markup:
    if name == "plotly":
        from plotly.offline import get_plotlyjs

        return Markup(get_plotlyjs())
    return Markup((data_dir("reports") / name).read_text("utf-8"))


def _symbols(text: str) -> Markup:
    """Escape a text, and set the subscripts and exponents of its formulas."""
    with_subscripts = _SUBSCRIPT.sub(r"\1<sub>\2</sub>", str(escape(text)))
    return Markup(_EXPONENT.sub(r"<sup>\1\2</sup>", with_subscripts))


def _sort_value(value: object) -> Markup:
    """Give the attribute with the number that a cell is sorted by, if it has one."""
    for number in as_numbers(value).parts.values():
        if number is not None:
            return Markup(' data-value="{}"').format(number_text(number))
    return Markup()


def _cell(value: object) -> Markup:
    """Write a table's cell. An estimate's uncertainty is set lighter than its value."""
    if isinstance(value, Estimate) and value.value is not None and value.interval_text:
        number = significant(value.value)
        uncertainty = str(value).removeprefix(number).strip()
        return Markup('{} <span class="spread">{}</span>').format(number, uncertainty)
    if isinstance(value, int):
        return escape(f"{value:,}")
    return _symbols(cell_text(value))
