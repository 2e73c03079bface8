"""A job is a list of steps. `project`, `annotate` and `backtranslate` differ only in that list."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

from .. import languages
from ..errors import CodecError
from ..models.commits import at_commits
from ..pipeline.annotator import Annotator
from ..pipeline.functions import function_for, import_code
from ..pipeline.projector import Projector
from ..records.record import Projection
from ..settings import RATE_LIMIT_KEYS, Settings
from ..translate.cache import is_reachable, use_cache
from .bitext import Bitext
from .inputs import CorpusStats
from .shards import Shard
from .steps import UNFILTERED, Annotate, Project, ProjectBack, Step, Tag

Rescore = Callable[[Sequence[Projection]], Sequence[Projection]]


@dataclass(eq=False)
class Job:
    """What a run does to each shard. It is pickled to the workers before it has loaded any model.

    nlp: The name of the pipeline that one of the steps runs, if any does.
    reads_target: Whether the input is in the settings' target language, as for `annotate`.
    has_rescoring: Whether the results are rescored with statistics from the whole corpus.
    extra_settings: Whatever else decides the results, for the manifest.
    """

    settings: Settings
    steps: Sequence[Step]
    nlp: str | None = None
    reads_target: bool = False
    has_rescoring: bool = False
    extra_settings: Mapping[str, Any] = field(default_factory=dict)
    # The run sets these three.
    translates: bool = False  # Whether some of the input comes without a translation.
    cache_file: Path | None = None  # The file of the translation cache.
    commits: Mapping[str, str] = field(default_factory=dict)  # The hub revisions to resume with.

    def load(self) -> dict[str, Any]:
        """Load the models, unless they are loaded, and describe them for the manifest."""
        models: dict[str, Any] = {}
        for step in self.steps:
            models |= step.load(self.translates)
        return models

    def __call__(self, shard: Shard) -> Shard:
        """Return the shard with a result for each record. They depend on no other shard."""
        for step in self.steps:
            shard = step(shard)
        return shard

    def fit_rescorer(self, projections: Iterable[Projection]) -> Rescore | None:
        """Return a function that rescores a shard's projections, if the corpus is large enough."""
        if not self.has_rescoring:
            return None
        from ..projection.rescoring import fit_rescorer

        return fit_rescorer(projections)

    def identity(self) -> dict[str, Any]:
        """Return the settings that decide what the shards hold. The others may change mid-run."""
        free = ("output", "translator_url", "code", *UNFILTERED)
        settings = {
            name: value for name, value in asdict(self.settings).items() if name not in free
        }
        config = settings["translator_config"]
        config = {name: value for name, value in config.items() if name not in RATE_LIMIT_KEYS}
        return {**settings, "translator_config": config, "nlp": self.nlp, **self.extra_settings}

    def components(self) -> list[Projector | Annotator]:
        return [step.component for step in self.steps if step.component]

    def directions(self) -> list[Settings]:
        """Return the settings of each step that translates."""
        return [component.settings for component in self.components()]

    @property
    def min_score(self) -> float:
        """The least confidence of a span that is written. Shards hold all spans."""
        return self.settings.score_threshold if self.components() else 0.0

    def output_labels(self, input_labels: Collection[str]) -> list[str] | None:
        """Return the labels that the output can have, or None if a pipeline decides them."""
        kept = filter(self.settings.includes_label, input_labels)
        return None if self.nlp else sorted(map(self.settings.renamed, kept))

    def uses_remote_translator(self) -> bool:
        """Return whether it calls a server or a user's function, either of which may cost money."""
        return any(
            settings.server_model or settings.prompt_model or function_for(settings)
            for settings in self.directions()
        )

    def files(self) -> list[Path]:
        """Return the local models and tables. A run is not resumed if their content has changed."""
        names: list[str | None] = []
        for settings in self.directions():
            translator = None if function_for(settings) else settings.translator
            names += [settings.model, translator, settings.tokenizer, settings.encoder]
            names += [settings.weights, settings.lexicon, settings.glossary, settings.translations]
        names.append(self.nlp and self.nlp.removeprefix("hf:"))
        return [Path(name) for name in names if name and Path(name).exists()]

    @contextmanager
    def running(self) -> Iterator[None]:
        """Set up the user's code, the translation cache and the models' revisions in a process."""
        for settings in self.directions():
            import_code(settings.code)
        # A worker that cannot reach the cache may do without it, if translating costs only time.
        file = self.cache_file
        uses_cache = file and (self.uses_remote_translator() or is_reachable(file))
        with use_cache(file if uses_cache else None), at_commits(self.commits):
            yield

    def learn_lexicon(
        self, corpora: Sequence[CorpusStats], bitext: Bitext | None, limit: int
    ) -> bool:
        """Learn a lexicon, if the settings call for one, before the workers get the job.

        corpora: The job's own input, and then the other splits of the same dataset.
        limit: Only this many of its own records may be translated for the lexicon.
        RETURNS: Whether it translated, and so did some of the run's work.
        """
        settings, components = self.settings, self.components()
        if bitext and settings.lexicon:
            raise CodecError("--bitext is for learning a lexicon. Give it or --lexicon, not both.")
        if bitext and "lexicon" not in settings.aligners:
            raise CodecError(
                "--bitext is for learning a lexicon. It needs the method 'lattice', with 'lexicon' "
                "among its --evidence."
            )
        if not components or "lexicon" not in settings.aligners or settings.lexicon:
            return False
        memory = components[0].translation_memory.table("translations")
        must_translate = settings.explicit_aligners and not (bitext or memory)
        if not (bitext or memory or must_translate or any(corpus.translated for corpus in corpora)):
            return False
        records = (
            record
            for index, record in enumerate(chain.from_iterable(x.read() for x in corpora))
            if (record.supplied and record.supplied.text) or (must_translate and index < limit)
        )
        pairs = chain(bitext or (), memory.items())
        oriented = ((b, a) if self.reads_target else (a, b) for a, b in pairs)
        lexicon = components[0].learn_lexicon(chain(records, oriented))
        for component in components[1:]:
            component.use_lexicon(lexicon)
        return must_translate and self.translates

    def use_lexicon_of(self, other: "Job") -> None:
        """Take the lexicon that a job with the same settings has learned."""
        for component, owner in zip(self.components(), other.components(), strict=True):
            component.use_lexicon(owner.lexicon)


