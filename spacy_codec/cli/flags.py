"""Turning a command's dataclass parameters into flags, and grouping the flags in its help."""

import json
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, TypeVar

from typer.core import TyperCommand

from .. import credentials
from ..errors import CodecError
from ..settings import Section, Settings, declared
from .options import items, named, renames

Command = TypeVar("Command", bound=Callable[..., None])


class GroupedHelp(TyperCommand):
    """Prints plain help, with each option under the heading of its `Section`."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        self.format_usage(ctx, formatter)
        self.format_help_text(ctx, formatter)
        rows, unused = defaultdict(list), getattr(self.callback, "unused_fields", ())
        for parameter in self.get_params(ctx):
            is_argument = parameter.param_type_name == "argument"
            section = getattr(parameter, "rich_help_panel", None) or Section.MAIN
            if parameter.name not in unused and (row := parameter.get_help_record(ctx)):
                rows["Arguments" if is_argument else section].append(row)
        for heading in filter(rows.__contains__, ("Arguments", *Section)):
            with formatter.section(heading):
                formatter.write_dl(rows[heading])
        if unused:
            note = f"These options of `project` do not apply here: {', '.join(map(_flag, unused))}."
            formatter.write(f"\n{textwrap.fill(note, formatter.width, break_on_hyphens=False)}\n")


def without(*names: str) -> Callable[[Command], Command]:
    """Keep the shared options that a command has no use for out of its list of options.

    They still parse, so that a script can pass one set of options to several commands.
    """

    def declare(command: Command) -> Command:
        vars(command)["unused_fields"] = names
        return command

    return declare


def with_flat_options(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap a command so that Typer sees the fields of each dataclass parameter as options.

    One such class is `Settings`. If that parameter has a default, it sets the options' defaults.
    """
    parameters = signature(command, eval_str=True).parameters
    groups = {
        name: list(_fields(parameter))
        for name, parameter in parameters.items()
        if is_dataclass(parameter.annotation)
    }
    options = [
        option.replace(kind=Parameter.KEYWORD_ONLY)
        for name, parameter in parameters.items()
        for option in groups.get(name, [parameter])
    ]

    @wraps(command)
    def flat(**values: Any) -> None:
        for name, fields in groups.items():
            kind = parameters[name].annotation
            make = _parse_settings if kind is Settings else kind
            values[name] = make(**{field.name: values.pop(field.name) for field in fields})
        command(**values)

    flat.__signature__ = Signature(options)  # type: ignore[attr-defined]
    flat.__annotations__ = {option.name: option.annotation for option in options}
    return flat


def _fields(group: Parameter) -> Iterator[Parameter]:
    """Yield an option for each field of a dataclass parameter."""
    if group.annotation is not Settings:
        yield from signature(group.annotation).parameters.values()
        return
    defaults = Settings() if group.default is group.empty else group.default
    for name, (kind, choices, help) in declared().items():
        if not help:
            continue
        text = f"{help.text} One of {', '.join(choices)}." if choices else help.text
        option = named(text, help.metavar, _flag(name), section=help.section)
        kind, default = (str | None, None) if kind in _PARSERS else (kind, getattr(defaults, name))
        annotation: Any = Annotated[kind, option]
        yield Parameter(name, group.KEYWORD_ONLY, default=default, annotation=annotation)


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _parse_settings(**values: Any) -> Settings:
    """Build `Settings` from the options' values, parsing the lists and objects among them."""
    given = {name: value for name, value in values.items() if value is not None}
    for name, (kind, *_) in declared().items():
        if name in given and kind in _PARSERS:
            given[name] = _PARSERS[kind](given[name])
    return Settings(**given)


def _json_object(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except ValueError:
        value = None
    if not isinstance(value, dict):
        raise CodecError(
            "Cannot read the value of --method-config or --translator-config. Each takes a JSON "
            """object, written as '{"name": 1}'."""
        )
    return credentials.without_secrets(value)


# How the settings of these types are read from an option's text.
_PARSERS: dict[Any, Callable[[str], Any]] = {
    list[str]: items,
    list[str] | None: items,
    list[str] | str: items,
    dict[str, str]: renames,
    dict[str, Any]: _json_object,
}
