"""Reading and writing corpora. Each record becomes one Doc, and each format has its own module."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path

from spacy.tokens import Doc

from .. import migrations
from ..errors import CodecError
from ..pipeline.spans import set_relations
from ..records.record import Relation
from ..text import tags
from ..text.tokens import blank
from . import files, missing_annotation, unreviewed
from .documents import brat, oneie
from .layouts import dialects, dygie, labelstudio, offsets
from .lines import text
from .lines.columns import Layout
from .options import DEFAULTS, Options
from .pairing import pair
from .records import Json, RecordFields, links_of, record_of
from .table import FORMATS, Capability, Format, candidates, companions, guess

__all__ = ["FORMATS", "Options", "companions", "guess", "pair", "read", "write"]

logger = logging.getLogger("spacy_codec")


def read(
    path: Path | str,
    lang: str,
    options: Options = DEFAULTS,
    on_invalid: Callable[[CodecError], object] | None = None,
) -> Iterator[Doc]:
    """Yield a file's records. A bad one is an error, or is passed to `on_invalid` and skipped."""
    for entry in entries(Path(path), lang, options):
        if not isinstance(entry, CodecError):
            yield entry
        elif on_invalid:
            on_invalid(entry)
        else:
            raise entry


def entries(path: Path, lang: str, options: Options) -> Iterator[Doc | CodecError]:
    """Yield a Doc for each record, or an error in its position, so parallel files stay parallel."""
    if not (path.is_file() or path.is_dir()):
        problem = "This is not a regular file" if path.exists() else "There is no such file"
        raise CodecError(f"{path}: {problem}. Check the path.")
    blank(lang)  # Report an unknown language now, and not as an error in the first record.
    format = candidates(guess(path, options))[-1]
    read_all = partial(_entries, path, lang, options, format)
    yield from missing_annotation.mark_unannotated(read_all) if format.stores else read_all()


def _entries(path: Path, lang: str, options: Options, format: Format) -> Iterator[Doc | CodecError]:
    try:
        if format.name == "text" and not options.format:
            _warn_if_wrapped(path, options)
        for where, parse in format.read(path, lang, replace(options, format=format.name)):
            try:
                yield _with_relations(parse())
            except CodecError as error:
                yield files.located(error, path, where)
    except (CodecError, OSError) as error:
        raise files.located(error, path) from None


@cache  # A run into several languages reads its input for each.
def _warn_if_wrapped(path: Path, options: Options) -> None:
    if text.looks_wrapped(files.head(path, options)):
        logger.warning(
            f"Warning: {path} looks hard-wrapped, but each line is read as a record. "
            "--format paragraphs joins the lines, and --format text leaves them."
        )


def _with_relations(doc: Doc) -> Doc:
    """Upgrade a Doc from an earlier release, and set the relations that its format data implies."""
    relations = doc._.codec_relations
    migrations.format_data(record_of(doc), bool(relations))
    if relations is None and (relations := list(_stored_relations(doc))):
        set_relations(doc, relations)
    return doc


def _stored_relations(doc: Doc) -> Iterable[Relation]:
    """Return the relations that are kept in a Doc's format data, in that format's own form."""
    record = record_of(doc)
    format_data = record.get("jsonl", {})
    if "relations" in format_data:
        return offsets.take_stored_relations(doc, format_data)
    if format_data.get("dialect") == "label-studio":
        return labelstudio.relations_in(format_data)
    if format_data.get("dialect") == "dygie":
        return dygie.relations_in(format_data)
    if "brat" in record:
        return brat.relations_in(record["brat"]["links"])
    return oneie.relations_in(record["oneie"]["links"]) if "oneie" in record else ()


