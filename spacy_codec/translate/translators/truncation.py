"""Detecting a truncated translation, and translating its source again in parts."""

from collections.abc import Callable, Sequence

import regex
from anyascii import anyascii

from ...text.words import SELF_SPACED, UNSPACED, romanised_length
from .. import Translation

# Shares of the source's length. A translation under the first is flagged. One under the second may
# just be in a terse language, so it is translated in parts too, and the results are compared.
MIN_SHARE, SUSPECT_SHARE = 0.6, 0.8
MIN_GAIN = (
    1.15  # The parts replace an unflagged translation only if they are this many times as long.
)
SLACK = 8  # Letters that any translation may lack.
LONG_SENTENCE = 80  # Letters. In a shorter sentence, a missing full stop means little.
MIN_PART = 15  # The fewest letters in a part.

# Flags of a text that is right as far as it goes.
_MILD_FLAGS = ("too_short", "unknown_characters")
_LETTER = regex.compile(r"[a-z\d]", regex.IGNORECASE)
_CONSONANT = regex.compile(r"[b-df-hj-np-tv-z\d]", regex.IGNORECASE)
_STOP = r'\p{Sentence_Terminal}[\p{Pf}"]?'
_ENDS_WITH_STOP = regex.compile(r"\p{Sentence_Terminal}[\p{P}\s]*$")
_PUNCTUATED = regex.compile(r"\p{Terminal_Punctuation}[\p{P}\s]*$")
_OPEN = regex.compile(r"[\p{L}\p{M}\p{N}\p{Pd}]$")
_STOPLESS = regex.compile(r"[\p{Thai}\p{Lao}\p{Tibetan}]")
_BRACKETED = regex.compile(r"\[[^\[\]]*\]|\([^()]*\)")
# Where to cut, best first. A stop after a short word may only abbreviate it.
_CUTS = [
    regex.compile(
        rf"(?:[;؛፤]|(?<=[\p{{L}}\p{{M}}]{{4}}|[\s\p{{P}}]){_STOP})\s+|[；。！？][\p{{Pe}}\p{{Pf}}]*"
    ),
    regex.compile(r"\p{Terminal_Punctuation}(?<!\.)\s+|[，、：]"),
    regex.compile(r"\s+(?!\p{Po})"),
]


def is_truncated(source: str, translation: str, share: float = MIN_SHARE) -> bool:
    """Return whether a translation is under `share` of the source's size, or stops mid-sentence."""
    source_ascii, target_ascii = anyascii(source), anyascii(translation)
    # Romanised lengths are comparable between scripts, but some write no vowels and some
    # languages have few consonants. So both counts must fall short.
    short = all(
        len(unit.findall(target_ascii)) < share * len(unit.findall(source_ascii)) - slack
        for unit, slack in ((_LETTER, SLACK), (_CONSONANT, SLACK / 2))
    )
    if short or romanised_length(source) < LONG_SENTENCE or _STOPLESS.search(translation):
        return short
    if translation.endswith(","):
        return bool(_ENDS_WITH_STOP.search(source))
    return bool(_PUNCTUATED.search(source) and _OPEN.search(translation))


def translate_fully(
    texts: Sequence[str], translate: Callable[[Sequence[str]], list[Translation]]
) -> list[Translation]:
    """Translate, and recursively halve each text whose translation may be truncated."""
    done = translate(texts)
    halves = {n: found for n, text in enumerate(texts) if (found := _halves(text, done[n]))}
    if halves:
        parts = translate_fully([part for both in halves.values() for part in both], translate)
        for (n, (head, _)), *both in zip(halves.items(), parts[::2], parts[1::2], strict=True):
            done[n] = _better(texts[n], done[n], _join(head, *both))
    return done


def _halves(text: str, whole: Translation) -> tuple[str, str] | None:
    """Return the two parts to translate, if any. Only a flagged text is cut at a plain space."""
    failed = whole.flag in ("too_short", "untranslated")
    if not failed and not is_truncated(text, whole.text, SUSPECT_SHARE):
        return None
    inside = {
        at for pair in _BRACKETED.finditer(text) for at in range(pair.start() + 1, pair.end())
    }
    for pattern in _CUTS if failed else _CUTS[:-1]:
        cuts = [cut.end() for cut in pattern.finditer(text) if cut.end() not in inside]
        if cuts:
            cut = min(cuts, key=lambda at: abs(at - len(text) / 2))
            head, tail = text[:cut].rstrip(), text[cut:]
            if min(romanised_length(head), romanised_length(tail)) >= MIN_PART:
                return head, tail
    return None


def _join(source: str, head: Translation, tail: Translation) -> Translation:
    """Join two translated halves, restoring the mark that the first's `source` ends in."""
    text, sign = head.text, anyascii(source[-1])
    if not _ENDS_WITH_STOP.search(source) and not UNSPACED.search(text):
        text = text.removesuffix(".")
        text += sign if sign in (",", ";", ":") and text[-1:] not in ",;:،؛፣፤" else ""
    gap = "" if SELF_SPACED.match(text[-1:]) else " "
    flags = sorted(filter(None, (head.flag, tail.flag)), key=lambda flag: flag in _MILD_FLAGS)
    return Translation(text + gap + tail.text, flags[0] if flags else None)


def _better(source: str, whole: Translation, parts: Translation) -> Translation:
    """Choose a translation. The whole had more context, so the parts must add real content."""
    if parts.flag and parts.flag not in _MILD_FLAGS:
        return whole
    if is_truncated(source, parts.text):
        parts = parts._replace(flag="too_short")
    cures_truncation = whole.flag == "too_short" and parts.flag != "too_short"
    if whole.flag == "untranslated" or cures_truncation:
        return parts
    gain = 1 if whole.flag == "too_short" else MIN_GAIN
    return parts if romanised_length(parts.text) > gain * romanised_length(whole.text) else whole
