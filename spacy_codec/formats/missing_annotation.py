"""Keeping unannotated text apart from text that is annotated as having no entities."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache

from spacy.tokens import Doc

from ..errors import CodecError
from ..pipeline.extensions import RESULT, get_projection, missing_of
from .layouts import dialects
from .lines.columns import DOCSTART
from .options import Options
from .records import RecordFields, is_blank, mentions_of, record_of
from .table import FORMATS, Capability, Format

Entries = Iterator[Doc | CodecError]


def mark_unannotated(read: Callable[[], Entries]) -> Entries:
    """Yield a file's records. If any has spans, mark those with no annotation as `partial`."""

    @cache
    def is_labelled() -> bool:
        return any(isinstance(entry, Doc) and mentions_of(entry) for entry in read())

    for doc in read():
        if isinstance(doc, Doc) and is_blank(doc) and RESULT not in doc.user_data and is_labelled():
            doc._.codec_record = {**record_of(doc), "partial": True}
        yield doc


def writable(
    docs: Iterable[Doc], output: Format, options: Options, skipped: list[str]
) -> Iterator[Doc]:
    """Yield the records that can be written without misrepresenting them.

    A record whose missing annotation the format cannot express is skipped, and the start of its
    text is added to `skipped`. A record whose sentences were all filtered out is skipped too,
    except in plain text, where a blank line keeps parallel files parallel.
    """
    last_skipped = RecordFields()
    for doc in docs:
        is_emptied = not doc.text.strip() and (get_projection(doc) or {}).get("left_out")
        is_unsupported = bool(missing_of(doc)) and not _can_mark_missing(doc, output, options)
        if is_unsupported:
            skipped.append(doc.text[:60])
        if is_unsupported or (is_emptied and output.name != "text"):
            last_skipped = _inherit(record_of(doc), last_skipped)
            continue
        if last_skipped:
            doc = doc.copy()
            doc._.codec_record = _inherit(record_of(doc), last_skipped)
            last_skipped = RecordFields()
        yield doc


def _can_mark_missing(doc: Doc, output: Format, options: Options) -> bool:
    """Return whether the output can mark the Doc's unannotated parts, or has no labels at all."""
    name = dialects.named(options)
    if not name and Capability.LAYOUTS in output.stores:  # A container keeps the record's layout.
        name = record_of(doc).get("jsonl", {}).get("dialect")
    if name == dialects.DESCRIBED:
        return is_blank(doc)
    stores = FORMATS[name].stores if name else output.stores
    needed = Capability.UNANNOTATED_RECORDS if is_blank(doc) else Capability.UNANNOTATED_TOKENS
    return needed in stores or stores == Capability.TEXT


def _inherit(record: RecordFields, skipped: RecordFields) -> RecordFields:
    """Return the record with the file-level or document-level data that a skipped one carried."""
    record = record.copy()
    for name in ("rasa", "snips", "jsonl"):
        if name in record and (rest := skipped.get(name, {}).get("rest")):
            record[name] = {**record[name], "rest": rest}
    document_start = list(filter(_starts_document, skipped.get("conll", {}).get("before", ())))
    comments = record.get("conll", {}).get("before", ())
    if document_start and "conll" in record and not any(map(_starts_document, comments)):
        blank_line = [""] if document_start[-1].startswith(DOCSTART) else []
        record["conll"] = {**record["conll"], "before": [*document_start, *blank_line, *comments]}
    return record


def _starts_document(line: str) -> bool:
    return line.startswith((DOCSTART, "# newdoc"))
