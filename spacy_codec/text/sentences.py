"""Cutting a text into sentences that a model can take, and joining their translations."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np
import regex
from spacy.attrs import IDX, SENT_START
from spacy.pipeline import Sentencizer
from spacy.tokens import Doc

from ..records.record import Range, Sentence
from .pairing import ROOM, pair_sentences
from .texts import Supplied
from .tokens import blank, make_doc, tokenize
from .words import LETTER, SELF_SPACED, strip_range

Size = Callable[[str], float]  # The share of the model's length limit that a text takes.
LONGEST = 0.4  # A translation can be twice as long as its source.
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
_WEAKER = [
    regex.compile(p) for p in (r"[.!?]\s+|[。！？]", r"[;:]\s+", r",\s+|[，、；]", r"\s+", r"\X")
]


def split_sentences(
    text: str, boundaries: Iterable[int], spans: Sequence[Range], size: Size
) -> list[Range]:
    """Cut at the boundaries, and again where a sentence is too long, but never inside a span."""
    free = np.ones(len(text) + 1, bool)
    for start, end in spans:
        free[start + 1 : end] = False
    cuts = sorted({0, len(text)} | {cut for cut in boundaries if free[cut]})
    sentences = [strip_range(text, start, end) for start, end in pairwise(cuts)]
    return [part for each in sentences for part in _shorten(text, *each, free, size)]


def pair_with(
    text: str, sources: Sequence[Range], supplied: Supplied, lang: str, size: Size
) -> Iterator[Sentence]:
    """Pair a text's sentences with those of its supplied translation."""
    target = supplied.text
    if len(sources) == 1 and size(target) <= ROOM:
        yield Sentence(sources[0], strip_range(target, 0, len(target)))
        return
    stopless = 2 * len(_STOPLESS.findall(target)) > len(LETTER.findall(target))
    clauses = [gap.end() for gap in _CLAUSE.finditer(target)] if stopless else []
    boundaries = [*boundaries_in(target, lang, supplied.tokens), *clauses]
    targets = split_sentences(target, boundaries, supplied.tokens, size)
    texts = [text[a:b] for a, b in sources], [target[a : b + 2 * stopless] for a, b in targets]
    left = right = (0, 0)
    for ours, theirs in pair_sentences(*texts, size, stopless):
        left = (sources[ours[0]][0], sources[ours[-1]][1]) if ours else (left[1], left[1])
        right = (targets[theirs[0]][0], targets[theirs[-1]][1]) if theirs else (right[1], right[1])
        yield Sentence(left, right)


def join(text: str, sources: Sequence[Range], parts: Sequence[str]) -> tuple[str, list[Sentence]]:
    """The translations of a text's sentences as one text, with the source's breaks."""
    target, sentences, at = "", [], 0
    for (start, end), part in zip(sources, parts, strict=True):
        gap = text[at:start]
        if target and gap in ("", " "):
            gap = "" if SELF_SPACED.match(target[-1]) else " "
        target, at = target + gap + part, end
        sentences.append(Sentence((start, end), (len(target) - len(part), len(target))))
    return target + text[at:], sentences


def boundaries_in(text: str, lang: str, tokens: Sequence[Range] = ()) -> Iterator[int]:
    return boundaries_of(make_doc(blank(lang).vocab, text, tokens or tokenize(text, lang)), text)


def boundaries_of(doc: Doc, text: str) -> Iterator[int]:
    """Where the Doc's own sentences start, or else spaCy's rule-based ones; and where lines do."""
    if doc.has_annotation("SENT_START"):
        yield from (at for at, starts in doc.to_array([IDX, SENT_START]).tolist() if starts == 1)
    elif len(doc):
        for token in map(doc.__getitem__, np.flatnonzero(_SENTENCIZER.predict([doc])[0]).tolist()):
            if not _lower(text[token.idx : token.idx + 8].lstrip()[:1]):
                # The sentencizer leaves an opening quote with the sentence before.
                opener = regex.search(r"(?<=\s)[\p{P}]+$", text[max(0, token.idx - 4) : token.idx])
                yield token.idx - (len(opener[0]) if opener else 0)
        yield from (end.end() for end in _END.finditer(text))
    line = 0
    for gap in () if text.isprintable() else _BREAK.finditer(text):
        wrapped = gap.start() - line >= WRAPPED or _lower(text[gap.end() : gap.end() + 1])
        if not wrapped or len(gap[0].replace("\r\n", "\n").strip(" \t")) > 1:
            yield gap.end()
        line = gap.end()


def _lower(letter: str) -> bool:
    """Georgian letters count as lower case in Unicode, yet no capital starts its sentences."""
    return letter != letter.title()


def _shorten(text: str, start: int, end: int, free: np.ndarray, size: Size) -> list[Range]:
    """Halve until each part fits. A span is cut only when it is too long by itself."""
    if end - start < 2 or size(text[start:end]) <= LONGEST:
        return [(start, end)] if end > start else []
    middle, margin = (start + end) // 2, (end - start) // 10
    for pattern in _WEAKER:
        cuts = [found.end() for found in pattern.finditer(text, start + margin, end - margin - 1)]
        if cuts := [cut for cut in cuts if free[cut]]:
            break
    else:
        edges = np.flatnonzero(free[start + 1 : end]) + start + 1
        cuts = edges.tolist() or [max(text.rfind(" ", start, middle), start + 1 + margin)]
    cut = min(cuts, key=lambda at: abs(at - middle))
    halves = strip_range(text, start, cut), strip_range(text, cut, end)
    return [part for half in halves for part in _shorten(text, *half, free, size)]