def write(docs: Iterable[Doc], path: Path | str, options: Options = DEFAULTS) -> int:
    """Write Docs to a file, with a warning about anything that its format cannot store.

    RETURNS: The number of records that were skipped, because they are not fully annotated and
        the format cannot say so.
    """
    name = guess(path, options, writing=True)
    if options.scheme not in (None, *tags.SCHEMES):
        raise CodecError(f"Unknown scheme {options.scheme!r}. Use {', '.join(tags.SCHEMES)}.")
    docs = map(_with_relations, docs)
    if name == "doccano":  # If a doccano file has relations, all its records use another layout.
        docs = _with_uniform_relations(docs)
    first = next(docs, None)
    output = _writer(name, RecordFields() if first is None else record_of(first))
    options = replace(options, format=name)
    skipped: list[str] = []
    docs = _with_current_marks(docs if first is None else chain([first], docs), output, options)
    docs = missing_annotation.writable(docs, output, options, skipped)
    lost_relations = 0

    def count_lost_relations(doc: Doc) -> Doc:
        nonlocal lost_relations
        if doc._.codec_relations:
            lost_relations += len(unsupported_relations(doc, options))
        return doc

    lost_spans = sum(1 for _ in output.write(map(count_lost_relations, docs), Path(path), options))
    if lost_spans:
        logger.warning(
            f"Warning: {_count(lost_spans, 'span')} left out, as {name} output has no room "
            "for them. .spacy and .jsonl hold every span, overlapping ones too."
        )
    if lost_relations:
        logger.warning(
            f"Warning: {_count(lost_relations, 'relation')} left out, as {name} output has "
            "no room for them. .spacy and --output-format prodigy hold them all."
        )
    if skipped:
        logger.warning(
            f"Warning: {len(skipped):,} of the records are left out, as {name} output cannot say "
            f"that they are not fully annotated: {', '.join(map(repr, skipped[:10]))}"
        )
    return len(skipped)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _with_current_marks(docs: Iterable[Doc], format: Format, options: Options) -> Iterator[Doc]:
    """Yield the Docs with their `unreviewed` marks up to date. Refuse a format that loses marks."""
    loses_marks = Capability.SPANS in format.stores and Capability.FIELDS not in format.stores
    for doc in docs:
        if unreviewed.has_mark(doc):
            doc = unreviewed.with_current_mark(doc)
        if unreviewed.has_mark(doc) and loses_marks and not options.suggestions:
            raise CodecError(
                f"These labels are a model's guesses, and {format.name} output cannot say so. "
                "Write .jsonl, .conll or .spacy, or add --suggestions to write them as labels."
            )
        yield doc


def _with_uniform_relations(docs: Iterator[Doc]) -> Iterator[Doc]:
    """Give every Doc a list of relations, perhaps empty, if any of the first Docs has relations."""
    start = list(islice(docs, 1000))
    has_relations = any(doc._.codec_relations for doc in start)
    for doc in chain(start, docs):
        if has_relations and doc._.codec_relations is None:
            doc = doc.copy()
            doc._.codec_relations = []
        yield doc


def can_write(doc: Doc, options: Options) -> bool:
    """Return False if the output needs a relation or an answer that the Doc does not have."""
    format_data = _dialect_data(doc, options)
    return format_data is None or dialects.can_dump(doc, format_data, dialects.named(options))


def unsupported_relations(doc: Doc, options: Options) -> list[Relation]:
    """Return the Doc's relations that the output format cannot store."""
    links = links_of(doc)
    if (format_data := _dialect_data(doc, options)) is not None:
        return dialects.unsupported_relations(doc, links, format_data, dialects.named(options))
    has_relations = Capability.RELATIONS in _stores(doc, options)
    return [] if has_relations else [link.relation for link in links]


def _dialect_data(doc: Doc, options: Options) -> Json | None:
    """Return the format data that a dialect would write the Doc with, or None if none does."""
    record = record_of(doc)
    output = _writer(options.format or "", record)
    if output.name == "blocks":
        return record.get("blocks", {})
    has_layouts = Capability.LAYOUTS in output.stores or output.name in dialects.NAMES
    return record.get("jsonl", {}) if has_layouts else None


def has_only_relation_ends(doc: Doc) -> bool:
    """Return whether the Doc's layout stores no spans but its relations' ends, as TACRED does."""
    record = record_of(doc)
    layout = dialects.layout_of(record.get("blocks") or record.get("jsonl", {}))
    return bool(layout and not layout.spans)


def writes_pos(doc: Doc, path: Path, options: Options) -> bool:
    """Return whether the output stores the Doc's parts of speech."""
    layout = Layout(**record_of(doc).get("conll", {}).get("layout", {}))
    is_conllu = files.suffix(path) == ".conllu" or layout.is_conllu
    name = _writer(options.format or "", record_of(doc)).name
    has_layouts = Capability.LAYOUTS in FORMATS[name].stores
    has_key = has_layouts and dialects.UPOS in record_of(doc).get("jsonl", {})
    return name == "spacy" or (name == "conll" and is_conllu) or has_key


def writes_fields(doc: Doc, options: Options) -> bool:
    """Return whether the output stores the record's spans and extra fields, such as an id."""
    return Capability.FIELDS in _stores(doc, options)


def writes_folder(options: Options) -> bool:
    return any(format.is_folder for format in candidates(options.format or ""))


def writes_spans(doc: Doc, options: Options) -> bool:
    return Capability.SPANS in _stores(doc, options)


def _stores(doc: Doc, options: Options) -> Capability:
    """Return what the format that would write the Doc can store."""
    return _writer(options.format or "", record_of(doc)).stores


def _writer(name: str, record: RecordFields) -> Format:
    """Return the format to write. If several share the extension, prefer the record's own."""
    *others, default = candidates(name)
    if name == "txt" and record.get("conll", {}).get("suffix") != ".txt":
        others = [format for format in others if format.name != "conll"]
    return next((format for format in others if format.name in record), default)
