"""Running a pipeline over a file's records, with their own labels hidden from it."""

from collections.abc import Collection, Iterable, Iterator
from copy import deepcopy
from dataclasses import replace
from itertools import tee
from pathlib import Path

from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import is_package

from .. import formats
from ..errors import CodecError
from ..files.writing import replacing
from ..formats import unreviewed
from ..formats.classes import class_field
from ..formats.records import record_of
from ..learn.examples import ENDS, ENTS
from ..learn.schema import Schema
from ..learn.scoring import chosen_classes
from ..pipeline.hf import load_pipeline
from ..pipeline.spans import mentions_of, relations_of, set_groups, set_relations, spans_of
from ..pipeline.tagger import TrainedTagger
from ..text.tokens import make_doc, token_ranges
from ..text.words import split_ranges
from .data import language_named

NO_RELATION = "no_relation"


def is_pipeline(name: str) -> bool:
    """Return whether this is a spaCy pipeline's folder, or else an installed package's name."""
    return Path(name, "config.cfg").is_file() if Path(name).exists() else is_package(name)


def load_model(name: str, device: str = "auto") -> Language:
    """Open a spaCy pipeline in whichever language, or a Hugging Face model as `hf:NAME`."""
    nlp = load_pipeline(name, None, device)
    for _, pipe in nlp.pipeline:
        if isinstance(pipe, TrainedTagger):
            pipe.device = device
    return nlp


def language_of(nlp: Language, path: Path) -> str:
    """Return the language in which a pipeline reads a file."""
    langs = nlp.meta.get("spacy_codec", {}).get("lang", nlp.lang).split(",")
    return langs[0] if len(langs) == 1 else language_named(path, langs) or "xx"


def label_file(
    nlp: Language,
    source: Path,
    output: Path,
    given: Collection[str],
    reading: formats.Options,
    writing: formats.Options,
) -> int:
    """Write a file's records with the pipeline's labels, and return how many there were."""
    name = formats.guess(output, writing, writing=True)
    writing, count = replace(writing, format=name), 0

    def marked(docs: Iterable[Doc]) -> Iterator[Doc]:
        nonlocal count
        for count, doc in enumerate(docs, 1):  # noqa: B007
            has_room = not writing.suggestions and formats.writes_fields(doc, writing)
            yield unreviewed.mark(doc) if has_room else doc

    docs = formats.read(source, language_of(nlp, source), reading)
    with replacing(output, "tagged file", source, *formats.companions(source, reading)) as draft:
        formats.write(marked(labelled(nlp, docs, given)), draft, writing)
        if not count:
            raise CodecError(f"{source} has no records. Check the file and its --format.")
    return count


def schema_of(nlp: Language) -> Schema | None:
    """Return what the pipeline's trained or exported tagger predicts, if it has one."""
    # An installed export brings its own copy of the classes, so `isinstance` would miss it.
    return next((pipe.schema for _, pipe in nlp.pipeline if hasattr(pipe, "schema")), None)


def given_groups(nlp: Language, doc: Doc) -> set[str]:
    """Return the record's span groups that are the model's input, and not for it to predict.

    Those are the ends of a relation that is to be classified, or all the spans if the model
    relates spans but finds none itself.
    """
    schema = schema_of(nlp)
    if schema and schema.relations.labels and not schema.spans.layers:
        return {ENTS, *doc.spans}
    return {ENTS, ENDS} if formats.has_only_relation_ends(doc) else {ENDS}


def predictions(nlp: Language, docs: Iterable[Doc], given: Collection[str] = ()) -> Iterator[Doc]:
    """Yield the pipeline's predictions. It sees each record's texts and `given` span groups."""
    return nlp.pipe(without_labels(doc, nlp, {*given, *given_groups(nlp, doc)}) for doc in docs)


def labelled(nlp: Language, docs: Iterable[Doc], given: Collection[str] = ()) -> Iterator[Doc]:
    """Yield the records with the pipeline's labels in place of their own."""
    docs, copies = tee(docs)
    for doc, predicted in zip(docs, predictions(nlp, copies, given), strict=True):
        predicted._.codec_record = record = deepcopy(record_of(doc))
        record.pop("partial", None)
        record.get("meta", {}).pop(unreviewed.MARK, None)
        if predicted.cats:
            # Most formats have room for a record's class, but not for each class's probability.
            names = [name for (name,) in chosen_classes(predicted.cats)]
            is_exclusive = abs(sum(predicted.cats.values()) - 1) < 1e-3
            field = class_field(doc) or (
                "intent" if predicted.has_annotation("ENT_IOB") else "label"
            )
            record.setdefault("meta", {})[field] = names[0] if is_exclusive else names
            predicted.cats = {}
        elif doc.cats:
            predicted.cats = dict(doc.cats)
        if formats.has_only_relation_ends(doc):
            _as_one_relation(predicted, doc)
        yield predicted


def _as_one_relation(predicted: Doc, doc: Doc) -> None:
    """Set `no_relation` if none was predicted, since a record like SemEval's needs a relation."""
    predicted.set_ents(list(predicted.ents))
    none = [relation._replace(label=NO_RELATION, more={}) for relation in relations_of(doc)]
    set_relations(predicted, relations_of(predicted) or none)


def without_labels(doc: Doc, nlp: Language, given: Collection[str] = ()) -> Doc:
    """Return a copy with only its texts and `given` groups.

    A file's own tokens are kept, but not those that were cut to fit its spans.
    """
    text, mentions = doc.text, [span for span in mentions_of(doc) if span.group in given]
    copy = nlp.make_doc(text) if record_of(doc).get("untokenized") else None
    if copy is None or mentions:
        edges = (edge for mention in mentions for edge in mention[:2])
        tokens = split_ranges(token_ranges(doc if copy is None else copy), edges)
        copy = make_doc(nlp.vocab, text, tokens)
        spans = spans_of(copy, mentions)
        copy.set_ents(spans[ENTS], default="unmodified")
        set_groups(copy, spans, {name: {} for name in spans if name != ENTS})
    if doc._.codec_fields:
        copy._.codec_fields = dict(doc._.codec_fields)
    return copy
