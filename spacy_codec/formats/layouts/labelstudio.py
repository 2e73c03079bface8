"""Label Studio's full JSON export. A span's `id_` is its region's id, which relations refer to."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from spacy.tokens import Doc

from ...errors import CodecError
from ...records.record import Relation
from .. import fields, records, unreviewed
from ..files import brief, require, require_words
from ..records import CharSpan, Json, Link, RecordFields
from ..resolver import ReadState
from . import predictions

_SOURCES = ("annotations", "completions", "predictions")
_DEFAULT_REGION = {"from_name": "label", "to_name": "text", "type": "labels"}
_EMPTY = {"start": 0, "end": 0, "text": "", "labels": ()}
# Other formats would take fields of these names for their own.
_RESERVED = ("data", "text", "spans", "label", "entities", "tokens", "relations", "answer")
_FILE_REFERENCE = re.compile(
    r"(/data/(upload|local-files)/|(s3|gs|azure-blob)://|https?://\S+\.txt)\S*"
)


def refuse_path(text: str) -> None:
    """Raise an error if a task holds the path or URL of its text in place of the text."""
    if _FILE_REFERENCE.fullmatch(text):
        raise CodecError(
            f"The task holds only the path of an uploaded file, {text!r:.80}, and not its text. "
            "Put each file's content in place of its path."
        )


def recognises(values: Json) -> bool:
    data = values.get("data")
    return isinstance(data, dict) and any(isinstance(each, str) for each in data.values())


def parse(values: Json, record: RecordFields, state: ReadState) -> Doc:
    data = values.pop("data")
    source, chosen = _choose(values, state)
    results = require(chosen, "result", list, [])
    regions = [each for each in results if "start" in require(each, "value", dict, {})]
    targets = [str(each.get("to_name")) for each in regions[:1]]
    strings = [key for key, value in data.items() if isinstance(value, str)]
    requested = state.options.fields
    guessed = fields.find(data, targets or None) or (strings if len(strings) == 1 else None)
    key, *others = fields.choose(data, requested or guessed)
    text, spans = require(data, key, str), []
    refuse_path(text)
    labelled = {
        str(x.get("id") or f"r{n}") for n, x in enumerate(regions) if "labels" in x["value"]
    }
    for number, region in enumerate(regions):
        value, region["id"] = region["value"], str(region.get("id") or f"r{number}")
        start, end = require(value, "start", int), require(value, "end", int)
        offsets = state.offsets.locate(text, start, end, value.get("text"))
        labels = require_words(value, "labels") if "labels" in value else []
        if region["id"] not in labelled:  # A taxonomy may stand in for labels.
            paths = require(value, "taxonomy", list, [])
            labels = ["/".join(map(str, path)) for path in paths if isinstance(path, list)]
        spans += [CharSpan(*offsets, label, id=region["id"]) for label in labels]
    ids = {result.get("id") for result in results}
    for result in filter(_is_relation, results):
        if not ids.issuperset((result["from_id"], result["to_id"])):
            raise CodecError(f"The relation {brief(result)} names no region. Correct or remove it.")
    texts = {name: require(data, name, str) for name in others}
    # The annotations that were not chosen are valid only for the original text.
    given = {name: values.pop(name) for name in (*_SOURCES, "drafts") if name in values}
    format_data = {"data": {**data, **dict.fromkeys([key, *others])}, "text": key, "source": source}
    record["jsonl"].update(format_data, annotation=chosen, empty=[x for x in given if x != source])
    further = {name: x for name, x in data.items() if name not in (key, *others)}
    further = further | _other_answers(results, text)
    taken = {*values, *_RESERVED}
    lifted = {f"task_{name}" if name in taken else name: x for name, x in further.items()}
    record["jsonl"]["lifted"] = list(lifted)
    values.update(lifted)
    record["verbatim"] = {"given": given, "marks": sorted(span[:3] for span in spans)}
    grouped = records.assign_groups(spans, state.options.spans_key) if chosen else None
    return records.build(state.lang, text, record, grouped, fields=texts)


def _other_answers(results: list[Json], text: str) -> Json:
    """Return the comments, choices and ratings, by the name of the control that took them.

    They become fields of the record, so that other formats keep them. An answer about a region has
    that region's text beside it.
    """
    answers: dict[str, list[Any]] = defaultdict(list)
    for result in results:
        value = result.get("value") or {}
        is_quote = "start" in value and isinstance(value.get("text"), str)
        region_keys = ("start", "end", "labels", "text" if is_quote else "")
        for given in (x for name, x in value.items() if name not in region_keys):
            items = given if isinstance(given, list) else [given]
            if "start" in value:
                about = text[require(value, "start", int) : require(value, "end", int)]
                items = [{"about": about, "answer": item} for item in items]
            answers[str(result.get("from_name", "answers"))] += items
    return answers


def _choose(values: Json, state: ReadState) -> tuple[str, Json]:
    """Return the annotation to read and its key: the ground truth, or else the last not skipped."""
    for source in _SOURCES:
        listed = [each for each in require(values, source, list, []) if isinstance(each, dict)]
        usable = [each for each in listed if not each.get("was_cancelled")]
        if usable := [each for each in usable if each.get("ground_truth")] or usable:
            if source == "predictions" and not predictions.takes_suggestions(state):
                break
            if len(usable) > 1:
                message = f"Some tasks have several {source}. The last of each is read."
                warnings.warn(message, stacklevel=1)
            return source, usable[-1]
    return _SOURCES[0], {}


def _is_relation(result: Json) -> bool:
    return isinstance(result.get("from_id"), str) and isinstance(result.get("to_id"), str)


def relations_in(format_data: Json) -> Iterator[Relation]:
    for result in filter(_is_relation, format_data["annotation"].get("result") or ()):
        head, child = (result[end] for end in ("from_id", "to_id"))
        ends = (child, head) if result.get("direction") == "left" else (head, child)
        for label in map(str, result.get("labels") or [""]):
            more = {"direction": "bi"} if result.get("direction") == "bi" else {}
            yield Relation(label, *ends, records.relation_kind(label), more)


def dump(doc: Doc, format_data: Json) -> tuple[Json, list[CharSpan]]:
    as_read, spans = records.verbatim(doc), sorted(records.mentions_of(doc))
    data = {
        **format_data.get("data", {}),
        format_data.get("text", "text"): doc.text,
        **(doc._.codec_fields or {}),
    }
    links = records.links_of(doc, same_layout=bool(format_data))
    labels = [span[:3] for span in spans], [link.relation[:3] for link in links]
    # The fields that `parse` copied out of the task are not written a second time.
    lifted = dict.fromkeys(format_data.get("lifted", ()), records.OMITTED)
    if "given" in as_read:
        old_relations = [relation[:3] for relation in relations_in(format_data)]
        if labels == (list(map(tuple, as_read["marks"])), old_relations):
            return {"data": data, **as_read["given"], **lifted}, []
    annotation = {**format_data.get("annotation", {})}
    annotation.pop("prediction", None)  # The annotator's starting point has the old offsets.
    annotation["result"] = list(_results(annotation.get("result") or [], spans, links, doc))
    is_annotated = annotation["result"] or not records.is_blank(doc)
    values: Json = {"data": data, **lifted, **{name: [] for name in format_data.get("empty", ())}}
    source = "predictions" if unreviewed.has_mark(doc) else format_data.get("source", _SOURCES[0])
    return values | {source: [annotation] if is_annotated else []}, []


def _results(old: list[Json], spans: list[CharSpan], links: list[Link], doc: Doc) -> Iterator[Json]:
    """Yield the regions with their new offsets, the task-level results, and the relations."""
    known = {each["id"] for each in old if "start" in (each.get("value") or ())}
    origins = records.projection_fields(doc)
    regions: dict[str, list[CharSpan]] = defaultdict(list)
    for number, span in enumerate(spans):
        regions[span.id if span.id in known else f"span{number}"].append(span)
    new: list[Any] = [
        {"id": id, **_DEFAULT_REGION, "value": _EMPTY} for id in regions if id not in known
    ]
    for result in (*new, *old):
        value = result.get("value") or {}
        if "start" not in value:
            if not _is_relation(result):
                yield result
        elif found := regions.get(result["id"]):
            start, end = found[0][:2]
            value = {**value, "start": start, "end": end}
            if isinstance(value.get("text", ""), str):  # A list is what was typed about the region.
                value["text"] = doc.text[start:end]
            if "labels" in value:
                value["labels"] = [span.label for span in found]
            origin = origins.get(found[0], {})
            if origin:  # Label Studio shows this beside the region.
                origin = origin | {
                    "meta": {"text": [origin["source_text"]], **result.get("meta", {})}
                }
            yield {**result, "value": value, **origin}
    ids = {span: id for id, members in regions.items() for span in members}
    for relation, head, child in links:
        ends = {"from_id": ids[head], "to_id": ids[child], "type": "relation", "direction": "right"}
        yield {**ends, **relation.more, "labels": [relation.label] if relation.label else []}
