"""`codec_projector`: translate each Doc, and find its spans in the translation."""

import json
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import minibatch

from .. import progress
from ..errors import CodecError
from ..memory import gc_threshold
from ..records import filters
from ..records.record import FAILED, Projection
from ..settings import NO_TRANSLATOR, Settings
from ..text.texts import Record
from ..translate import Segment, Translate, Translation, deduplicated
from .batching import batched
from .component import Component, Saved, factory, settings_from
from .docs import record_from_doc
from .extensions import build_target, store
from .functions import function_for
from .translation_memory import TranslationMemory

if TYPE_CHECKING:  # Every `spacy.blank` imports this module, so the engine loads on first use.
    from ..align.lexicon import Lexicon
    from ..projection.method import Method
    from ..translate.dispatch import PairTranslator

MAX_LEXICON_TRANSLATIONS = 5000  # The most sentences that are translated to learn a lexicon.
TRANSLATION_SHARE = 0.8  # The usual share of a batch's time, for the progress bar.

# What a lexicon is learned from: a text to translate, or a sentence with its translation.
LexiconExample = Doc | Record | tuple[str, str]


@factory("codec_projector", Settings(word_links=None), assigns=["doc._.projected"])
def make_projector(nlp: Language, name: str, **settings: Any) -> "Projector":
    settings["source_lang"] = settings["source_lang"] or nlp.lang
    return Projector(settings_from(settings))


