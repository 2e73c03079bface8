"""Noticing a translation that is a copy, is in another language, or has other numbers."""

import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from statistics import median
from typing import Any

import regex
from langcodes.data_dicts import MACROLANGUAGES
from rapidfuzz import fuzz

from ... import languages
from ...text.words import LETTER, dictionary_words, romanised_letters
from .numbers import changed

FEW = 3  # In fewer words than this, any two languages may agree.
NAME = 4  # So many words may all be one name, if some have capitals: "Bank of New York".
# The share of copied words in a near copy. It is higher where no identifier can confirm one.
NEAR, NEARER = 0.75, 0.9
# Odds of one language against another. Close relatives seldom reach the first.
LIKELY, CLEAR, SURE = 3, 30, 100
TERSEST, SLACK = 4, 8  # No language needs so many times fewer letters, give or take some.
# A stock reply is given for so many texts that are less alike than this. Short phrases may well
# share a short translation, so it or they must have so many letters.
STOCK_TEXTS, UNLIKE, STOCK_LETTERS = 3, 70, 20

_INITIAL = regex.compile(r"(?r)\b\p{LC}\.")  # Backwards, which finds the stop at once.
_CODE = regex.compile(r"[a-zA-Z_-]*\d[\w-]*", regex.ASCII)  # Such as the id of a request.
_WORDLIKE = regex.compile(r"[\p{L}\p{M}\p{Cf}]+")


def fault(source: str, translation: str, lang_pair: tuple[str, str]) -> str | None:
    """`untranslated`, `too_short`, `wrong_language`, `number_changed` or None, for one sentence."""
    words = _words(translation)
    copied, new = _copied_and_new(source, words)
    if _is_copy(translation, words, copied, lang_pair):
        return "untranslated"
    if TERSEST * len(romanised_letters(translation)) + SLACK < len(romanised_letters(source)):
        return "too_short"
    if _is_foreign(new, copied, lang_pair[1]):
        return "wrong_language"
    return "number_changed" if changed(source, translation, lang_pair) else None


def check_supplied(source: str, translation: str, lang_pair: tuple[str, str]) -> str | None:
    """People convert numbers and know their own language, so only no text or a copy counts."""
    if source.strip() and not translation.strip():
        return "not_in_translations"
    words = _words(translation)
    copied, _ = _copied_and_new(source, words)
    return "untranslated" if _is_copy(translation, words, copied, lang_pair) else None


def _copied_and_new(source: str, words: list[str]) -> tuple[list[str], list[str]]:
    """Of the translation's words. Names are not among the copied ones."""
    known = set(map(str.casefold, _words(source)))
    copied = [word for word in _without_names(words) if word.casefold() in known]
    return copied, [word for word in words if word.casefold() not in known]


def stock_replies(replies: Mapping[str, str]) -> set[str]:
    """The texts that all got one reply, such as a message about a quota, whatever its numbers."""
    askers = defaultdict(list)
    for text, reply in replies.items():
        wording = romanised_letters(_CODE.sub("", reply))
        if wording and max(len(wording), len(romanised_letters(text))) >= STOCK_LETTERS:
            askers[wording].append(text)
    return {text for texts in askers.values() if _are_unlike(texts) for text in texts}


def _are_unlike(texts: list[str]) -> bool:
    unlike: list[str] = []
    for own in map(romanised_letters, texts):
        if all(fuzz.ratio(own, other) < UNLIKE for other in unlike):
            unlike.append(own)
        if len(unlike) == STOCK_TEXTS:
            return True
    return False


def is_english(text: str) -> bool:
    return len(_words(text)) >= FEW and _probabilities(text)["en"] > 0.5


def _words(text: str) -> list[str]:
    text = _INITIAL.sub(" ", unicodedata.normalize("NFKC", text))
    words = [text[start:end] for start, end in dictionary_words(text)]
    return [word for word in words if word.isalpha() or _WORDLIKE.fullmatch(word)]


def _without_names(words: list[str]) -> list[str]:
    if all(map(str.isupper, words)):
        return words
    return words[:1] + [word for word in words[1:] if not word[0].isupper()]


def _is_copy(text: str, words: list[str], copied: list[str], lang_pair: tuple[str, str]) -> bool:
    """Whether the words other than names are the source's, and unlike the target language."""
    plain, (origin, target) = _without_names(words), map(_language, lang_pair)
    may_be_a_name = len(copied) < FEW and len(plain) < len(words) <= NAME
    if origin == target or may_be_a_name or len(copied) < max(2, NEAR * len(plain)):
        return False
    probabilities = _probabilities(text)
    if origin in probabilities and target in probabilities:
        odds = LIKELY if len(copied) >= FEW else CLEAR
        return probabilities[origin] > odds * probabilities[target]
    if len(copied) >= FEW:
        return len(copied) >= NEARER * len(plain)
    # A middling language stands in for a target that the identifier lacks.
    return probabilities.get(origin, 0) > CLEAR * median(probabilities.values())


def _is_foreign(new: list[str], copied: list[str], code: str) -> bool:
    """Judged by the words that the translator wrote, since copied ones may be names."""
    if not new or len(new + copied) < 2:
        return False
    target, text = _language(code), " ".join(new)
    probabilities = _probabilities(text)
    best = max(probabilities, key=probabilities.__getitem__)
    # Some languages have several scripts, so an unusual one must be another language's.
    if not _script(code).search(text) and _script(best).search(text):
        unlikely = probabilities[best] > LIKELY * probabilities.get(target, 0)
        if (unlikely or languages.parse(code).script) and not all(map(str.isupper, new)):
            return True
    if len(new) < 2 or len(new + copied) < FEW:
        return False
    whole = _probabilities(" ".join(new + copied)) if copied else probabilities
    if target not in probabilities:
        # It is taken for its nearest known relative, so only English can be told from it.
        return best == "en" and len(new) >= FEW and whole[best] > 0.5
    return (
        probabilities[best] > CLEAR * probabilities[target] and whole[best] > SURE * whole[target]
    )


def is_mostly_in(texts: Sequence[str], code: str) -> bool:
    """Whether this is the likeliest language of most of the texts."""
    likeliest = (max(each, key=each.__getitem__) for each in map(_probabilities, texts))
    return sum(language == _language(code) for language in likeliest) > len(texts) / 2


def _probabilities(text: str) -> dict[str, float]:
    """The probability of each language that the identifier knows."""
    ranked = _identifier().rank(text.lower())
    return {_language(label): probability for label, probability in reversed(ranked)}


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


@cache
def _language(code: str) -> str:
    """The same for all the varieties of a language."""
    short = languages.short(code)
    return str(MACROLANGUAGES.get(short, short))


@cache
def _script(code: str) -> regex.Pattern[str]:
    """Matches a letter of the script that the code names, or else of its usual one."""
    language = languages.parse(code)
    usual = [each.maximize().script for each in (language, languages.parse(_language(code)))]
    scripts = [language.script] if language.script else usual
    names = [name for script in scripts for name in languages.unicode_scripts(script)]
    try:
        return regex.compile("|".join(rf"\p{{Script={name}}}" for name in names))
    except regex.error:  # A style, such as Fraktur, that Unicode does not count as a script.
        return LETTER
