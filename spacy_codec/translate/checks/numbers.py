"""Checking that a translation keeps its source's numbers, however each language writes them."""

import os
import unicodedata
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from functools import cache, lru_cache
from typing import NamedTuple

import regex
from anyascii import anyascii
from icu4py.messageformat import MessageFormat
from rapidfuzz import fuzz

from ... import languages

# Where the day's hours are counted from dawn, so that seven o'clock is "hour one".
SIX_HOUR_CLOCK = {"BI", "ER", "ET", "KE", "RW", "SO", "TH", "TZ", "UG"}
# CLDR's ways to write a number without digits. A language that lacks one uses its default.
RULES = """numbering numbering-year cardinal cardinal-feminine cardinal-neuter cardinal-alternate2
cardinal-native-attributive ordinal ordinal-masculine""".split()  # noqa: SIM905
ARTIFICIAL = {"ak", "am"}  # Above ten, CLDR's names are not those in use: "two ten" for twenty.
MAX_SPELLED = 10**15  # The largest number that anyone writes in words.
MIN_SIMILARITY = 80  # The least similarity, in percent, of an inflected number word to CLDR's form.

_DIGITS = regex.compile(r"\d+")
_GROUPED = r"(?!0)\d{1,3}(?:BREAK\d{2,3}){0,6}BREAK\d{3}"
_QUANTITY = rf"(?<!\d)(?P<whole>{_GROUPED}|\d+)(?:POINT(?P<part>\d+))?(?!\d)"
# A space may separate two numbers, group thousands, or pad a tokenised "3 . 5".
_QUANTITIES = [
    regex.compile(_QUANTITY.replace("BREAK", thousands).replace("POINT", point))
    for thousands, point in (("[,.'’٬]", "[.,٫]"), ("(?: ?[,.'’٬] ?| )", " ?[.,٫] ?"))
]
# Digits that are numbers of their own, although a point or a comma joins them.
_PARTS = regex.compile(
    r"""(?<![\d.,]) (?:
        \d+ (?:[.,]\d\d?){2,} | \d\d?\.\d\d?\.\d*  # A list, a version or a date.
        | [0-2]?\d\.[0-5]\d | \d\d?[.,][12]\d{3}  # A time, or what stands before a year.
    ) (?!\d)""",
    regex.VERBOSE,
)
# A telephone number, a time or a tokenised number, which may be written without its gaps.
_GAPPED = regex.compile(r"(?<!\d)\d+(?:(?: ?[-:] ?| )\d+)+")
_FRACTION = regex.compile(r"(?:(?P<units>\d) ?)?(?P<sign>[¼-¾⅐-⅞])")
_TIME = regex.compile(r"(?<!\d)(?P<hour>[0-2]?\d) ?(?:[:.h]|Uhr) ?(?P<minutes>[0-5]\d)(?!\d)")
# Other words often stand for these: "a", "noon", or another name for COVID-19.
_IDIOMATIC = regex.compile(
    r"(?<!\d[.,]?)(?:0*[01]|12(?=:00| ?[ap]\.? ?m\b))(?![.,]?\d)|(?<=\p{LC}-?)\d+"
)
_ETHIOPIC = regex.compile(r"[፩-፼]+")
_ROMAN = regex.compile(r"\b[IVXLCDM]{2,}(?!\p{Lu})|\b[IVX](?=\b|e\b|ème)")
_WORD_START = regex.compile(r"(?<![\p{Latin}\p{Cyrillic}\p{Greek}])\p{L}")
_NOT_LETTERS = regex.compile(r"[^\p{L}\p{Mc}\p{N}]")


class Numeral(NamedTuple):
    """One way to read some of a text's digits."""

    start: int
    end: int
    value: Decimal


