"""Telling from its name whether an imported column is a tumour's size, or stands for one."""

import re

from cohortdb.metrics import METRICS, Size
from cohortdb.readers.values import words_of

# These two are for a column's name in lower case, without spaces or punctuation.
_NAME_OF_A_SIZE = re.compile(
    r"size|(?<!me)diam|dimension|volume|tumsiz|sz$|gr(ö|oe|o)(ss|ß)e|durchmesser|taille|tama[ñn]o|tumou?r(length|width|[mc]m)"
)
_NAME_OF_ANOTHER_THING = re.compile(
    r"node|nodal|eval|method|source|household|family|population|hospital|facility|centre|center|body|sample"
)
# These two are for its words.
_LETTER_T = re.compile(r"\by?[cp]? ?t(stage|stadium|category)?\b")
_STAGING = re.compile(r"^y?[cp]? ?t$|stag|stadi|categor|classif|ajcc|uicc|tnm|eod|derived|clinical|patholog")


def is_tumour_size(name: str) -> bool:
    """Tell whether a column holds the tumour's size, or classes of it."""
    letters = re.sub(r"[\W_]", "", name.casefold())
    return bool(_NAME_OF_A_SIZE.search(letters)) and not _NAME_OF_ANOTHER_THING.search(letters)


def stands_for_size(name: str) -> bool:
    """Tell whether a column is a size, or is defined by size as T stage is."""
    for metric in METRICS:
        if metric.name == name:
            return metric.size is not Size.NO
    words = words_of(name)
    is_t_stage = bool(_LETTER_T.search(words) and _STAGING.search(words))
    return is_t_stage or is_tumour_size(name)
