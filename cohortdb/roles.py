"""What a structure is, judged by its name."""

import re
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple


class Role(StrEnum):
    """What a structure is. The values are stored."""

    GTV = "gtv"
    NODE = "node"
    """A GTV with the name of a lymph node."""
    UNION = "union"
    """Several GTVs in one structure."""
    BODY = "body"
    OTHER = "other"


class NameRule(NamedTuple):
    """A regular expression, and whether the names that it matches are GTVs."""

    pattern: str
    is_gtv: bool


NameRules = Sequence[NameRule]
"""A dataset's rules, oldest first."""

_DEFAULT_RULE = NameRule("gtv", is_gtv=True)
TUMOUR_ROLES = (Role.GTV, Role.NODE)
LIKE_A_TUMOUR = r"(?i)gtv|tumou?r|l(e|ä|ae)sion|mening|metast|sar[ck]om|^(tv|mass|primary?|target)([^a-z]|$)"


def _words(pattern: str) -> str:
    return rf"(?<![a-z])(?:{pattern})(?![a-z])"


# These look at what follows "GTV", or whatever a site's own rule matched.
_DERIVED = re.compile(
    r"o?edema?|ödem|(?<!\d)\+\s*\d|^\+\s*$|\d\s*[mc]m(?![a-z])|"
    + _words("plus|minus|margin|exp|expanded|expansion|ring|shell|rind|avoid|[cp]tv")
)
_UNION = re.compile(
    r"[+&]\s*(\d|gtv|(p|l?n)(?![a-z]))|" + _words("[pn]?(?:all|sum|summe|tot|total|comb|combined|union|ges|gesamt)")
)
_NODAL = re.compile(
    r"lymph|supracl|(?<!\d)(?:2|4|10|11)_?(?:r|l|re|li)(?![a-z])|" + _words("n[lr]?|nd|lnn?|lk|nodes?|nodal|klier")
)
_BODY = re.compile(
    r"body|external|outer ?contour|outline|surface|k(?:ö|oe?)rper|au(?:ss|ß)en|normal.?tissue|"
    + _words("skin|patient|ext|haut|corps|corpo|cuerpo|contour externe|^(head|face|skull|mask)$")
)


def role_of(roi_name: str, interpreted_type: str | None, rules: NameRules) -> Role:
    """Judge a structure by its name, the site's own rules first and the newest of those first."""
    name = re.sub(r"^[\W_]+", "", roi_name)
    for rule in (*reversed(rules), _DEFAULT_RULE):
        if not rule.is_gtv:
            if re.search(rule.pattern, roi_name, re.IGNORECASE):
                break
            continue
        # A rule for GTVs matches from the start, so that "TV" does not take PTV, nor "Tumor" Lung-Tumor.
        found = re.match(rule.pattern, name, re.IGNORECASE) or re.match(rule.pattern, roi_name, re.IGNORECASE)
        if not found:
            continue
        rest = found.string[found.end() :].casefold()
        if _DERIVED.search(rest):
            break
        if _UNION.search(rest):
            return Role.UNION
        if _NODAL.search(rest):
            return Role.NODE
        return Role.GTV
    if interpreted_type == "EXTERNAL":
        return Role.BODY
    if _BODY.search(name.casefold()) and not sounds_like_tumour(name):
        return Role.BODY
    return Role.OTHER


def sounds_like_tumour(roi_name: str) -> bool:
    """Tell whether a later name rule may well make this a GTV, as with "Tumor pancreas body"."""
    return bool(re.match(LIKE_A_TUMOUR, roi_name))
