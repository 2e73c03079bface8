"""What a run does to its Docs."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc

from .. import languages
from ..errors import CodecError
from ..formats.classes import rename_classes
from ..formats.records import mentions_of, record_of
from ..models.commits import at_commits
from ..pipeline import packing
from ..pipeline.annotator import Annotator
from ..pipeline.bias import is_exclusive
from ..pipeline.docs import relabelled
from ..pipeline.extensions import INPUTS, projection_of, store
from ..pipeline.functions import function_for, import_code
from ..pipeline.hf import describe_pipeline, load_pipeline
from ..pipeline.projector import Projector
from ..pipeline.spans import relations_of, set_relations
from ..records.chain import compose
from ..records.record import ENTS, FAILED, Projection
from ..records.relations import among
from ..settings import RATE_LIMIT_KEYS, Settings
from ..text.tokens import make_doc, renewing, tokenize
from ..translate.cache import is_reachable, use_cache
from .bitext import Bitext
from .inputs import CorpusStats

UNFILTERED: dict[str, Any] = {"incomplete": "keep", "flagged": "keep", "min_score": 0}
_pipeline = renewing(load_pipeline)  # One copy serves the jobs of all target languages.


class Job:
    """Docs to Docs. It is pickled to workers before it has loaded anything."""

    settings: Settings
    nlp: str | None = None
    reads_target = False  # Whether its input is in the target language.
    projections = 1  # How many times it projects each Doc.
    translates = False  # Whether some of its input is known to lack a translation.
    replies: Path | None = None  # Where it keeps them.
    commits: Mapping[str, str] = {}  # Of the hub models that unfinished work began with.

    def identity(self) -> dict[str, Any]:
        """All that decides the result, as JSON values. Sentences are treated on writing."""
        free = ("output", "translator_url", "code", *UNFILTERED)
        own = {k: v for k, v in asdict(self.settings).items() if k not in free}
        asking = {k: v for k, v in own["translator_config"].items() if k not in RATE_LIMIT_KEYS}
        return {**own, "translator_config": asking, "nlp": self.nlp}

    @property
    def floor(self) -> float:
        """The least confidence of a span that is written. Shards hold them all."""
        return self.settings.score_threshold if self.projectors() else 0.0

    def revised(self, doc: Doc, projection: Projection, flagged: str) -> Doc:
        """One of its results, with only what is believed under this policy."""
        return doc if projection == projection_of(doc) else relabelled(doc, projection)

    def labels(self, given: Collection[str]) -> list[str] | None:
        """The output's labels, from the input's. None if a pipeline decides them."""
        return None

    def routes(self) -> list[Settings]:
        return [projector.settings for projector in self.projectors()]

    def uses_remote_translator(self) -> bool:
        """Whether it asks a server or a function, which may charge for it."""
        return any(
            each.server_model or each.prompt_model or function_for(each) for each in self.routes()
        )

    @contextmanager
    def running(self) -> Iterator[None]:
        """Around all that it does, in whichever process."""
        for settings in self.routes():
            import_code(settings.code)
        # A worker with no way to the output's disk may translate again what costs only time.
        wants = self.replies and (self.uses_remote_translator() or is_reachable(self.replies))
        with use_cache(self.replies if wants else None), at_commits(self.commits):
            yield

    def files(self) -> list[Path]:
        """Local models and weights. A run is not resumed if their content has changed."""
        settings, nlp = self.settings, self.nlp and self.nlp.removeprefix("hf:")
        translator = None if function_for(settings) else settings.translator
        names = [settings.model, translator, settings.tokenizer, settings.encoder]
        names += [settings.weights, settings.lexicon, settings.glossary, settings.translations, nlp]
        return [Path(name) for name in names if name and Path(name).exists()]

    def projectors(self) -> list[Any]:
        """The first of them learns the lexicon that all use."""
        return []

    def learn(self, surveys: Sequence[CorpusStats], bitext: Bitext | None, limit: int) -> bool:
        """Learn a lexicon, if one is wanted, before any worker gets its copy of the job.

        The first of the `surveys` is its own, and the others are of the same dataset. No record
        but its own first `limit` is translated for it.
        RETURNS: Whether it translated, and so did some of the run's work.
        """
        if not (projectors := self.projectors()):
            return False
        settings = self.settings
        if bitext and settings.lexicon:
            raise CodecError("--bitext is for learning a lexicon. Give it or --lexicon, not both.")
        if bitext and "lexicon" not in settings.aligners:
            raise CodecError(
                "--bitext is for learning a lexicon. It needs the method 'lattice', with 'lexicon' "
                "among its --evidence."
            )
        finished = projectors[0].translation_memory.table("translations")
        must_translate = settings.explicit_aligners and not (bitext or finished)
        if "lexicon" not in settings.aligners or settings.lexicon:
            return False
        if not (bitext or finished or any(each.translated for each in surveys) or must_translate):
            return False
        numbered = enumerate(doc for survey in surveys for doc in survey.docs())
        docs = (doc for n, doc in numbered if doc._.translation or (must_translate and n < limit))
        given = chain(bitext or (), finished.items())
        pairs = ((b, a) if self.reads_target else (a, b) for a, b in given)
        lexicon = projectors[0].learn_lexicon(chain(docs, pairs))
        for projector in projectors[1:]:
            projector.use_lexicon(lexicon)
        return must_translate and self.translates

    def learn_from(self, other: "Job") -> None:
        """Take the lexicon that a job with the same settings has learned."""
        for ours, theirs in zip(self.projectors(), other.projectors(), strict=True):
            ours.use_lexicon(theirs.lexicon)

    def load(self) -> dict[str, Any]:
        """Load the models if need be, and describe them. It is asked again after each shard."""
        raise NotImplementedError

    def tag(self, docs: Iterable[Doc]) -> bytes | None:
        """A DocBin from a first step that all languages share. Its user data is what changed."""
        return None

    def __call__(self, docs: Iterable[Doc]) -> Iterable[Doc]:
        """One Doc for each of a shard's Docs, in order, depending on no other shard."""
        raise NotImplementedError

    def study(self, results: Iterator[Doc]) -> "Revise | None":
        """A second pass, if the whole corpus has something to teach. It is pickled to workers.

        A resumed run asks again, so the same results must give the same answer.
        """
        return None


