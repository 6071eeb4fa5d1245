"""What a structure is, judged by its name."""

import re
import unicodedata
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
    is_node: bool = False
    """The GTVs whose names contain a match are lymph nodes."""


NameRules = Sequence[NameRule]
"""A dataset's rules, oldest first."""

_DEFAULT_RULE = NameRule("gtv", is_gtv=True)

TUMOUR_ROLES = (Role.GTV, Role.NODE)
"""The roles of the structures that can be a patient's tumour."""

LIKE_A_TUMOUR = r"(?i)gtv|tum(ou?|eu)r|l(e|é|ä|ae)sion|mening|metast|sar[ck]om|^(tv|mass|primary?|target)([^a-z]|$)"
"""Names that suggest a tumour. DuckDB uses this pattern too."""

_LETTER = r"[a-z\u00f8-\u04ff]"
"""A Latin, Greek or Cyrillic letter."""
_ACCENT = re.compile(r"[\u0300-\u036f]")


def _words(pattern: str) -> str:
    """Make a pattern match only whole words. Digits and underscores end a word."""
    return rf"(?<!{_LETTER})(?:{pattern})(?!{_LETTER})"


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


# The patterns below are for plain text: see `_plain`.
_NODE_WORD = "|".join(
    [
        r"lym(?:ph|f)(?!o+m|angi)",  # lymph node, Lymphknoten, lymfeklier; but no lymphoma
        r"linfo(?:n|gh|aden)|li[mn]fat",
        r"adenopat|adenomegal|supracl|halsklier|nyirok|imusolm|uzlin|лимфо?уз|淋巴结|淋巴結|リンパ節|림프절",
        _words(r"nl?|nd|nodes?|nodal[ei]?|rpl?n|ln[ns]|l[nk](?:[lr]|re|li)?|lfn|lgl|klier(?:en)?|лу"),
        _words(r"gg[lsdg]?|ggls|adps?|gangli(?:os?|ons?|onn?a(?:ires?|r|res))|wez(?:eł|ły)|lenf"),
    ]
)
_PRIMARY_WORD = _words(r"[tp]|prim[a-z]*|tum[a-z]*")
_AND = r"[\W_]+(?:and|et|und|en|e|y|with|avec|mit)[\W_]+"

# These look at the suffix: what follows "GTV", or what follows the match of a site's own rule.
_SIZE_LIMIT = re.compile(r"(?:[<>≤≥]=?|than|over|under|(?:sup|inf) a)\s*[\d.,]+\s*[mc]m")  # GTV N >1 cm
_DERIVED = _any_of(
    r"o?edema?|odem",
    r"(?<!\d)\+\s*\d",  # GTV+5, but not GTV1+2
    r"^\+\s*$",  # GTV+
    r"\d\s*[mc]m(?![a-z])",  # GTV_5mm
    _words("plus|minus|margin|exp|expanded|expansion|ring|shell|rind|avoid|[cp]tv"),
)
_UNION = _any_of(
    r"[+&]\s*(\d|gtv|p(?![a-z]))",  # GTV1+2
    rf"[+&]\s*(?:{_NODE_WORD})",  # GTVp+n
    _words("[pn]?(?:all|sum|summe|tot|total|comb|combined|union|ges|gesamt)"),
)
_NODE_STATION = _any_of(
    r"(?<!\d)(?:2|4|10|11)_?(?:r|l|re|li)(?![a-z])",  # with its side: GTV_4R
    _words("nr"),  # GTV_nr_7
)

# These look at the whole name.
_NODAL = re.compile(_NODE_WORD)
_PRIMARY_THAT_MENTIONS_NODES = _any_of(
    rf"{_PRIMARY_WORD}{_AND}(?:{_NODE_WORD})",  # GTV T et N
    rf"(?:{_NODE_WORD}){_AND}{_PRIMARY_WORD}",
    rf"{_words('no|without|w/?o|excl|sans|ohne|senza|sin|zonder')}[\W_]*(?:{_NODE_WORD})",  # GTV ohne LK
)
_OTHER_N = re.compile(r"t[1-4][a-d]?n[0-3]|n ?°")  # a stage or a number: GTV T2N0, GTV n°1
_TUMOUR_WORD = _any_of(LIKE_A_TUMOUR.removeprefix("(?i)"), r"cancer|[ck]ar[cz]inom|neoplas", _words("mass[ae]?|ca"))
_SUBTRACTION = _any_of(r"[-\u2013\u2212]", _words("minus|sub|less|not?|without|w/?o|excl|moins|sans|ohne"))
_BODY = _any_of(
    r"body|external|outer ?contour|outline|surface|koe?rper|aussen|normal.?tissue",
    _words("skin|patient|ext|haut|corps|corpo|cuerpo|contour externe|^(head|face|skull|mask)$"),
)


