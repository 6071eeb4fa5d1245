"""The five registry cohorts."""

from typing import NamedTuple


class Cancer(NamedTuple):
    title: str
    site_group: str
    largest_plausible_mm: int


CANCERS = {
    "breast": Cancer("Breast cancer (female, over 15)", "breast", 200),
    "nsclc": Cancer("Non-small-cell lung cancer", "lung", 200),
    "meningioma": Cancer("Meningioma", "nervous", 150),
    "nasopharynx": Cancer("Nasopharyngeal cancer", "nasopharynx", 100),
    "liver": Cancer("Liver cancer", "liver", 200),
}
