"""What a structure is, judged by its name."""

import re
from collections.abc import Sequence

NameRules = Sequence[tuple[str, bool]]
"""Patterns with whether they make a GTV, oldest first."""

TUMOUR_ROLES = ("gtv", "node")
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


def role_of(roi_name: str, interpreted_type: str | None, rules: NameRules) -> str:
    """gtv, node (a GTV with a nodal name), union, body or other."""
    name = re.sub(r"^[\W_]+", "", roi_name)
    for pattern, is_gtv in (*reversed(rules), ("gtv", True)):
        if not is_gtv and re.search(pattern, roi_name, re.IGNORECASE):
            break
        # A rule for GTVs matches from the start, so that "TV" does not take PTV, nor "Tumor" Lung-Tumor.
        found = is_gtv and (re.match(pattern, name, re.IGNORECASE) or re.match(pattern, roi_name, re.IGNORECASE))
        if found:
            rest = found.string[found.end() :].casefold()
            if _DERIVED.search(rest):
                break
            return "union" if _UNION.search(rest) else "node" if _NODAL.search(rest) else "gtv"
    is_body = interpreted_type == "EXTERNAL" or (_BODY.search(name.casefold()) and not sounds_like_tumour(name))
    return "body" if is_body else "other"


def sounds_like_tumour(roi_name: str) -> bool:
    """Such as "Tumor pancreas body", which a later rule may well make a GTV."""
    return bool(re.match(LIKE_A_TUMOUR, roi_name))
