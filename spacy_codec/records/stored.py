"""A projection as plain data, which is how Docs and files store it. The keys are public."""

from typing import Any

from .. import migrations
from ..errors import CodecError
from .record import (
    Alternative,
    DecisionLog,
    Flag,
    ProjectedSpan,
    Projection,
    Relation,
    RemovedSentence,
    Sentence,
    SourceSpan,
    SpanExtension,
    UnprojectedSpan,
    WordLink,
)

VERSION = 5

Stored = dict[str, Any]


def dump(projection: Projection) -> Stored:
    values = dict(vars(projection))
    extensions, decision_logs = values.pop("span_extensions"), values.pop("decision_logs")
    return {
        "version": VERSION,
        **values,
        "sentences": [(*each.source, *each.target) for each in projection.sentences],
        "placed": list(map(_dump_placed, projection.placed)),
        "dropped": list(map(dump_dropped, projection.dropped)),
        "suggested": list(map(dump_dropped, projection.suggested)),
        "tokens": list(projection.tokens),
        "flags": [flag._asdict() for flag in projection.flags],
        "reviews": [each.review for each in projection.sentences],
        "left_out": [each._asdict() for each in projection.left_out],
        "relations": [each._asdict() for each in projection.relations],
        "word_links": list(map(tuple, projection.word_links)),
        "notes": list(map(tuple, extensions)),
        "dockets": list(map(tuple, decision_logs)),
        "unrevised": projection.unrevised and dump(projection.unrevised),
    }


def load(stored: Stored) -> Projection:
    stored = migrate(stored)
    unchanged = ("source_lang", "target_lang", "source", "target", "groups", "fields", "linker")
    policies = ("incomplete", "flagged", "is_tagged", "is_classified")
    sentences = zip(stored["sentences"], stored["reviews"], strict=True)
    return Projection(
        **{key: stored[key] for key in (*unchanged, *policies)},
        tokens=tuple(map(tuple, stored["tokens"])),
        sentences=tuple(Sentence((a, b), (c, d), review) for (a, b, c, d), review in sentences),
        placed=tuple(map(_load_placed, stored["placed"])),
        dropped=tuple(map(_load_dropped, stored["dropped"])),
        suggested=tuple(map(_load_dropped, stored["suggested"])),
        flags=tuple(Flag(**flag) for flag in stored["flags"]),
        unannotated=tuple(map(tuple, stored["unannotated"])),
        left_out=tuple(map(_load_left_out, stored["left_out"])),
        relations=tuple(Relation(**each) for each in stored["relations"]),
        unlinked=tuple(stored["unlinked"]),
        classes=None if stored["classes"] is None else tuple(stored["classes"]),
        source_tokens=tuple(map(tuple, stored["source_tokens"])),
        word_links=tuple(map(WordLink._make, stored["word_links"])),
        span_extensions=tuple(map(SpanExtension._make, stored["notes"])),
        left_behind=tuple(stored["left_behind"]),
        offered=tuple(map(tuple, stored["offered"])),
        models=tuple(stored["models"]),
        decision_logs=tuple(map(DecisionLog._make, stored["dockets"])),
        unrevised=stored["unrevised"] and load(stored["unrevised"]),
    )


def migrate(stored: Stored) -> Stored:
    """Return a stored projection in the latest version, and refuse one from a newer release."""
    if stored["version"] > VERSION:
        raise CodecError(
            f"This Doc's projection has format version {stored['version']}, and this "
            f"spacy-codec reads up to {VERSION}. Upgrade spacy-codec."
        )
    return migrations.projection(stored)


def dump_source(source: SourceSpan) -> Stored:
    """Return a source span as plain data. It has a `score` only if a tagger gave it one."""
    values = dict(vars(source))
    if source.score == 1:
        del values["score"]
    return values


def _dump_placed(span: ProjectedSpan) -> Stored:
    alternatives = list(map(list, span.runners_up))
    return vars(span) | {"source": dump_source(span.source), "runners_up": alternatives}


def dump_dropped(span: UnprojectedSpan) -> Stored:
    why = {"reason": span.reason, "sentence": list(span.sentence), "new_label": span.label}
    return {**dump_source(span.source), **why, "runners_up": [*map(list, span.runners_up)]}


def _load_left_out(sentence: Stored) -> RemovedSentence:
    return RemovedSentence(tuple(sentence["source"]), sentence["text"], sentence["reason"])


def _load_placed(span: Stored) -> ProjectedSpan:
    alternatives = tuple(map(Alternative._make, span["runners_up"]))
    return ProjectedSpan(
        **{**span, "source": SourceSpan(**span["source"]), "runners_up": alternatives}
    )


def _load_dropped(span: Stored) -> UnprojectedSpan:
    source = SourceSpan(**{key: span[key] for key in SourceSpan.__annotations__ if key in span})
    alternatives = tuple(map(Alternative._make, span["runners_up"]))
    return UnprojectedSpan(
        source, span["new_label"], span["reason"], tuple(span["sentence"]), alternatives
    )
