"""JSON records with a text and character offsets: Prodigy's, spaCy's and doccano's."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from spacy.tokens import Doc, Token

from ..errors import CodecError
from . import records
from .files import brief, need
from .locate import locate
from .options import Options
from .records import ENTS, NESTED, Json, Mark, Record, Words

_KEYS = ("spans", "entities", "ents", "label", "labels")
_PLAIN = {"start", "end", "start_offset", "end_offset", "label"}


def parse(values: Json, text: str, record: Record, lang: str, options: Options) -> Doc:
    """Build the Doc, taking what it holds out of `values`. What is left of those passes through."""
    keys = [key for key in _KEYS if _holds_spans(key, values.get(key))]
    key = next((key for key in keys if values[key]), keys[0] if keys else None)
    items = values.pop(key) if key else []
    records.check_size(len(text), len(items))
    marks = [_mark(item, text) for item in items]
    # A span's other fields follow it by its id. One that needs an id and has none gets `#n`.
    extras = defaultdict(list)
    is_plain = not any(isinstance(item, dict) and set(item) - _PLAIN for item in items)
    if marks != sorted(marks) or not is_plain or values.get("relations"):
        marks = [mark._replace(id=mark.id or f"#{n}") for n, mark in enumerate(marks)]
        for mark, item in zip(marks, items, strict=True):
            extras[mark.id].append(item if isinstance(item, dict) else {})
    own = record["jsonl"]
    own.update(key=key, extras=dict(extras), triples=any(isinstance(i, list) for i in items))
    own["doccano"] = any(isinstance(item, dict) and "start_offset" in item for item in items)
    own["group"] = options.spans_key
    content: str | Words = text
    if tokens := need(values, "tokens", list, []):
        words = [t if isinstance(t, str) else need(t, "text", str, "") for t in tokens]
        content = Words(words, text)
        if not content.fits:
            raise CodecError("The tokens do not spell the text. Correct or remove 'tokens'.")
        own["strings"] = isinstance(tokens[0], str)
        record["verbatim"] = {**record.get("verbatim", {}), "tokens": values.pop("tokens")}
    missing = [_mark(gap, text, "-")[:2] for gap in need(values, "unannotated", list, [])]
    values.pop("unannotated", None)
    if isinstance(values.get("relations"), list):
        own["relations"] = values.pop("relations")
    grouped = _grouped(marks, options.spans_key) if key else None
    return records.build(lang, content, record, grouped, missing=missing)


def _holds_spans(key: str, value: Any) -> bool:
    """`label` and `labels` can also hold a record's classes."""
    if key.startswith("label"):
        return isinstance(value, list) and all(isinstance(item, list | dict) for item in value)
    if value is not None and not isinstance(value, list):
        raise CodecError(f"{key!r} must be a list of spans, not {brief(value)}.")
    return value is not None


def _mark(item: Any, text: str, label: str | None = None) -> Mark:
    if isinstance(item, list) and len(item) == 3:
        item = dict(zip(("start", "end", "label"), item, strict=True))
    suffix = "_offset" if isinstance(item, dict) and "start_offset" in item else ""
    start, end = need(item, f"start{suffix}", int), need(item, f"end{suffix}", int)
    start, end = locate(text, start, end, item.get("text"))
    label = label or (str(item["label"]) if type(item.get("label")) is int else None)
    if not (label := label or need(item, "label", str)).strip():
        raise CodecError(f"The span {brief(item)} has an empty label. Give it one.")
    id, kb_id = ("" if item.get(key) is None else str(item[key]) for key in ("id", "kb_id"))
    return Mark(start, end, label, need(item, "group", str, ENTS), id, kb_id)


def _grouped(marks: Sequence[Mark], spans_key: str | None) -> list[Mark]:
    """Of overlapping spans the longest is the entity, and the others are nested."""
    named = [mark for mark in marks if mark.group != ENTS]
    loose = [mark for mark in marks if mark.group == ENTS]
    if spans_key and spans_key != ENTS:
        return named + [mark._replace(group=spans_key) for mark in loose]
    flat, rest = records.flatten(sorted(loose, key=lambda mark: mark.start - mark.end))
    return flat + [mark._replace(group=NESTED) for mark in sorted(rest)] + named