def has_changed_number(source: str, translation: str, lang_pair: tuple[str, str]) -> bool:
    """Return whether a number that the source writes in digits is missing or different."""
    source = _ascii_digits(source)
    if not _DIGITS.search(source):
        return False
    translation = _ascii_digits(translation)
    source_lang, target_lang = map(languages.short, lang_pair)
    if not _unmatched(source, translation, source_lang, target_lang, allow_words=False):
        return False
    if _unmatched(translation, source, target_lang, source_lang):
        return True
    # No other number replaced it, so it may be spelled out, even in words that CLDR lacks.
    lost = _unmatched(source, translation, source_lang, target_lang)
    idiomatic = {match.start() for match in _IDIOMATIC.finditer(source)}
    return any(
        run.start() not in idiomatic and _can_spell(target_lang, Decimal(run[0])) for run in lost
    )


def _ascii_digits(text: str) -> str:
    """Convert the digits of any script, and Ethiopic numerals, to the digits 0 to 9."""
    text = unicodedata.normalize("NFKC", _FRACTION.sub(_decimal, text))
    text = _DIGITS.sub(lambda run: anyascii(run[0]), text)
    return _ETHIOPIC.sub(lambda run: str(_ethiopic(run[0])), text)


def _decimal(fraction: regex.Match[str]) -> str:
    """Write 6½ as 6.5. A fraction on its own counts as a word, and is removed."""
    decimals = f"{unicodedata.numeric(fraction['sign']):.2f}".removeprefix("0")
    return fraction["units"] + decimals if fraction["units"] else " "


def _ethiopic(numeral: str) -> int:
    """Return an Ethiopic numeral's value. Signs add up, but 100 and 10,000 multiply."""
    total = group = 0
    for value in (int(unicodedata.numeric(sign)) for sign in numeral[:20]):
        if value == 10_000:
            total, group = (total + group or 1) * value, 0
        else:
            group = (group or 1) * value if value == 100 else group + value
    return total + group


def _unmatched(
    text: str, other: str, lang: str, other_lang: str, allow_words: bool = True
) -> list[regex.Match[str]]:
    """Return the runs of digits in `text` whose value `other` does not have in any form."""
    other_values = {numeral.value for numeral in _numerals(other, other_lang, text)}
    other_aliases = {alias for value in other_values for alias in _aliases(value, lang, other_lang)}

    @cache
    def is_in_other(value: Decimal) -> bool:
        values = {value, *_aliases(value, other_lang, lang)}
        if value in other_aliases or values & other_values:
            return True
        return allow_words and any(_is_spelled_out(each, other, other_lang) for each in values)

    matched = set[int]()
    for start, end, value in _numerals(text, lang, other):
        if is_in_other(value):
            matched.update(range(start, end))
    return [run for run in _DIGITS.finditer(text) if run.start() not in matched]


def _numerals(text: str, lang: str, other: str) -> Iterator[Numeral]:
    """Yield every reading of the digits in `text`: as a quantity, a date, a time and so on."""
    for pattern in _QUANTITIES:
        numerals = list(map(_quantity, pattern.finditer(text)))
        yield from numerals
        yield from _scaled(numerals, text, lang)
    for parts in _PARTS.finditer(text):
        for run in _DIGITS.finditer(text, *parts.span()):
            yield Numeral(run.start(), run.end(), Decimal(run[0]))
    for gapped in _GAPPED.finditer(text):
        yield Numeral(gapped.start(), gapped.end(), Decimal("".join(_DIGITS.findall(gapped[0]))))
    for time in _TIME.finditer(text):
        hour, minutes = Decimal(time["hour"]), int(time["minutes"])
        # "Half past seven", "halb acht" and "quarter to eight" have only an hour.
        if minutes == 0 or (minutes % 15 == 0 and not _TIME.search(other)):
            yield Numeral(time.start(), time.end(), hour)
            yield Numeral(time.start(), time.end(), hour + (minutes >= 30))


def _quantity(match: regex.Match[str]) -> Numeral:
    whole = "".join(_DIGITS.findall(match["whole"]))
    return Numeral(match.start(), match.end(), Decimal(f"{whole}.{match['part'] or 0}"))


def _scaled(numerals: list[Numeral], text: str, lang: str) -> Iterator[Numeral]:
    """Yield the values of numbers with a scale word: "2 million", "milioni 2" and "1万5000"."""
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


