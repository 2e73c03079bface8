"""Language codes: reading whatever a user types, and matching it to a model's own codes."""

import re
from collections.abc import Collection
from contextlib import suppress
from functools import cache

from langcodes import Language, LanguageTagError
from langcodes.data_dicts import LANGUAGE_ALPHA3, MACROLANGUAGES
from rapidfuzz import fuzz, process

from .errors import CodecError

# Macrolanguages with the member that models mean by them, where CLDR prefers another or none.
# Other members are different languages: Indonesian is a member of Malay, and Cantonese of Chinese.
MEMBERS = [
    {"no", "nb"},
    {"ms", "zsm"},
    {"ms", "zlm"},
    {"fa", "pes"},
    {"ff", "fuv"},
    {"kr", "knc"},
    {"ps", "pbt"},
    {"qu", "quy"},
    {"tmh", "taq"},
]
# A model's codes that are in no standard.
NONSTANDARD = {"ns": "nso"}
# CLDR reads Dari as Persian, and Tagalog as Filipino. Datasets do not.
DISTINCT = {"prs": "prs", "tgl": "tl"}
# FLORES-200 codes that NLLB spells otherwise.
RENAMED = {"sat_olck": "sat_beng"}


@cache
def parse(code: str) -> Language:
    """Read an ISO 639-1 or -3, BCP 47 or FLORES code, in any letter case."""
    typed = code.strip().lower().replace("-", "_").removesuffix("_xx")
    with suppress(LanguageTagError):
        language = Language.get(NONSTANDARD.get(typed, typed))
        if language.language and language.is_valid():
            return language
    raise CodecError(f"Unknown language code {code!r}.{_suggest(code)}")


def short(code: str) -> str:
    """Return a language's shortest common code: `swh_Latn` gives `sw`."""
    language = parse(code)
    return _macro(language) if len(language.language or "") > 2 else str(language.language)


def name(code: str) -> str:
    """Return a language's English name."""
    return Language.get(short(code)).language_name()


def specific(code: str) -> str:
    """Return the language's own code, for describing data to other people.

    It is the macrolanguage's only for the member that is usually meant by that: `swh_Latn` gives
    `sw` and `arb_Arab` gives `ar`, but `yue_Hant` gives `yue` and `arz_Arab` gives `arz`.
    """
    language, everyday = parse(code), short(code)
    member = DISTINCT.get(_as_typed(code), str(language.language))
    is_usual = language.prefer_macrolanguage().language == everyday or {member, everyday} in MEMBERS
    return everyday if is_usual and len(everyday) == 2 and member == language.language else member


def specific_name(code: str) -> str:
    """Return the English name of the language itself, such as Cantonese and not Chinese."""
    return Language.make(specific(code)).language_name()


@cache
def restated(value: str, source: str, target: str) -> str:
    """Swap a code or name of the source language for the target's. Other values are unchanged."""
    with suppress(CodecError):
        if short(source) == short(target):
            return value
        if value.casefold() == name(source).casefold():
            return name(target).lower() if value.islower() else name(target)
        if short(value) == short(source):
            return target
    return value


def match(code: str, known: Collection[str], model: str) -> str:
    """Choose, among a model's `known` codes, the one that `code` means."""
    typed = code.lower().replace("-", "_")
    for candidate in known:
        if candidate.lower() in (typed, RENAMED.get(typed)):
            return candidate
    wanted = parse(code)
    tags = {candidate: parse(candidate) for candidate in sorted(known)}
    tests = (
        # Dari is read as Persian with a territory.
        lambda tag: tag.language == wanted.language and tag.territory in (None, wanted.territory),
        lambda tag: {tag.language, wanted.language} in MEMBERS,
        lambda tag: tag.prefer_macrolanguage().language == wanted.prefer_macrolanguage().language,
    )
    script = _script(wanted)

    def fit(candidate: str) -> tuple[bool, ...]:
        tag, is_spelled_alike = tags[candidate], _as_typed(candidate) == _as_typed(code)
        return _script(tag) == script, tag.territory == wanted.territory, is_spelled_alike

    for test in tests:
        found = [candidate for candidate, tag in tags.items() if test(tag)]
        if wanted.script:
            found = [c for c in found if _script(tags[c]) == script]
        if found:
            return max(found, key=fit)
    near = [candidate for candidate, tag in tags.items() if _macro(tag) == _macro(wanted)]
    near = near or (list(tags) if len(tags) <= 12 else _nearest(code, tags, 0))
    raise CodecError(
        f"{model} does not know the language {code!r} ({wanted.display_name()}). "
        f"Name another model, or one of its languages, such as {', '.join(near)}."
    )


def _macro(language: Language) -> str:
    return str(MACROLANGUAGES.get(language.language or "", language.language))


def _as_typed(code: str) -> str:
    """Return a code's three letters before `parse` reads Tagalog as Filipino, and so on."""
    first = re.split("[-_]", code.strip().lower())[0]
    return LANGUAGE_ALPHA3.get(first, first) if len(first) == 2 else first


def _script(language: Language) -> str | None:
    script = language.script or language.maximize().script
    return "Hang" if script == "Kore" else script  # FLORES and CLDR name Korean's differently.


def _nearest(typed: str, known: Collection[str], min_similarity: int) -> list[str]:
    found = process.extract(
        typed, list(known), scorer=fuzz.ratio, limit=3, score_cutoff=min_similarity
    )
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


def scripts(code: str) -> list[str]:
    """Return the Unicode scripts that a language is written in."""
    return unicode_scripts(_script(parse(code)))


def unicode_scripts(script: str | None) -> list[str]:
    """Return the Unicode scripts that make up a language code's script, such as `Jpan`."""
    mixed = {"Hans": "Hani", "Hant": "Hani", "Jpan": "Hani Hira Kana", "Kore": "Hang Hani"}
    return mixed.get(script or "", script or "Latn").split()
