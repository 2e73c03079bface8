"""Text that nobody annotated. It never passes for text with no entities."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache

from spacy.tokens import Doc

from ..errors import CodecError
from ..pipeline.extensions import RESULT, get_projection, missing_of
from .layouts import dialects
from .lines.columns import DOCSTART
from .options import Options
from .records import RecordFields, is_blank, mentions_of, record_of
from .table import FORMATS, Format, MissingAnnotation

Entries = Iterator[Doc | CodecError]


def noted(read: Callable[[], Entries]) -> Entries:
    """In a file with labels, a record with no annotation is unannotated, and not just text."""

    @cache
    def is_labelled() -> bool:
        return any(isinstance(each, Doc) and mentions_of(each) for each in read())

    for doc in read():
        if isinstance(doc, Doc) and is_blank(doc) and RESULT not in doc.user_data and is_labelled():
            doc._.codec_record = {**record_of(doc), "partial": True}
        yield doc


def writable(
    docs: Iterable[Doc], chosen: Format, options: Options, unfit: list[str]
) -> Iterator[Doc]:
    """Without the records that have nothing left, or gaps that the format cannot show.

    The latter are added to `unfit`. Plain text keeps a blank line, so parallel files stay parallel.
    """
    gone = RecordFields()
    for doc in docs:
        is_emptied = not doc.text.strip() and (get_projection(doc) or {}).get("left_out")
        is_unfit = _gaps_of(doc) > _room(doc, chosen, options)
        if (is_emptied and chosen.name != "text") or is_unfit:
            gone = _inheriting(record_of(doc), gone)
            unfit += [doc.text[:60]] * is_unfit
            continue
        if gone:
            doc, gone, record = doc.copy(), RecordFields(), _inheriting(record_of(doc), gone)
            doc._.codec_record = record
        yield doc


def _gaps_of(doc: Doc) -> MissingAnnotation:
    return (
        MissingAnnotation.NONE
        if not missing_of(doc)
        else MissingAnnotation.RECORDS
        if is_blank(doc)
        else MissingAnnotation.TOKENS
    )


def _room(doc: Doc, chosen: Format, options: Options) -> MissingAnnotation:
    """JSON files and tables hold a record in the dialect that it came in, unless one is named."""
    format_data = record_of(doc).get("jsonl", {}).get("dialect") if chosen.has_dialects else None
    name = dialects.named(options) or format_data or chosen.name
    return MissingAnnotation.RECORDS if name == dialects.DESCRIBED else FORMATS[name].gaps


def _inheriting(record: RecordFields, gone: RecordFields) -> RecordFields:
    """With what an earlier record carried for its whole file, or for its document."""
    record = record.copy()
    for name in ("rasa", "snips", "jsonl"):
        if name in record and (rest := gone.get(name, {}).get("rest")):
            record[name] = {**record[name], "rest": rest}
    opening = [x for x in gone.get("conll", {}).get("before", ()) if _opens_document(x)]
    format_data = record.get("conll", {}).get("before", ())
    if opening and "conll" in record and not any(map(_opens_document, format_data)):
        blank = [""] * opening[-1].startswith(DOCSTART)
        record["conll"] = {**record["conll"], "before": [*opening, *blank, *format_data]}
    return record


def _opens_document(line: str) -> bool:
    return line.startswith((DOCSTART, "# newdoc"))
