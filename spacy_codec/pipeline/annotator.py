"""`codec_annotator`: translate each Doc into English, label that, and bring the labels back."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from spacy.language import Language
from spacy.scorer import Scorer
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import filter_spans

from ..errors import CodecError
from ..records import filters
from ..records.record import ENTS, FAILED, Flag, Projection, Sentence
from ..settings import Settings
from ..text.texts import Record, Supplied
from ..text.tokens import token_ranges
from ..translate import NullTranslator
from ..translate.translators.function import FunctionTranslator
from .bias import is_exclusive
from .component import factory, settings_from
from .docs import apply_policy, record_from_doc
from .functions import function_for
from .hf import describe_pipeline, load_pipeline, pipeline_labels
from .projector import Projector
from .spans import set_groups, span_scores, spans_of

if TYPE_CHECKING:
    from ..align.lexicon import Lexicon
    from ..translate.dispatch import PairTranslator


@factory(
    "codec_annotator",
    Settings(incomplete="mark", flagged="mark"),  # The text is the user's own, so all of it stays.
    without=("source_lang", "target_lang", "output", "word_links"),
    assigns=["doc.ents", "doc.spans", "doc.cats"],
    default_score_weights={"ents_f": 1.0, "ents_p": 0.0, "ents_r": 0.0, "ents_per_type": None},
)
def make_annotator(
    nlp: Language,
    name: str,
    pipeline: str = "hf:dslim/bert-base-NER",
    lang: str | None = None,
    pipeline_lang: str = "en",
    given: list[str] = [],  # noqa: B006
    spans_key: str | None = None,
    **settings: Any,
) -> "Annotator":
    lang = lang or str(nlp.lang)
    if lang in ("xx", "mul"):
        raise CodecError("This pipeline has no one language. Set `lang`, such as 'sw'.")
    way_back = settings_from({**settings, "source_lang": pipeline_lang, "target_lang": lang})
    return Annotator(pipeline, way_back, given, spans_key)


class Annotator(Projector):
    """`settings` are those of the way back: English is the source, and the Doc is the target.

    given: The Doc's own span groups, or "ents", to project into English for the pipeline to read.
    spans_key: A span group for the pipeline's entities, in place of `doc.ents`.
    """

    def __init__(
        self, pipeline: str, settings: Settings, given: Sequence[str], spans_key: str | None = None
    ) -> None:
        super().__init__(settings)
        if settings.method == "markers":
            problem = "The method 'markers' writes its own translation"
            raise CodecError(f"{problem}, so it cannot label your text. Use the method 'lattice'.")
        self.pipeline, self.given, self.spans_key = pipeline, list(given), spans_key
        english, lang = settings.lang_pair
        settings = replace(
            settings, rename={}, labels=None, min_score=0, weights=None, flagged="keep"
        )
        if not given:  # The way out has no spans to place, so it needs only its translator.
            settings = settings.with_method("match")
        self._out = Projector(replace(settings, source_lang=lang, target_lang=english))
        self.translation_memory = self._out.translation_memory

    @property
    def out(self) -> Projector:
        return self._out

    @cached_property
    def translator(self) -> "PairTranslator":
        """Some methods translate a span alone, from English. Not every translator goes that way."""
        from ..translate.dispatch import PairTranslator
        from ..translate.translators.model import ModelTranslator

        settings, translator = self.settings, self.out.translator.backend
        if isinstance(translator, ModelTranslator):
            return PairTranslator(replace(settings, translator=None))
        route, way_out = (
            PairTranslator(settings, function_for(settings)),
            self.out.settings.lang_pair,
        )
        if isinstance(translator, FunctionTranslator) and not translator.is_multilingual(*way_out):
            route.backend = NullTranslator()
        return route

    @cached_property
    def nlp(self) -> Language:
        return load_pipeline(
            self.pipeline, self.settings.lang_pair[0], self.settings.device, self.settings.precision
        )

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """For `nlp.pipe_labels`. spaCy asks on saving too, so this loads no weights."""
        kept = filter(self.settings.includes_label, pipeline_labels(self.pipeline))
        return tuple(sorted(set(map(self.settings.renamed, kept))))

    def describe(self) -> dict[str, str]:
        """Load the models, check that they go both ways, and say what they are."""
        translator = self.out.translator.describe(check=True) | self.out._studied_with
        return self.method.load() | translator | {"nlp": describe_pipeline(self.nlp)}

    def pipe(self, docs: Iterable[Doc], *, batch_size: int | None = None) -> Iterator[Doc]:
        for batch in self.batches(docs, batch_size):
            nlp = self.nlp  # A wrong name should not wait for a translation.
            self.prepare(translating=True)
            leaving = list(map(self._leaving, batch))
            trips = self.out.project(leaving, self.out.translate)
            tagged = list(nlp.pipe(map(self._english, trips)))
            returning = list(map(self._returning, tagged, batch, trips))
            found = self.project(returning, self.translator)
            yield from map(self._label, batch, tagged, trips, found)

    def pairs_in(self, docs: Iterable[Doc]) -> Iterator[tuple[str, str]]:
        return ((english, text) for text, english in self.out.pairs_in(docs))

    def use_lexicon(self, lexicon: "Lexicon | None") -> None:
        super().use_lexicon(lexicon)
        self.out.use_lexicon(lexicon)

    def _leaving(self, doc: Doc) -> Record:
        original = record_from_doc(doc, self.given)
        return replace(original, spans=[s for s in original.spans if s.group in self.given], pos=())

    def _english(self, trip: Projection) -> Doc:
        """The translation in the pipeline's own tokens, with the given spans and further texts."""
        english = self.nlp.make_doc(trip.target)
        english._.codec_fields = dict(trip.fields) or None
        starts = {sentence.target[0] for sentence in trip.sentences}
        for token in english:
            if token.idx in starts:
                token.is_sent_start = True
        spans = spans_of(english, (span.mention for span in trip.placed))
        if ENTS in self.given:
            english.set_ents(filter_spans(spans[ENTS]))
        set_groups(english, spans, {n: trip.groups.get(n, {}) for n in self.given if n != ENTS})
        return english

    def _returning(self, english: Doc, doc: Doc, trip: Projection) -> Record:
        """What the pipeline found, with the Doc as its translation."""
        if english.text != trip.target:
            raise CodecError(f"The pipeline {self.pipeline!r} changes its text. Name another.")
        for name in self.given:
            english.spans.pop(name, None)
        if self.spans_key and ENTS not in self.given:
            english.spans[self.spans_key] = english.ents
        if self.spans_key or ENTS in self.given:
            english.set_ents([], default="missing")
        original = record_from_doc(english, self.settings.spans)
        sentences = [Sentence(each.target, each.source) for each in trip.sentences]
        supplied = Supplied(doc.text, token_ranges(doc), sentences)
        fields = {**original.fields, **(doc._.codec_fields or {})}
        return replace(original, supplied=supplied, supplied_fields=fields, pos=(), left_behind=())

    def _label(self, doc: Doc, english: Doc, trip: Projection, found: Projection) -> Doc:
        flags = tuple(dict.fromkeys([*_flags(trip), *found.flags]))
        models = {each["name"]: each for each in (*trip.models, *found.models)}
        projection = filters.filter_spans_by_score(
            replace(found, flags=flags, models=tuple(models.values())), 0, self.settings.flagged
        )
        spans = spans_of(doc, (span.mention for span in projection.placed))
        if english.has_annotation("ENT_IOB"):
            doc.set_ents(spans[ENTS])
        set_groups(doc, spans, projection.groups)
        if self.settings.flagged == "keep" or not any(flag.reason in FAILED for flag in flags):
            doc.cats.update(english.cats)
        return apply_policy(doc, projection, self.settings.incomplete, self.settings.flagged)

    def score(self, examples: Iterable[Example], **_: Any) -> dict[str, Any]:
        """spaCy's usual scores for whatever was set: entities, each span group, and classes."""
        examples = list(examples)
        predicted = [example.predicted for example in examples]
        scores = span_scores(
            examples, {key for doc in predicted for key in doc.spans} - {*self.given}
        )
        if labels := sorted({label for doc in predicted for label in doc.cats}):
            exclusive = all(is_exclusive(doc.cats) for doc in predicted)
            scores |= Scorer.score_cats(examples, "cats", labels=labels, multi_label=not exclusive)
        return scores


def _flags(trip: Projection) -> Iterator[Flag]:
    """What went wrong on the way into English, by its place in the user's text."""
    sentences = {each.target: each.source for each in trip.sentences}
    for start, end, reason in trip.flags:
        around = (ours for (a, b), ours in sentences.items() if a <= start < end <= b)
        yield Flag(*next(around, (0, 0)), reason)
    for span in trip.dropped:
        yield Flag(span.source.start, span.source.end, "given_span_lost")
