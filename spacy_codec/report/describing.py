"""The JSON that describes sentences and labels to the page. `script/types.mjs` has its types."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from spacy.glossary import GLOSSARY

from ..records.record import FILTERED, ProjectedSpan, UnprojectedSpan
from ..review.rows import Row, relation_ends

Json = dict[str, Any]

# spaCy's glossary also explains tags and dependencies, whose names a corpus may use otherwise.
_ONTONOTES = """PERSON NORP FAC ORG GPE LOC PRODUCT EVENT WORK_OF_ART LAW LANGUAGE DATE TIME PERCENT
MONEY QUANTITY ORDINAL CARDINAL""".split()  # noqa: SIM905
_USUAL = {label: GLOSSARY[label] for label in _ONTONOTES} | {
    "PER": "The name of a person",
    "ORG": "The name of a company, institution, team or other organisation",
    "MISC": "Another name, such as of a nationality, an event or a product",
}
_WITHOUT_GPE = {"LOC": "The name of a place, such as a country, town or river"}


def explain_labels(labels: Collection[str], guidelines: str) -> tuple[dict[str, str], str]:
    """Return the meaning of each label, and the lines of the guidelines that explain none."""
    known, rest = _USUAL | ({} if "GPE" in labels else _WITHOUT_GPE), []
    for line in guidelines.splitlines():
        label, _, meaning = line.partition(": ")
        if meaning and label in labels:
            known[label] = meaning.strip()
        else:
            rest.append(line)
    return known, "\n".join(rest).strip()


def describe_rows(rows: Sequence[Row]) -> Iterator[Json]:
    """Describe each sentence of a record. Offsets count from the start of the texts given here."""
    relations = _relations(rows)
    for row in rows:
        view, projection = row.view, row.projection
        sources = [span.source for span in view.spans if not span.source.is_added]
        start = min([view.sentence.source[0], *(source.start for source in sources)])
        end = max([view.sentence.source[1], *(source.end for source in sources)])
        filtered = [span for span in view.dropped if span.reason == FILTERED]
        yield {
            "key": row.key,
            "record": row.record,
            "sentence": row.index + 1 if len(projection.sentences) > 1 else 0,
            "confidence": view.confidence and round(view.confidence, 2),
            "review": view.sentence.review,
            "flags": view.flags,
            "source": projection.source[start:end],
            "text": row.text,
            "charsAfter": row.chars_after,
            "spans": [span.plain() for span in row.original.spans],
            "unlinked": row.original.unlinked,
            "classes": row.classes,
            "isClassified": projection.is_classified,
            "fields": list(projection.fields.items()) if row.classes else [],
            "sourceSpans": [_source_span(span, row, start) for span in row.source_spans],
            "listedInV1": len(view.projectable_spans),
            "suggested": [_source_span(span, row, start) for span in view.suggested],
            "filtered": [_source_span(span, row, start) for span in filtered],
            "relations": [relations[number] for number in row.relations],
            "decisions": [decision.plain() for decision in row.decisions],
        }


def _source_span(span: ProjectedSpan | UnprojectedSpan, row: Row, source_start: int) -> Json:
    source, (first, last) = span.source, row.view.sentence.target
    projected = [(span.start, span.end, span.score)] if isinstance(span, ProjectedSpan) else []
    offsets = [source.start - source_start, source.end - source_start]
    return {
        "label": span.label,
        "sourceLabel": source.label,
        "group": source.group,
        "range": None if source.is_added else offsets,
        "candidates": [
            [start - first, end - first, round(score, 2)]
            for start, end, score in (*projected, *span.runners_up)
            if first <= start and end <= last
        ],
        "reason": span.reason if isinstance(span, UnprojectedSpan) else None,
    }


def _relations(rows: Sequence[Row]) -> dict[int, Json]:
    """Describe a record's relations, by number. An end in another sentence also has its number."""
    numbers = [number for row in rows for number in row.relations]
    if not numbers:
        return {}
    ends, described = relation_ends(rows), {}
    texts = {span.source.id: span.source.text for row in rows for span in row.view.spans}
    for number in numbers:
        relation = rows[0].projection.relations[number]
        head, child = (ends[id] for id in relation.ends)
        described[number] = {
            "number": number,
            "label": relation.label,
            "kind": relation.kind,
            "head": head.in_sentence(None).plain(),
            "child": (
                child.in_sentence(None) if child.sentence == head.sentence else child
            ).plain(),
            "texts": [texts[id] for id in relation.ends],
        }
    return described
