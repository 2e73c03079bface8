"""The command line. A command is the function NAME in `cli/NAME.py`.

spaCy's own command line imports all of them, so they import anything heavy only when they run.
"""

import sys
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Annotated, Any

import typer

from .. import __version__
from ..errors import CodecError
from .options import flatten

COMMANDS = [
    "project",
    "annotate",
    "calibrate",
    "finetune",
    "backtranslate",
    "evaluate",
    "artifacts",
    "convert",
    "check",
]


def main() -> None:
    make_app()(prog_name="spacy-codec")


def make_app() -> typer.Typer:
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    for name in COMMANDS:
        command = getattr(import_module(f"{__name__}.{name}"), name)
        app.command(name, no_args_is_help=True)(_with_plain_errors(flatten(command)))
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