Revise = Callable[[Job, Iterable[Doc]], Iterable[Doc]]  # From a shard's results to better ones.


@dataclass
class ProjectJob(Job):
    """Tag with `nlp`, if given, and project."""

    settings: Settings
    nlp: str | None = None

    def labels(self, given: Collection[str]) -> list[str] | None:
        kept = filter(self.settings.includes_label, given)
        return None if self.nlp else sorted(map(self.settings.renamed, kept))

    def projectors(self) -> list[Any]:
        return [self._projector]

    def load(self) -> dict[str, Any]:
        tagger = {"nlp": describe_pipeline(nlp)} if (nlp := self._tagger()) else {}
        self._projector.prepare(self.translates)
        return self._projector.describe() | tagger

    def tag(self, docs: Iterable[Doc]) -> bytes | None:
        if (nlp := self._tagger()) is None:
            return None
        docs, tagged = list(docs), []
        # A trained pipeline looks for its vectors and labels in the Doc's own vocabulary.
        copies = (Doc(nlp.vocab).from_bytes(doc.to_bytes()) for doc in docs)
        for old, doc in zip(docs, nlp.pipe(copies), strict=True):
            ours = {key: doc.user_data[key] for key in INPUTS if key in doc.user_data}
            doc.user_data = {k: v for k, v in ours.items() if v != old.user_data.get(k)}
            tagged.append(doc)
        return packing.pack(tagged)

    def _tagger(self) -> Language | None:
        settings = self.settings
        return (
            _pipeline(self.nlp, settings.lang_pair[0], settings.device, settings.precision)
            if self.nlp
            else None
        )

    def __call__(self, docs: Iterable[Doc]) -> Iterator[Doc]:
        return (rename_classes(doc, self.settings.rename) for doc in self._projector.pipe(docs))

    def study(self, results: Iterator[Doc]) -> Revise | None:
        from ..projection.rescoring import fit_rescorer

        is_wanted = self.settings.method == "lattice" and self.settings.config.second_pass
        rescorer = fit_rescorer(map(projection_of, results)) if is_wanted else None
        return partial(_reconsidered, rescorer) if rescorer else None

    @cached_property
    def _projector(self) -> Projector:
        return Projector(replace(self.settings, output="target", **UNFILTERED))


def _reconsidered(
    revise: Callable[[Projection], Projection], job: Job, docs: Iterable[Doc]
) -> Iterator[Doc]:
    return (job.revised(doc, revise(projection_of(doc)), "keep") for doc in docs)


