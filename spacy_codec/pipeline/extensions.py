"""The Doc and Span extensions. Their values are plain data, which DocBin and workers can carry.

After projection, the source Doc and the target Doc both hold the projection's stored form, and
the extensions are views of that. docs/component.md lists them.
"""

import pickle
from collections.abc import Mapping, Sequence
from copy import deepcopy
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from spacy.attrs import ENT_IOB
from spacy.tokens import Doc, Span

from ..errors import CodecError
from ..records import filters, relations, stored
from ..records.record import ENTS, Projection, Range, UnprojectedSpan
from ..text.tokens import make_doc, shared_vocab
from . import user_data
from .prediction import SCORES, predicted_score
from .spans import set_groups, spans_of, unannotate

RESULT = "codec"  # The key in `user_data` of the stored projection.
SUPPLIED = "codec_supplied"  # The key of what is known about a supplied translation.
# The extensions that are set before projecting, and all the keys in `user_data` that it reads.
GIVEN = ("translation", "codec_fields", "codec_record", "codec_relations")
INPUTS = [SUPPLIED, SCORES, *(("._.", name, None, None) for name in GIVEN)]
_targets: WeakKeyDictionary[Doc, Doc] = WeakKeyDictionary()


def supply(
    doc: Doc,
    text: str,
    *,
    tokens: Sequence[Range] | None = None,
    sentences: Sequence[Sequence[int]] | None = None,
    fields: dict[str, str] | None = None,
) -> None:
    """Give a Doc its translation, with any known tokens, sentence pairs and translated fields."""
    doc._.translation = text
    known = {"tokens": tokens, "sentences": sentences, "fields": fields}
    doc.user_data[SUPPLIED] = {"text": text, **known}


def resupply(doc: Doc, earlier: Projection) -> None:
    """Give a Doc the translation and decisions of an earlier run on its text."""
    tokens = (doc.user_data.get(SUPPLIED) or {}).get("tokens")
    if tokens and doc._.translation != earlier.target:  # A reviewer has changed its words.
        tokens = earlier.tokens
    sentences = [(*each.source, *each.target) for each in earlier.sentences]
    supply(doc, earlier.target, tokens=tokens, sentences=sentences, fields=dict(earlier.fields))
    doc.user_data[SUPPLIED]["earlier"] = stored.dump(earlier)


def get_projection(doc: Doc) -> stored.Stored | None:
    """Return the projection that a Doc is the source or the target of, as a dictionary."""
    return stored.migrate(doc.user_data[RESULT]) if doc.user_data.get(RESULT) else None


def projection_of(doc: Doc) -> Projection:
    if not doc.user_data.get(RESULT):
        raise CodecError(
            "This Doc has not been projected. Pass it through a pipeline with codec_projector "
            "first, and save it with DocBin(store_user_data=True) to keep the result."
        )
    return stored.load(doc.user_data[RESULT])


def store(doc: Doc, projection: Projection) -> None:
    doc.user_data[RESULT] = stored.dump(projection)


def build_target(source: Doc, projection: Projection | None = None) -> Doc:
    """Return the target Doc of the projection that is stored on `source`.

    projection: That projection, if the caller has it, which saves loading it.
    """
    projection = projection or projection_of(source)
    data = user_data.transferable(source, projection.left_behind)
    record = data.pop(user_data.RECORD, None)
    data = deepcopy(data) | {RESULT: source.user_data[RESULT]}
    if record is not None:  # It is plain data, which pickle copies much faster than `deepcopy`.
        data[user_data.RECORD] = pickle.loads(pickle.dumps(record))
    user_data.restate_language(data, projection)
    doc = target_doc(projection, source.cats, data)
    if projection.left_out:  # `docs.apply_policy` then copies these token attributes by their ids.
        for token in source:
            for text in (token.tag_, token.lemma_, str(token.morph)):
                doc.vocab.strings.add(text)
    doc._context = source._context  # `nlp.pipe(as_tuples=True)` finds each Doc's context here.
    return doc


def target_doc(projection: Projection, cats: Mapping[str, Any], data: Mapping[Any, Any]) -> Doc:
    """Return a projection's translation as a Doc, with these `cats` and this `user_data`."""
    starts = sorted({start for _, (start, end), _ in projection.sentences if end > start})
    shared = shared_vocab(projection.target_lang)
    doc = make_doc(shared.vocab, projection.target, projection.tokens, starts[1:])
    spans = spans_of(doc, (span.mention for span in projection.placed))
    doc.set_ents(spans[ENTS], default="outside" if projection.is_tagged else "missing")
    set_groups(doc, spans, projection.groups)
    unannotate(doc, filters.sentences_to_mark(projection))
    doc.cats = dict(cats)
    doc.user_data.update(data)
    user_data.attach(doc, projection)
    if tags := {link.start: link.pos for link in projection.word_links if link.pos}:
        for token in doc:
            token.pos_ = tags.get(token.idx, "")
    if projection.fields:
        doc._.codec_fields = dict(projection.fields)
    return shared.track(doc)


