"""The parallel sets that the accuracy benchmarks use, and all that is kept between their runs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import gold
from caching import CachedEvidence, CachedMarking, cached
from spacy.tokens import Doc, DocBin

from spacy_codec import formats
from spacy_codec.corpus.bitext import Bitext
from spacy_codec.corpus.jobs import UNTREATED
from spacy_codec.evidence.encoder import EncoderEvidence
from spacy_codec.evidence.lexicon import Lexicon
from spacy_codec.evidence.model import ModelEvidence
from spacy_codec.models.encoder import load_encoder
from spacy_codec.pipeline.calibration import Lesson, lessons
from spacy_codec.pipeline.hf import load_pipeline
from spacy_codec.pipeline.projector import Projector
from spacy_codec.search.lattice import Lattice
from spacy_codec.search.ranker import Ranker
from spacy_codec.segment.texts import Pair
from spacy_codec.segment.tokens import blank
from spacy_codec.settings import Settings

MASSIVE = "am ar bn de fa hi hu ja jv ko my ru sw ta te th tr vi zh".split()  # noqa: SIM905
LANGUAGES = {
    "MASSIVE": MASSIVE,
    "MAFAND": ["lug", "twi", "tsn"],
    "xSID": ["ar", "zh", "ja", "de"],
    "XQuAD": ["zh", "hi", "th", "de", "es", "ro"],
    "PUD": ["ru", "zh", "de"],
    "Europarl": ["de", "es", "it"],
}
TAGGER, NAMES = "hf:dslim/bert-base-NER", ["PER", "ORG", "LOC"]  # MAFAND's English has no labels.


@dataclass(frozen=True)
class Set:
    data: Path
    output: Path
    corpus: str
    lang: str

    def __str__(self) -> str:
        return f"{self.corpus} {self.lang}"

    def path(self, *names: object) -> Path:
        name = "-".join(Path(str(name)).name for name in names)
        return self.output / f"{self.corpus}-{self.lang}" / name

    def settings(self, **settings: Any) -> Settings:
        labels = NAMES if self.corpus == "MAFAND" else None
        return Settings(
            target_lang=self.lang, labels=labels, output="target", **UNTREATED | settings
        )

    @cached_property
    def docs(self) -> tuple[list[Doc], list[Doc]]:
        """English Docs with the human translation supplied, and that translation's gold Docs."""
        if self.corpus != "MAFAND":
            return gold.parallel(self.data, self.corpus, self.lang)
        golds = list(formats.read(self.data / "mafand" / self.lang / "dev.conll", self.lang))
        for doc in golds:
            doc.ents = [ent for ent in doc.ents if ent.label_ in NAMES]
        tagged = DocBin().from_bytes(cached(self.path("tagged"), self._tag))
        return list(map(formats.pair, tagged.get_docs(blank("en").vocab), golds)), golds

    def _tag(self) -> bytes:
        english = self.data / "mafand" / self.lang / "dev.en.txt"
        return DocBin(
            docs=_tagger(TAGGER, "en").pipe(english.read_text("utf-8").splitlines())
        ).to_bytes()

    def lexicon(self, bitext: bool = True) -> Lexicon:
        """From the set's own text and, where there is any, its unlabelled training text."""
        extra = self._bitext() if bitext else ()

        def learn() -> bytes:
            return Projector(self.settings()).learn_lexicon([*self.docs[0], *extra]).to_bytes()

        return Lexicon.from_bytes(cached(self.path("lexicon", bool(extra)), learn))

    def _bitext(self) -> Bitext | tuple[()]:
        if self.corpus == "MASSIVE":
            folder = self.data / "massive" / "train"
            return Bitext(folder / "en.jsonl", folder / f"{self.lang}.txt")
        folder = self.data / "mafand" / self.lang
        return Bitext(folder / "train.en.txt", folder / "train.txt") if folder.exists() else ()

    def encoder(self, name: str) -> CachedEvidence:
        def load() -> EncoderEvidence:
            return EncoderEvidence(load_encoder(name, "auto", "auto"))

        return CachedEvidence(self.path("links", name), load)

    def lattice(self, ranker: Ranker, model: str | None, **config: float) -> Lattice:
        """With the model, if one is named, as its only evidence so far."""
        named = {"model": model, "evidence": "model"} if model else {"evidence": "lexicon"}
        lattice = Lattice(self.settings(method_config=config, **named), ranker)
        lattice.marking = partial(CachedMarking, self.path("markers", model))
        links = CachedEvidence(
            self.path("links", model), cache(lambda: ModelEvidence(lattice.direction))
        )
        lattice.evidence = {"model": links} if model else {}
        return lattice

    def lessons(self) -> list[Lesson]:
        method = Projector(self.settings(evidence="lexicon")).method
        return cached(self.path("taught"), lambda: list(lessons(method, *self.docs)))

    def made_up(self) -> tuple[list[Lesson], list[Lesson]]:
        """Pairs with a span's translation cut out, and pairs with the next pair's translation."""
        found = self.lessons()
        slipped = [
            (replace(a, target=b.target, words=b.words), [set()] * len(a.spans))
            for (a, _), (b, _) in zip(found[::5], found[1::5], strict=False)
            if a.target != b.target
        ]
        return [made for lesson in found[::5] for made in _omit(*lesson)], slipped


_tagger = cache(load_pipeline)


def every_set(data: Path, output: Path) -> Iterator[Set]:
    for corpus, langs in LANGUAGES.items():
        yield from (Set(data, output, corpus, lang) for lang in langs)


def _omit(pair: Pair, rights: list[set[tuple[int, int]]]) -> Iterator[Lesson]:
    known = [(span, *at) for span, at in zip(pair.spans, rights, strict=True) if len(at) == 1]
    if known:
        span, (start, end) = known[len(pair.source) % len(known)]
        end += pair.target[end : end + 1] == " "
        words = [(a, b) for a, b in pair.words if b <= start]
        words += [(a - end + start, b - end + start) for a, b in pair.words if a >= end]
        target = pair.target[:start] + pair.target[end:]
        if words:
            yield replace(pair, spans=[span], target=target, words=words), [set()]
