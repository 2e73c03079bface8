"""Quality checks: is a translation a copy, too short, in another language, or wrong in numbers?"""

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
from .numbers import has_changed_number

MIN_WORDS = 3  # In fewer words than this, any two languages may agree.
MAX_NAME_WORDS = 4  # So many words may all be one name, if some have capitals: "Bank of New York".
# The share of copied words that makes a copy. It is higher where language ID cannot confirm it.
COPY_SHARE, UNCONFIRMED_COPY_SHARE = 0.75, 0.9
# Thresholds on the odds of one language against another. Close relatives seldom reach the first.
LIKELY, CLEAR, SURE = 3, 30, 100
# No language needs this many times fewer letters, give or take `SLACK`.
MAX_SHRINKAGE, SLACK = 4, 8
# A stock reply is one that is given for this many texts, of less than this similarity in percent.
# Short phrases may share a short translation, so the reply or the texts need this many letters.
STOCK_TEXTS, STOCK_SIMILARITY, STOCK_LETTERS = 3, 70, 20

_INITIAL = regex.compile(r"(?r)\b\p{LC}\.")  # Backwards, which finds the stop at once.
_CODE = regex.compile(r"[a-zA-Z_-]*\d[\w-]*", regex.ASCII)  # Such as the id of a request.
_WORDLIKE = regex.compile(r"[\p{L}\p{M}\p{Cf}]+")


def check_translation(source: str, translation: str, lang_pair: tuple[str, str]) -> str | None:
    """Return `untranslated`, `too_short`, `wrong_language` or `number_changed`, or else None."""
    words = _words(translation)
    copied, new = _copied_and_new(source, words)
    if _is_copy(translation, words, copied, lang_pair):
        return "untranslated"
    if MAX_SHRINKAGE * len(romanised_letters(translation)) + SLACK < len(romanised_letters(source)):
        return "too_short"
    if _is_wrong_language(new, copied, lang_pair[1]):
        return "wrong_language"
    return "number_changed" if has_changed_number(source, translation, lang_pair) else None


def check_supplied(source: str, translation: str, lang_pair: tuple[str, str]) -> str | None:
    """Flag a user's own translation only if it is empty or a copy, as people convert numbers."""
    if source.strip() and not translation.strip():
        return "not_in_translations"
    words = _words(translation)
    copied, _ = _copied_and_new(source, words)
    return "untranslated" if _is_copy(translation, words, copied, lang_pair) else None


def _copied_and_new(source: str, words: list[str]) -> tuple[list[str], list[str]]:
    """Split a translation's words into those copied from the source (bar names) and new ones."""
    known = set(map(str.casefold, _words(source)))
    copied = [word for word in _without_names(words) if word.casefold() in known]
    return copied, [word for word in words if word.casefold() not in known]


def find_stock_replies(replies: Mapping[str, str]) -> set[str]:
    """Return the source texts that all got one reply, such as a quota message, ignoring numbers."""
    sources = defaultdict(list)
    for text, reply in replies.items():
        wording = romanised_letters(_CODE.sub("", reply))
        if wording and max(len(wording), len(romanised_letters(text))) >= STOCK_LETTERS:
            sources[wording].append(text)
    return {text for texts in sources.values() if _are_dissimilar(texts) for text in texts}


def _are_dissimilar(texts: list[str]) -> bool:
    dissimilar: list[str] = []
    for letters in map(romanised_letters, texts):
        if all(fuzz.ratio(letters, other) < STOCK_SIMILARITY for other in dissimilar):
            dissimilar.append(letters)
        if len(dissimilar) == STOCK_TEXTS:
            return True
    return False


def is_english(text: str) -> bool:
    return len(_words(text)) >= MIN_WORDS and _probabilities(text)["en"] > 0.5


def _words(text: str) -> list[str]:
    text = _INITIAL.sub(" ", unicodedata.normalize("NFKC", text))
    words = [text[start:end] for start, end in dictionary_words(text)]
    return [word for word in words if word.isalpha() or _WORDLIKE.fullmatch(word)]


def _without_names(words: list[str]) -> list[str]:
    if all(map(str.isupper, words)):
        return words
    return words[:1] + [word for word in words[1:] if not word[0].isupper()]


def _is_copy(text: str, words: list[str], copied: list[str], lang_pair: tuple[str, str]) -> bool:
    """Return whether the words other than names are copied, and unlike the target language."""
    plain, (source_lang, target) = _without_names(words), map(_language, lang_pair)
    may_be_a_name = len(copied) < MIN_WORDS and len(plain) < len(words) <= MAX_NAME_WORDS
    if source_lang == target or may_be_a_name or len(copied) < max(2, COPY_SHARE * len(plain)):
        return False
    probabilities = _probabilities(text)
    if source_lang in probabilities and target in probabilities:
        odds = LIKELY if len(copied) >= MIN_WORDS else CLEAR
        return probabilities[source_lang] > odds * probabilities[target]
    if len(copied) >= MIN_WORDS:
        return len(copied) >= UNCONFIRMED_COPY_SHARE * len(plain)
    # The language identifier lacks the target language, so the median language stands in for it.
    return probabilities.get(source_lang, 0) > CLEAR * median(probabilities.values())


def _is_wrong_language(new: list[str], copied: list[str], code: str) -> bool:
    """Identify the language from the translator's new words, since copied ones may be names."""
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
    if len(new) < 2 or len(new + copied) < MIN_WORDS:
        return False
    whole = _probabilities(" ".join(new + copied)) if copied else probabilities
    if target not in probabilities:
        # An unknown language is identified as its nearest relative, so only English is told apart.
        return best == "en" and len(new) >= MIN_WORDS and whole[best] > 0.5
    return (
        probabilities[best] > CLEAR * probabilities[target] and whole[best] > SURE * whole[target]
    )


def is_mostly_in(texts: Sequence[str], code: str) -> bool:
    """Return whether a language is the likeliest one for most of the texts."""
    likeliest = (max(each, key=each.__getitem__) for each in map(_probabilities, texts))
    return sum(language == _language(code) for language in likeliest) > len(texts) / 2


def _probabilities(text: str) -> dict[str, float]:
    """Return the probability of each language that the identifier knows."""
    ranked = _identifier().rank(text.lower())
    return {_language(label): probability for label, probability in reversed(ranked)}


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


@cache
def _language(code: str) -> str:
    """Return a language's macrolanguage code, which all its varieties share."""
    short = languages.short(code)
    return str(MACROLANGUAGES.get(short, short))


@cache
def _script(code: str) -> regex.Pattern[str]:
    """Return a pattern for a letter of the script that a code names, or else of its usual one."""
    language = languages.parse(code)
    usual = [each.maximize().script for each in (language, languages.parse(_language(code)))]
    scripts = [language.script] if language.script else usual
    names = [name for script in scripts for name in languages.unicode_scripts(script)]
    try:
        return regex.compile("|".join(rf"\p{{Script={name}}}" for name in names))
    except regex.error:  # A style, such as Fraktur, that Unicode does not count as a script.
        return LETTER
