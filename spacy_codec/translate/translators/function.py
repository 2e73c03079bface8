"""Translating with a user's function, from a list of texts to a list of their translations."""

import sysconfig
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Any

from ...credentials import holds_secret
from ...errors import CodecError
from ...text.words import LETTER
from .. import Translation
from ..cache import cached

LANGUAGES = ("source_lang", "target_lang")
CONTEXT = "context"  # The parameter for what comes before each text.
# Between the context and the text in a cache key. Existing caches depend on this spelling.
_KEY_SEPARATOR = "\ufdee\ufdef"
_LIBRARIES = (str(Path(__file__).parents[2]), *map(sysconfig.get_path, ("stdlib", "purelib")))


class FunctionTranslator:
    """The `Translator` that calls a registered function.

    The function is passed `source_lang`, `target_lang` and `context` if it has such parameters. One
    with no other required parameter is a factory, as is usual in spaCy's registries, and returns
    the function that translates.
    """

    def __init__(self, name: str, function: Callable[..., Any], batch: int = 1) -> None:
        self.name, self._function, self._batch = name, function, batch
        self._title = f"The translator {name!r}"
        self._bound: dict[tuple[str, str], Callable[..., Any]] = {}

    def __call__(
        self, texts: Sequence[str], source: str, target: str, contexts: Sequence[str] = ()
    ) -> list[Translation]:
        function = self._bind(source, target)
        inputs = list(zip(texts, contexts or [""] * len(texts), strict=True))
        wanted = {_cache_key(*pair): pair for pair in inputs if LETTER.search(pair[0])}

        def translate(keys: list[str]) -> Iterator[dict[str, str]]:
            for start in range(0, len(keys), self._batch):
                batch = keys[start : start + self._batch]
                outputs = self._call(function, [wanted[key] for key in batch])
                yield dict(zip(batch, outputs, strict=True))

        wanted_texts = [text for text, _ in wanted.values()]
        found = cached([self.name, source, target], list(wanted), translate, wanted_texts)
        return [Translation(found.get(_cache_key(text, context), text)) for text, context in inputs]

    def takes_context(self, source: str, target: str) -> bool:
        return CONTEXT in signature(self._bind(source, target)).parameters

    def describe(self) -> dict[str, str]:
        return {"translator": self.name, "engine": "function"}

    def is_multilingual(self, source: str, target: str) -> bool:
        """Return whether the function takes `target_lang`. If not, it translates one way only."""
        functions = self._function, self._bind(source, target)
        return any("target_lang" in signature(each).parameters for each in functions)

    def _bind(self, *lang_pair: str) -> Callable[..., Any]:
        """Return the function that translates, with its language parameters filled in."""
        source, target = lang_pair
        if (source, target) not in self._bound:
            with wrap_user_errors(self._title):
                function = _with_languages(self._function, lang_pair)
                if _needs_nothing(function):
                    function = _with_languages(function(), lang_pair)
            self._bound[source, target] = function
        return self._bound[source, target]

    def _call(self, function: Callable[..., Any], inputs: list[tuple[str, str]]) -> list[str]:
        """Call the function on pairs of a text and its context, and check what it returns."""
        texts, contexts = map(list, zip(*inputs, strict=True))
        options = {CONTEXT: contexts} if CONTEXT in signature(function).parameters else {}
        with wrap_user_errors(self._title):
            found = function(texts, **options)
            found = list(found) if isinstance(found, Iterator) else found
        if problem := _describe_bad_result(found, len(texts)):
            raise CodecError(
                f"{self._title} returned {problem}. It must return a list with "
                "one string for each text, in order."
            )
        return [text.strip() if text and not holds_secret(text) else "" for text in found]


def _cache_key(text: str, context: str) -> str:
    return context + _KEY_SEPARATOR + text if context else text


@contextmanager
def wrap_user_errors(subject: str) -> Iterator[None]:
    """Turn any error in the user's own code into a `CodecError` that gives its file and line."""
    try:
        yield
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        in_user_code = (
            frame for frame in frames if not frame.filename.startswith(("<", *_LIBRARIES))
        )
        where = next((f" ({frame.filename}, line {frame.lineno})" for frame in in_user_code), "")
        raise CodecError(
            f"{subject} failed with {type(error).__name__}: {error}{where}. "
            "Put that right, and run it again."
        ) from error


def _with_languages(function: Callable[..., Any], lang_pair: Sequence[str]) -> Callable[..., Any]:
    parameters = signature(function).parameters
    codes = dict(zip(LANGUAGES, lang_pair, strict=True))
    return partial(function, **{name: code for name, code in codes.items() if name in parameters})


def _needs_nothing(function: Callable[..., Any]) -> bool:
    return all(each.default is not each.empty for each in signature(function).parameters.values())


def _describe_bad_result(found: Any, count: int) -> str | None:
    if not isinstance(found, list | tuple):
        return f"a {type(found).__name__}"
    if len(found) != count:
        return f"{len(found)} translations of {count} texts"
    wrong = [item for item in found if not isinstance(item, str | None)]
    return f"a {type(wrong[0]).__name__} in its list" if wrong else None
