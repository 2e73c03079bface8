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
from ..records.record import ENTS, FAILED, Flag, ProjectedSpan, Projection, Sentence
from ..settings import Settings
from ..text.texts import Record, Supplied
from ..text.tokens import token_ranges
from ..translate import NullTranslator
from ..translate.translators.function import FunctionTranslator
from .bias import is_exclusive
from .component import Component, Saved, factory, settings_from
from .docs import apply_policy, record_from_doc
from .functions import function_for
from .hf import describe_pipeline, load_pipeline, pipeline_labels
from .projector import LexiconExample, Projector, sentence_pairs
from .scores import span_scores
from .spans import mentions_of, relations_of, set_groups, spans_of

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
    back = settings_from({**settings, "source_lang": pipeline_lang, "target_lang": lang})
    return Annotator(pipeline, back, given, spans_key)


class _FromPivot(Projector):
    """Projects the pivot language's spans back onto the text that `to_pivot` translated."""

    def __init__(self, settings: Settings, to_pivot: Projector) -> None:
        super().__init__(settings)
        self._to_pivot, self.translation_memory = to_pivot, to_pivot.translation_memory

    @cached_property
    def translator(self) -> "PairTranslator":
        """The translator for methods that translate a span alone, if one goes this way."""
        from ..translate.dispatch import PairTranslator
        from ..translate.translators.model import ModelTranslator

        settings, outward = self.settings, self._to_pivot.translator.backend
        if isinstance(outward, ModelTranslator):
            return PairTranslator(replace(settings, translator=None))
        translator = PairTranslator(settings, function_for(settings))
        lang_pair = self._to_pivot.settings.lang_pair
        if isinstance(outward, FunctionTranslator) and not outward.is_multilingual(*lang_pair):
            translator.backend = NullTranslator()
        return translator