@dataclass
class AnnotateJob(Job):
    """Label Docs through English. `settings` are those of the way back, into the Docs' language."""

    settings: Settings
    nlp: str
    given: tuple[str, ...] = ()
    reads_target = True
    projections = 2

    def identity(self) -> dict[str, Any]:
        return {**super().identity(), "given": self.given}

    def projectors(self) -> list[Any]:
        return [self._annotator]

    def load(self) -> dict[str, Any]:
        self._renew()
        self._annotator.prepare(translating=True)
        return self._annotator.describe()

    def _renew(self) -> None:
        self._annotator.nlp = _pipeline(
            self.nlp, self.settings.lang_pair[0], self.settings.device, self.settings.precision
        )

    def __call__(self, docs: Iterable[Doc]) -> Iterator[Doc]:
        self._renew()
        for doc in self._annotator.pipe(map(self._cleared, docs)):
            if is_exclusive(doc.cats):
                record, best = record_of(doc), max(doc.cats, key=doc.cats.__getitem__)
                meta = {**record.get("meta", {}), "prediction": best}
                doc._.codec_record = {**record, "meta": meta}
            yield doc

    def revised(self, doc: Doc, projection: Projection, flagged: str) -> Doc:
        if doc.cats and flagged != "keep" and any(x.reason in FAILED for x in projection.flags):
            doc.cats = {}
            record_of(doc).get("meta", {}).pop("prediction", None)
        return super().revised(doc, projection, flagged)

    def _cleared(self, doc: Doc) -> Doc:
        """Without the file's own labels, or the token edges that were cut to fit them."""
        if record_of(doc).get("untokenized") and not self.given:
            tokens = tokenize(doc.text, self.settings.target_lang)
            doc, labelled = make_doc(doc.vocab, doc.text, tokens), doc
            doc.user_data.update(labelled.user_data)
        if ENTS not in self.given:
            doc.set_ents([], default="missing")
        for name in set(doc.spans) - set(self.given):
            del doc.spans[name]
        doc.cats = {}
        if doc._.codec_relations:
            set_relations(doc, among(relations_of(doc), {x.id for x in mentions_of(doc)}))
        return doc

    @cached_property
    def _annotator(self) -> Annotator:
        return Annotator(self.nlp, replace(self.settings, **UNFILTERED), self.given)


class BackTranslateJob(Job):
    """`settings` are those of the way out; `back_model` may make the way back."""

    projections = 2

    def __init__(self, settings: Settings, back_model: str | None = None) -> None:
        home, pivot = settings.lang_pair
        if languages.parse(home) == languages.parse(pivot):
            raise CodecError(f"The text is in {pivot!r} already. Go --via another language.")
        if settings.translations:
            raise CodecError("--translations covers one way only. Use `project` for each way.")
        back = replace(settings, source_lang=pivot, target_lang=home, rename={}, labels=None)
        kept = list(map(settings.renamed, settings.keep))
        back = replace(back, keep=kept, glossary=None)
        if back_model:
            back = _by_model(back, back_model)
        self.settings, self.back_model = settings, back_model
        self.out, self.back = ProjectJob(settings), ProjectJob(back)
        self.out.translates = self.back.translates = True

    def identity(self) -> dict[str, Any]:
        home, pivot = self.settings.lang_pair
        route = {"target_lang": home, "via": pivot}
        return super().identity() | route | {"back_model": self.back_model}

    def labels(self, given: Collection[str]) -> list[str] | None:
        return self.out.labels(given)

    def files(self) -> list[Path]:
        return self.out.files() + self.back.files()

    def projectors(self) -> list[Any]:
        return self.out.projectors() + self.back.projectors()

    def load(self) -> dict[str, Any]:
        out = self.out.load()
        try:
            back = self.back.load()
        except CodecError as error:
            error.add_note("--back-model names a model for the way back alone.")
            raise
        named = [key for key in ("model", "revision") if self.back_model and key in back]
        return out | {f"back_{key}": back[key] for key in named}

    def __call__(self, docs: Iterable[Doc]) -> Iterator[Doc]:
        pivots = list(self.out(docs))
        outward = list(map(projection_of, pivots))
        for first, doc in zip(outward, self.back(pivots), strict=True):
            store(doc, compose(first, projection_of(doc)))
            yield doc


def _by_model(settings: Settings, model: str) -> Settings:
    """With `model` to translate. The method `prompt` keeps its server."""
    tagging: dict[str, Any] = {"translator_url": None}
    if settings.prompt_model:
        tagging = {"method_config": {"model": settings.prompt_model}}
    asking = {key: value for key, value in settings.translator_config.items() if key != "prompt"}
    own: dict[str, Any] = dict.fromkeys(("translator", "tokenizer", "weights"))
    return replace(settings, model=model, translator_config=asking, **own, **tagging)
