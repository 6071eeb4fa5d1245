"""The headings of SEER's site recode, each with a pattern for the groups that it sums.

All are spelt as by `values.key`.
"""

_COLON = "cecum|appendix|(ascending|transverse|descending|sigmoid)colon|(hepatic|splenic)flexure|largeintestinenos"
_RECTUM = "rectosigmoidjunction|rectum"
_COLORECTUM = f"colonexcludingrectum|rectumandrectosigmoidjunction|{_COLON}|{_RECTUM}"
_LIVER = "liver|intrahepaticbileduct"

HEADINGS = {
    "oralcavityandpharynx": "lip|tongue|salivarygland|floorofmouth|gumand.*|tonsil|(naso|oro|hypo)pharynx|otheroral.*",
    "colonexcludingrectum": _COLON,
    "rectumandrectosigmoidjunction": _RECTUM,
    "colonandrectum": _COLORECTUM,
    "liverandintrahepaticbileduct": _LIVER,
    "digestivesystem": (
        f"esophagus|stomach|smallintestine|colonandrectum|{_COLORECTUM}|anus.*|liverand.*|{_LIVER}|gallbladder"
        "|otherbiliary|pancreas|retroperitoneum|peritoneum.*|otherdigestive.*"
    ),
    "respiratorysystem": "nose.*|larynx|lung(and)?bronchus|pleura|trachea.*",
    "skinexcludingbasalandsquamous": "melanomaoftheskin|othernonepithelialskin",
    "corpusanduterusnos": "corpusuteri|uterusnos",
    "femalegenitalsystem": "cervixuteri|corpus.*|uterusnos|ovary|vagina|vulva|otherfemale.*",
    "malegenitalsystem": "prostate|testis|penis|othermale.*",
    "urinarysystem": "urinarybladder|kidney.*|ureter|otherurinary.*",
    "brainandothernervoussystem": "brain|cranialnerves.*",
    "endocrinesystem": "thyroid|otherendocrine.*",
    "hodgkinlymphoma": "hodgkin(extra)?nodal",
    "nonhodgkinlymphoma": "nhl(extra)?nodal",
    "lymphoma": "(non)?hodgkin.*|nhl.*",
    "lymphocyticleukemia": "(acute|chronic|other)lymphocyticleukemia",
    "myeloidandmonocyticleukemia": "(acute|chronic|other)m.*leukemia",
    "otherleukemia": "otheracuteleukemia|aleukemic.*",
    "leukemia": ".+leukemia|aleukemic.*",
}
