"""Turning a mistaken call from Python into a `CohortDBError`, in place of a `TypeError` from deep inside."""

import functools
import inspect
import os
from collections.abc import Callable
from numbers import Integral
from pathlib import Path
from typing import Any, TypeVar

from cohortdb.errors import OptionError, UsageError

ClassT = TypeVar("ClassT", bound=type)

_TEXT = (str, str | None, "str", "str | None")
_WHOLE_NUMBER = (int, "int")


def checked_calls(cls: ClassT) -> ClassT:
    """Make the public methods of a class check their keywords, and their arguments of text and whole numbers."""
    for name, member in list(vars(cls).items()):
        if name.startswith("_") and name != "__init__":
            continue
        if inspect.isfunction(member):
            setattr(cls, name, _checked(member))
        elif isinstance(member, classmethod):
            setattr(cls, name, classmethod(_checked(member.__func__)))
    return cls


def as_path(keyword: str, value: object) -> Path:
    """Check that a value is a path, and expand any ~ in it."""
    if not isinstance(value, str | os.PathLike):
        raise OptionError(keyword, f"It must be the path of a file or folder, and this is {_described(value)}.")
    return Path(value).expanduser()


def as_text(keyword: str, value: object) -> str:
    """Check that a value is text. A cohort stands for its name, and a whole number, such as an ID, for its digits."""
    value = getattr(value, "cohort_name", value)
    if not isinstance(value, str | Integral) or isinstance(value, bool):
        raise OptionError(keyword, f"It must be text, and this is {_described(value)}.")
    return str(value)


def _checked(method: Callable[..., Any]) -> Callable[..., Any]:
    signature = inspect.signature(method)

    @functools.wraps(method)
    def checked_method(*arguments: object, **keywords: object) -> object:
        call = _bind(method.__name__, signature, arguments, keywords)
        for name, value in call.arguments.items():
            call.arguments[name] = _converted(signature.parameters[name], value)
        return method(*call.args, **call.kwargs)

    return checked_method


def _bind(
    name: str, signature: inspect.Signature, arguments: tuple[object, ...], keywords: dict[str, object]
) -> inspect.BoundArguments:
    try:
        return signature.bind(*arguments, **keywords)
    except TypeError as error:
        takes_any_keyword = any(own.kind is own.VAR_KEYWORD for own in signature.parameters.values())
        known = list(signature.parameters)[1:]
        for keyword in keywords:
            if keyword not in known and not takes_any_keyword:
                raise OptionError.unknown(keyword, known) from None
        raise UsageError(f"{name}(): {error}.") from None


def _converted(parameter: inspect.Parameter, value: object) -> object:
    if value is parameter.default:
        return value
    if parameter.annotation in _TEXT and parameter.kind is not parameter.VAR_POSITIONAL:
        return as_text(parameter.name, value)
    if parameter.annotation in _WHOLE_NUMBER:
        if not str(value).isdecimal():
            raise OptionError(parameter.name, f"It must be a whole number, and this is {_described(value)}.")
        return int(str(value))
    return value


def _described(value: object) -> str:
    if value is None or isinstance(value, str | float | int):
        return repr(value)
    return f"a {type(value).__name__}"
