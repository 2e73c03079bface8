"""`codec_projector`: translate each Doc, and find its spans in the translation."""

import json
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spacy.language import Language
from spacy.tokens import Doc

from ..errors import CodecError
from ..projection import incomplete
from ..projection.record import Projection
from ..segment.texts import Original
from ..settings import Settings
from ..translate import Translate, remembering
from .component import Component, Saved, factory
from .docs import original_of
from .extensions import build_target, store

if TYPE_CHECKING:  # Every `spacy.blank` imports this module, so the engine loads on first use.
    from ..search.method import Method


@factory("codec_projector", assigns=["doc._.projected"])
def make_projector(nlp: Language, name: str, **settings: Any) -> "Projector":
    settings["source_lang"] = settings["source_lang"] or nlp.lang
    return Projector(Settings(**settings))


class Projector(Component, Saved):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings.batch_size)
        self.settings = settings
        self._ranker: dict[str, Any] | None = None  # Weights from `calibrate` or a saved pipeline.

    @cached_property
    def method(self) -> "Method":
        from ..stages import make_method

        return make_method(self.settings, self._own_ranker())

    def load(self) -> None:
        """Load the models now, not on first use, and check that they know both languages."""
        self.method.load()
        if self.settings.translator:
            self.method.translator([], *self.settings.route)

    def describe(self) -> dict[str, str]:
        """What runs: model, revision, device, precision, and the engine once it has translated."""
        return self.method.load() | self.method.describe_translator(bool(self.settings.translator))

    def pipe(self, docs: Iterable[Doc], *, batch_size: int | None = None) -> Iterator[Doc]:
        translate = remembering(self.method.translate)
        for batch in self.batches(docs, batch_size):
            originals = [original_of(doc, self.settings.spans) for doc in batch]
            for doc, projection in zip(batch, self.project(originals, translate), strict=True):
                store(doc, incomplete.treat(projection, self.settings.incomplete))
                yield doc if self.settings.output == "source" else build_target(doc)

    def project(self, originals: list[Original], translate: Translate) -> Iterator[Projection]:
        from .. import stages

        return stages.place(stages.translate(originals, self.method, translate), self.method)

    def calibrate(self, sources: Iterable[Doc], golds: Iterable[Doc]) -> dict[str, Any]:
        """Refit the ranker on Docs and their labelled translations. The pipeline saves it."""
        from .calibration import refit

        self._ranker = refit(self.method, sources, golds).dump()
        del self.method
        return self._ranker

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
        """Only the ranker's own weights are state; the model is named in the config."""
        return {"weights": self.settings.weights, "ranker": self._own_ranker()}

    def restore(self, state: dict[str, Any]) -> None:
        if state["weights"] == self.settings.weights:  # Otherwise the setting was overridden.
            self._ranker = state["ranker"]
            self.__dict__.pop("method", None)
