"""Whether a translation still has its source's numbers, however each language writes them."""

import os
import unicodedata
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from functools import cache, lru_cache
from typing import NamedTuple

import regex
from icu4py.messageformat import MessageFormat

from .. import languages

# Where the day's hours are counted from dawn, so that seven o'clock is "hour one".
SIX_HOUR_CLOCK = {"BI", "ER", "ET", "KE", "RW", "SO", "TH", "TZ", "UG"}
# CLDR's ways to write a number without digits. A language that lacks one uses its default.
RULES = """numbering numbering-year cardinal-feminine cardinal-neuter cardinal-alternate2
cardinal-native-attributive ordinal ordinal-masculine""".split()  # noqa: SIM905
LARGEST = 10**15  # That anyone writes in words.

_DIGITS = regex.compile(r"\d+")
_WHOLE = r"\d{1,3}(?:(?:GAP[,.'’٬]GAP|SPACE)\d{2,3})*(?:GAP[,.'’٬]GAP|SPACE)\d{3}|\d+"
_QUANTITY = rf"(?<!\d)(?P<whole>{_WHOLE})(?:GAP[.,٫]GAP(?P<part>\d+))?(?!\d)"
# A space may group thousands, or pad a tokenised "3 . 5", or just part two numbers.
_QUANTITIES = [
    regex.compile(_QUANTITY.replace("GAP", gap).replace("SPACE", space))
    for gap, space in (("", "(?!)"), (" ?", " "))
]
_DECIMAL = regex.compile(r"(?<![\d.,])(?P<whole>\d+)[.,٫](?P<part>\d+)")
# A date, a time, a version or a list, whose parts are numbers of their own.
_PARTS = regex.compile(
    r"(?<![\d.,])(?:[0-2]?\d\.[0-5]\d|\d\d?\.\d\d?\.\d*|\d+[.,]\d{4}|\d+(?:[.,]\d\d?){2,})(?!\d)"
)
_TIME = regex.compile(r"(?<!\d)([0-2]?\d) ?[:.h] ?(00|15|30|45)(?!\d)")
_IN_NAME = regex.compile(r"(?<=\p{LC}-?)\d+")
_WORD_START = regex.compile(r"(?<![\p{Latin}\p{Cyrillic}\p{Greek}])\p{L}")
_OLD_NUMERAL = regex.compile(r"\b[IVXLCDM]{2,}|\b[IVX](?:\b|(?=[eè]))|[፩-፼]+")
_NOT_LETTERS = regex.compile(r"[^\p{L}\p{M}\p{N}]")


class Numeral(NamedTuple):
    """One way to read some of a text's digits."""

    start: int
    end: int
    value: Decimal


def changed(source: str, translation: str, route: tuple[str, str]) -> bool:
    """Whether a number that the source has in digits is missing or different."""
    if not _DIGITS.search(source):
        return False
    source, translation = (unicodedata.normalize("NFKC", text) for text in (source, translation))
    origin, target = map(languages.short, route)
    lost = _unmatched(source, translation, origin, target)
    if not lost:
        return False
    if _unmatched(translation, source, target, origin):
        return True
    return _spells(target) and not all(_idiomatic(number, source) for number in lost)


def _unmatched(text: str, other: str, lang: str, other_lang: str) -> list[regex.Match[str]]:
    """The runs of digits in `text` that `other` has in no form."""
    theirs = {reading.value for reading in _readings(other, other_lang)}
    their_aliases = {alias for value in theirs for alias in _aliases(value, lang, other_lang)}

    def found(value: Decimal) -> bool:
        values = {value, *_aliases(value, other_lang, lang)}
        if value in their_aliases or values & theirs:
            return True
        return any(_is_spelt(each, other, other_lang) for each in values)

    kept = [reading for reading in _readings(text, lang) if found(reading.value)]
    return [
        run
        for run in _DIGITS.finditer(text)
        if not any(start <= run.start() < end for start, end, _ in kept)
    ]


def _readings(text: str, lang: str) -> Iterator[Numeral]:
    for pattern in (*_QUANTITIES, _DECIMAL):
        numerals = [_numeral(match) for match in pattern.finditer(text)]
        yield from numerals
        yield from _scaled(numerals, text, lang)
    for parts in _PARTS.finditer(text):
        for run in _DIGITS.finditer(text, *parts.span()):
            yield Numeral(run.start(), run.end(), Decimal(run[0]))


