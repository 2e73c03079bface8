"""What a run does to its Docs."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Protocol

from spacy.language import Language
from spacy.tokens import Doc

from ..pipeline import tagger
from ..pipeline.projector import Projector, Settings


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
            description["nlp"] = "{lang}_{name} {version}".format_map(pipeline.meta)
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


@cache
def _pipeline(name: str, lang: str, device: str) -> Language:
    """One copy serves the jobs of all target languages."""
    return tagger.load_pipeline(name, lang, device)
