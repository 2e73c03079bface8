"""Cutting a text into sentences that a model can take, never inside a span."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np
import regex
from spacy.pipeline import Sentencizer
from spacy.tokens import Doc

from ..text import Range, trim

Size = Callable[[str], float]  # The share of the model's length limit that a text takes.
LONGEST = 0.4  # A translation can be twice as long as its source.
WRAPPED = 60  # A line of this many characters was probably wrapped, not ended.

_SENTENCIZER = Sentencizer()
_BREAK = regex.compile(r"\s*[\n\r\u2028\u2029]\s*")
# Where to cut a sentence that is too long, best first.
_WEAKER = [
    regex.compile(p) for p in (r"[.!?]\s+|[。！？]", r"[;:]\s+", r",\s+|[，、；]", r"\s+", r"\X")
]


def split_sentences(doc: Doc, spans: Sequence[Range], size: Size) -> list[Range]:
    """The Doc's own sentences if it has any, else spaCy's rule-based ones, without edge spaces."""
    text = doc.text
    free = np.ones(len(text) + 1, bool)
    for start, end in spans:
        free[start + 1 : end] = False
    cuts = sorted({0, len(text)} | {cut for cut in _boundaries(doc, text) if free[cut]})
    sentences = [trim(text, start, end) for start, end in pairwise(cuts)]
    return [part for each in sentences for part in _shorten(text, *each, free, size)]


def _boundaries(doc: Doc, text: str) -> Iterator[int]:
    if doc.has_annotation("SENT_START"):
        yield from (sentence.start_char for sentence in doc.sents)
    elif len(doc):
        for token, starts in zip(doc, _SENTENCIZER.predict([doc])[0], strict=True):
            rest = text[token.idx : token.idx + 8].lstrip()
            if starts and not rest[:1].islower():
                # The sentencizer leaves an opening quote with the sentence before.
                opener = regex.search(r"(?<=\s)[\p{P}]+$", text[max(0, token.idx - 4) : token.idx])
                yield token.idx - (len(opener[0]) if opener else 0)
    line = 0
    for gap in _BREAK.finditer(text):
        wrapped = gap.start() - line >= WRAPPED or text[gap.end() : gap.end() + 1].islower()
        if not wrapped or len(gap[0].replace("\r\n", "\n").strip(" \t")) > 1:
            yield gap.end()
        line = gap.end()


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
    halves = trim(text, start, cut), trim(text, cut, end)
    return [part for half in halves for part in _shorten(text, *half, free, size)]
