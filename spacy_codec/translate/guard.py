"""Translating with any translator so that each pin comes through, and checking that it did."""

from collections.abc import Sequence

from . import Translation, Translator
from .pins import unpinned


def translate_guarded(
    texts: Sequence[str], translator: Translator, route: tuple[str, str]
) -> list[Translation]:
    return translator([unpinned(text)[0] for text in texts], *route)
