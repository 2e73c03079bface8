"""Noticing a translation that is a copy, is in another language, or has other numbers."""

import unicodedata
from functools import cache

import regex
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from .. import languages
from ..segment.words import dictionary_words
from .numbers import changed

FEW = 3  # In fewer words than this, two languages may well agree.
COPIED = 0.7  # The share of the words that makes a near copy.
ODDS = 100  # How much likelier than the target another language must be.

_WORDLIKE = regex.compile(r"[\p{L}\p{M}\p{Cf}]+")
_SCRIPTS = {"Hans": "Hani", "Hant": "Hani", "Jpan": "Hani Hira Kana", "Kore": "Hang Hani"}


def fault(source: str, translation: str, route: tuple[str, str]) -> str | None:
    """`untranslated`, `wrong_language`, `number_changed` or None, for one sentence."""
    ours, theirs = _words(source), _words(translation)
    known = {word.casefold() for word in ours}
    new = [word for word in theirs if word.casefold() not in known]
    if languages.short(route[0]) != languages.short(route[1]):
        plain = _plain(theirs)
        copied = [word for word in plain if word.casefold() in known]
        if len(copied) >= max(FEW, COPIED * len(plain)):
            return "untranslated"
    if len(new) >= FEW and _foreign(" ".join(new), route[1]):
        return "wrong_language"
    return "number_changed" if changed(source, translation, route) else None


def _words(text: str) -> list[str]:
    text = unicodedata.normalize("NFKC", text)
    words = (text[start:end] for start, end in dictionary_words(text))
    return list(filter(_WORDLIKE.fullmatch, words))


def _plain(words: list[str]) -> list[str]:
    if all(map(str.isupper, words)):
        return words
    return words[:1] + [word for word in words[1:] if not word[0].isupper()]


def _foreign(text: str, target: str) -> bool:
    script = languages.parse(target).maximize().script or "Latn"
    names = "".join(rf"\p{{{name}}}" for name in _SCRIPTS.get(script, script).split())
    if not regex.search(f"[{names}]", text):
        return True
    chances = dict(_identifier().rank(text))
    return max(chances.values()) > ODDS * chances.get(languages.short(target), 1)


@cache
def _identifier() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
