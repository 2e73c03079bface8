"""Finding what no translator may change: addresses, variables, markup, emoji and other scripts."""

from collections.abc import Iterable, Iterator
from functools import cache

import regex

from ... import languages
from ...records.record import Range
from .. import Constraint, Segment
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
MAX_FOREIGN_SHARE = 0.8  # A text with more of its words in another script is simply written in it.


def find_constraints(
    text: str,
    lang_pair: tuple[str, str],
    kept: Iterable[Range] = (),
    glossary: Glossary | None = None,
) -> tuple[Constraint, ...]:
    """Return a sentence's constraints, sorted and without overlaps.

    Text that is copied wins over a glossary term, and a longer term wins over a shorter one.

    kept: The ranges of the spans whose labels the `keep` setting lists.
    """
    found: list[Constraint] = []
    protected = (match.span() for match in _PROTECTED.finditer(text))
    for start, end in sorted([*kept, *protected, *_third_script(text, lang_pair)]):
        if found and start <= found[-1].end:
            previous = found.pop()
            start, end = previous.start, max(end, previous.end)
        found.append(Constraint(start, end))
    terms = glossary.find(text) if glossary else ()
    for term in sorted(terms, key=lambda term: term.start - term.end):
        if not any(term.start < other.end and other.start < term.end for other in found):
            found.append(term)
    return tuple(sorted(found))


def tags_in(text: str) -> list[Range]:
    """Return the ranges of a text's HTML or XML tags."""
    return [match.span() for match in _TAG.finditer(text)] if "<" in text else []


def is_intact(source: str, translation: Segment) -> bool:
    """Return whether no pair of tags has lost its content, and no URL or the like has grown."""
    text, constraints, _ = translation
    if len(_EMPTY_PAIR.findall(text)) > len(_EMPTY_PAIR.findall(source)):
        return False
    inside = {at for start, end, _ in constraints for at in range(start, end)}
    for match in _PROTECTED.finditer(text):
        added = "".join(text[at] for at in range(*match.span()) if at not in inside)
        if added and added != match[0] and not _JOINED_WORD.search(added):
            return False
    return True


def _third_script(text: str, lang_pair: tuple[str, str]) -> Iterator[Range]:
    """Yield the runs of words in a foreign script, such as a Hebrew name in an English sentence."""
    if runs := [] if text.isascii() else list(_foreign_words(*lang_pair).finditer(text)):
        words = sum(len(run[0].split()) for run in runs)
        if words <= MAX_FOREIGN_SHARE * len(text.split()):
            yield from (run.span() for run in runs)


@cache
def _foreign_words(source: str, target: str) -> regex.Pattern[str]:
    """Return a pattern for a run of words in a script other than the source language's.

    Latin letters count as foreign only if neither of the two languages is written in them.
    """
    source_script, target_script = (
        languages.parse(code).maximize().script or "Latn" for code in (source, target)
    )
    native = [*languages.unicode_scripts(source_script), "Zyyy"]
    if target_script == "Latn":
        native.append("Latn")
    letter = r"(?:[^\P{L}" + "".join(rf"\p{{Script={name}}}" for name in native) + r"][\p{M}ー]*)"
    return regex.compile(rf"{letter}+(?:[\s\p{{Pd}}\p{{Cf}}'’׳״・፡]+{letter}+)*")