def _numeral(match: regex.Match[str]) -> Numeral:
    whole = "".join(_DIGITS.findall(match["whole"]))
    return Numeral(match.start(), match.end(), Decimal(f"{whole}.{match['part'] or 0}"))


def _scaled(numerals: list[Numeral], text: str, lang: str) -> Iterator[Numeral]:
    """Read "2 million", "milioni 2" and "1万5000"."""
    head = None  # A scaled number that the next may continue.
    for start, end, value in numerals:
        before, after = _letters(text[max(0, start - 20) : start]), _letters(text[end : end + 20])
        leading = [scale for word, scale in _scales(lang) if word in before[-len(word) - 2 :]]
        following = [scale for word, scale in _scales(lang) if after.startswith(word)]
        yield from (Numeral(start, end, value * scale) for scale in leading + following)
        value *= max(following, default=1)
        if head and start - head.end <= 2:
            start, value = head.start, head.value + value
            yield Numeral(start, end, value)
        head = Numeral(start, end, value) if following else None


def _aliases(value: Decimal, lang: str, other_lang: str) -> set[Decimal]:
    """What else an hour or a year may be called in `lang`."""
    if value != int(value):
        return set()
    if value <= 24:
        places = {languages.parse(each).maximize().territory for each in (lang, other_lang)}
        step = 6 if places & SIX_HOUR_CLOCK else 12
        return set(map(Decimal, range(int(value) % step, 25, step)))
    if 1000 < value < 2100:
        days = (date(int(value), 1, 2), date(int(value), 12, 30))
        years = (_DIGITS.findall(_format("date,y", lang, day))[0] for day in days)
        return {value % 100, *map(Decimal, years)}
    return set()


def _idiomatic(number: regex.Match[str], text: str) -> bool:
    """Whether other words often stand for it: "a", "half past", or another name for COVID-19."""
    places = (match.span() for pattern in (_TIME, _IN_NAME) for match in pattern.finditer(text))
    return Decimal(number[0]) <= 1 or any(start <= number.start() < end for start, end in places)


def _is_spelt(value: Decimal, text: str, lang: str) -> bool:
    """Whether the text has it without digits: as a word, a month or an older numeral."""
    if value > LARGEST:
        return False
    # A name may be written with or without spaces and hyphens, but it starts where a word does.
    starts = (word.start() for word in _WORD_START.finditer(text))
    names = _names(value, lang)
    if any(_letters(text[start : start + 120]).startswith(names) for start in starts):
        return True
    numerals = (_format("number", f"en@numbers={each}", float(value)) for each in ("roman", "ethi"))
    return value == int(value) and not set(numerals).isdisjoint(_OLD_NUMERAL.findall(text))


@lru_cache(10_000)
def _names(value: Decimal, lang: str) -> tuple[str, ...]:
    locale = lang if _spells(lang) else "en"
    names = {_format(f"spellout,%spellout-{rule}", locale, float(value)) for rule in RULES}
    if value in range(1, 13):
        names.add(_format("date,MMMM", f"{lang}@calendar=gregorian", date(2000, int(value), 15)))
    return tuple(_stem(name) for name in names if not _DIGITS.search(name))


@cache
def _scales(lang: str) -> set[tuple[str, Decimal]]:
    """The stems of words such as "million", "lakh" and 万, with their values."""
    scales = set()
    for power in range(3, 13):
        written = _format("number,::compact-long group-off", lang, 2 * 10**power)
        if word := _stem(_DIGITS.sub("", written)):
            shown = Decimal(_DIGITS.findall(written)[0])
            scales.add((word, 2 * 10**power / shown))
    return scales


@cache
def _spells(lang: str) -> bool:
    """Whether CLDR names its numbers. If not, ICU answers in the machine's own language."""
    settings = map(os.environ.get, ("LC_ALL", "LC_MESSAGES", "LANG"))
    own = next(filter(None, settings), "").partition("_")[0]
    fallback = _format("spellout", "zxx", 21)
    return lang in ("en", own) or _format("spellout", lang, 21) != fallback


def _format(style: str, locale: str, value: float | date) -> str:
    return _formatter(style, locale).format({"n": value})


@cache
def _formatter(style: str, locale: str) -> MessageFormat:
    return MessageFormat(f"{{n,{style}}}", locale)


def _stem(word: str) -> str:
    """Without the letters that inflection may change."""
    letters = _letters(word)
    return letters[: max(4, len(letters) - 2)]


def _letters(text: str) -> str:
    return _NOT_LETTERS.sub("", unicodedata.normalize("NFKC", text).casefold())
