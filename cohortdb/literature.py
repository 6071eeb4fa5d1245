"""The published works that a methods text can cite, and their numbering."""

import re
from collections.abc import Sequence
from enum import Enum

PAPER = "Radonic et al."
"""How tables, figures and findings name the paper whose models are fitted."""

_CITATION = re.compile(r"\[@(\w+)\]")


class Work(Enum):
    """A published work. In a sentence, `f"Cox's model {Work.COX}"` cites it."""

    AKAIKE = "Akaike H. A new look at the statistical model identification. IEEE Trans Autom Control 1974;19:716-723."
    ANDERSON_DARLING = (
        'Anderson TW, Darling DA. Asymptotic theory of certain "goodness of fit" criteria based on stochastic '
        "processes. Ann Math Stat 1952;23:193-212."
    )
    BELL_MCCAFFREY = (
        "Bell RM, McCaffrey DF. Bias reduction in standard errors for linear regression with multi-stage samples. "
        "Surv Methodol 2002;28:169-181."
    )
    BLAND_ALTMAN = (
        "Bland JM, Altman DG. Statistical methods for assessing agreement between two methods of clinical "
        "measurement. Lancet 1986;327:307-310."
    )
    BROOKMEYER_CROWLEY = (
        "Brookmeyer R, Crowley J. A confidence interval for the median survival time. Biometrics 1982;38:29-41."
    )
    COX = "Cox DR. Regression models and life-tables. J R Stat Soc B 1972;34:187-220."
    DICE = "Dice LR. Measures of the amount of ecologic association between species. Ecology 1945;26:297-302."
    EFRON = "Efron B. The efficiency of Cox's likelihood function for censored data. J Am Stat Assoc 1977;72:557-565."
    HALL = "Hall P. On the removal of skewness by transformation. J R Stat Soc B 1992;54:221-228."
    KAPLAN_MEIER = (
        "Kaplan EL, Meier P. Nonparametric estimation from incomplete observations. J Am Stat Assoc 1958;53:457-481."
    )
    MACKINNON_WHITE = (
        "MacKinnon JG, White H. Some heteroskedasticity-consistent covariance matrix estimators with improved finite "
        "sample properties. J Econom 1985;29:305-325."
    )
    RADONIC = (
        "Radonic, Besserer, Kneubühl, Meier, Schneider. Mathematical modelling of the distribution of tumor size in "
        "patient populations. arXiv:2303.10791."
    )
    TURNBULL = (
        "Turnbull BW. The empirical distribution function with arbitrarily grouped, censored and truncated data. "
        "J R Stat Soc B 1976;38:290-295."
    )

    def __str__(self) -> str:
        return f"[@{self.name}]"


def cited(paragraphs: Sequence[str]) -> list[Work]:
    """List the works that a text cites, in the order in which it first does."""
    names = _CITATION.findall(" ".join(paragraphs))
    return [Work[name] for name in dict.fromkeys(names) if name in Work.__members__]


def numbered(paragraphs: Sequence[str]) -> list[str]:
    """Write each citation as its work's number, such as [3]."""
    texts = list(paragraphs)
    for number, work in enumerate(cited(paragraphs), 1):
        texts = [text.replace(str(work), f"[{number}]") for text in texts]
    return texts