class Projector(Component, Saved):
    """The `codec_projector` component. Its models load on first use."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings.batch_size, settings.device)
        self.settings, self.translation_memory = settings, TranslationMemory(settings)
        self._ranker: dict[str, Any] | None = None  # Weights from `calibrate` or a saved pipeline.
        self._lexicon: Lexicon | None = None
        # The sentences that were translated to learn the lexicon, and the engine that did so.
        self._lexicon_translations: dict[Segment, Translation] = {}
        self.lexicon_engine: dict[str, str] = {}

    @cached_property
    def translator(self) -> "PairTranslator":
        from ..translate.dispatch import PairTranslator

        return PairTranslator(self.settings, function_for(self.settings))

    @cached_property
    def method(self) -> "Method":
        from ..stages import make_method

        return make_method(self.settings, self.translator, self._own_ranker(), self.lexicon)

    def load(self) -> None:
        """Load the models now, not on first use, and check that they know both languages."""
        self.prepare(translating=bool(self.settings.translator))

    def prepare(self, translating: bool, projecting: bool = True) -> None:
        """Load the translator, the projection method's models, or both.

        Batches are sized by the memory that is free, so all weights load before the first batch.
        """
        self.translation_memory.state()  # Report a fault in the user's files before models load.
        if translating:
            self.translator.load()
        if projecting:
            self.method.load()

    def describe(self) -> dict[str, str]:
        """Return the aligners, models, device and precision, and the engine once it has run."""
        method, check = self.method.load(), bool(self.settings.translator)
        translator = self.translator.describe(check, is_named=self.method.uses_model and not check)
        return method | translator | self.lexicon_engine

    def pipe(self, docs: Iterable[Doc], *, batch_size: int | None = None) -> Iterator[Doc]:
        translate = deduplicated(self.translate)
        for batch in self.batches(docs, batch_size):
            yield from self._project_docs(batch, translate)

    @gc_threshold()
    def _project_docs(self, docs: list[Doc], translate: Translate) -> list[Doc]:
        """Store each Doc's projection on it, and return those Docs or their target Docs."""
        settings, results = self.settings, []
        records = [record_from_doc(doc, settings.spans) for doc in docs]
        for doc, whole in zip(docs, self.project(records, translate), strict=True):
            projection = filters.apply_policy(whole, settings.incomplete, settings.flagged)
            store(doc, projection)
            results.append(doc if settings.output == "source" else build_target(doc, projection))
        return results

    def pipe_records(self, records: Iterable[Record]) -> Iterator[Projection]:
        """Yield each record's projection, in the batches that `pipe` makes of Docs."""
        translate = deduplicated(self.translate)
        for batch in batched(records, self.batch_size, lambda record: len(record.text)):
            yield from self.project(batch, translate)

    @gc_threshold()
    def project(self, records: list[Record], translate: Translate) -> list[Projection]:
        """Translate one batch with `translate`, project its spans, and filter those by score."""
        from .. import stages
        from ..models.hardware import choose_device

        settings, count = self.settings, len(records)
        translating = not all(record.supplied for record in records)
        has_spans = settings.word_links or any(record.spans or record.pos for record in records)
        # On a CPU, batches do not go by the free memory, so a model can wait until it is needed.
        self.prepare(translating, has_spans and choose_device(settings.device).type != "cpu")
        share = TRANSLATION_SHARE if translating else 0
        glossary = self.translation_memory.glossary
        check_parallel = translating and self.translator.check_parallel
        context = self.translator.context if translating else 0
        with progress.step(share * count, count):
            translated = stages.translate(
                records, self.method, translate, glossary, check_parallel, context
            )
        with progress.step((1 - share) * count, count):
            projections = list(stages.project(translated, self.method))
        credits, results = self._credits(translating), []
        for record, projection in zip(records, projections, strict=True):
            used = (
                credit for credit in credits if credit["role"] == "model" or not record.supplied
            )
            if models := tuple(used):
                projection = replace(projection, models=models)
            threshold = settings.score_threshold
            results.append(filters.filter_spans_by_score(projection, threshold, settings.flagged))
        return results

    def _credits(self, translating: bool) -> list[dict[str, str]]:
        """Name the translator and the scoring model, whose licences may bind what is trained."""
        from ..models.licences import credit
        from ..models.loading import revision

        settings, names = self.settings, {}
        if self.method.uses_model:
            names["model"] = settings.model
        if translating and settings.translator not in (None, NO_TRANSLATOR):
            names["translator"] = str(settings.translator)
        elif translating and not (names or settings.translations or settings.translator):
            names["translator"] = settings.model
        return [credit(role, name, revision(name)) for role, name in names.items()]

    def translate(self, segments: Sequence[Segment]) -> list[Translation]:
        """Translate segments. The translator gets only those that have no translation yet."""
        memory, earlier = self.translation_memory, self._lexicon_translations
        known = [earlier.get(segment) or memory.look_up(segment) for segment in segments]
        missing = [segment for segment, found in zip(segments, known, strict=True) if not found]
        new = iter(self.translator(missing))
        return [found or next(new) for found in known]

    def calibrate(self, sources: Iterable[Doc], golds: Iterable[Doc]) -> dict[str, Any]:
        """Refit the ranker on Docs and their labelled translations. The pipeline saves it."""
        from .calibration import labelled_pairs, refit

        self._ranker = refit(self.method, labelled_pairs(self.method, sources, golds))
        del self.method
        return self._ranker

    def learn_lexicon(self, examples: Iterable[LexiconExample]) -> "Lexicon":
        """Train the statistical aligner on Docs, or on pairs of a sentence and its translation.

        The component uses the new lexicon from now on, and saves it with the pipeline.
        """
        return self.fit_lexicon(sentence_pairs(examples, self.bitext))

    def fit_lexicon(self, pairs: Iterable[tuple[str, str]]) -> "Lexicon":
        from ..align.learning import learn

        if "lexicon" not in self.settings.aligners:
            raise CodecError(
                "A lexicon would not be used. It needs the method 'lattice', and `evidence` must "
                "be 'auto' or list 'lexicon'."
            )
        self.use_lexicon(lexicon := learn(pairs, self.settings.lang_pair))
        return lexicon

    def bitext(self, records: Iterable[Record]) -> Iterator[tuple[str, str]]:
        """Yield sentences with their translations: all supplied ones, and a limited number more."""
        from .. import stages

        known, glossary = self._lexicon_translations, self.translation_memory.glossary

        def translate(segments: Sequence[Segment]) -> list[Translation]:
            translations = self.translate(segments)
            for segment, translation in zip(segments, translations, strict=True):
                if translation.flag not in FAILED:
                    known[segment] = translation
            if segments:
                self.lexicon_engine = self.translator.describe(check=False)
            return translations

        splitter = stages.make_method(self.settings.with_method("lattice", ["lexicon"]))
        for batch in minibatch(records, self.batch_size):
            has_room = len(known) < MAX_LEXICON_TRANSLATIONS
            wanted = [replace(record, fields={}) for record in batch if record.supplied or has_room]
            context = 0 if all(record.supplied for record in wanted) else self.translator.context
            yield from stages.bitext(wanted, splitter, translate, glossary, context)

    def use_lexicon(self, lexicon: "Lexicon | None") -> None:
        self._lexicon = lexicon
        self.__dict__.pop("method", None)

    @property
    def lexicon(self) -> "Lexicon | None":
        if self._lexicon is None and self.settings.lexicon:
            from ..align.lexicon import Lexicon

            self.use_lexicon(Lexicon.from_disk(self.settings.lexicon))
        return self._lexicon

    def _own_ranker(self) -> dict[str, Any] | None:
        if self._ranker is None and (path := self.settings.weights):
            try:
                self._ranker = json.loads(Path(path).read_text(encoding="utf-8-sig"))
            except (OSError, ValueError) as error:
                raise CodecError(
                    f"Cannot read the ranker weights {path}: {error}. "
                    "Give a file that `spacy-codec calibrate` wrote."
                ) from None
        return self._ranker

    def state(self) -> dict[str, Any]:
        """Return the ranker's weights, the lexicon and the user's tables, but no model."""
        lexicon = self.lexicon
        return {
            "weights": self.settings.weights,
            "ranker": self._own_ranker(),
            "lexicon": self.settings.lexicon,
            "learned": lexicon and b64encode(lexicon.to_bytes()).decode(),
            **self.translation_memory.state(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Take over a saved state, except where a changed setting names another file."""
        self.translation_memory.restore(state)
        if state["weights"] == self.settings.weights:
            self._ranker = state["ranker"]
        if state.get("learned") and state["lexicon"] == self.settings.lexicon:
            from ..align.lexicon import Lexicon

            self.use_lexicon(Lexicon.from_bytes(b64decode(state["learned"])))
        self.__dict__.pop("method", None)


def sentence_pairs(
    examples: Iterable[LexiconExample],
    bitext: Callable[[Iterable[Record]], Iterable[tuple[str, str]]],
) -> Iterator[tuple[str, str]]:
    """Yield the examples as sentence pairs. `bitext` makes those of the Docs and records."""
    is_empty = True
    runs: Any = groupby(examples, lambda example: isinstance(example, Doc | Record))
    for are_texts, run in runs:
        is_empty = False
        if are_texts:
            yield from bitext(x if isinstance(x, Record) else record_from_doc(x, ()) for x in run)
        else:
            yield from map(_texts, run)
    if is_empty:
        raise CodecError("There is nothing to learn a lexicon from. Give some sentences.")


def _texts(pair: object) -> tuple[str, str]:
    match pair:
        case [str() | Doc() as source, str() | Doc() as target]:
            return str(source), str(target)
    raise CodecError(
        f"Cannot learn a lexicon from {pair!r:.60}. Give a list of pairs of a sentence and its "
        "translation, or of Docs."
    )
