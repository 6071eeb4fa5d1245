"""The base of each verb's options. One model serves the command line, Python and the study file."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Any, Self, get_args, get_origin

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError

from cohortdb.errors import OptionError, suggest
from cohortdb.spelling import flag


@dataclass(frozen=True)
class Option:
    """Marks a field as an option that users can give: `seed: Annotated[int, Option("For the draws.", "N")] = 0`."""

    help: str
    metavar: str | None = None
    """What the help shows in place of the value. A switch has none."""
    opposite: str | None = None
    """The keyword that turns a switch off, such as any_pieces."""
    short: str | None = None
    is_argument: bool = False
    """Whether the command line takes it by its position, without its name."""
    names_cohort: bool = False
    """Whether the value is another cohort, on which the analysis then depends."""


class Options(BaseModel):
    """Checked options. Make them with `parse`, which reports a mistake in the user's own spelling."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def options(cls) -> dict[str, Option]:
        """List the options by keyword."""
        options = {}
        for keyword, field in cls.model_fields.items():
            for mark in field.metadata:
                if isinstance(mark, Option):
                    options[keyword] = mark
        return options

    @classmethod
    def is_repeatable(cls, keyword: str) -> bool:
        """Tell whether an option takes several values."""
        return _holds_tuple(cls.model_fields[keyword].annotation)

    @classmethod
    def group_of(cls, keyword: str) -> str | None:
        """Give the heading under which a command's help lists an option, if it has one."""
        return None

    @classmethod
    def parse(cls, given: Mapping[str, object]) -> Self:
        """Check what a user gave. None stands for an option that was left out."""
        try:
            return cls.model_validate(cls._by_keyword(given))
        except ValidationError as error:
            mistake = error.errors()[0]
            problem = mistake["msg"].removeprefix("Value error, ").rstrip(".")
            if mistake["type"] == "missing":
                problem = "This key is required"
            raise OptionError(str(mistake["loc"][0]), problem if problem.endswith("?") else f"{problem}.") from None

    def named_cohorts(self) -> dict[str, str]:
        """Give the other cohorts that these options name, by keyword."""
        keywords = [keyword for keyword, option in self.options().items() if option.names_cohort]
        return {keyword: getattr(self, keyword) for keyword in keywords if getattr(self, keyword)}

    @classmethod
    def _by_keyword(cls, given: Mapping[str, object]) -> dict[str, object]:
        """Accept each option under its keyword, and under its name on the command line."""
        keywords = {}
        opposites = {}
        for keyword, option in cls.options().items():
            keywords[keyword] = keyword
            keywords[flag(keyword).removeprefix("--").replace("-", "_")] = keyword
            if option.opposite:
                opposites[option.opposite] = keyword
        values: dict[str, object] = {}
        for name, value in given.items():
            if name in opposites and isinstance(value, bool):
                values[opposites[name]] = not value
            elif name not in keywords:
                raise OptionError.unknown(name, keywords)
            elif value is not None:
                values[keywords[name]] = value
        return values


def between(low: float, high: float) -> AfterValidator:
    """Make a check that a number lies within limits, both included."""

    def check(value: float | None) -> float | None:
        if value is not None and not low <= value <= high:
            raise ValueError(f"It must be between {low:,g} and {high:,.10g}")
        return value

    return AfterValidator(check)


def one_of(choices: Iterable[str] | type[StrEnum]) -> BeforeValidator:
    """Make a check that a word is one of the choices, in any letter case."""

    def check(value: object) -> str | None:
        if value is None:
            return None
        word = str(value).casefold()
        known = [str(choice) for choice in choices]
        if word not in known:
            raise ValueError(f"It cannot be '{value}'. {suggest(word, known)}")
        return word

    return BeforeValidator(check)


def _holds_tuple(annotation: object) -> bool:
    return get_origin(annotation) is tuple or any(map(_holds_tuple, get_args(annotation)))


def _as_several(value: Any) -> Any:
    if isinstance(value, str):
        return (value,)
    if isinstance(value, Mapping):  # for options of the form KEY=VALUE
        return tuple(f"{key}={item}" for key, item in value.items())
    return value


def _as_cohort_name(value: Any) -> Any:
    return getattr(value, "cohort_name", value)


Several = Annotated[tuple[str, ...], BeforeValidator(_as_several)]
"""An option that can be repeated. One value needs no list."""

CohortName = Annotated[str, BeforeValidator(_as_cohort_name)]
"""The name of a cohort. In Python, the cohort itself will do."""
