"""Giving a command the options of a model, so that no option is declared twice."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cohortdb.display import cell_text
from cohortdb.spelling import flag

if TYPE_CHECKING:
    from cohortdb.options import Options

Function = Callable[..., None]


@dataclass(frozen=True)
class Command:
    """A command's function. If it ends in `**options`, `load_model` gives the model that declares them."""

    function: Function
    load_model: Callable[[], type["Options"]] | None = None

    def for_typer(self, *, with_options: bool) -> Function:
        """Give the function with the signature that Typer is to read. Loading a model is slow, so it is optional."""
        if self.load_model is None:
            return self.function
        # The model's options replace `**options`. They come after the arguments, and before the function's own options.
        *written, _options = inspect.signature(self.function).parameters.values()
        arguments = [parameter for parameter in written if parameter.kind is not parameter.KEYWORD_ONLY]
        generated = []
        if with_options:
            model = self.load_model()
            generated = [_parameter(model, keyword) for keyword in model.options()]
        if len(arguments) == len(written):
            arguments.pop()  # --db
        parameters = [*arguments, *generated, *written[len(arguments) :]]

        def command(**values: object) -> None:
            self.function(**values)

        command.__doc__ = self.function.__doc__
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command


def _parameter(model: type["Options"], keyword: str) -> inspect.Parameter:
    """Make the parameter of one option. Its value stays text, which the model then converts and checks."""
    option = model.options()[keyword]
    if option.is_argument:
        argument = Annotated[str | None, typer.Argument(metavar=f"[{option.metavar}]", help=option.help)]
        return inspect.Parameter(keyword, inspect.Parameter.POSITIONAL_OR_KEYWORD, default=None, annotation=argument)
    names = [flag(keyword)]
    if option.opposite:
        names = [f"{flag(keyword)}/{flag(option.opposite)}"]
    if option.short:
        names.append(option.short)

    value_type: Any = str
    if option.metavar is None:
        value_type = bool
    elif model.is_repeatable(keyword):
        value_type = list[str]
    field = model.model_fields[keyword]
    default = None if field.is_required() else field.default
    marker = typer.Option(
        *names,
        help=option.help,
        metavar=option.metavar,
        show_default=cell_text(default) if default else False,
        rich_help_panel=model.group_of(keyword),
    )
    annotation = Annotated[value_type | None, marker]
    return inspect.Parameter(keyword, inspect.Parameter.POSITIONAL_OR_KEYWORD, default=None, annotation=annotation)
