"""A Doc's relations, which `doc._.codec_relations` holds as plain data."""

from collections.abc import Iterable
from typing import Any

from spacy.tokens import Doc

from ..errors import CodecError
from ..records.record import KINDS, RELATION, Relation


def relations_of(doc: Doc) -> list[Relation]:
    return list(map(_checked, doc._.codec_relations or ()))


def set_relations(doc: Doc, relations: Iterable[Relation]) -> None:
    doc._.codec_relations = [
        {key: value for key, value in each._asdict().items() if value != {}} for each in relations
    ]


def _checked(given: Any) -> Relation:
    match given:
        case {"label": str(label), "head": str(head), "child": str(child)} if head and child:
            if (kind := given.get("kind", RELATION)) in KINDS:
                return Relation(label, head, child, kind, given.get("more", {}))
    raise CodecError(
        f"{given!r:.80} in doc._.codec_relations is no relation. Give it a label, and as its head "
        f"and child the `id_` of two spans. Its kind, if it has one, is among {', '.join(KINDS)}."
    )
