"""`codec_tagger`: the component that `spacy-codec train` writes."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Self

import srsly
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example

from ..errors import CodecError
from ..projection.record import ENTS, Mention, Range
from ..segment.tokens import token_ranges
from ..settings import Settings
from ..tagger.examples import Mark
from ..tagger.layers import TagLayer, load_layers
from .component import Component
from .examples import spelled, words_of
from .spans import set_groups, span_scores, spans_of

if TYPE_CHECKING:
    from ..tagger.network import TagNetwork


@Language.factory(
    "codec_tagger",
    default_config={"device": "auto", "precision": "auto", "batch_size": 256},
    assigns=["doc.ents", "doc.spans"],
    default_score_weights={"ents_f": 1.0, "ents_p": 0.0, "ents_r": 0.0, "ents_per_type": None},
)
class TrainedTagger(Component):
    """Its folder is a transformers checkpoint, and the weights are read from there as needed."""

    def __init__(
        self, nlp: Language, name: str, device: str, precision: str, batch_size: int
    ) -> None:
        super().__init__(batch_size, device)
        self.precision = Settings(precision=precision).precision  # type: ignore[arg-type]
        self.folder: Path | None = None
        self.layers: list[TagLayer] = []

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(sorted({label for layer in self.layers for label in layer.labels}))

    @cached_property
    def network(self) -> "TagNetwork":
        from ..tagger.network import TagNetwork

        if self.folder is None:
            raise CodecError(
                "This codec_tagger is untrained. Run `spacy-codec train`, and open its output "
                "with spacy.load, or give that pipeline as the `source` of add_pipe."
            )
        return TagNetwork.load(self.folder, self.device, self.precision)

    def pipe(self, docs: Iterable[Doc], *, batch_size: int | None = None) -> Iterator[Doc]:
        for batch in self.batches(docs, batch_size):
            texts = [doc.text for doc in batch]
            words = list(map(words_of, texts, map(token_ranges, batch)))
            tagged = self.network.tag(list(map(spelled, texts, words)))
            yield from map(self._labelled, batch, words, (each.marks for each in tagged))

    def _labelled(self, doc: Doc, words: Sequence[Range], marks: Iterable[Mark]) -> Doc:
        """As in spaCy's own recogniser, entities that an earlier component set are left alone."""
        mentions = (
            Mention(words[x.start][0], words[x.end - 1][1], x.label, x.group) for x in marks
        )
        spans, groups = spans_of(doc, mentions), self._groups()
        if self.layers[0].group == ENTS:
            free = [span for span in spans[ENTS] if not any(token.ent_type for token in span)]
            doc.set_ents([*doc.ents, *free])
        set_groups(doc, spans, {name: {} for name in groups})
        return doc

    def _groups(self) -> set[str]:
        return {layer.group for layer in self.layers} - {ENTS}

    def score(self, examples: Iterable[Example], **_: Any) -> dict[str, Any]:
        return span_scores(list(examples), self._groups())

    def use(self, folder: Path) -> None:
        self.folder, self.layers = folder.resolve(), load_layers(folder)
        vars(self).pop("network", None)

    def _files(self) -> list[Path]:
        """The weights in memory are rounded for speed, so saving copies these."""
        files = list(self.folder.glob("*")) if self.folder else []
        if self.folder and not files:
            raise CodecError(
                f"The tagger cannot be saved, as its files in {self.folder} are gone. Keep them "
                "until it is saved, or load it from another copy."
            )
        return files

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        if self._files() and self.folder and self.folder != Path(path).resolve():
            shutil.copytree(self.folder, path, dirs_exist_ok=True)

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        if Path(path).is_dir():
            self.use(Path(path))
            _ = self.network  # Now, while the folder is there.
        return self

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        return srsly.msgpack_dumps({file.name: file.read_bytes() for file in self._files()})

    def from_bytes(self, data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        if files := srsly.msgpack_loads(data):
            self._unpacked = TemporaryDirectory()
            for name, content in files.items():
                Path(self._unpacked.name, Path(name).name).write_bytes(content)
            self.from_disk(self._unpacked.name)
        return self
