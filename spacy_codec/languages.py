"""Language codes: whatever a user types, to the code that a model knows."""

import re
from collections.abc import Collection
from contextlib import suppress
from functools import cache

from langcodes import Language, LanguageTagError
from langcodes.data_dicts import LANGUAGE_ALPHA3, MACROLANGUAGES
from rapidfuzz import fuzz, process

from .errors import CodecError

# Where a model names one member of a macrolanguage and CLDR prefers another, or none.
MEMBERS = {"no": "nb", "nb": "no", "ms": "zsm", "fa": "pes", "ff": "fuv", "kr": "knc"}
# FLORES-200 codes that NLLB spells otherwise.
RENAMED = {"sat_olck": "sat_beng"}


@cache
def parse(code: str) -> Language:
    """Read an ISO 639-1 or -3, BCP 47 or FLORES code, in any letter case."""
    with suppress(LanguageTagError):
        language = Language.get(code.strip().removesuffix("_XX"))
        if language.language and language.is_valid():
            return language
    raise CodecError(f"Unknown language code {code!r}.{_suggest(code)}")


def short(code: str) -> str:
    """The everyday code: `swh_Latn` gives `sw`."""
    language = parse(code)
    return _macro(language) if len(language.language or "") > 2 else str(language.language)


def name(code: str) -> str:
    """The language's English name."""
    return Language.get(short(code)).language_name()


def match(code: str, known: Collection[str], model: str) -> str:
    """Choose, among a model's `known` codes, the one that `code` means."""
    typed = code.lower().replace("-", "_")
    for candidate in known:
        if candidate.lower() in (typed, RENAMED.get(typed)):
            return candidate
    wanted = parse(code)
    tags = {candidate: Language.get(candidate.removesuffix("_XX")) for candidate in sorted(known)}
    member = Language.get(MEMBERS.get(str(wanted.language), "und")).language
    tests = (
        # Dari is read as Persian with a territory.
        lambda tag: tag.language == wanted.language and tag.territory in (None, wanted.territory),
        lambda tag: tag.language == member,
        lambda tag: tag.prefer_macrolanguage().language == wanted.prefer_macrolanguage().language,
        lambda tag: _macro(tag) == wanted.language,
    )
    script = _script(wanted)
    for test in tests:
        found = [candidate for candidate, tag in tags.items() if test(tag)]
        if wanted.script:
            found = [c for c in found if _script(tags[c]) == script]
        if found:
            return max(found, key=lambda candidate: _script(tags[candidate]) == script)
    near = [candidate for candidate, tag in tags.items() if _macro(tag) == _macro(wanted)]
    near = near or (list(tags) if len(tags) <= 12 else _nearest(code, tags, 0))
    raise CodecError(
        f"{model} does not know the language {code!r} ({wanted.display_name()}). "
        f"Name another model, or one of its languages, such as {', '.join(near)}."
    )


def _macro(language: Language) -> str:
    return str(MACROLANGUAGES.get(language.language or "", language.language))


def _script(language: Language) -> str | None:
    script = language.script or language.maximize().script
    return "Hang" if script == "Kore" else script  # FLORES and CLDR name Korean's differently.


def _nearest(typed: str, known: Collection[str], least: int) -> list[str]:
    found = process.extract(typed, list(known), scorer=fuzz.ratio, limit=3, score_cutoff=least)
    return [spelling for spelling, _, _ in found]


def _suggest(code: str) -> str:
    names = {
        Language.get(tag).language_name().lower(): tag for tag in LANGUAGE_ALPHA3 if len(tag) == 2
    }
    spellings = names | {LANGUAGE_ALPHA3[tag]: tag for tag in names.values()}
    typed = re.split("[-_]", code.lower())[0]
    near = dict.fromkeys(spellings[s] for s in _nearest(typed, spellings, 30))
    listed = " or ".join(f"{tag!r} ({name(tag)})" for tag in near)
    return f" Did you mean {listed}?" if near else " Use a code such as 'de', 'swh' or 'yor_Latn'."
