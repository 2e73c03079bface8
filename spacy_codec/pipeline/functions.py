"""Finding a user's translating function in spaCy's registry."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from spacy.util import import_file, registry

from ..errors import CodecError
from ..settings import Settings
from ..translate.translators.function import FunctionTranslator, wrap_user_errors

SENT_CODE: dict[str, bytes] = {}  # On a worker, the content of each `--code` file.


class Resolved(str):
    """The name of a function that spaCy has already made from `{"@misc": ...}`."""

    function: Callable[..., Any]

    @classmethod
    def of(cls, function: Callable[..., Any]) -> "Resolved":
        name = cls(getattr(function, "__qualname__", type(function).__name__))
        name.function = function
        return name


def function_for(settings: Settings) -> Callable[..., Any] | None:
    """Return the registered function that the `translator` setting names, if it names one."""
    import_code(settings.code)
    if isinstance(name := settings.translator, Resolved):
        return name.function
    return registry.misc.get(name) if name and name in registry.misc else None


@cache
def import_code(path: str | None) -> None:
    if path and not path.endswith(".py"):
        raise CodecError(f"--code {path} is no Python file. Give one whose name ends in .py.")
    if path and path in SENT_CODE and not Path(path).exists():
        copy = Path(mkdtemp(), Path(path).name)
        copy.write_bytes(SENT_CODE[path])
        path = str(copy)
    if path:
        with wrap_user_errors(f"--code {path}"):
            import_file("python_code", path)


def refuse_one_way(directions: Sequence[Settings]) -> None:
    """Refuse a function for several target languages, if it cannot be told which one to write."""
    targets: dict[str, str] = {}
    for settings in directions:
        name, target = str(settings.translator), settings.target_lang
        is_second = targets.setdefault(name, target) != target
        function = function_for(settings) if is_second else None
        if function and not FunctionTranslator(name, function).is_multilingual(*settings.lang_pair):
            raise CodecError(
                f"The translator {name!r} cannot tell {targets[name]!r} from {target!r}. Give it "
                "a parameter `target_lang`."
            )
