"""What a run does to its Docs."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Protocol

from spacy.language import Language
from spacy.tokens import Doc

from ..formats.records import record_of
from ..pipeline import tagger
from ..pipeline.annotator import Annotator
from ..pipeline.bias import is_exclusive
from ..pipeline.extensions import ENTS
from ..pipeline.projector import Projector, Settings
from ..pipeline.tokens import make_doc, tokenize


class Job(Protocol):
    """Docs to Docs. It is pickled to workers after `settings` and `files`, before the rest."""

    def settings(self) -> dict[str, Any]:
        """All that decides the result, as JSON values. Raises if any is bad; loads no model."""

    def files(self) -> list[Path]:
        """Local models and weights. A run is not resumed if their content has changed."""

    def load(self) -> dict[str, Any]:
        """Load the models if need be, and describe them. It is asked again after each shard."""

    def __call__(self, docs: Iterable[Doc]) -> Iterable[Doc]:
        """One Doc for each of a shard's Docs, in order, depending on no other shard."""


@dataclass
class ProjectJob:
    """Tag with `nlp`, if given, and project. `config` is that of `codec_projector`."""

    config: dict[str, Any]
    nlp: str | None = None

    def settings(self) -> dict[str, Any]:
        config = asdict(Settings(**self.config))
        del config["output"]
        return {**config, "nlp": self.nlp}

    def files(self) -> list[Path]:
        names = [self.config.get(key) for key in ("model", "translator", "tokenizer", "weights")]
        names.append(self.nlp and self.nlp.removeprefix("hf:"))
        return [Path(name) for name in names if name and Path(name).exists()]

    def load(self) -> dict[str, Any]:
        pipeline = self._tagger()
        description = self._projector.describe()
        if pipeline:
            description["nlp"] = tagger.describe_pipeline(pipeline)
        return description

    def __call__(self, docs: Iterable[Doc]) -> Iterator[Doc]:
        if pipeline := self._tagger():
            # A trained pipeline looks for its vectors and labels in the Doc's own vocabulary.
            docs = pipeline.pipe(Doc(pipeline.vocab).from_bytes(doc.to_bytes()) for doc in docs)
        yield from self._projector.pipe(docs)

    @cached_property
    def _projector(self) -> Projector:
        return Projector(Settings(**self.config, output="target"))

    def _tagger(self) -> Language | None:
        if self.nlp is None:
            return None
        return _pipeline(self.nlp, self.config["source_lang"], self.config.get("device", "auto"))


@dataclass
class AnnotateJob(ProjectJob):
    """Label Docs through English. `config` is that of the way back, into the Docs' language."""

    given: tuple[str, ...] = ()

    def settings(self) -> dict[str, Any]:
        return {**super().settings(), "given": self._annotator.given}

    def load(self) -> dict[str, Any]:
        return self._annotator.describe()

    def __call__(self, docs: Iterable[Doc]) -> Iterator[Doc]:
        for doc in self._annotator.pipe(map(self._cleared, docs)):
            if is_exclusive(doc.cats):
                record, best = record_of(doc), max(doc.cats, key=doc.cats.__getitem__)
                meta = {**record.get("meta", {}), "prediction": best}
                doc._.codec_record = {**record, "meta": meta}
            yield doc

    def _cleared(self, doc: Doc) -> Doc:
        """Without the file's own labels, or the token edges that were cut to fit them."""
        if record_of(doc).get("untokenized") and not self.given:
            tokens = tokenize(doc.text, self._annotator.lang)
            doc, labelled = make_doc(doc.vocab, doc.text, tokens), doc
            doc.user_data.update(labelled.user_data)
        if ENTS not in self.given:
            doc.set_ents([], default="missing")
        for name in set(doc.spans) - set(self.given):
            del doc.spans[name]
        doc.cats = {}
        return doc

    @cached_property
    def _annotator(self) -> Annotator:
        return Annotator(str(self.nlp), Settings(**self.config), self.given)


@cache
def _pipeline(name: str, lang: str, device: str) -> Language:
    """One copy serves the jobs of all target languages."""
    return tagger.load_pipeline(name, lang, device)
