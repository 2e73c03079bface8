"""What no translator may change: addresses, placeholders, markup, emoji and other scripts."""

from collections.abc import Iterable, Iterator
from functools import cache

import regex

from ... import languages
from ...records.record import Range
from .constraints import Constraint, unpinned
from .glossary import Glossary

_PATH = r"""(?:\([^\s<>()]*\)|[^\s<>"()\[\]\u3000-\u303f\uff01-\uff65])+(?<![.,;:!?'’”»…])"""
_KINDS = {
    "url": rf"\b(?:[a-z][a-z\d+]{{1,15}}://|www\.|mailto:){_PATH}",
    "email": r"(?<![\w.+-])[\w.+'-]{1,64}@[\w-]+(?:\.[\w-]+)+",
    "domain": rf"(?<![\w.-])(?:[a-z\d-]+\.)+(?:(?:com|org|net|edu|gov|io)\b|[a-z]{{2,}}(?=/\w))"
    rf"(?:/{_PATH})?",
    "name_or_hashtag": r"(?<![\w&])(?:@\w+(?:[.-]\w+)*|#\w*\p{L}\w*)",
    "braces": r"[$%#]?(?:\{\{[^{}]*\}\}|\{%[^{}]*%\}|\{[^{}\s]*\})",
    "printf": r"(?<!\d)%(?:\d+\$|\(\w+\))?[-+#0]?\d*(?:\.\d+)?l{0,2}(?:[sdifxgeu]\b|@)",
    "variable": r"(?<!\w)\$[A-Z_]{2,}\w*",
    "tag": r"""</?\p{L}[\w:.-]*(?:\s+[\w:-]+(?:=(?:"[^"]*"|'[^']*'|[^\s<>]+))?)*\s*/?>""",
    "comment": r"<!--.*?-->",
    "entity": r"&(?:\w{2,}|#\w+);",
    "emoji": r"(?=\p{Emoji_Presentation}|\p{Extended_Pictographic}|[\d#*]\ufe0f?\u20e3)\X",
}
_PROTECTED = regex.compile("|".join(_KINDS.values()), regex.IGNORECASE)
_TAG = regex.compile(_KINDS["tag"], regex.IGNORECASE)
_EMPTY_PAIR = regex.compile(r"<(\p{L}[\w:.-]*)[^<>]*>\s*</\1>")
_JOINED_WORD = regex.compile(r"['’]|[^\P{L}\p{ASCII}]")  # As in d'ana@x.org, or @anaさん.
MOST = 0.8  # With more of its words in another script, a text is just written in that one.


def find_constraints(
    text: str,
    lang_pair: tuple[str, str],
    kept: Iterable[Range] = (),
    glossary: Glossary | None = None,
) -> list[Constraint]:
    """In order and apart. What is copied wins over a term, and a longer term over a shorter."""
    pins: list[Constraint] = []
    protected = (match.span() for match in _PROTECTED.finditer(text))
    for start, end in sorted([*kept, *protected, *_third_script(text, lang_pair)]):
        if pins and start <= pins[-1].end:
            start, end = pins[-1].start, max(end, pins.pop().end)
        pins.append(Constraint(start, end))
    terms = glossary.find(text) if glossary else ()
    for term in sorted(terms, key=lambda pin: pin.start - pin.end):
        if not any(term.start < pin.end and pin.start < term.end for pin in pins):
            pins.append(term)
    return sorted(pins)


def tags_in(text: str) -> list[Range]:
    return [match.span() for match in _TAG.finditer(text)] if "<" in text else []


def is_intact(source: str, translation: str) -> bool:
    """Of a translation with all its pins: no tags have lost their text, and no piece has grown."""
    text, pins = unpinned(translation)
    if len(_EMPTY_PAIR.findall(text)) > len(_EMPTY_PAIR.findall(source)):
        return False
    inside = {at for start, end, _ in pins for at in range(start, end)}
    for match in _PROTECTED.finditer(text):
        added = "".join(text[at] for at in range(*match.span()) if at not in inside)
        if added and added != match[0] and not _JOINED_WORD.search(added):
            return False
    return True


def _third_script(text: str, lang_pair: tuple[str, str]) -> Iterator[Range]:
    if runs := [] if text.isascii() else list(_foreign(*lang_pair).finditer(text)):
        words = sum(len(run[0].split()) for run in runs)
        if words <= MOST * len(text.split()):
            yield from (run.span() for run in runs)


@cache
def _foreign(source: str, target: str) -> regex.Pattern[str]:
    """A run of words in any script but the source's. Latin counts unless a language has it."""
    ours, theirs = (languages.parse(code).maximize().script or "Latn" for code in (source, target))
    own = [*languages.unicode_scripts(ours), "Zyyy", *["Latn"] * (theirs == "Latn")]
    letter = r"(?:[^\P{L}" + "".join(rf"\p{{Script={name}}}" for name in own) + r"][\p{M}ー]*)"
    return regex.compile(rf"{letter}+(?:[\s\p{{Pd}}\p{{Cf}}'’׳״・፡]+{letter}+)*")
