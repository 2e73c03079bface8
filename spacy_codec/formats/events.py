"""Events as span groups alone, which is how a pipeline reads and writes them.

`triggers` holds each event's trigger, labelled with its type. `arguments` holds each argument,
labelled with its role. An argument has the `id_` of its trigger.
"""

from spacy.tokens import Doc, Span

from ..records.record import UNTYPED
from .records import Json, record_of

MENTIONS, TRIGGERS, ARGUMENTS = "mentions", "triggers", "arguments"


def with_links(doc: Doc) -> Doc:
    """A copy with linked mentions in place of `arguments`. Those that name no trigger stay."""
    doc = doc.copy()
    doc._.codec_relations = None
    mentions: dict[str, Span] = {}
    events: dict[str, Json] = {}
    triggers = list(doc.spans.get(TRIGGERS, ()))
    for number, trigger in enumerate(triggers):
        if not trigger.id_ or trigger.id_ in events:
            trigger.id_ = f"#{number}"
        format_data = {"id": trigger.id_, "event_type": trigger.label_, "trigger": _place(trigger)}
        events[trigger.id_] = {**format_data, "arguments": []}
    for span in doc.spans[ARGUMENTS]:
        if event := events.get(span.id_):
            id = f"{span.start}_{span.end}"
            mentions[id] = Span(doc, span.start, span.end, UNTYPED, span_id=id)
            event["arguments"].append({"entity_id": id, "role": span.label_, "text": span.text})
    doc.spans[ARGUMENTS] = [span for span in doc.spans[ARGUMENTS] if span.id_ not in events]
    doc.spans[TRIGGERS], doc.spans[MENTIONS] = triggers, list(mentions.values())
    format_data = record_of(doc)["oneie"]
    format_data["links"] = {
        key: [] for key in format_data["links"]
    } | {  # The old mentions' relations are void.
        "entity_mentions": [{"id": id, **_place(span)} for id, span in mentions.items()],
        "event_mentions": list(events.values()),
    }
    return doc


def _place(span: Span) -> Json:
    return {"start": span.start, "end": span.end, "text": span.text}
