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
from ..context import parted

LANGUAGES = ("source_lang", "target_lang")
CONTEXT = "context"  # The parameter for what comes before each text.
_LIBRARIES = (str(Path(__file__).parents[2]), *map(sysconfig.get_path, ("stdlib", "purelib")))


class FunctionTranslator:
    """A function is given the `LANGUAGES` that it has parameters for.

    One that needs nothing else is a factory, as is usual in spaCy's registries, and makes the
    function that translates.
    """

    def __init__(self, name: str, function: Callable[..., Any], batch: int = 1) -> None:
        self.name, self._function, self._batch = name, function, batch
        self._title = f"The translator {name!r}"
        self._bound: dict[tuple[str, str], Callable[..., Any]] = {}

    def __call__(self, texts: Sequence[str], source: str, target: str) -> list[Translation]:
        ask = partial(self._ask, self._for(source, target))
        bare = {text: parted(text)[0] for text in texts}
        wanted = [text for text in texts if LETTER.search(bare[text])]
        about = [bare[text] for text in wanted]
        replies = cached([self.name, source, target], wanted, ask, about)
        return [Translation(replies.get(text, bare[text])) for text in texts]

    def takes_context(self, source: str, target: str) -> bool:
        return CONTEXT in signature(self._for(source, target)).parameters

    def describe(self) -> dict[str, str]:
        return {"translator": self.name, "engine": "function"}

    def is_multilingual(self, source: str, target: str) -> bool:
        """Whether it is told the target language. Otherwise it translates one way only."""
        functions = self._function, self._for(source, target)
        return any("target_lang" in signature(each).parameters for each in functions)

    def _for(self, *lang_pair: str) -> Callable[..., Any]:
        source, target = lang_pair
        if (source, target) not in self._bound:
            with wrap_user_errors(self._title):
                function = _with_languages(self._function, lang_pair)
                if _needs_nothing(function):
                    function = _with_languages(function(), lang_pair)
            self._bound[source, target] = function
        return self._bound[source, target]

    def _ask(self, function: Callable[..., Any], texts: list[str]) -> Iterator[dict[str, str]]:
        for start in range(0, len(texts), self._batch):
            batch = texts[start : start + self._batch]
            bare, contexts = map(list, zip(*map(parted, batch), strict=True))
            more = {CONTEXT: contexts} if CONTEXT in signature(function).parameters else {}
            with wrap_user_errors(self._title):
                found = function(bare, **more)
                found = list(found) if isinstance(found, Iterator) else found
            if fault := _fault(found, len(batch)):
                raise CodecError(
                    f"{self._title} returned {fault}. It must return a list with "
                    "one string for each text, in order."
                )
            replies = (x.strip() if x and not holds_secret(x) else "" for x in found)
            yield dict(zip(batch, replies, strict=True))


@contextmanager
def wrap_user_errors(culprit: str) -> Iterator[None]:
    """Around the user's own code, which may raise anything."""
    try:
        yield
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        theirs = (each for each in frames if not each.filename.startswith(("<", *_LIBRARIES)))
        where = next((f" ({each.filename}, line {each.lineno})" for each in theirs), "")
        raise CodecError(
            f"{culprit} failed with {type(error).__name__}: {error}{where}. "
            "Put that right, and run it again."
        ) from error


def _with_languages(function: Callable[..., Any], lang_pair: Sequence[str]) -> Callable[..., Any]:
    taken = signature(function).parameters
    return partial(
        function, **{k: v for k, v in zip(LANGUAGES, lang_pair, strict=True) if k in taken}
    )


def _needs_nothing(function: Callable[..., Any]) -> bool:
    return all(each.default is not each.empty for each in signature(function).parameters.values())


def _fault(found: Any, count: int) -> str | None:
    if not isinstance(found, list | tuple):
        return f"a {type(found).__name__}"
    if len(found) != count:
        return f"{len(found)} translations of {count} texts"
    return next(
        (f"a {type(x).__name__} in its list" for x in found if not isinstance(x, str | None)), None
    )
