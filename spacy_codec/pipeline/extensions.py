"""What is kept on a Doc. All of it is plain data, so it survives DocBin and worker processes.

Before projection:
    doc._.translation    a supplied target text (`supply` can add its tokens)
    doc._.codec_fields   further texts by name, such as questions, translated beside the Doc
    doc._.codec_record   whatever else a file's record held, copied to the target Doc untouched

After it, the source Doc and the target Doc both hold one `Projection`. Offsets count characters.
"""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, TypedDict
from weakref import WeakKeyDictionary

from spacy.tokens import Doc, Span, SpanGroup

from ..errors import CodecError
from ..text import Range
from .tokens import blank, make_doc

FORMAT_VERSION = 1
ENTS = "ents"  # The group name that stands for `doc.ents`.
RESULT = "codec"
SUPPLIED = "codec_supplied"
_targets: WeakKeyDictionary[Doc, Doc | None] = WeakKeyDictionary()


class Source(TypedDict):
    """A source span: the `index`th of its `group`."""

    group: str
    index: int
    text: str
    label: str
    kb_id: str
    id: str
    start: int
    end: int


class Placed(TypedDict):
    """A span in the target text, under its new label."""

    source: Source
    label: str
    start: int
    end: int
    score: float


class Dropped(Source):
    """A source span with no place. `sentence` is its sentence's range in the target text."""

    reason: str
    sentence: Sequence[int]


class Flag(TypedDict):
    """A range of the target text whose translation is doubtful."""

    start: int
    end: int
    reason: str


class Projection(TypedDict):
    version: int
    source_lang: str
    target_lang: str
    source: str
    target: str
    tokens: Sequence[Sequence[int]]  # Start and end of each target token.
    sentences: Sequence[Sequence[int]]  # Source start and end, then target start and end.
    groups: dict[str, dict[str, Any]]  # Each projected span group's `attrs`.
    placed: Sequence[Placed]
    dropped: Sequence[Dropped]
    flags: Sequence[Flag]
    fields: dict[str, str]


def supply(
    doc: Doc,
    text: str,
    *,
    tokens: Sequence[Range] | None = None,
    sentences: Sequence[Sequence[int]] | None = None,
    fields: dict[str, str] | None = None,
) -> None:
    """Give a Doc its translation, with whatever else is known: none of it will be changed."""
    doc._.translation = text
    doc.user_data[SUPPLIED] = {"tokens": tokens, "sentences": sentences, "fields": fields}


def get_projection(doc: Doc) -> Projection | None:
    """The projection that a Doc is the source or the target of."""
    projection = doc.user_data.get(RESULT)
    if projection is not None and projection["version"] > FORMAT_VERSION:
        raise CodecError(
            f"This Doc's projection has format version {projection['version']}, and this "
            f"spacy-codec reads up to {FORMAT_VERSION}. Upgrade spacy-codec."
        )
    return projection


def build_target(doc: Doc) -> Doc | None:
    """Build the target Doc from the projection on `doc`."""
    projection = get_projection(doc)
    if projection is None:
        return None
    vocab = blank(projection["target_lang"]).vocab
    starts = sorted({start for _, _, start, end in projection["sentences"] if end > start})
    target = make_doc(vocab, projection["target"], projection["tokens"], starts[1:])
    groups: dict[str, list[Span]] = {name: [] for name in (ENTS, *projection["groups"])}
    for placed in projection["placed"]:
        source = placed["source"]
        span = target.char_span(
            placed["start"], placed["end"], placed["label"], source["kb_id"], span_id=source["id"]
        )
        assert span is not None, "a placed span lies on token edges"
        groups[source["group"]].append(span)
    target.set_ents(groups.pop(ENTS))
    for name, spans in groups.items():
        attrs = deepcopy(projection["groups"][name])
        target.spans[name] = SpanGroup(target, name=name, attrs=attrs, spans=spans)
    target.cats = dict(doc.cats)
    target.user_data[RESULT] = projection
    if projection["fields"]:
        target._.codec_fields = dict(projection["fields"])
    if doc._.codec_record is not None:
        target._.codec_record = deepcopy(doc._.codec_record)
    return target


def _projected(doc: Doc) -> Doc | None:
    """The target lives as long as its source: span groups fail once their Doc is gone."""
    target = _targets.get(doc)
    if target is None or target.user_data.get(RESULT) is not doc.user_data.get(RESULT):
        target = _targets[doc] = build_target(doc)
    return target


def _listed(doc: Doc, key: str) -> list[Any]:
    projection: Any = get_projection(doc)
    return list(projection[key]) if projection else []


def _placed(span: Span, key: str) -> Any:
    wanted = (span.start_char, span.end_char, span.label_, span.id_)
    for placed in _listed(span.doc, "placed"):
        if (placed["start"], placed["end"], placed["label"], placed["source"]["id"]) == wanted:
            is_target = span.text == span.doc.user_data[RESULT]["target"][wanted[0] : wanted[1]]
            return placed[key] if is_target else None
    return None


for _name in ("translation", "codec_fields", "codec_record"):
    Doc.set_extension(_name, default=None, force=True)
Doc.set_extension("projected", getter=_projected, force=True)
Doc.set_extension("codec_dropped", getter=lambda doc: _listed(doc, "dropped"), force=True)
Doc.set_extension("codec_flags", getter=lambda doc: _listed(doc, "flags"), force=True)
Span.set_extension("codec_score", getter=lambda span: _placed(span, "score"), force=True)
Span.set_extension("codec_source", getter=lambda span: _placed(span, "source"), force=True)
