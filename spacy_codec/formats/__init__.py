"""Files to Docs and back: one Doc a record, and one module a format."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path

from spacy.tokens import Doc

from ..errors import CodecError
from ..records.record import Relation
from ..text import tags
from ..text.tokens import blank
from . import files, missing_annotation, unreviewed
from .layouts import dialects
from .lines import paragraphs
from .lines.columns import Layout
from .links import linked
from .options import DEFAULTS, Options
from .pairing import pair
from .records import RecordFields, links_of, record_of
from .table import FORMATS, Capability, Format, candidates, companions, guess

__all__ = ["FORMATS", "Options", "companions", "guess", "pair", "read", "write"]

_WITH_RELATIONS = ("spacy", "brat", "oneie", "webanno")  # And most dialects.
_WITHOUT_FIELDS = (
    "brat",
    "parallel",
    "pipes",
    "pubtator",
    "rasa",
    "snips",
    "spacy2",
    "webanno",
    "blocks",
)
logger = logging.getLogger("spacy_codec")


def read(
    path: Path | str,
    lang: str,
    options: Options = DEFAULTS,
    on_invalid: Callable[[CodecError], object] | None = None,
) -> Iterator[Doc]:
    """Stream a file's records. A bad one is an error, or is passed to `on_invalid` and skipped."""
    for entry in entries(Path(path), lang, options):
        if not isinstance(entry, CodecError):
            yield entry
        elif on_invalid:
            on_invalid(entry)
        else:
            raise entry


def entries(path: Path, lang: str, options: Options) -> Iterator[Doc | CodecError]:
    """A bad record keeps its place, so that parallel files stay parallel."""
    if not (path.is_file() or path.is_dir()):
        problem = "This is not a regular file" if path.exists() else "There is no such file"
        raise CodecError(f"{path}: {problem}. Check the path.")
    blank(lang)  # An unknown language is no fault of a record's.
    chosen = candidates(guess(path, options))[-1]
    read_all = partial(_entries, path, lang, options, chosen)
    yield from (
        read_all() if chosen.capability == Capability.TEXT else missing_annotation.noted(read_all)
    )


def _entries(path: Path, lang: str, options: Options, chosen: Format) -> Iterator[Doc | CodecError]:
    try:
        if chosen.name == "text" and not options.format:
            _warn_if_wrapped(path, options)
        for where, parse in chosen.read(path, lang, replace(options, format=chosen.name)):
            try:
                yield linked(parse())
            except CodecError as error:
                yield files.located(error, path, where)
    except (CodecError, OSError) as error:
        raise files.located(error, path) from None


@cache  # A run into several languages reads its input for each.
def _warn_if_wrapped(path: Path, options: Options) -> None:
    if paragraphs.looks_wrapped(files.head(path, options)):
        logger.warning(
            f"Warning: {path} looks hard-wrapped, but each line is read as a record. "
            "--format paragraphs joins the lines, and --format text leaves them."
        )


def write(docs: Iterable[Doc], path: Path | str, options: Options = DEFAULTS) -> int:
    """Stream Docs to a file, with a warning about what its format cannot hold.

    RETURNS: How many records were left out, as it cannot show that they are not fully annotated.
    """
    name = guess(path, options, writing=True)
    if options.scheme not in (None, *tags.SCHEMES):
        raise CodecError(f"Unknown scheme {options.scheme!r}. Use {', '.join(tags.SCHEMES)}.")
    docs = map(linked, docs)
    if name == "doccano":  # Its files with relations have another layout, in all their records.
        docs = _alike(docs)
    first = next(docs, None)
    chosen = _writer(name, RecordFields() if first is None else record_of(first))
    options = replace(options, format=name)
    unfit: list[str] = []
    docs = _with_guesses_marked(docs if first is None else chain([first], docs), chosen, options)
    docs = missing_annotation.writable(docs, chosen, options, unfit)
    roomless = 0

    def counted(doc: Doc) -> Doc:
        nonlocal roomless
        if doc._.codec_relations:
            roomless += len(unsupported_relations(doc, options))
        return doc

    if lost := sum(1 for _ in chosen.write(map(counted, docs), Path(path), options)):
        logger.warning(
            f"Warning: {lost:,} span{'s' * (lost > 1)} left out, as {name} output has no room "
            "for them. .spacy and .jsonl hold every span, overlapping ones too."
        )
    if roomless:
        logger.warning(
            f"Warning: {roomless:,} relation{'s' * (roomless > 1)} left out, as {name} output has "
            "no room for them. .spacy and --output-format prodigy hold them all."
        )
    if unfit:
        logger.warning(
            f"Warning: {len(unfit):,} of the records are left out, as {name} output cannot say "
            f"that they are not fully annotated: {', '.join(map(repr, unfit[:10]))}"
        )
    return len(unfit)


