"""One name for each species, however a file or a user spells it."""

import re
import unicodedata

UNKNOWN = "unknown"
_SPELLINGS = {
    "human": r"humans?|homo( sapiens)?|man|mensch|humain|homme|humano|umano|uomo|mens",
    "canine": r"canine|(domestic )?dogs?|canis( lupus)?( familiaris)?|hund|chien|canin[oa]?|cane|perro|cão|hond",
    "feline": r"feline|(domestic )?cats?|felis( silvestris)?( catus)?|katze|chat|félin|felin[oa]|gatt?o|kat",
    "equine": r"equine|(domestic )?horses?|equus( ferus)?( caballus)?|pferd|cheval|équin|equino|cavall?o|caballo|paard",
    "mouse": r"(house )?mouse|murine|mus( musculus)?|maus|souris|ratón|muis",
    "rat": r"rats?|rattus( norvegicus)?|ratte|ratto|rata",
}
COMMON = (*_SPELLINGS, UNKNOWN)
"""The names that `species_name` gives to the species that it knows."""

_NOISE = re.compile(r"\(.*\)|\b(species|genus)\b|\W")  # a remark in brackets, a rank, and punctuation


def species_name(text: str) -> str:
    """Give the common name, such as "canine" for "Dog" or "Canis lupus familiaris".

    A species that is not listed here keeps its own words, in lower case.
    """
    lower_case = unicodedata.normalize("NFKC", text).casefold()
    words = _NOISE.sub(" ", lower_case).split()
    if not words:
        return UNKNOWN
    spelling = " ".join(words)
    for name, pattern in _SPELLINGS.items():
        if re.fullmatch(pattern, spelling):
            return name
    return spelling