def missing_of(doc: Doc) -> list[Range]:
    """Return the unannotated ranges of a Doc. A Doc that was never tagged has none."""
    if doc.has_annotation("ENT_IOB", require_complete=True):
        return []
    if projection := get_projection(doc):
        is_labelled = projection["is_tagged"]
    else:
        is_labelled = (doc._.codec_record or {}).get("partial") and not doc.spans
    if not (is_labelled or doc.has_annotation("ENT_IOB")):
        return []
    ranges: list[Range] = []
    is_missing = doc.to_array(ENT_IOB) == 0
    for token in map(doc.__getitem__, is_missing.nonzero()[0].tolist()):
        joins = token.i > 0 and is_missing[token.i - 1]
        ranges.append((ranges.pop()[0] if joins else token.idx, token.idx + len(token)))
    return ranges


def _projected(doc: Doc) -> Doc | None:
    """Return the target Doc, which lives as long as its source: span groups need their Doc."""
    if not doc.user_data.get(RESULT):
        return None
    if doc not in _targets or _targets[doc].user_data.get(RESULT) is not doc.user_data[RESULT]:
        _targets[doc] = build_target(doc)
    return _targets[doc]


def _listed(doc: Doc, key: str) -> list[Any]:
    return list((get_projection(doc) or {}).get(key, ()))


def _dropped(doc: Doc) -> list[dict[str, Any]]:
    lost = relations.dropped(projection_of(doc)) if _listed(doc, "relations") else ()
    as_spans = [UnprojectedSpan(source, source.label, reason, (0, 0)) for source, reason in lost]
    return [*_listed(doc, "dropped"), *map(stored.dump_dropped, as_spans)]


def _alignment(doc: Doc) -> list[tuple[int, int]] | None:
    if (projection := get_projection(doc)) is None:
        return None
    if projection["linker"] and not projection["word_links"]:
        from ..stages import align_words

        projection["word_links"] = list(map(tuple, align_words(stored.load(projection))))
    numbers = {start: number for number, (start, _) in enumerate(projection["tokens"])}
    return sorted((source, numbers[start]) for source, start, _ in projection["word_links"])


def _flags(doc: Doc) -> list[dict[str, Any]]:
    """Return the quality flags. That of a dropped sentence has its texts in place of a range."""
    source = (get_projection(doc) or {}).get("source", "")
    removed = [
        {"start": 0, "end": 0, **each, "source": source[slice(*each["source"])]}
        for each in _listed(doc, "left_out")
        if each["reason"] not in filters.UNFLAGGED
    ]
    return [*_listed(doc, "flags"), *removed]


def _placed(span: Span, key: str) -> Any:
    wanted = (span.start_char, span.end_char, span.label_, span.id_)
    for placed in _listed(span.doc, "placed"):
        if (placed["start"], placed["end"], placed["label"], placed["source"]["id"]) == wanted:
            is_target = span.text == span.doc.user_data[RESULT]["target"][wanted[0] : wanted[1]]
            return placed[key] if is_target else None
    return None


def _score(span: Span) -> float | None:
    """Return the lower of the confidences of the span's projection and of any tagger behind it."""
    if (score := _placed(span, "score")) is None:
        return predicted_score(span)
    if (tagged := _placed(span, "source").get("score", 1)) >= score:
        return score
    sentences = projection_of(span.doc).sentences
    is_approved = any(x.is_approved and span.start_char in range(*x.target) for x in sentences)
    return score if is_approved else tagged


# spaCy pickles every extension for the workers of any pipeline, so no getter may be a lambda.
for _name in GIVEN:
    Doc.set_extension(_name, default=None, force=True)
Doc.set_extension("projected", getter=_projected, force=True)
Doc.set_extension("codec_dropped", getter=_dropped, force=True)
Doc.set_extension("codec_alignment", getter=_alignment, force=True)
Doc.set_extension("codec_flags", getter=_flags, force=True)
Span.set_extension("codec_score", getter=_score, force=True)
Span.set_extension("codec_source", getter=partial(_placed, key="source"), force=True)