@lru_cache(10_000)
def _aliases(value: Decimal, lang: str, other_lang: str) -> set[Decimal]:
    """Return the other numbers by which an hour or a year may be known in `lang`."""
    if value != value.to_integral():
        return set()
    if value <= 24:
        countries = {languages.parse(each).maximize().territory for each in (lang, other_lang)}
        step = 6 if countries & SIX_HOUR_CLOCK else 12
        return set(map(Decimal, range(int(value) % step, 25, step)))
    if 1000 < value < 2100:
        days = (date(int(value), 1, 2), date(int(value), 12, 30))
        years = (_DIGITS.findall(_format("date,y", lang, day))[0] for day in days)
        return set(map(Decimal, years)) | ({value % 100} if value % 100 else set())
    return set()


def _is_spelled_out(value: Decimal, text: str, lang: str) -> bool:
    """Return whether a text has a number as a word, a month's name or a Roman numeral."""
    if value > MAX_SPELLED:
        return False
    is_integer = value % 1 == 0
    if is_integer and _format("number", "en@numbers=roman", float(value)) in _ROMAN.findall(text):
        return True
    names, letters = _names(value, lang), _letters(text)
    # A long number word matches fuzzily anywhere in a word. A short one must start a word.
    long = (name for name in names if 4 <= len(name) <= len(letters))
    if any(fuzz.partial_ratio(name, letters, score_cutoff=MIN_SIMILARITY) for name in long):
        return True
    stems = tuple(map(_stem, names))
    rests = (text[word.start() : word.start() + 120] for word in _WORD_START.finditer(text))
    return any(_letters(rest).startswith(stems) for rest in rests)


@lru_cache(10_000)
def _names(value: Decimal, lang: str) -> set[str]:
    """Return the words for a number in a language, including the month of that number."""
    locales = _locales(lang) if _can_spell(lang, value) else ["en"]
    names = {
        _format(f"spellout,%spellout-{rule}", locale, float(value))
        for rule in RULES
        for locale in locales
    }
    if value in range(1, 13):
        names.add(_format("date,MMMM", f"{lang}@calendar=gregorian", date(2000, int(value), 15)))
    return {_letters(name) for name in names if not _DIGITS.search(name)}


@cache
def _scales(lang: str) -> set[tuple[str, Decimal]]:
    """Return the stems of scale words such as "million", "lakh" and 万, with their values."""
    scales = set()
    for locale in _locales(lang):
        for number in (2 * 10**power for power in range(3, 13)):
            for length in ("long", "short"):
                written = _format(f"number,::compact-{length} group-off", locale, number)
                if word := _stem(_letters(_DIGITS.sub("", written))):
                    scales.add((word, number / Decimal(_DIGITS.findall(written)[0])))
    return scales


def _locales(lang: str) -> list[str]:
    return ["zh", "zh_Hant"] if lang == "zh" else [lang]


def _can_spell(lang: str, value: Decimal) -> bool:
    """Return whether CLDR has words for a number. If not, ICU uses the machine's own locale."""
    settings = map(os.environ.get, ("LC_ALL", "LC_MESSAGES", "LANG"))
    if lang in ARTIFICIAL and value > 10:
        return False
    machine_lang = next(filter(None, settings), "").partition("_")[0]
    return lang in ("en", machine_lang) or _format("spellout", lang, 21) != _format(
        "spellout", "zxx", 21
    )


def _format(style: str, locale: str, value: float | date) -> str:
    return _formatter(style, locale).format({"n": value})


@cache
def _formatter(style: str, locale: str) -> MessageFormat:
    return MessageFormat(f"{{n,{style}}}", locale)


def _stem(word: str) -> str:
    """Remove the last letters of a word, which inflection may change."""
    return word[: max(4, len(word) - 2)]


def _letters(text: str) -> str:
    return _NOT_LETTERS.sub("", unicodedata.normalize("NFKC", text).casefold())