class Annotator(Component, Saved):
    """The `codec_annotator` component: translate-test through a pivot language, usually English.

    pipeline: The name of the pipeline that labels the pivot language.
    settings: Those of the projection back, whose source is the pivot and whose target is the Doc.
    given: The Doc's own span groups, or "ents", to project into the pivot for the pipeline to read.
    spans_key: A span group for the pipeline's entities, in place of `doc.ents`.
    """

    def __init__(
        self, pipeline: str, settings: Settings, given: Sequence[str], spans_key: str | None = None
    ) -> None:
        super().__init__(settings.batch_size, settings.device)
        if settings.method == "markers":
            problem = "The method 'markers' writes its own translation"
            raise CodecError(f"{problem}, so it cannot label your text. Use the method 'lattice'.")
        self.pipeline, self.given, self.spans_key = pipeline, list(given), spans_key
        self.settings = settings
        pivot, lang = settings.lang_pair
        outward = replace(
            settings, rename={}, labels=None, min_score=0, weights=None, flagged="keep"
        )
        if not given:  # There are no spans to project into the pivot, so no aligner need load.
            outward = outward.with_method("match")
        self.to_pivot = Projector(replace(outward, source_lang=lang, target_lang=pivot))
        self.from_pivot = _FromPivot(settings, self.to_pivot)
        self.translation_memory = self.to_pivot.translation_memory

    @cached_property
    def nlp(self) -> Language:
        return load_pipeline(
            self.pipeline, self.settings.lang_pair[0], self.settings.device, self.settings.precision
        )

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The labels that it can set. spaCy reads them on saving too, so this loads no weights."""
        kept = filter(self.settings.includes_label, pipeline_labels(self.pipeline))
        return tuple(sorted(set(map(self.settings.renamed, kept))))

    def load(self) -> None:
        """Load the models now, not on first use."""
        self.prepare(translating=bool(self.settings.translator))

    def prepare(self, translating: bool) -> None:
        self.to_pivot.prepare(translating, projecting=False)
        self.from_pivot.prepare(translating=False)

    def describe(self) -> dict[str, str]:
        """Load the models, check that they know both directions, and return their names."""
        translator = self.to_pivot.translator.describe(check=True) | self.to_pivot.lexicon_engine
        return self.from_pivot.method.load() | translator | {"nlp": describe_pipeline(self.nlp)}

    def pipe(self, docs: Iterable[Doc], *, batch_size: int | None = None) -> Iterator[Doc]:
        for batch in self.batches(docs, batch_size):
            nlp = self.nlp  # A wrong name should be reported before anything is translated.
            self.prepare(translating=True)
            records = list(map(self._record_to_pivot, batch))
            pivots = self.to_pivot.project(records, self.to_pivot.translate)
            tagged = list(nlp.pipe(map(self._pivot_doc, pivots)))
            given = list(map(self._related_given_spans, tagged, pivots))
            records = list(map(self._record_from_pivot, tagged, batch, pivots))
            projections = self.from_pivot.project(records, self.from_pivot.translator)
            projections = list(map(_with_given_spans, batch, projections, given))
            yield from map(self._label, batch, tagged, pivots, projections)

    def calibrate(self, sources: Iterable[Doc], golds: Iterable[Doc]) -> dict[str, Any]:
        """Refit the ranker on Docs in the pivot language and their labelled translations."""
        return self.from_pivot.calibrate(sources, golds)

    def learn_lexicon(self, examples: Iterable[LexiconExample]) -> "Lexicon":
        """Train the statistical aligner on Docs, or on pairs with the pivot's sentence first."""
        lexicon = self.from_pivot.fit_lexicon(sentence_pairs(examples, self._bitext))
        self.use_lexicon(lexicon)
        return lexicon

    def _bitext(self, records: Iterable[Record]) -> Iterator[tuple[str, str]]:
        return ((pivot, text) for text, pivot in self.to_pivot.bitext(records))

    @property
    def lexicon(self) -> "Lexicon | None":
        return self.from_pivot.lexicon

    def use_lexicon(self, lexicon: "Lexicon | None") -> None:
        self.to_pivot.use_lexicon(lexicon)
        self.from_pivot.use_lexicon(lexicon)

    def state(self) -> dict[str, Any]:
        return self.from_pivot.state()

    def restore(self, state: dict[str, Any]) -> None:
        self.from_pivot.restore(state)
        self.to_pivot.use_lexicon(self.from_pivot.lexicon)

    def _record_to_pivot(self, doc: Doc) -> Record:
        record = record_from_doc(doc, self.given)
        given = [span for span in record.spans if span.group in self.given]
        return replace(record, spans=given, pos=())

    def _pivot_doc(self, pivot: Projection) -> Doc:
        """Return the translation in the pipeline's tokens, with the given spans and fields."""
        doc = self.nlp.make_doc(pivot.target)
        doc._.codec_fields = dict(pivot.fields) or None
        starts = {sentence.target[0] for sentence in pivot.sentences}
        for token in doc:
            if token.idx in starts:
                token.is_sent_start = True
        spans = spans_of(doc, (span.mention for span in pivot.placed))
        if ENTS in self.given:
            doc.set_ents(filter_spans(spans[ENTS]))
        groups = {name: pivot.groups.get(name, {}) for name in self.given if name != ENTS}
        set_groups(doc, spans, groups)
        return doc

    def _related_given_spans(self, tagged: Doc, pivot: Projection) -> list[ProjectedSpan]:
        """Return the given spans that the pipeline related, projected to where they came from."""
        ends = {end for relation in relations_of(tagged) for end in relation.ends}
        spans = record_from_doc(tagged).spans if ends and self.given else ()
        return [
            ProjectedSpan(span, span.label, given.source.start, given.source.end, 1.0)
            for span in spans
            for given in pivot.placed
            if span.id in ends
            and (span.group, span.label) == (given.source.group, given.label)
            and tagged.char_span(given.start, given.end, alignment_mode="expand")
            == tagged.char_span(span.start, span.end)
        ]

    def _record_from_pivot(self, tagged: Doc, doc: Doc, pivot: Projection) -> Record:
        """Return what the pipeline found as a record, with the user's Doc as its translation."""
        if tagged.text != pivot.target:
            raise CodecError(f"The pipeline {self.pipeline!r} changes its text. Name another.")
        for name in self.given:
            tagged.spans.pop(name, None)
        if self.spans_key and ENTS not in self.given:
            tagged.spans[self.spans_key] = tagged.ents
        if self.spans_key or ENTS in self.given:
            tagged.set_ents([], default="missing")
        record = record_from_doc(tagged, self.settings.spans)
        sentences = [Sentence(each.target, each.source) for each in pivot.sentences]
        supplied = Supplied(doc.text, token_ranges(doc), sentences)
        fields = {**record.fields, **(doc._.codec_fields or {})}
        return replace(record, supplied=supplied, supplied_fields=fields, pos=(), left_behind=())

    def _label(self, doc: Doc, tagged: Doc, pivot: Projection, projection: Projection) -> Doc:
        """Set the projected spans and the pipeline's classes on the user's Doc."""
        settings = self.settings
        flags = tuple(dict.fromkeys([*_flags(pivot), *projection.flags]))
        models = {model["name"]: model for model in (*pivot.models, *projection.models)}
        projection = replace(projection, flags=flags, models=tuple(models.values()))
        projection = filters.filter_spans_by_score(projection, 0, settings.flagged)
        spans = spans_of(doc, (span.mention for span in projection.placed))
        if tagged.has_annotation("ENT_IOB"):
            doc.set_ents(spans[ENTS])
        set_groups(doc, spans, projection.groups)
        if settings.flagged == "keep" or not any(flag.reason in FAILED for flag in flags):
            doc.cats.update(tagged.cats)
        return apply_policy(doc, projection, settings.incomplete, settings.flagged)

    def score(self, examples: Iterable[Example], **_: Any) -> dict[str, Any]:
        """Return spaCy's usual scores for the entities, span groups and classes that were set."""
        examples = list(examples)
        predicted = [example.predicted for example in examples]
        scores = span_scores(
            examples, {key for doc in predicted for key in doc.spans} - {*self.given}
        )
        if labels := sorted({label for doc in predicted for label in doc.cats}):
            exclusive = all(is_exclusive(doc.cats) for doc in predicted)
            scores |= Scorer.score_cats(examples, "cats", labels=labels, multi_label=not exclusive)
        return scores


def _with_given_spans(
    doc: Doc, projection: Projection, given: Sequence[ProjectedSpan]
) -> Projection:
    """Add given spans to the projection, and their ids to the Doc, so that their relations hold."""
    if not given:
        return projection
    ids = {span.mention[:4]: span.source.id for span in given}
    mentions = (span._replace(id=ids.get(span[:4], span.id)) for span in mentions_of(doc))
    spans = spans_of(doc, mentions)
    doc.set_ents(spans[ENTS], default="unmodified")
    set_groups(doc, spans, {name: group.attrs for name, group in doc.spans.items()})
    return replace(projection, placed=(*projection.placed, *given))


def _flags(pivot: Projection) -> Iterator[Flag]:
    """Yield the flags of the translation into the pivot, at their offsets in the user's text."""
    sentences = {sentence.target: sentence.source for sentence in pivot.sentences}
    for start, end, reason in pivot.flags:
        around = (source for (a, b), source in sentences.items() if a <= start < end <= b)
        yield Flag(*next(around, (0, 0)), reason)
    for span in pivot.dropped:
        yield Flag(span.source.start, span.source.end, "given_span_lost")
