"""The command line. A command is a function of its name.

spaCy's own command line imports all of them, so they import anything heavy only when they run.
"""

import json
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

import typer

from .. import __version__, credentials
from ..errors import CodecError
from ..settings import Settings, declared
from . import (
    align,
    artifacts,
    calibrate,
    check,
    convert,
    correct,
    evaluate,
    finetune,
    init,
    lexicon,
    runs,
    sentences,
    train,
)
from .options import items, named, renames

COMMANDS: list[Callable[..., None]] = [init.init, runs.project, runs.annotate, runs.backtranslate]
COMMANDS += [correct.correct, train.train, train.tag, train.choose]
COMMANDS += [align.align, calibrate.calibrate, lexicon.lexicon, finetune.finetune, check.check]
COMMANDS += [evaluate.evaluate, artifacts.artifacts, convert.convert, sentences.sentences]


def main() -> None:
    warnings.formatwarning = lambda message, *_, **__: credentials.hidden(f"Warning: {message}\n")
    make_app()(prog_name="spacy-codec")


def make_app() -> typer.Typer:
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    for command in COMMANDS:
        app.command(no_args_is_help=True)(_with_plain_errors(_flattened(command)))
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"spacy-codec {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Translate span-labelled text and keep its labels."""


def _with_plain_errors(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def guarded(**arguments: Any) -> None:
        try:
            command(**arguments)
        except BrokenPipeError:
            raise  # As in `| head`. Typer ends quietly.
        except (CodecError, OSError, KeyboardInterrupt) as error:
            print(_explain(error), *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
            raise typer.Exit(130 if isinstance(error, KeyboardInterrupt) else 1) from None

    return guarded


def _explain(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "Interrupted."
    if isinstance(error, OSError) and error.strerror:
        return f"Error: {error.strerror}" + (f": {error.filename}" if error.filename else ".")
    return f"Error: {error}"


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


# How the settings of these types are read from text.
_PARSERS: dict[Any, Callable[[str], Any]] = {
    list[str]: items,
    list[str] | None: items,
    list[str] | str: items,
    dict[str, str]: renames,
    dict[str, Any]: _json_object,
}


def _flattened(command: Callable[..., None]) -> Callable[..., None]:
    """Replace each of a command's dataclass parameters by that class's fields.

    One such class is `Settings`. That parameter's default, if it has one, gives the options' own.
    """
    own = signature(command, eval_str=True).parameters
    groups = {name: list(_fields(p)) for name, p in own.items() if is_dataclass(p.annotation)}
    each = (p for name in own for p in groups.get(name, [own[name]]))
    parameters = [parameter.replace(kind=Parameter.KEYWORD_ONLY) for parameter in each]

    @wraps(command)
    def flat(**values: Any) -> None:
        for name, members in groups.items():
            make = _settings if own[name].annotation is Settings else own[name].annotation
            values[name] = make(**{member.name: values.pop(member.name) for member in members})
        command(**values)

    flat.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    flat.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return flat


def _fields(group: Parameter) -> Iterator[Parameter]:
    if group.annotation is not Settings:
        yield from signature(group.annotation).parameters.values()
        return
    defaults = Settings() if group.default is group.empty else group.default
    for name, (kind, choices, about) in declared().items():
        if about:
            default = None if kind in _PARSERS else getattr(defaults, name)
            text = about.text + f" One of {', '.join(choices)}." * bool(choices)
            option = named(text, about.metavar, f"--{name.replace('_', '-')}")
            typed: Any = Annotated[str | None if kind in _PARSERS else kind, option]
            yield Parameter(name, group.KEYWORD_ONLY, default=default, annotation=typed)


def _settings(**typed: Any) -> Settings:
    parsers = {name: _PARSERS[kind] for name, (kind, *_) in declared().items() if kind in _PARSERS}
    given = {name: value for name, value in typed.items() if value is not None}
    return Settings(**{k: parsers[k](v) if k in parsers else v for k, v in given.items()})
