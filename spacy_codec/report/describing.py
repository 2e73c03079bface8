"""What the page's script is told of sentences and labels. `script/types.mjs` has the types."""

from collections.abc import Collection, Iterator
from typing import Any

from spacy.glossary import GLOSSARY

from ..projection.record import FILTERED, Dropped, Placed
from ..review.rows import Row

Json = dict[str, Any]

# spaCy also explains tags and dependencies, whose names a corpus may use for other things.
_ONTONOTES = """PERSON NORP FAC ORG GPE LOC PRODUCT EVENT WORK_OF_ART LAW LANGUAGE DATE TIME PERCENT
MONEY QUANTITY ORDINAL CARDINAL""".split()  # noqa: SIM905
_USUAL = {label: GLOSSARY[label] for label in _ONTONOTES} | {
    "PER": "The name of a person",
    "ORG": "The name of a company, institution, team or other organisation",
    "MISC": "Another name, such as of a nationality, an event or a product",
}
_ANY_PLACE = {"LOC": "The name of a place, such as a country, town or river"}


def meanings(labels: Collection[str], guidelines: str) -> tuple[dict[str, str], str]:
    """What labels mean, and the rest of the guidelines."""
    known, rest = _USUAL | ({} if "GPE" in labels else _ANY_PLACE), []
    for line in guidelines.splitlines():
        label, _, meaning = line.partition(": ")
        if meaning and label in labels:
            known[label] = meaning.strip()
        else:
            rest.append(line)
    return known, "\n".join(rest).strip()


def described(row: Row) -> Json:
    """Offsets count from the start of the texts that it gives."""
    excerpt, projection = row.excerpt, row.projection
    sources = [span.source for span in excerpt.spans if not span.source.is_added]
    start = min([excerpt.sentence.source[0], *(source.start for source in sources)])
    end = max([excerpt.sentence.source[1], *(source.end for source in sources)])
    filtered = [span for span in excerpt.dropped if span.reason == FILTERED]
    return {
        "key": row.key,
        "record": row.record,
        "sentence": row.index + 1 if len(projection.sentences) > 1 else 0,
        "confidence": excerpt.confidence and round(excerpt.confidence, 2),
        "review": excerpt.sentence.review,
        "flags": excerpt.flags,
        "source": projection.source[start:end],
        "text": row.text,
        "room": row.room,
        "spans": [span.plain() for span in row.original.spans],
        "unlinked": row.original.unlinked,
        "slots": [_slot(span, row, start) for span in row.slots],
        "sought": len(excerpt.sought),
        "suggested": [_slot(span, row, start) for span in excerpt.suggested],
        "filtered": [_slot(span, row, start) for span in filtered],
        "relations": list(_relations(row)),
        "decisions": [each.plain() for each in row.decisions],
    }


def _slot(span: Placed | Dropped, row: Row, source_start: int) -> Json:
    old, (first, last) = span.source, row.excerpt.sentence.target
    own = [(span.start, span.end, span.score)] if isinstance(span, Placed) else []
    return {
        "label": span.label,
        "was": old.label,
        "group": old.group,
        "range": None if old.is_added else [old.start - source_start, old.end - source_start],
        "offers": [
            [start - first, end - first, round(score, 2)]
            for start, end, score in (*own, *span.runners_up)
            if first <= start and end <= last
        ],
        "reason": span.reason if isinstance(span, Dropped) else None,
    }


def _relations(row: Row) -> Iterator[Json]:
    """An end that lies in another sentence has no slot here."""
    if not row.relations:
        return
    projection = row.projection
    spans: list[Placed | Dropped] = [*projection.placed, *projection.dropped]
    texts = {span.source.id: span.source.text for span in spans}
    slots = {slot.source.id: number for number, slot in enumerate(row.slots)}
    for number in row.relations:
        relation = projection.relations[number]
        ends = [{"text": texts[id], "slot": slots.get(id)} for id in relation.ends]
        yield {"number": number, "label": relation.label, "ends": ends}
