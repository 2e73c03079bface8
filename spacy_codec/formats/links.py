"""The relations of a record whose format keeps its own account of them, beside its spans' ids."""

from collections.abc import Iterable

from spacy.tokens import Doc

from ..pipeline.relations import set_relations
from ..records.record import Relation
from .documents import brat, oneie
from .layouts import dygie, labelstudio, offsets
from .records import RecordFields, record_of


def linked(doc: Doc) -> Doc:
    """With `codec_relations`. A Doc that an earlier release saved gets them in the same way."""
    if doc._.codec_relations is None and (found := list(_relations_in(record_of(doc), doc))):
        set_relations(doc, found)
    return doc


def _relations_in(record: RecordFields, doc: Doc) -> Iterable[Relation]:
    format_data = record.get("jsonl", {})
    if "relations" in format_data:
        return offsets.migrated_relations(format_data, doc)
    if format_data.get("dialect") == "label-studio":
        return labelstudio.relations_in(format_data)
    if format_data.get("dialect") == "dygie":
        return dygie.relations_in(format_data)
    if "brat" in record:
        return brat.relations_in(record["brat"]["links"])
    return oneie.relations_in(record["oneie"]["links"]) if "oneie" in record else ()