def dump(doc: Doc, own: Json, dialect: str | None) -> Json:
    """The spans and tokens, laid out as they were read (`own`) unless a `dialect` is named."""
    record, kept = records.record_of(doc), records.verbatim(doc)
    extras = {id: list(items) for id, items in own.get("extras", {}).items()}
    rank = {id: n for n, id in enumerate(extras)}
    marks = sorted(records.marks_of(doc), key=lambda mark: (rank.get(mark.id, 0), mark))
    key = own.get("key") or ("spans" if marks or doc.has_annotation("ENT_IOB") else None)
    is_doccano = bool(own.get("triples") or own.get("doccano"))
    if dialect and own.get("key") and is_doccano == (dialect == "doccano"):
        dialect = None  # It is the one that was read.
    if dialect:
        key, own = ("label", {"triples": True}) if dialect == "doccano" else ("spans", {})
        extras = {}
    values: Json = {}
    tokens = [token.text for token in doc if token.text.strip()]
    words = Words(tokens if own.get("strings") else [token.text for token in doc], doc.text)
    has_tokens = not record.get("untokenized") and dialect != "doccano"
    if "tokens" in kept and not dialect:
        values["tokens"] = kept["tokens"]
    elif has_tokens:
        values["tokens"] = tokens if own.get("strings") else list(map(_token, doc))
    if key:
        values[key] = [
            list(mark[:3])
            if own.get("triples")
            else _item(mark, (extras.get(mark.id) or [None]).pop(0), doc, words, own)
            for mark in marks
        ]
    if gaps := records.missing_of(doc):
        values["unannotated"] = [{"start": start, "end": end} for start, end in gaps]
    if "relations" in own:
        values["relations"] = list(_relations(own, marks, words, "tokens" in kept))
    return values


def _token(t: Token) -> Json:
    place = {"start": t.idx, "end": t.idx + len(t)}
    return {"text": t.text, **place, "id": t.i, "ws": bool(t.whitespace_)}


def _item(mark: Mark, original: Json | None, doc: Doc, words: Words, own: Json) -> Json:
    item = dict(original or {})
    suffix = "_offset" if own.get("doccano") else ""
    item.update({f"start{suffix}": mark.start, f"end{suffix}": mark.end})
    if str(item.get("label")) != mark.label:
        item["label"] = mark.label
    if "text" in item:
        item["text"] = doc.text[mark.start : mark.end]
    if "token_start" in item or (not own and not records.record_of(doc).get("untokenized")):
        counted = words.to_words(mark)
        item.update(token_start=counted.start, token_end=counted.end - 1)  # Prodigy's is inclusive.
    if original is None:
        ids = {"id": "" if re.fullmatch(r"#\d+", mark.id) else mark.id, "kb_id": mark.kb_id}
        item.update({key: value for key, value in ids.items() if value})
        if mark.group not in (ENTS, NESTED, own.get("group")):
            item["group"] = mark.group
    return item


def _relations(own: Json, marks: Sequence[Mark], words: Words, same: bool) -> Iterator[Any]:
    """The relations whose ends are still there. `same` says that the tokens are those as read."""
    now = {mark.id: mark for mark in marks}
    moved = {
        str((item.get("start"), item.get("end"))): now[id]
        for id, items in own["extras"].items()
        for item in items
        if id in now
    }
    for link in own["relations"]:
        keys = link.keys() if isinstance(link, dict) else set()
        if {"from_id", "to_id"} <= keys:  # doccano
            if str(link["from_id"]) in now and str(link["to_id"]) in now:
                yield link
        elif same or not {"head_span", "child_span"} <= keys:
            yield link
        else:  # Prodigy repeats both spans, and names their last tokens.
            link = dict(link)
            for side in ("head", "child"):
                old = link[f"{side}_span"]
                mark = isinstance(old, dict) and moved.get(str((old.get("start"), old.get("end"))))
                if not mark:
                    break
                first, end = words.to_words(mark)[:2]
                new = {"start": mark.start, "end": mark.end, "label": mark.label}
                link[f"{side}_span"] = {**old, **new, "token_start": first, "token_end": end - 1}
                link[side] = end - 1
            else:
                yield link