def project_job(settings: Settings, nlp: str | None = None) -> Job:
    """Return the job of `project`: tag with `nlp` if it is given, translate, and project."""
    steps = [Tag(nlp, settings), Project(settings)] if nlp else [Project(settings)]
    has_rescoring = settings.method == "lattice" and settings.config.second_pass
    return Job(settings, steps, nlp, has_rescoring=has_rescoring)


def annotate_job(settings: Settings, nlp: str, given: tuple[str, ...] = ()) -> Job:
    """Return the job of `annotate`. The settings' source language is that of the pipeline."""
    steps = [Annotate(nlp, settings, given)]
    return Job(settings, steps, nlp, reads_target=True, extra_settings={"given": given})


def backtranslate_job(settings: Settings, back_model: str | None = None) -> Job:
    """Return the job of `backtranslate`. The settings' target language is the pivot."""
    lang, pivot = settings.lang_pair
    if languages.parse(lang) == languages.parse(pivot):
        raise CodecError(f"The text is in {pivot!r} already. Go --via another language.")
    if settings.translations:
        raise CodecError("--translations covers one way only. Use `project` for each way.")
    back = replace(settings, source_lang=pivot, target_lang=lang, rename={}, labels=None)
    back = replace(back, keep=list(map(settings.renamed, settings.keep)), glossary=None)
    if back_model:
        back = _with_model(back, back_model)
    steps = [Project(settings), ProjectBack(back, has_own_model=bool(back_model))]
    extra = {"target_lang": lang, "via": pivot, "back_model": back_model}
    return Job(settings, steps, extra_settings=extra)


def _with_model(settings: Settings, model: str) -> Settings:
    """Return the settings with `model` as the translator. The method `prompt` keeps its server."""
    changed: dict[str, Any] = dict.fromkeys(("translator", "tokenizer", "weights"))
    if settings.prompt_model:
        changed["method_config"] = {"model": settings.prompt_model}
    else:
        changed["translator_url"] = None
    config = {name: value for name, value in settings.translator_config.items() if name != "prompt"}
    return replace(settings, model=model, translator_config=config, **changed)
