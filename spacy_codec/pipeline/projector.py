"""`codec_projector`: translate each Doc, and find its spans in the translation."""

import json
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, groupby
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
from .component import Component, Saved, factory, settings_from
from .docs import record_from_doc
from .extensions import build_target, store
from .functions import function_for
from .translation_memory import TranslationMemory

if TYPE_CHECKING:  # Every `spacy.blank` imports this module, so the engine loads on first use.
    from ..align.lexicon import Lexicon
    from ..projection.method import Method
    from ..translate.dispatch import PairTranslator

STUDIED = 5000  # The most sentences that are translated in order to learn a lexicon.
TRANSLATING = 0.8  # Its usual share of the time, for showing progress.


@factory("codec_projector", Settings(word_links=None), assigns=["doc._.projected"])
def make_projector(nlp: Language, name: str, **settings: Any) -> "Projector":
    settings["source_lang"] = settings["source_lang"] or nlp.lang
    return Projector(settings_from(settings))


class Projector(Component, Saved):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings.batch_size, settings.device)
        self.settings, self.translation_memory = settings, TranslationMemory(settings)
        self._ranker: dict[str, Any] | None = None  # Weights from `calibrate` or a saved pipeline.
        self._lexicon: Lexicon | None = None
        self._studied: dict[Segment, Translation] = {}  # What was translated for the lexicon,
        self._studied_with: dict[str, str] = {}  # and by what.

    @cached_property
    def translator(self) -> "PairTranslator":
        from ..translate.dispatch import PairTranslator

        return PairTranslator(self.settings, function_for(self.settings))

    @cached_property
    def method(self) -> "Method":
        from ..stages import make_method

        return make_method(self.settings, self.translator, self._own_ranker(), self.lexicon)

    @property
    def out(self) -> "Projector":
        """The projector that translates the Docs."""
        return self

    def load(self) -> None:
        """Load the models now, not on first use, and check that they know both languages."""
        self.prepare(translating=bool(self.settings.translator))

    def prepare(self, translating: bool, placing: bool = True) -> None:
        """Batches are sized from the memory that is free, so all the weights take theirs first."""
        self.translation_memory.state()  # Report a fault in the user's files first.
        if translating:
            self.out.translator.load()
        if placing:
            self.method.load()

    def describe(self) -> dict[str, str]:
        """What runs: evidence, models, device, precision, and the engine once it has translated."""
        placer, check = self.method.load(), bool(self.settings.translator)
        return (
            placer
            | self.translator.describe(check, is_named=self.method.uses_model and not check)
            | self._studied_with
        )

    def pipe(self, docs: Iterable[Doc], *, batch_size: int | None = None) -> Iterator[Doc]:
        translate = deduplicated(self.translate)
        policies = self.settings.incomplete, self.settings.flagged
        for batch in self.batches(docs, batch_size):
            originals = [record_from_doc(doc, self.settings.spans) for doc in batch]
            for doc, projection in zip(batch, self.project(originals, translate), strict=True):
                store(doc, filters.apply_policy(projection, *policies))
                yield doc if self.settings.output == "source" else build_target(doc)

    @gc_threshold()
    def project(self, originals: list[Record], translate: Translate) -> list[Projection]:
        from .. import stages
        from ..models.hardware import choose_device

        settings, count = self.settings, len(originals)
        translating = not all(original.supplied for original in originals)
        # On a CPU, batches do not go by the free memory, so a model can wait until it is needed.
        has_spans = settings.word_links or any(
            original.spans or original.pos for original in originals
        )
        self.prepare(
            translating, placing=has_spans and choose_device(settings.device).type != "cpu"
        )
        share = TRANSLATING if translating else 0
        glossary, check_parallel = (
            self.translation_memory.glossary,
            translating and self.translator.check_parallel,
        )
        context = self.translator.context if translating else 0
        with progress.step(share * count, count):
            drafts = stages.translate(
                originals, self.method, translate, glossary, check_parallel, context
            )
        with progress.step((1 - share) * count, count):
            found = stages.place(drafts, self.method)
        credits = self._credits(translating)
        return [
            replace(
                filters.filter_spans_by_score(
                    projection, settings.score_threshold, settings.flagged
                ),
                models=tuple(x for x in credits if x["role"] == "model" or not original.supplied),
            )
            for original, projection in zip(originals, found, strict=True)
        ]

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
        look_up = self.translation_memory.look_up
        known = [self._studied.get(segment) or look_up(segment) for segment in segments]
        missing = [segment for segment, found in zip(segments, known, strict=True) if not found]
        new = iter(self.translator(missing))
        return [found or next(new) for found in known]

    def finished(self) -> dict[str, str]:
        """The sentences of `translations`, from the Docs' language."""
        return self.translation_memory.table("translations")

    def calibrate(self, sources: Iterable[Doc], golds: Iterable[Doc]) -> dict[str, Any]:
        """Refit the ranker on Docs and their labelled translations. The pipeline saves it."""
        from .calibration import labelled_pairs, refit

        self._ranker = refit(self.method, labelled_pairs(self.method, sources, golds))
        del self.method
        return self._ranker

    def learn_lexicon(self, examples: Iterable[Doc | tuple[str, str]]) -> "Lexicon":
        """From Docs, or from pairs of a sentence and its translation. The pipeline saves it."""
        from ..align.learning import learn

        if "lexicon" not in self.settings.aligners:
            raise CodecError(
                "A lexicon would not be used. It needs the method 'lattice', and `evidence` must "
                "be 'auto' or list 'lexicon'."
            )
        runs: Any = groupby(examples, lambda example: isinstance(example, Doc))
        read = (self.pairs_in(run) if are_docs else map(_texts, run) for are_docs, run in runs)
        if (first := next(read, None)) is None:
            raise CodecError("There is nothing to learn a lexicon from. Give some sentences.")
        pairs = chain(first, chain.from_iterable(read))
        self.use_lexicon(lexicon := learn(pairs, self.settings.lang_pair))
        return lexicon

    def pairs_in(self, docs: Iterable[Doc]) -> Iterator[tuple[str, str]]:
        """The Docs' sentences with their translations: all that are supplied, and some new ones."""
        from .. import stages

        def study(texts: Sequence[Segment]) -> list[Translation]:
            done = zip(texts, found := self.translate(texts), strict=True)
            self._studied.update(each for each in done if each[1].flag not in FAILED)
            if texts:
                self._studied_with = self.translator.describe(check=False)
            return found

        splitter = stages.make_method(self.settings.with_method("lattice", ["lexicon"]))
        for batch in minibatch(docs, self.batch_size):
            originals = [replace(record_from_doc(doc, ()), fields={}) for doc in batch]
            wanted = [each for each in originals if each.supplied or len(self._studied) < STUDIED]
            context = 0 if all(each.supplied for each in wanted) else self.translator.context
            for draft in stages.translate(
                wanted, splitter, study, self.translation_memory.glossary, context=context
            ):
                doubtful = filters.flagged(draft.projection)
                for sentence, pair in zip(draft.projection.sentences, draft.pairs, strict=True):
                    if doubtful.get(sentence.target) not in FAILED:
                        yield pair.source, pair.target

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
        """The ranker's weights, the lexicon and the user's tables. The config names models."""
        lexicon = self.lexicon
        return {
            "weights": self.settings.weights,
            "ranker": self._own_ranker(),
            "lexicon": self.settings.lexicon,
            "learned": lexicon and b64encode(lexicon.to_bytes()).decode(),
            **self.translation_memory.state(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        """What was saved gives way to a file that an overridden setting names."""
        self.translation_memory.restore(state)
        if state["weights"] == self.settings.weights:
            self._ranker = state["ranker"]
        if state.get("learned") and state["lexicon"] == self.settings.lexicon:
            from ..align.lexicon import Lexicon

            self.use_lexicon(Lexicon.from_bytes(b64decode(state["learned"])))
        self.__dict__.pop("method", None)


def _texts(pair: object) -> tuple[str, str]:
    match pair:
        case [str() | Doc() as source, str() | Doc() as target]:
            return str(source), str(target)
    raise CodecError(
        f"Cannot learn a lexicon from {pair!r:.60}. Give a list of pairs of a sentence and its "
        "translation, or of Docs."
    )
