"""Splitting a text into sentences that fit a model, and joining their translations."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np
import regex
from spacy.attrs import IDX, SENT_START
from spacy.pipeline import Sentencizer
from spacy.tokens import Doc

from ..records.record import Range, Sentence
from .pairing import MAX_SIZE, pair_sentences
from .texts import Supplied
from .tokens import blank, make_doc, tokenize
from .words import LETTER, SELF_SPACED, strip_range

Size = Callable[[str], float]  # The share of the model's length limit that a text takes.
MAX_SOURCE_SIZE = 0.4  # Of the length limit, as a translation can be twice as long as its source.
WRAPPED = 60  # A line of this many characters was probably wrapped, not ended.

_SENTENCIZER = Sentencizer()
_BREAK = regex.compile(r"\s*[\n\r\u2028\u2029]\s*")
# Sentence ends that spaCy's rules miss. Colons are often typed for Ethiopic and Armenian stops.
_END = regex.compile(
    r"(?:[។៕།༎።፧։]|፡፡|(?<=\p{Ethiopic} ?)::|(?<=\p{Armenian}):|(?<=\p{Georgian}{3})\.(?=\s))"
    r"""(?:[\p{Pe}\p{Pf}"]|\s*[។៕།༎])*\s*"""
)
# Thai and Lao end a sentence, or a mere clause, with a space.
_CLAUSE = regex.compile(r"(?<=[\p{Thai}\p{Lao}].{0,40}?\S)\s+(?=[\p{Thai}\p{Lao}])|\s\s+")
_STOPLESS = regex.compile(r"[\p{Thai}\p{Lao}]")
# Where to cut a sentence that is too long, best first.
_FALLBACK_CUTS = [
    regex.compile(p) for p in (r"[.!?]\s+|[。！？]", r"[;:]\s+", r",\s+|[，、；]", r"\s+", r"\X")
]


def split_sentences(
    text: str, boundaries: Iterable[int], spans: Sequence[Range], size: Size
) -> list[Range]:
    """Cut at the boundaries, and again where a sentence is too long, but never inside a span."""
    can_cut = np.ones(len(text) + 1, bool)
    for start, end in spans:
        can_cut[start + 1 : end] = False
    cuts = sorted({0, len(text)} | {cut for cut in boundaries if can_cut[cut]})
    sentences = [strip_range(text, start, end) for start, end in pairwise(cuts)]
    return [part for each in sentences for part in _shorten(text, *each, can_cut, size)]


def pair_with(
    text: str, sources: Sequence[Range], supplied: Supplied, lang: str, size: Size
) -> Iterator[Sentence]:
    """Pair a text's sentences with those of its supplied translation."""
    target = supplied.text
    if len(sources) == 1 and size(target) <= MAX_SIZE:
        yield Sentence(sources[0], strip_range(target, 0, len(target)))
        return
    has_no_stops = 2 * len(_STOPLESS.findall(target)) > len(LETTER.findall(target))
    clauses = [gap.end() for gap in _CLAUSE.finditer(target)] if has_no_stops else []
    boundaries = [*boundaries_in(target, lang, supplied.tokens), *clauses]
    targets = split_sentences(target, boundaries, supplied.tokens, size)
    margin = 2 if has_no_stops else 0  # So that a double space after a clause can be seen.
    texts = [text[a:b] for a, b in sources], [target[a : b + margin] for a, b in targets]
    left = right = (0, 0)
    for source_run, target_run in pair_sentences(*texts, size, has_no_stops):
        left = (
            (sources[source_run[0]][0], sources[source_run[-1]][1])
            if source_run
            else (left[1], left[1])
        )
        right = (
            (targets[target_run[0]][0], targets[target_run[-1]][1])
            if target_run
            else (right[1], right[1])
        )
        yield Sentence(left, right)


def join(text: str, sources: Sequence[Range], parts: Sequence[str]) -> tuple[str, list[Sentence]]:
    """Join sentences' translations with the source's breaks, and return the sentence ranges."""
    target, sentences, at = "", [], 0
    for (start, end), part in zip(sources, parts, strict=True):
        gap = text[at:start]
        if target and gap in ("", " "):
            gap = "" if SELF_SPACED.match(target[-1]) else " "
        target, at = target + gap + part, end
        sentences.append(Sentence((start, end), (len(target) - len(part), len(target))))
    return target + text[at:], sentences


def boundaries_in(text: str, lang: str, tokens: Sequence[Range] = ()) -> Iterator[int]:
    """Yield the offsets at which a raw text's sentences start."""
    return boundaries_of(make_doc(blank(lang).vocab, text, tokens or tokenize(text, lang)), text)


def boundaries_of(doc: Doc, text: str) -> Iterator[int]:
    """Yield the starts of a Doc's own sentences, or else rule-based ones, and of its lines."""
    if doc.has_annotation("SENT_START"):
        yield from (at for at, starts in doc.to_array([IDX, SENT_START]).tolist() if starts == 1)
    elif len(doc):
        for token in map(doc.__getitem__, np.flatnonzero(_SENTENCIZER.predict([doc])[0]).tolist()):
            if not _is_lower(text[token.idx : token.idx + 8].lstrip()[:1]):
                # The sentencizer leaves an opening quote with the sentence before.
                opener = regex.search(r"(?<=\s)[\p{P}]+$", text[max(0, token.idx - 4) : token.idx])
                yield token.idx - (len(opener[0]) if opener else 0)
        yield from (end.end() for end in _END.finditer(text))
    line = 0
    for gap in () if text.isprintable() else _BREAK.finditer(text):
        wrapped = gap.start() - line >= WRAPPED or _is_lower(text[gap.end() : gap.end() + 1])
        if not wrapped or len(gap[0].replace("\r\n", "\n").strip(" \t")) > 1:
            yield gap.end()
        line = gap.end()


def _is_lower(letter: str) -> bool:
    """Return whether a letter is lower case. Georgian is not, as it has no initial capitals."""
    return letter != letter.title()


def _shorten(text: str, start: int, end: int, can_cut: np.ndarray, size: Size) -> list[Range]:
    """Halve until each part fits. A span is cut only when it is too long by itself."""
    if end - start < 2 or size(text[start:end]) <= MAX_SOURCE_SIZE:
        return [(start, end)] if end > start else []
    middle, margin = (start + end) // 2, (end - start) // 10
    for pattern in _FALLBACK_CUTS:
        cuts = [found.end() for found in pattern.finditer(text, start + margin, end - margin - 1)]
        if cuts := [cut for cut in cuts if can_cut[cut]]:
            break
    else:
        allowed = np.flatnonzero(can_cut[start + 1 : end]) + start + 1
        cuts = allowed.tolist() or [max(text.rfind(" ", start, middle), start + 1 + margin)]
    cut = min(cuts, key=lambda at: abs(at - middle))
    halves = strip_range(text, start, cut), strip_range(text, cut, end)
    return [part for half in halves for part in _shorten(text, *half, can_cut, size)]
