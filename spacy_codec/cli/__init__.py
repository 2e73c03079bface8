"""The command line. Each command is a function of the same name.

spaCy's own command line imports all of them, so they import anything heavy only when they run.
"""

import atexit
import gc
import sys
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from .. import __version__, credentials
from ..errors import CodecError
from . import (
    align,
    artifacts,
    calibrate,
    check,
    convert,
    correct,
    evaluate,
    export,
    finetune,
    init,
    runs,
    sentences,
    train,
)
from .flags import GroupedHelp, with_flat_options

COMMANDS: list[Callable[..., None]] = [init.init, runs.project, runs.annotate, runs.backtranslate]
COMMANDS += [correct.correct, train.train, train.tag, train.choose, train.sample, export.export]
COMMANDS += [align.align, calibrate.calibrate, align.lexicon, finetune.finetune, check.check]
COMMANDS += [evaluate.evaluate, artifacts.artifacts, convert.convert, sentences.sentences]


def main() -> None:
    warnings.formatwarning = lambda message, *_, **__: credentials.hidden(f"Warning: {message}\n")
    atexit.register(gc.freeze)  # Or Python would search all of torch for garbage as it exits.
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
        register = app.command(cls=GroupedHelp, no_args_is_help=True)
        register(_with_plain_errors(with_flat_options(command)))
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
    """Wrap a command so that an expected error prints its message, and no traceback."""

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
