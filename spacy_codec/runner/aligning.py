"""Word links for two line-parallel files. Words are what spaces divide."""

import re
from collections.abc import Iterable, Iterator

from spacy.tokens import Doc

from ..pipeline.extensions import supply
from ..pipeline.projector import Projector
from ..text.tokens import shared_vocab


def aligned(pairs: Iterable[tuple[str, str]], projector: Projector) -> Iterator[str]:
    """For each pair, a line in Pharaoh's format: `0-0 1-2`."""
    docs = (_doc(source, target, projector.settings.lang_pair[0]) for source, target in pairs)
    for doc in projector.pipe(docs):
        yield " ".join(f"{source}-{target}" for source, target in doc._.codec_alignment)


def _doc(source: str, target: str, lang: str) -> Doc:
    words, target, shared = source.split(), " ".join(target.split()), shared_vocab(lang)
    is_first: list[bool | int | None] = [n == 0 for n in range(len(words))]
    doc = shared.track(Doc(shared.vocab, words, sent_starts=is_first))
    supply(doc, target, tokens=[word.span() for word in re.finditer("[^ ]+", target)])
    return doc
