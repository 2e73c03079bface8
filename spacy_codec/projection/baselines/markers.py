"""EasyProject (Chen et al. 2023): translate with the brackets in place, then match the labels."""

import re
from collections.abc import Sequence

from rapidfuzz.distance import Indel

from ...errors import CodecError
from ...records.record import Range
from ...settings import MarkersConfig
from ...text.texts import SentencePair
from ...text.words import split_overlapping
from ...translate import Segment, Translate, Translation
from ..method import Candidate, Method, NBest

_BRACKETED = re.compile(r"\[\s*([^\[\]]*?)\s*\]|[\[\]]")


class Markers(Method):
    config: MarkersConfig

    def translate_segments(
        self, segments: Sequence[Segment], spans: Sequence[Sequence[Range]], translate: Translate
    ) -> list[Translation]:
        marked = [
            Segment(bracket(segment.text, ranges))
            for segment, ranges in zip(segments, spans, strict=True)
        ]
        translations = []
        for ranges, output in zip(spans, translate(marked), strict=True):
            text, bracketed = unbracket(output.text) if ranges else (output.text, [])
            translations.append(Translation(text, output.flag, bracketed))
        return translations

    def propose(self, pairs: Sequence[SentencePair]) -> list[list[NBest]]:
        if any(pair.supplied for pair in pairs):
            raise CodecError(
                "The method 'markers' writes its own translation, so it cannot project onto a "
                "supplied one. Use the method 'lattice'."
            )
        alone = self.translate_spans(pairs)
        return [[self._match(pair, span, alone) for span in pair.spans] for pair in pairs]

    def _match(self, pair: SentencePair, span: Range, alone: dict[str, str]) -> NBest:
        """Compare each bracketed text with the span, and with the span translated alone."""
        marked = _flat(pair.spans)
        if span not in marked:
            return NBest([], "overlap")
        name = pair.source[span[0] : span[1]]
        candidates = []
        for start, end in pair.bracketed:
            found = pair.target[start:end].lower()
            score = max(Indel.normalized_similarity(t.lower(), found) for t in (name, alone[name]))
            if score >= self.config.min_similarity or len(marked) == len(pair.bracketed) == 1:
                candidates.append(Candidate(start, end, score, score + 0.01))
        return NBest(sorted(candidates, key=lambda c: -c.score), "markers_lost")


def bracket(text: str, spans: Sequence[Range]) -> str:
    """Put markers around spans, as in `and [ Britain ] backed`. Other brackets become `()`."""
    if spans:
        text = text.replace("[", "(").replace("]", ")")
    for start, end in reversed(_flat(spans)):
        text = f"{text[:start]}[ {text[start:end]} ]{text[end:]}"
    return text


def unbracket(marked: str) -> tuple[str, list[Range]]:
    """Return a text without its brackets, and the ranges that stood in them."""
    text, ranges, at = "", [], 0
    for match in _BRACKETED.finditer(marked):
        text += marked[at : match.start()]
        if match[1]:
            ranges.append((len(text), len(text) + len(match[1])))
        text, at = text + match[1] if match[1] else text.rstrip(), match.end()
    return text + marked[at:], ranges


def _flat(spans: Sequence[Range]) -> list[Range]:
    """Return the spans to mark. Brackets cannot nest, so the first and longest of overlaps wins."""
    return split_overlapping(sorted(spans, key=lambda span: (span[0], -span[1])))[0]