def role_of(roi_name: str, interpreted_type: str | None, rules: NameRules) -> Role:
    """Judge a structure by its name, or else by its coded type. The site's newest rule comes first."""
    trimmed_name = re.sub(r"^[\W_]+", "", roi_name)
    suffix = _gtv_suffix(roi_name, trimmed_name, rules)
    if suffix is not None and not _DERIVED.search(_SIZE_LIMIT.sub(" ", suffix)):
        if _UNION.search(suffix):
            return Role.UNION
        if _NODE_STATION.search(suffix) or _is_node(roi_name, suffix, interpreted_type, rules):
            return Role.NODE
        return Role.GTV
    is_coded_as_tumour = interpreted_type in (CodedType.NEOPLASM, CodedType.SECONDARY)
    if suffix is None and is_coded_as_tumour and not _is_ruled_out(roi_name, rules):
        if _is_node(roi_name, "", interpreted_type, rules):
            return Role.NODE
        return Role.GTV
    if interpreted_type == CodedType.EXTERNAL or _is_body(trimmed_name):
        return Role.BODY
    return Role.OTHER


def sounds_like_tumour(roi_name: str) -> bool:
    """Tell whether a later name rule is likely to make this a GTV, as with "Tumor pancreas body"."""
    return bool(re.match(LIKE_A_TUMOUR, roi_name))


def _plain(name: str) -> str:
    """Put a name in lower case, without accents."""
    decomposed = unicodedata.normalize("NFKD", name.casefold())
    return unicodedata.normalize("NFC", _ACCENT.sub("", decomposed))


def _is_node(roi_name: str, suffix: str, interpreted_type: str | None, rules: NameRules) -> bool:
    """Tell whether a tumour is a lymph node: by its code, by a site's rule, or by a word in its name."""
    if interpreted_type == CodedType.SECONDARY:
        return True
    if any(rule.is_node and re.search(rule.pattern, roi_name, re.IGNORECASE) for rule in rules):
        return True
    # The suffix has the "n" of "TVn" as a word. The whole name has it where a site's rule matched all of "GTVn".
    words = _plain(roi_name).replace("gtv", " ") + " | " + suffix
    words = _OTHER_N.sub(" ", words)
    return bool(_NODAL.search(words)) and not _PRIMARY_THAT_MENTIONS_NODES.search(words)


def _is_body(trimmed_name: str) -> bool:
    """Tell whether a name is that of the patient's outline, as "Body-GTV" is and "Pancreas body tumor" is not."""
    name = _plain(trimmed_name)
    body = _BODY.search(name)
    if not body:
        return False
    tumour = _TUMOUR_WORD.search(name)
    if not tumour:
        return True
    if tumour.start() < body.start():
        return False
    if body.start() == 0 and tumour[0] == "gtv":  # Body_GTV
        return True
    return bool(_SUBTRACTION.search(name[body.end() : tumour.start()]))


def _is_ruled_out(roi_name: str, rules: NameRules) -> bool:
    return any(not rule.is_gtv and re.search(rule.pattern, roi_name, re.IGNORECASE) for rule in rules)


def _gtv_suffix(roi_name: str, trimmed_name: str, rules: NameRules) -> str | None:
    """Give the rest of a GTV's name as plain text, such as "_n1" for "GTV_N1". Give None if it is no GTV."""
    for rule in (*reversed(rules), _DEFAULT_RULE):
        if rule.is_gtv:
            # Match from the start, so that "TV" does not take PTV, nor "Tumor" Lung-Tumor.
            for name in (trimmed_name, roi_name):
                match = re.match(rule.pattern, name, re.IGNORECASE)
                if match:
                    return _plain(name[match.end() :])
        elif re.search(rule.pattern, roi_name, re.IGNORECASE):
            return None
    return None
