"""EasyProject (Chen et al. 2023): translate with the brackets in place, then match the labels."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import ClassVar

from ..errors import CodecError
from ..models.translate import Translation
from ..text import Range
from .method import Method
from .segments import Candidate, Options, Segment

_BRACKETED = re.compile(r"\[\s*([^\[\]]*?)\s*\]|[\[\]]")


@dataclass(frozen=True, kw_only=True)
class MarkersConfig:
    min_similarity: float = 0.5


class Markers(Method):
    Config: ClassVar[type] = MarkersConfig
    config: MarkersConfig

    def translate(self, segments: list[Segment], memory: dict[str, Translation]) -> None:
        marked = [Segment(bracket(segment.source, segment.spans), []) for segment in segments]
        super().translate(marked, memory)
        for segment, done in zip(segments, marked, strict=True):
            segment.target, segment.flag = done.target, done.flag
            if segment.spans:
                segment.target, segment.bracketed = unbracket(done.target)

    def propose(self, segments: list[Segment]) -> list[list[Options]]:
        if any(segment.supplied for segment in segments):
            raise CodecError(
                "The method 'markers' writes its own translation, so it cannot project onto a "
                "supplied one. Use the method 'lattice'."
            )
        names = [segment.source[start:end] for segment in segments for start, end in segment.spans]
        alone = dict(zip(names, self.models.translate(names), strict=True))
        return [[self._match(s, span, alone) for span in s.spans] for s in segments]

    def _match(self, segment: Segment, span: Range, alone: dict[str, Translation]) -> Options:
        """Compare each bracketed text with the span, and with the span translated alone."""
        marked = _flat(segment.spans)
        if span not in marked:
            return Options([], "overlap")
        name = segment.source[span[0] : span[1]]
        candidates = []
        for start, end in segment.bracketed:
            found = segment.target[start:end].lower()
            score = max(
                SequenceMatcher(None, t.lower(), found).ratio() for t in (name, alone[name].text)
            )
            if score >= self.config.min_similarity or len(marked) == len(segment.bracketed) == 1:
                candidates.append(Candidate(start, end, score, score + 0.01))
        return Options(sorted(candidates, key=lambda c: -c.score), "markers_lost")


def bracket(text: str, spans: list[Range]) -> str:
    """`and [ Britain ] backed`. The text's own brackets become parentheses."""
    if spans:
        text = text.replace("[", "(").replace("]", ")")
    for start, end in reversed(_flat(spans)):
        text = f"{text[:start]}[ {text[start:end]} ]{text[end:]}"
    return text


def unbracket(marked: str) -> tuple[str, list[Range]]:
    """The text without brackets, and the ranges that stood in them."""
    text, ranges, at = "", [], 0
    for match in _BRACKETED.finditer(marked):
        text += marked[at : match.start()]
        if match[1]:
            ranges.append((len(text), len(text) + len(match[1])))
        text, at = text + match[1] if match[1] else text.rstrip(), match.end()
    return text + marked[at:], ranges


def _flat(spans: list[Range]) -> list[Range]:
    """Brackets cannot nest, so of overlapping spans the first and longest is marked."""
    kept: list[Range] = []
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        if not kept or start >= kept[-1][1]:
            kept.append((start, end))
    return kept
