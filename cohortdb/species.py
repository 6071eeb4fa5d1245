"""One name for each species, however a file or a user spells it."""

import re
import unicodedata

UNKNOWN = "unknown"
_SPELLINGS = {
    "human": r"humans?|homo( sapiens)?|man|mensch",
    "canine": r"canine|(domestic )?dogs?|canis( lupus)?( familiaris)?|hund",
    "feline": r"feline|(domestic )?cats?|felis( silvestris)?( catus)?|katze",
    "equine": r"equine|(domestic )?horses?|equus( ferus)?( caballus)?",
    "mouse": r"(house )?mouse|murine|mus( musculus)?",
    "rat": r"rats?|rattus( norvegicus)?",
}
COMMON = (*_SPELLINGS, UNKNOWN)


def species_name(text: str) -> str:
    """Such as "canine" for "Dog" or "Canis lupus familiaris". Any other species keeps its own words."""
    words = " ".join(re.sub(r"\(.*\)|\bspecies\b|\W", " ", unicodedata.normalize("NFKC", text).casefold()).split())
    return next((name for name, pattern in _SPELLINGS.items() if re.fullmatch(pattern, words)), words or UNKNOWN)
