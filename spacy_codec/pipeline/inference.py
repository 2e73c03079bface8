"""What every tagger does with Docs, and the component that `spacy-codec export` writes.

An exported package ships this module with all that it imports, so none of those may need torch.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import srsly
from spacy import training
from spacy.language import Language
from spacy.scorer import Scorer
from spacy.tokens import Doc, Span

from ..errors import CodecError
from ..learn.examples import ENTS
from ..learn.predictor import Predictor
from ..learn.runtime import Files, open_export
from ..learn.schema import Schema
from ..memory import gc_threshold
from .batching import batched, text_length
from .prediction import annotate, predicted_score, read_doc
from .scores import span_scores

# Of several packages that have this factory, the first that is imported serves them all. So its
# name has the format's version, and old code is never given a newer export.
FACTORY = "codec_onnx_v1"
ASSIGNS = ["doc.ents", "doc.spans", "doc.cats"]
SCORE_WEIGHTS = {"ents_f": 1.0, "ents_p": 0.0, "ents_r": 0.0, "ents_per_type": None}
SCORE_WEIGHTS |= {"cats_score": 1.0}
BATCH_SIZE = 1000


class Tagger:
    """The base of a component that annotates Docs with a `predictor`."""

    schema: Schema

    @property
    def predictor(self) -> Predictor:
        raise NotImplementedError

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(x for labels in self.schema.tasks.values() for x in labels))

    @gc_threshold()
    def annotated(self, docs: Sequence[Doc]) -> Sequence[Doc]:
        """Set the predictions on a batch of Docs, and return it."""
        inputs = [read_doc(doc, self.schema) for doc in docs]
        predictions = self.predictor([read.located.example for read in inputs])
        for doc, read, predicted in zip(docs, inputs, predictions, strict=True):
            annotate(doc, read, predicted, self.schema)
        return docs

    def score(self, examples: Iterable[training.Example], **_: Any) -> dict[str, Any]:
        """Return spaCy's usual scores for spans and classes."""
        examples, schema = list(examples), self.schema
        scores: dict[str, Any] = {}
        if schema.spans.layers:
            scores |= span_scores(examples, {layer.group for layer in schema.spans.layers} - {ENTS})
        if (labels := schema.classes.labels) and not schema.classes.reads_pairs:
            is_multi_label = not schema.classes.exclusive
            scores |= Scorer.score_cats(examples, "cats", labels=labels, multi_label=is_multi_label)
        return scores


class ExportedTagger(Tagger):
    """A tagger that runs on ONNX Runtime. It cannot be trained.

    threads: The threads that its network uses, or 0 for one on each core.
    """

    def __init__(self, nlp: Language, name: str, threads: int) -> None:
        if threads < 0:
            raise CodecError(f"threads is {threads}. Give a positive number, or 0 for every core.")
        self.name, self.threads = name, threads
        self.use({})

    def use(self, files: Files) -> Self:
        """Take on the files of an export, by their names."""
        self.files = files
        self._predictor = open_export(files, self.threads) if files else None
        self.schema = self._predictor.schema if self._predictor else Schema()
        return self

    @property
    def predictor(self) -> Predictor:
        if self._predictor is None:
            raise CodecError(
                f"This {FACTORY} has no model. Open what `spacy-codec export` wrote with "
                "spacy.load, and add its component with nlp.add_pipe('ner', source=...)."
            )
        return self._predictor

    def __call__(self, doc: Doc) -> Doc:
        return self.annotated([doc])[0]

    def pipe(self, docs: Iterable[Doc], *, batch_size: int | None = None) -> Iterator[Doc]:
        for batch in batched(docs, batch_size or BATCH_SIZE, text_length):
            yield from self.annotated(batch)

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        Path(path).mkdir(parents=True, exist_ok=True)
        for name, content in self.files.items():
            Path(path, Path(name).name).write_bytes(content)

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        return self.use({x.name: x.read_bytes() for x in Path(path).iterdir() if x.is_file()})

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        return srsly.msgpack_dumps(self.files)

    def from_bytes(self, data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        return self.use(srsly.msgpack_loads(data))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_predictor": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.use(self.files)


if not Language.has_factory(FACTORY):
    Language.factory(
        FACTORY,
        default_config={"threads": 0},
        assigns=ASSIGNS,
        default_score_weights=SCORE_WEIGHTS,
        func=ExportedTagger,
    )
# Where spacy-codec is installed, `extensions.py` registers these with the others.
for _name in ("codec_fields", "codec_relations"):
    if not Doc.has_extension(_name):
        Doc.set_extension(_name, default=None)
if not Span.has_extension("codec_score"):
    Span.set_extension("codec_score", getter=predicted_score)
