"""Upgrading the `codec_record` of Docs that earlier releases saved."""

from typing import Any

from spacy.tokens import Doc

from ..errors import CodecError
from ..pipeline.extensions import get_projection
from ..pipeline.spans import set_relations
from .files import json_copy
from .layouts import linking, offsets
from .layouts.paths import ANY, matches
from .options import DEFAULTS
from .records import CharSpan, Json, record_of
from .resolver import ReadState

_RECORDS_PLACEHOLDER = "\0records"


def upgrade(doc: Doc) -> None:
    """Rewrite the Doc's format-specific data, in place, in the form that today's writers expect."""
    record = record_of(doc)
    jsonl, webanno = record.get("jsonl", {}), record.get("webanno", {})
    if jsonl.pop("doccano", False):  # Release 0.1 had a flag in place of the keys' names.
        jsonl.setdefault("span_keys", offsets.DOCCANO_KEYS)
    if "relations" in jsonl and doc._.codec_relations is None:
        _resolve_relations(doc, jsonl)
    if "SP" in webanno:
        _list_webanno_layers(doc, webanno)


def _resolve_relations(doc: Doc, format_data: Json) -> None:
    """Set the relations of a JSON record, which earlier releases stored as they were read."""
    values = {"relations": json_copy(format_data.pop("relations"))}
    spans = []
    for id, items in format_data["extras"].items():
        for item in items:
            start, end, label = (item.get(key, 0) for key in offsets.span_keys(item))
            spans.append(CharSpan(start, end, label, id=id))
    source_text = (get_projection(doc) or {}).get("source", doc.text)
    state = ReadState(doc.lang_, DEFAULTS)
    try:
        if relations := linking.take(values, format_data, spans, source_text, state):
            set_relations(doc, relations)
    except CodecError:  # They pass through as an unknown field, as they did then.
        record_of(doc).setdefault("meta", {}).update(values)


def _list_webanno_layers(doc: Doc, format_data: Json) -> None:
    """Convert release 0.2's one span layer and one relation layer to a list of layers."""
    span_layer, relation_layer = format_data.pop("SP"), format_data.pop("RL", None)
    format_data["layers"] = [f"SP={span_layer}"]
    if relation_layer and doc._.codec_relations:
        format_data["layers"].append(f"RL={relation_layer}|BT_{span_layer.partition('|')[0]}")


def location_of_records(wrapper: Any) -> list[Any]:
    """Return where release 0.2 marked that a JSON wrapper's records belong, or an empty list."""
    for steps in ((ANY,), (ANY, ANY)):
        for keys, value in matches(wrapper, steps):
            if value == _RECORDS_PLACEHOLDER:
                return [*keys, None]
    return []
