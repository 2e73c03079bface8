"""`codec_annotator`: translate each Doc into English, label that, and bring the labels back."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.scorer import Scorer, get_ner_prf
from spacy.tokens import Doc, Span, SpanGroup
from spacy.training import Example
from spacy.util import filter_spans

from ..errors import CodecError
from .bias import is_exclusive
from .component import Component
from .extensions import ENTS, RESULT, Flag, Projection, supply
from .projector import Projector, Settings
from .tagger import describe_pipeline, load_pipeline
from .tokens import token_ranges

_OWN: dict[str, Any] = {
    "pipeline": "hf:dslim/bert-base-NER",
    "lang": None,
    "pipeline_lang": "en",
    "given": [],
    "spans_key": None,
}
_SHARED = {
    key: value
    for key, value in asdict(Settings()).items()
    if key not in ("source_lang", "target_lang", "output")
}


@Language.factory(
    "codec_annotator",
    default_config=_OWN | _SHARED,
    assigns=["doc.ents", "doc.spans", "doc.cats"],
    default_score_weights={"ents_f": 1.0, "ents_p": 0.0, "ents_r": 0.0, "ents_per_type": None},
)
def make_annotator(
    nlp: Language,
    name: str,
    pipeline: str,
    lang: str | None,
    pipeline_lang: str,
    given: list[str],
    spans_key: str | None,
    model: str,
    translator: str | None,
    tokenizer: str | None,
    method: str,
    method_config: dict[str, Any],
    device: str,
    precision: str,
    spans: list[str] | None,
    rename: dict[str, str],
    labels: list[str] | None,
    min_score: float,
    weights: str | None,
    beams: int,
    temperature: float,
    seed: int,
    joint: bool,
    batch_size: int,
) -> "Annotator":
    lang = lang or str(nlp.lang)
    if lang in ("xx", "mul"):
        raise CodecError("This pipeline has no one language. Set `lang`, such as 'sw'.")
    values = locals()
    shared = {key: values[key] for key in _SHARED}
    settings = Settings(source_lang=pipeline_lang, target_lang=lang, **shared)
    return Annotator(pipeline, settings, given, spans_key)


class Annotator(Component):
    """`settings` are those of the way back: English is the source, and the Doc is the target.

    given: The Doc's own span groups, or "ents", to project into English for the pipeline to read.
    spans_key: A span group for the pipeline's entities, in place of `doc.ents`.
    """

    def __init__(
        self,
        pipeline: str,
        settings: Settings,
        given: Sequence[str] = (),
        spans_key: str | None = None,
    ) -> None:
        super().__init__(settings.batch_size)
        if settings.method == "markers":
            raise CodecError(
                "The method 'markers' writes its own translation, so it cannot label your text. "
                "Use the method 'lattice'."
            )
        self.pipeline, self.given, self.spans_key = pipeline, list(given), spans_key
        self.lang, self.pipeline_lang = settings.target_lang, settings.source_lang or "en"
        self.back = Projector(replace(settings, output="source"))
        if settings.translator and not given:  # Then `model` need only translate from English.
            settings = replace(settings, model=settings.translator, tokenizer=None)
        languages: dict[str, Any] = {"source_lang": self.lang, "target_lang": self.pipeline_lang}
        unfiltered: dict[str, Any] = {"rename": {}, "labels": None, "min_score": 0, "weights": None}
        self.out = Projector(
            replace(settings, **languages, **unfiltered, spans=self.given, output="source")
        )

    @cached_property
    def nlp(self) -> Language:
        return load_pipeline(self.pipeline, self.pipeline_lang, self.back.settings.device)

    def describe(self) -> dict[str, str]:
        """Load the models, check that they go both ways, and say what they are."""
        translate = self.out.method.models.translate
        return {
            **self.back.describe(),
            "translator": f"{translate.direction.model.name} {translate.direction.model.revision}",
            "engine": translate.engine if self.out._translated else "none",
            "nlp": describe_pipeline(self.nlp),
        }

    def pipe(self, docs: Iterable[Doc], *, batch_size: int | None = None) -> Iterator[Doc]:
        for batch in self.batches(docs, batch_size):
            nlp = self.nlp  # A wrong name should not wait for a translation.
            trips = [doc.user_data[RESULT] for doc in self.out.pipe(map(self._unlabelled, batch))]
            tagged = nlp.pipe(map(self._english, trips))
            tagged = self.back.pipe(map(self._returning, tagged, batch, trips))
            yield from map(self._label, batch, tagged, trips)

    def _unlabelled(self, doc: Doc) -> Doc:
        copy = doc.copy()
        if ENTS not in self.given:
            copy.set_ents([])
        return copy

    def _english(self, trip: Projection) -> Doc:
        """The translation in the pipeline's own tokens, with the given spans and further texts."""
        english = self.nlp.make_doc(trip["target"])
        english._.codec_fields = dict(trip["fields"]) or None
        starts = {start for _, _, start, _ in trip["sentences"]}
        for token in english:
            if token.idx in starts:
                token.is_sent_start = True
        for name in self.given:
            spans = list(_spans(english, trip, name))
            if name == ENTS:
                english.set_ents(filter_spans(spans))
            else:
                english.spans[name] = _group(english, name, trip["groups"].get(name, {}), spans)
        return english

    def _returning(self, english: Doc, doc: Doc, trip: Projection) -> Doc:
        """Leave on `english` what goes back, and supply the Doc as its translation."""
        if english.text != trip["target"]:
            raise CodecError(f"The pipeline {self.pipeline!r} changes its text. Name another.")
        for name in self.given:
            english.spans.pop(name, None)
        if self.spans_key and ENTS not in self.given:
            english.spans[self.spans_key] = english.ents
        if self.spans_key or ENTS in self.given:
            english.set_ents([], default="missing")
        supply(
            english,
            doc.text,
            tokens=token_ranges(doc),
            sentences=[(*pair[2:], *pair[:2]) for pair in trip["sentences"]],
            fields=dict(english._.codec_fields or {}) | dict(doc._.codec_fields or {}),
        )
        return english

    def _label(self, doc: Doc, english: Doc, trip: Projection) -> Doc:
        projection: Projection = english.user_data[RESULT]
        if english.has_annotation("ENT_IOB"):
            doc.set_ents(list(_spans(doc, projection, ENTS)))
        for name, attrs in projection["groups"].items():
            doc.spans[name] = _group(doc, name, attrs, _spans(doc, projection, name))
        doc.cats.update(english.cats)
        doc.user_data[RESULT] = {**projection, "flags": list(_flags(trip))}
        return doc

    def score(self, examples: Iterable[Example], **_: Any) -> dict[str, Any]:
        """spaCy's usual scores for whatever was set: entities, each span group, and classes."""
        examples = list(examples)
        predicted = [example.predicted for example in examples]
        scores = get_ner_prf(examples)
        for key in {key for doc in predicted for key in doc.spans} - set(self.given):
            scores |= Scorer.score_spans(
                examples,
                f"spans_{key}",
                getter=lambda doc, attr: doc.spans.get(attr.removeprefix("spans_"), []),
                allow_overlap=True,
            )
        if labels := sorted({label for doc in predicted for label in doc.cats}):
            exclusive = all(is_exclusive(doc.cats) for doc in predicted)
            scores |= Scorer.score_cats(examples, "cats", labels=labels, multi_label=not exclusive)
        return scores

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        """The models and the English pipeline are named in the config, and not saved."""
        return self.back.to_bytes()

    def from_bytes(self, data: bytes, *, exclude: Iterable[str] = ()) -> "Annotator":
        self.back.from_bytes(data)
        return self

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        self.back.to_disk(path)

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> "Annotator":
        self.back.from_disk(path)
        return self

    def __getstate__(self) -> dict[str, Any]:
        """A worker process loads its own pipeline."""
        return {key: value for key, value in self.__dict__.items() if key != "nlp"}


def _spans(doc: Doc, projection: Projection, group: str) -> Iterator[Span]:
    """A group's placed spans, on a Doc of the target text."""
    for placed in projection["placed"]:
        source = placed["source"]
        if source["group"] == group:
            found = (placed["start"], placed["end"], placed["label"], source["kb_id"])
            span = doc.char_span(*found, alignment_mode="expand", span_id=source["id"])
            assert span is not None, "a placed span lies within the text"
            yield span


def _group(doc: Doc, name: str, attrs: dict[str, Any], spans: Iterable[Span]) -> SpanGroup:
    return SpanGroup(doc, name=name, attrs=dict(attrs), spans=list(spans))


def _flags(trip: Projection) -> Iterator[Flag]:
    """What went wrong on the way into English, by its place in the user's text."""
    sentences = {(c, d): (a, b) for a, b, c, d in trip["sentences"]}
    for flag in trip["flags"]:
        start, end = sentences.get((flag["start"], flag["end"]), (0, 0))
        yield Flag(start=start, end=end, reason=flag["reason"])
    for span in trip["dropped"]:
        yield Flag(start=span["start"], end=span["end"], reason="given_span_lost")