def _with_guesses_marked(docs: Iterable[Doc], chosen: Format, options: Options) -> Iterator[Doc]:
    for doc in docs:
        if unreviewed.has_mark(doc):
            doc = unreviewed.with_current_mark(doc)
        if unreviewed.has_mark(doc) and chosen.name in _WITHOUT_FIELDS and not options.suggestions:
            raise CodecError(
                f"These labels are a model's guesses, and {chosen.name} output cannot say so. "
                "Write .jsonl, .conll or .spacy, or add --suggestions to write them as labels."
            )
        yield doc


def _alike(docs: Iterator[Doc]) -> Iterator[Doc]:
    """If any of the first has relations, those that have none say so."""
    start = list(islice(docs, 1000))
    has_relations = any(doc._.codec_relations for doc in start)
    for doc in chain(start, docs):
        if has_relations and doc._.codec_relations is None:
            doc = doc.copy()
            doc._.codec_relations = []
        yield doc


def unsupported_relations(doc: Doc, options: Options) -> list[Relation]:
    """Those of its relations that this output cannot hold."""
    record, links = record_of(doc), links_of(doc)
    chosen = _writer(options.format or "", record)
    format_data = record.get("blocks", {}) if chosen.name == "blocks" else record.get("jsonl", {})
    if not (chosen.has_dialects or chosen.name in (*dialects.NAMES, "blocks")):
        return [] if chosen.name in _WITH_RELATIONS else [link.relation for link in links]
    return dialects.unsupported_relations(doc, links, format_data, dialects.named(options))


def has_only_relation_ends(doc: Doc) -> bool:
    """Whether it was read from a layout that has no room for spans but its relations' ends."""
    record = record_of(doc)
    layout = dialects.layout_of(record.get("blocks") or record.get("jsonl", {}))
    return bool(layout and not layout.spans)


def writes_pos(doc: Doc, path: Path, options: Options) -> bool:
    layout = Layout(**record_of(doc).get("conll", {}).get("layout", {}))
    is_conllu = files.suffix(path) == ".conllu" or layout.is_conllu
    name = _writer(options.format or "", record_of(doc)).name
    has_key = dialects.UPOS in record_of(doc).get("jsonl", {}) and FORMATS[name].has_dialects
    return name == "spacy" or (name == "conll" and is_conllu) or has_key


def writes_fields(doc: Doc, options: Options) -> bool:
    """Return whether the output has room for the record's spans and for a field such as an id."""
    chosen = _writer(options.format or "", record_of(doc))
    return chosen.capability > Capability.TEXT and chosen.name not in _WITHOUT_FIELDS


def writes_folder(options: Options) -> bool:
    return any(each.is_folder for each in candidates(options.format or ""))


def writes_spans(doc: Doc, options: Options) -> bool:
    return _writer(options.format or "", record_of(doc)).capability > Capability.TEXT


def _writer(name: str, record: RecordFields) -> Format:
    """Where formats share an extension, records stay in the one that they came in."""
    *others, usual = candidates(name)
    if name == "txt" and record.get("conll", {}).get("suffix") != ".txt":
        others = [each for each in others if each.name != "conll"]
    return next((each for each in others if each.name in record), usual)
