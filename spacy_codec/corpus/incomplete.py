"""Sentences that lost a span, which would teach a tagger that the span's words are nothing."""

from collections.abc import Sequence
from typing import Any, cast

from spacy.tokens import Doc

from ..pipeline.extensions import ENTS, RESULT, Dropped, Projection
from ..report.pairs import FILTERED

REMOVED = "sentence_removed"  # The reason for placed spans that go with their sentence.

Ranges = set[tuple[int, int]]


def sentences(projection: Projection, group: str | None = None) -> Ranges:
    """The target's sentences that lost a span, of one group or of any."""
    return {
        (span["sentence"][0], span["sentence"][1])
        for span in projection["dropped"]
        if span["reason"] != FILTERED and group in (None, span["group"])
    }


def mark(doc: Doc, projection: Projection) -> None:
    """Where an entity was lost, make the tokens outside the other entities unannotated."""
    if ranges := sentences(projection, ENTS):
        missing = [doc[t.i : t.i + 1] for t in doc if not t.ent_type and _inside(t.idx, ranges)]
        doc.set_ents([], missing=missing, default="unmodified")


def drop(doc: Doc, projection: Projection) -> tuple[Doc | None, Projection]:
    """Cut out the incomplete sentences. There is no Doc if they were all that it had."""
    ranges = sentences(projection)
    if not ranges:
        return doc, projection
    text, tokens = projection["target"], projection["tokens"]
    # A cut takes the white space after it along, or at the end of the text, that before it.
    kept = [s for s in projection["sentences"] if s[3] > s[2] and not _inside(s[2], ranges)]
    cuts = {
        next(((start, s[2]) for s in kept if s[2] > start), (kept[-1][3] if kept else 0, len(text)))
        for start, end in ranges
        if start < end
    }
    offsets = [0]  # For each old offset, the new one.
    for position in range(len(text)):
        offsets.append(offsets[-1] + (not _inside(position, cuts)))

    def moved(items: Sequence[Any]) -> list[Any]:
        return [
            {**item, "start": offsets[item["start"]], "end": offsets[item["end"]]}
            for item in items
            if not _inside(item["start"], cuts)
        ]

    dropped = [*projection["dropped"]]
    for placed in projection["placed"]:
        if _inside(placed["start"], cuts):
            dropped.append(cast(Dropped, {**placed["source"], "reason": REMOVED}))
    rest: Projection = {
        **projection,
        "target": "".join(c for position, c in enumerate(text) if not _inside(position, cuts)),
        "tokens": [(offsets[a], offsets[b]) for a, b in tokens if offsets[a] < offsets[b]],
        "sentences": [(s[0], s[1], offsets[s[2]], offsets[s[3]]) for s in kept],
        "placed": moved(projection["placed"]),
        "flags": moved(projection["flags"]),
        "dropped": [
            {**span, "sentence": [offsets[edge] for edge in span.get("sentence", (0, 0))]}
            for span in dropped
        ],
    }
    doc.user_data[RESULT] = rest
    return doc._.projected if kept else None, rest


def _inside(offset: int, ranges: Ranges) -> bool:
    return any(start <= offset < end for start, end in ranges)
