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


class CodedType(StrEnum):
    """What a DICOM SEG's codes say that a segment is. It is stored as the interpreted type."""

    NEOPLASM = "NEOPLASM"
    """A neoplasm, a mass or a lesion."""
    SECONDARY = "SECONDARY_NEOPLASM"
    """A metastasis, or a diseased lymph node."""
    EXTERNAL = "EXTERNAL"
    """The body or the skin."""


class NameRule(NamedTuple):
    """A regular expression, and whether the names that it matches are GTVs."""

    pattern: str
    is_gtv: bool


NameRules = Sequence[NameRule]
"""A dataset's rules, oldest first."""

_DEFAULT_RULE = NameRule("gtv", is_gtv=True)

TUMOUR_ROLES = (Role.GTV, Role.NODE)
"""The roles of the structures that can be a patient's tumour."""

LIKE_A_TUMOUR = r"(?i)gtv|tumou?r|l(e|ä|ae)sion|mening|metast|sar[ck]om|^(tv|mass|primary?|target)([^a-z]|$)"
"""Names that suggest a tumour. DuckDB uses this pattern too."""


def _words(pattern: str) -> str:
    """Make a pattern match only whole words. Digits and underscores end a word."""
    return rf"(?<![a-z])(?:{pattern})(?![a-z])"


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


# These three look at the suffix: what follows "GTV", or what follows the match of a site's own rule.
_DERIVED = _any_of(
    r"o?edema?|ödem",
    r"(?<!\d)\+\s*\d",  # GTV+5, but not GTV1+2
    r"^\+\s*$",  # GTV+
    r"\d\s*[mc]m(?![a-z])",  # GTV_5mm
    _words("plus|minus|margin|exp|expanded|expansion|ring|shell|rind|avoid|[cp]tv"),
)
_UNION = _any_of(
    r"[+&]\s*(\d|gtv|(p|l?n)(?![a-z]))",  # GTV1+2, GTVp+n
    _words("[pn]?(?:all|sum|summe|tot|total|comb|combined|union|ges|gesamt)"),
)
_NODAL = _any_of(
    r"lymph|supracl",
    r"(?<!\d)(?:2|4|10|11)_?(?:r|l|re|li)(?![a-z])",  # a lymph node station and its side: GTV_4R
    _words("n[lr]?|nd|lnn?|lk|nodes?|nodal|klier"),
)

# This one looks at the whole name.
_BODY = _any_of(
    r"body|external|outer ?contour|outline|surface|k(?:ö|oe?)rper|au(?:ss|ß)en|normal.?tissue",
    _words("skin|patient|ext|haut|corps|corpo|cuerpo|contour externe|^(head|face|skull|mask)$"),
)


def role_of(roi_name: str, interpreted_type: str | None, rules: NameRules) -> Role:
    """Judge a structure by its name, or else by its coded type. The site's own rules come first, the newest first."""
    trimmed_name = re.sub(r"^[\W_]+", "", roi_name)
    suffix = _gtv_suffix(roi_name, trimmed_name, rules)
    if suffix is not None and not _DERIVED.search(suffix):
        if _UNION.search(suffix):
            return Role.UNION
        if _NODAL.search(suffix) or interpreted_type == CodedType.SECONDARY:
            return Role.NODE
        return Role.GTV
    if suffix is None and not _is_ruled_out(roi_name, rules):
        if interpreted_type == CodedType.NEOPLASM:
            return Role.GTV
        if interpreted_type == CodedType.SECONDARY:
            return Role.NODE
    if interpreted_type == CodedType.EXTERNAL:
        return Role.BODY
    if _BODY.search(trimmed_name.casefold()) and not sounds_like_tumour(trimmed_name):
        return Role.BODY
    return Role.OTHER


def sounds_like_tumour(roi_name: str) -> bool:
    """Tell whether a later name rule is likely to make this a GTV, as with "Tumor pancreas body"."""
    return bool(re.match(LIKE_A_TUMOUR, roi_name))


def _is_ruled_out(roi_name: str, rules: NameRules) -> bool:
    return any(not rule.is_gtv and re.search(rule.pattern, roi_name, re.IGNORECASE) for rule in rules)


def _gtv_suffix(roi_name: str, trimmed_name: str, rules: NameRules) -> str | None:
    """Give the rest of a GTV's name in lower case, such as "_n1" for "GTV_N1". Give None if it is no GTV."""
    for rule in (*reversed(rules), _DEFAULT_RULE):
        if rule.is_gtv:
            # Match from the start, so that "TV" does not take PTV, nor "Tumor" Lung-Tumor.
            for name in (trimmed_name, roi_name):
                match = re.match(rule.pattern, name, re.IGNORECASE)
                if match:
                    return name[match.end() :].casefold()
        elif re.search(rule.pattern, roi_name, re.IGNORECASE):
            return None
    return None
