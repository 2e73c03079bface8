"""Whether a translation still has its source's numbers, however each language writes them."""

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
LARGEST = 10**15  # That anyone writes in words.
ALIKE = 80  # How similar, in percent, an inflected name is to CLDR's.

_DIGITS = regex.compile(r"\d+")
_GROUPED = r"(?!0)\d{1,3}(?:BREAK\d{2,3}){0,6}BREAK\d{3}"
_QUANTITY = rf"(?<!\d)(?P<whole>{_GROUPED}|\d+)(?:POINT(?P<part>\d+))?(?!\d)"
# A space may just part two numbers. Or it may group thousands, or pad a tokenised "3 . 5".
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


def changed(source: str, translation: str, lang_pair: tuple[str, str]) -> bool:
    """Whether a number that the source has in digits is missing or different."""
    source = _western(source)
    if not _DIGITS.search(source):
        return False
    translation = _western(translation)
    origin, target = map(languages.short, lang_pair)
    if not _unmatched(source, translation, origin, target, words=False):
        return False
    if _unmatched(translation, source, target, origin):
        return True
    # With no other number in its place, it may be there in words, even in ones that we lack.
    lost = _unmatched(source, translation, origin, target)
    idiomatic = {match.start() for match in _IDIOMATIC.finditer(source)}
    return any(run.start() not in idiomatic and _spells(target, Decimal(run[0])) for run in lost)


def _western(text: str) -> str:
    """With the digits 0 to 9 for those of any script."""
    text = unicodedata.normalize("NFKC", _FRACTION.sub(_decimal, text))
    text = _DIGITS.sub(lambda run: anyascii(run[0]), text)
    return _ETHIOPIC.sub(lambda run: str(_ethiopic(run[0])), text)


def _decimal(fraction: regex.Match[str]) -> str:
    """6½ is 6.5. On its own, ½ is as good as a word."""
    decimals = f"{unicodedata.numeric(fraction['sign']):.2f}".removeprefix("0")
    return fraction["units"] + decimals if fraction["units"] else " "


def _ethiopic(numeral: str) -> int:
    """Its signs add up, except that 100 and 10,000 multiply what comes before them."""
    total = group = 0
    for value in (int(unicodedata.numeric(sign)) for sign in numeral[:20]):
        if value == 10_000:
            total, group = (total + group or 1) * value, 0
        else:
            group = (group or 1) * value if value == 100 else group + value
    return total + group


def _unmatched(
    text: str, other: str, lang: str, other_lang: str, words: bool = True
) -> list[regex.Match[str]]:
    """The runs of digits in `text` that `other` has neither in digits nor in `words`."""
    theirs = {numeral.value for numeral in _numerals(other, other_lang, text)}
    their_aliases = {alias for value in theirs for alias in _aliases(value, lang, other_lang)}

    @cache
    def is_there(value: Decimal) -> bool:
        values = {value, *_aliases(value, other_lang, lang)}
        if value in their_aliases or values & theirs:
            return True
        return words and any(_is_spelt(each, other, other_lang) for each in values)

    kept = set[int]()
    for start, end, value in _numerals(text, lang, other):
        if is_there(value):
            kept.update(range(start, end))
    return [run for run in _DIGITS.finditer(text) if run.start() not in kept]


def _numerals(text: str, lang: str, other: str) -> Iterator[Numeral]:
    """Every reading of the digits in `text`."""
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


@lru_cache(10_000)
def _aliases(value: Decimal, lang: str, other_lang: str) -> set[Decimal]:
    """What else an hour or a year may be called in `lang`."""
    if value != value.to_integral():
        return set()
    if value <= 24:
        places = {languages.parse(each).maximize().territory for each in (lang, other_lang)}
        step = 6 if places & SIX_HOUR_CLOCK else 12
        return set(map(Decimal, range(int(value) % step, 25, step)))
    if 1000 < value < 2100:
        days = (date(int(value), 1, 2), date(int(value), 12, 30))
        years = (_DIGITS.findall(_format("date,y", lang, day))[0] for day in days)
        return set(map(Decimal, years)) | ({value % 100} if value % 100 else set())
    return set()


def _is_spelt(value: Decimal, text: str, lang: str) -> bool:
    """Whether the text has it without digits: as a word, a month or a Roman numeral."""
    if value > LARGEST:
        return False
    if value % 1 == 0 and _format("number", "en@numbers=roman", float(value)) in _ROMAN.findall(
        text
    ):
        return True
    names, letters = _names(value, lang), _letters(text)
    # A long name is known anywhere in a word, and in any form. A short one must start a word.
    long = (name for name in names if 4 <= len(name) <= len(letters))
    if any(fuzz.partial_ratio(name, letters, score_cutoff=ALIKE) for name in long):
        return True
    stems = tuple(map(_stem, names))
    rests = (text[word.start() : word.start() + 120] for word in _WORD_START.finditer(text))
    return any(_letters(rest).startswith(stems) for rest in rests)


@lru_cache(10_000)
def _names(value: Decimal, lang: str) -> set[str]:
    locales = _locales(lang) if _spells(lang, value) else ["en"]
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
    """The stems of words such as "million", "lakh" and 万, with their values."""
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


def _spells(lang: str, value: Decimal) -> bool:
    """Whether CLDR has its name. Where it has none, ICU answers in the machine's own language."""
    settings = map(os.environ.get, ("LC_ALL", "LC_MESSAGES", "LANG"))
    if lang in ARTIFICIAL and value > 10:
        return False
    own = next(filter(None, settings), "").partition("_")[0]
    return lang in ("en", own) or _format("spellout", lang, 21) != _format("spellout", "zxx", 21)


def _format(style: str, locale: str, value: float | date) -> str:
    return _formatter(style, locale).format({"n": value})


@cache
def _formatter(style: str, locale: str) -> MessageFormat:
    return MessageFormat(f"{{n,{style}}}", locale)


def _stem(word: str) -> str:
    """Without the letters that inflection may change."""
    return word[: max(4, len(word) - 2)]


def _letters(text: str) -> str:
    return _NOT_LETTERS.sub("", unicodedata.normalize("NFKC", text).casefold())
