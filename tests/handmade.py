"""Projections made without a model."""

from spacy_codec.pipeline.docs import record_from_doc
from spacy_codec.pipeline.extensions import store
from spacy_codec.records.record import ProjectedSpan, Projection, Sentence, UnprojectedSpan
from spacy_codec.text.tokens import token_ranges
from spacy_codec.text.words import split_ranges


def project(doc, target, place, score=1.0, **known):
    """`place` gives a source span's range in the target, or the reason that it has none."""
    original, placed, dropped = record_from_doc(doc), [], []
    sentences = known.pop("sentences", [Sentence((0, len(doc.text)), (0, len(target)))])
    for span in original.spans:
        if isinstance(found := place(span), str):
            sentence = next(each for each in sentences if span.start < each.source[1])
            dropped.append(UnprojectedSpan(span, span.label, found, sentence.target))
        else:
            placed.append(ProjectedSpan(span, span.label, *found, score))
    edges = [edge for span in placed for edge in (span.start, span.end)]
    tokens = split_ranges(known.pop("tokens", token_ranges(doc)), edges)
    usual = {"source_lang": "en", "target_lang": "xx", "source": doc.text, "target": target}
    spans = {"placed": placed, "dropped": dropped}
    usual |= original.source_annotation() | {"source_tokens": ()}
    store(doc, Projection(**usual | known, **spans, tokens=tokens, sentences=sentences))
    return doc._.projected
