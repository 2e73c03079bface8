"""Two line-parallel files with no labels, to learn a lexicon from or to align."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path

from spacy.tokens import Doc

from .. import formats
from ..errors import CodecError
from ..formats import files
from ..pipeline.extensions import supply
from ..pipeline.projector import Projector
from ..text.misalignment import MisalignmentDetector
from ..text.tokens import shared_vocab

SAMPLE = 20_000  # Characters of the input, which show which of the files is in its language.
CORPORA = (".jsonl", ".json", ".conll", ".spacy")  # Files whose records stand for lines.


@dataclass(frozen=True)
class Bitext:
    source: Path
    target: Path

    def paths(self) -> dict[str, Path]:
        return {"bitext_source": self.source, "bitext_target": self.target}

    def __iter__(self) -> Iterator[tuple[str, str]]:
        for source, target in zip_longest(_texts(self.source), _texts(self.target)):
            if (source is None and target.strip()) or (target is None and source.strip()):
                in_source, in_target = (
                    sum(1 for _ in _texts(path)) for path in (self.source, self.target)
                )
                raise CodecError(
                    f"{self.source} has {in_source:,} lines, but {self.target} has {in_target:,}. "
                    "Each line of one must translate the same line of the other."
                )
            yield source or "", target or ""

    def check(self, sample: str = "", order: bool = True) -> None:
        """Refuse files that are empty, misaligned, or swapped. `sample` is source-language text."""
        detector, useful = MisalignmentDetector(), False
        try:
            for number, (source, target) in enumerate(self, 1):
                useful = useful or bool(source.strip() and target.strip() and source != target)
                if order:
                    detector.add(number, source, target)
        finally:  # Where the files are misaligned says more than that they differ in length.
            if misalignment := detector.first():
                raise CodecError(misalignment.explain(self.source, self.target, "line"))
        if not useful:
            raise CodecError(
                f"{self.source} and {self.target} hold no line with its translation. Name others."
            )
        in_source, in_target = (_known(sample, path) for path in (self.source, self.target))
        if in_target > 3 * in_source + 10:
            raise CodecError(
                f"{self.target} is in the input's language, and {self.source} is not. "
                "Give --bitext its two files the other way round."
            )


def _texts(path: Path) -> Iterator[str]:
    if path.suffix.lower() in CORPORA:
        yield from (doc.text for doc in formats.read(path, "xx"))
        return
    try:
        yield from (line for _, line in files.lines(path, formats.DEFAULTS))
    except (CodecError, OSError) as error:
        raise files.located(error, path) from None


def _known(sample: str, path: Path) -> int:
    """Return how many of the sample's words the file's first lines have too."""
    words = Counter(word for line in islice(_texts(path), 1000) for word in line.lower().split())
    return sum(word in words for word in sample.lower().split())


def aligned(pairs: Iterable[tuple[str, str]], projector: Projector) -> Iterator[str]:
    """Yield each pair's word alignment in Pharaoh format, `0-0 1-2`. Spaces separate the words."""
    docs = (_doc(source, target, projector.settings.lang_pair[0]) for source, target in pairs)
    for doc in projector.pipe(docs):
        yield " ".join(f"{source}-{target}" for source, target in doc._.codec_alignment)


def _doc(source: str, target: str, lang: str) -> Doc:
    words, target, shared = source.split(), " ".join(target.split()), shared_vocab(lang)
    is_first: list[bool | int | None] = [n == 0 for n in range(len(words))]
    doc = shared.track(Doc(shared.vocab, words, sent_starts=is_first))
    supply(doc, target, tokens=[word.span() for word in re.finditer("[^ ]+", target)])
    return doc
