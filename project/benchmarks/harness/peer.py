"""SimAlign (Jalili Sabet et al. 2020) as its users run it: mBERT, and a sentence pair at a time."""

from typing import Any

from spacy.tokens import Doc, Span
from spacy.util import filter_spans


def load(device: str) -> Any:
    from simalign import SentenceAligner

    return SentenceAligner("google-bert/bert-base-multilingual-cased", "bpe", 0, "i", device)


def project(aligner: Any, source: Doc, gold: Doc) -> Doc:
    """Project each entity from its first aligned word to its last, on `gold`'s tokens."""
    words = [token.text for token in gold]
    target = Doc(gold.vocab, words, [bool(token.whitespace_) for token in gold])
    if source.ents:
        links = aligner.get_word_aligns([token.text for token in source], words)["itermax"]
        spans = []
        for ent in source.ents:
            if linked := [int(j) for i, j in links if ent.start <= i < ent.end]:
                spans.append(Span(target, min(linked), max(linked) + 1, ent.label_))
        target.ents = filter_spans(spans)
    return target
