"""The parallel sets that the ranker is fitted and scored on, with cached aligners for each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from spacy.tokens import Doc

from spacy_codec import formats, stages
from spacy_codec.align import Aligner
from spacy_codec.align.encoder import EncoderAligner
from spacy_codec.align.learning import learn
from spacy_codec.align.lexicon import Lexicon
from spacy_codec.align.model import ModelAligner
from spacy_codec.models.encoder import load_encoder
from spacy_codec.pipeline import packing
from spacy_codec.pipeline.calibration import LabelledPair, labelled_pairs
from spacy_codec.pipeline.docs import record_from_doc
from spacy_codec.pipeline.hf import load_pipeline
from spacy_codec.pipeline.projector import Projector
from spacy_codec.projection.lattice import Lattice
from spacy_codec.projection.method import Method
from spacy_codec.projection.ranker import Ranker
from spacy_codec.runner.bitext import Bitext
from spacy_codec.runner.steps import UNFILTERED
from spacy_codec.settings import LABSE, Settings
from spacy_codec.text.texts import SentencePair
from spacy_codec.translate import copied

from . import gold
from .caching import DiskCachedAligner, behaviour, cached, fingerprint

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
MAX_WITHOUT_SPANS = 60  # The most pairs without spans that a set gives the ranker.


@dataclass(frozen=True)
class ParallelSet:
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
            target_lang=self.lang, labels=labels, output="target", **UNFILTERED | settings
        )

    @cached_property
    def docs(self) -> tuple[list[Doc], list[Doc]]:
        """English Docs with the human translation supplied, and that translation's gold Docs."""
        if self.corpus != "MAFAND":
            return gold.parallel(self.data, self.corpus, self.lang)
        golds = list(formats.read(self.data / "mafand" / self.lang / "dev.conll", self.lang))
        for doc in golds:
            doc.ents = [ent for ent in doc.ents if ent.label_ in NAMES]
        lines = (self.data / "mafand" / self.lang / "dev.en.txt").read_text("utf-8").splitlines()
        path = self.path("scored", fingerprint(TAGGER, lines))
        tagged = cached(path, lambda: packing.pack(_tagger(TAGGER, "en").pipe(lines)))
        sources = packing.unpack(tagged, "en")
        return list(map(formats.pair, sources, golds)), golds

    @cached_property
    def _splitter(self) -> Method:
        """A method that loads no model, for splitting records into sentence pairs."""
        return Lattice(self.settings(evidence="lexicon"))

    @cached_property
    def pairs(self) -> list[SentencePair]:
        """Every sentence with its translation."""
        records = list(map(record_from_doc, self.docs[0]))
        translated = stages.translate(records, self._splitter, copied)
        return [pair for record in translated for pair in record.pairs]

    @cache  # noqa: B019
    def lexicon(self, bitext: bool = True) -> Lexicon:
        """Train a lexicon on the set's own text, and on any unlabelled training text."""
        texts = [(pair.source, pair.target) for pair in self.pairs]
        probed = behaviour(learn(texts[:20], ("en", self.lang)), self.pairs[0])
        texts += self._bitext() if bitext else ()
        path = self.path("lexicon", fingerprint(texts, probed))
        return Lexicon.from_bytes(cached(path, lambda: learn(texts, ("en", self.lang)).to_bytes()))

    def _bitext(self) -> Bitext | tuple[()]:
        if self.corpus == "MASSIVE":
            folder = self.data / "massive" / "train"
            return Bitext(folder / "en.jsonl", folder / f"{self.lang}.txt")
        folder = self.data / "mafand" / self.lang
        return Bitext(folder / "train.en.txt", folder / "train.txt") if folder.exists() else ()

    def encoder(self, name: str = LABSE, kind: str = "encoder") -> Aligner:
        return DiskCachedAligner(self.path(kind, name), *_encoder(name, kind))

    def model(self, name: str) -> Aligner:
        direction = Method(self.settings(model=name)).direction
        return DiskCachedAligner(self.path("model", name), ModelAligner(direction))

    def projector(
        self, ranker: Ranker, evidence: str, model: str | None = None, encoder: str = LABSE
    ) -> Projector:
        """Return a projector as users have it, but with the cached aligners."""
        named = {"model": model} if "model" in evidence else {}
        projector = Projector(self.settings(evidence=evidence, encoder=encoder, **named))
        projector.method = lattice = Lattice(projector.settings, ranker, self.lexicon())
        sources = {kind: self.encoder(encoder, kind) for kind in ("embedding", "encoder")}
        sources |= {"model": self.model(model)} if named else {}
        lattice.aligners = {
            name: sources.get(name, aligner) for name, aligner in lattice.aligners.items()
        }
        return projector

    @cache  # noqa: B019
    def kinds_of_pair(self) -> dict[str, list[LabelledPair]]:
        """Return the real pairs, some with a span cut out, and some with a wrong translation."""
        found = list(labelled_pairs(self._splitter, *self.docs))
        without_spans = [
            pair for pair in self.pairs if not pair.spans and pair.words and pair.source_words
        ]
        real = found + [LabelledPair(pair, []) for pair in without_spans[:MAX_WITHOUT_SPANS]]
        mismatched = [
            LabelledPair(replace(a, target=b.target, words=b.words), [set()] * len(a.spans))
            for (a, _), (b, _) in zip(real[::5], real[1::5], strict=False)
            if a.target != b.target
        ]
        omitted = [made for each in found[::5] for made in _omit(*each)]
        return {"real": real, "omitted": omitted, "mismatched": mismatched}


@cache
def _encoder(name: str, kind: str) -> tuple[Aligner, object]:
    source = EncoderAligner(load_encoder(name, "auto", "auto"), kind)
    return source, behaviour(source)


_tagger = cache(load_pipeline)


def every_set(data: Path, output: Path) -> Iterator[ParallelSet]:
    for corpus, langs in LANGUAGES.items():
        yield from (ParallelSet(data, output, corpus, lang) for lang in langs)


def _omit(pair: SentencePair, rights: list[set[tuple[int, int]]]) -> Iterator[LabelledPair]:
    """Yield a copy of a pair with one span's words cut out of the translation, if possible."""
    known = [(span, *at) for span, at in zip(pair.spans, rights, strict=True) if len(at) == 1]
    if known:
        span, (start, end) = known[len(pair.source) % len(known)]
        end += pair.target[end : end + 1] == " "
        words = [(a, b) for a, b in pair.words if b <= start]
        words += [(a - end + start, b - end + start) for a, b in pair.words if a >= end]
        target = pair.target[:start] + pair.target[end:]
        if words:
            yield LabelledPair(replace(pair, spans=[span], target=target, words=words), [set()])
