"""`codec_projector`: translate each Doc, and find its spans in the translation."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from spacy.language import Language
from spacy.tokens import Doc

from ..errors import CodecError
from ..models import languages
from .component import Component
from .extensions import (
    ENTS,
    FORMAT_VERSION,
    RESULT,
    SUPPLIED,
    Placed,
    Projection,
    Source,
    build_target,
)
from .tokens import blank, make_doc, tokenize

if TYPE_CHECKING:  # Every `spacy.blank` imports this module, so the engine loads on first use.
    from ..search.method import Method
    from .plan import Plan

METHODS = ("lattice", "paper", "exact", "beam", "markers", "align")
PRECISIONS = ("auto", "float32", "bfloat16", "float16", "int8")
STATE_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The component's settings; docs/component.md explains each."""

    target_lang: str = "de"
    source_lang: str | None = None
    model: str = "facebook/nllb-200-distilled-600M"
    translator: str | None = None
    tokenizer: str | None = None
    method: str = "lattice"
    method_config: dict[str, Any] = field(default_factory=dict)
    output: str = "source"
    device: str = "auto"
    precision: str = "auto"
    spans: list[str] | None = None
    rename: dict[str, str] = field(default_factory=dict)
    labels: list[str] | None = None
    min_score: float = 0.0
    weights: str | None = None
    beams: int = 4
    temperature: float = 0.0
    seed: int = 0
    joint: bool = False
    batch_size: int = 256

    def __post_init__(self) -> None:
        choices = {"method": METHODS, "precision": PRECISIONS, "output": ("source", "target")}
        for name, allowed in choices.items():
            if (value := getattr(self, name)) not in allowed:
                raise CodecError(f"Unknown {name} {value!r}. Choose from {', '.join(allowed)}.")
        for name, low, high in (("min_score", 0, 1), ("beams", 1, 64), ("temperature", 0, 10)):
            if not low <= (value := getattr(self, name)) <= high:
                raise CodecError(f"{name} must be from {low} to {high}, not {value}.")
        if self.joint and self.method == "markers":
            raise CodecError("The method 'markers' cannot translate jointly. Use another method.")
        if self.source_lang in ("xx", "mul"):
            raise CodecError("This pipeline has no one language. Set `source_lang`, such as 'en'.")
        for code in filter(None, (self.source_lang, self.target_lang or "?")):
            languages.parse(code)


@Language.factory("codec_projector", default_config=asdict(Settings()), assigns=["doc._.projected"])
def make_projector(
    nlp: Language,
    name: str,
    target_lang: str,
    source_lang: str | None,
    model: str,
    translator: str | None,
    tokenizer: str | None,
    method: str,
    method_config: dict[str, Any],
    output: Literal["source", "target"],
    device: str,
    precision: str,
    spans: list[str] | None,
    rename: dict[str, str],
    labels: list[str] | None,
    min_score: float,
    weights: str | None,
    beams: int,
    temperature: float,
    seed: int,
    joint: bool,
    batch_size: int,
) -> "Projector":
    source_lang = source_lang or nlp.lang
    given = locals()
    return Projector(Settings(**{key: given[key] for key in asdict(Settings())}))


class Projector(Component):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings.batch_size)
        self.settings = settings
        self._source_lang = settings.source_lang or "en"
        self._ranker: dict[str, Any] | None = None  # Weights from `calibrate` or a saved pipeline.
        self._translated = False

    @cached_property
    def method(self) -> "Method":
        from ..search.methods import make_method

        settings = asdict(self.settings) | {"source_lang": self._source_lang}
        return make_method(settings, self._own_ranker())

    def load(self) -> None:
        """Load the model now, not on first use, and check that it knows both languages."""
        self.method.load()

    def describe(self) -> dict[str, str]:
        """What runs: model, revision, device, precision, and the engine once it has translated."""
        engine = self.method.models.translate.engine if self._translated else "none"
        return {**self.method.load(), "engine": engine}

    def pipe(self, docs: Iterable[Doc], *, batch_size: int | None = None) -> Iterator[Doc]:
        memory: dict[str, Any] = {}
        for batch in self.batches(docs, batch_size):
            plans = [self.plan(doc) for doc in batch]
            fields = [self._field_plans(doc) for doc in batch]
            self._translate([[p, *f.values()] for p, f in zip(plans, fields, strict=True)], memory)
            segments = [segment for plan in plans for segment in plan.searchable()]
            found = iter(self.method.propose(segments) if segments else [])
            for doc, plan, named in zip(batch, plans, fields, strict=True):
                doc.user_data[RESULT] = self._projection(doc, plan, found, named)
                yield doc if self.settings.output == "source" else _target(doc)

    def plan(self, doc: Doc) -> "Plan":
        """Cut a Doc into segments."""
        from .plan import Plan

        wanted = [span for span in self._spans(doc) if self.label(span) is not None]
        return Plan(doc, wanted, self.settings.target_lang, self.method.size)

    def calibrate(self, sources: Iterable[Doc], golds: Iterable[Doc]) -> dict[str, Any]:
        """Refit the ranker on Docs and their labelled translations. The pipeline saves it."""
        from .calibration import refit

        self._ranker = refit(self, sources, golds)
        del self.method
        return self._ranker

    def _translate(self, records: list[list["Plan"]], memory: dict[str, Any]) -> None:
        """Fill in the targets that were not supplied. A record has a plan for each of its texts."""
        from ..search.joint import APART, translate_together

        alone, together = [], []
        for plans in records:
            segments = [s for plan in plans for s in plan.segments if not s.supplied]
            self._translated |= bool(segments)
            if self.settings.joint and len(plans) > 1 and len(segments) > 1:
                together.append(segments)
            else:
                alone += segments
        failed = translate_together(self.method, together) if together else []
        if alone := alone + [segment for segments in failed for segment in segments]:
            self.method.translate(alone, memory)
        for first, *_ in failed:
            first.flag = first.flag or APART

    def _field_plans(self, doc: Doc) -> dict[str, "Plan"]:
        from .plan import Plan

        supplied = (doc.user_data.get(SUPPLIED) or {}).get("fields") or {}
        vocab, lang = blank(self._source_lang).vocab, self.settings.target_lang
        return {
            name: Plan(
                make_doc(vocab, text, tokenize(text, self._source_lang)), [], lang, self.method.size
            )
            for name, text in (doc._.codec_fields or {}).items()
            if name not in supplied
        }

    def _groups(self, doc: Doc) -> list[str]:
        chosen = self.settings.spans
        names = [name for name in doc.spans if chosen is None or name in chosen]
        if ENTS in names:
            raise CodecError(
                f"The group name {ENTS!r} stands for doc.ents. Rename that span group."
            )
        return names

    def _spans(self, doc: Doc) -> Iterator[Source]:
        text = doc.text
        for group in (ENTS, *self._groups(doc)):
            for index, span in enumerate(doc.ents if group == ENTS else doc.spans[group]):
                start, end = span.start_char, span.end_char
                yield Source(
                    group=group,
                    index=index,
                    text=text[start:end],
                    label=span.label_,
                    kb_id=span.kb_id_,
                    id=span.id_,
                    start=start,
                    end=end,
                )

    def label(self, span: Source) -> str | None:
        """The label in the target, or None if it is filtered out."""
        label = self.settings.rename.get(span["label"], span["label"])
        return label if self.settings.labels is None or label in self.settings.labels else None

    def _projection(
        self, doc: Doc, plan: "Plan", found: Iterator[Any], fields: dict[str, "Plan"]
    ) -> Projection:
        placed = []
        dropped = [plan.dropped(s, "filtered") for s in self._spans(doc) if self.label(s) is None]
        for span, place in plan.settle(found, self.settings.min_score):
            if isinstance(place, str):
                dropped.append(plan.dropped(span, place))
            else:
                label, score = str(self.label(span)), round(place.score, 4)
                placed.append(
                    Placed(source=span, label=label, start=place.start, end=place.end, score=score)
                )
        supplied = (doc.user_data.get(SUPPLIED) or {}).get("fields") or {}
        texts = {name: each.join() for name, each in fields.items()}
        flags = plan.flags()
        flags += [{**flag, "start": 0, "end": 0} for f in fields.values() for flag in f.flags()]
        return Projection(
            version=FORMAT_VERSION,
            source_lang=self._source_lang,
            target_lang=self.settings.target_lang,
            source=plan.source,
            target=plan.join(),
            tokens=plan.tokens,
            sentences=[(*a, *b) for a, b in zip(plan.sources, plan.targets, strict=True)],
            groups={name: dict(doc.spans[name].attrs) for name in self._groups(doc)},
            placed=placed,
            dropped=dropped,
            flags=flags,
            fields={**texts, **supplied},
        )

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

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        """Only the ranker's own weights are state; the model is named in the config."""
        ranker = self._own_ranker()
        state = {"version": STATE_VERSION, "weights": self.settings.weights, "ranker": ranker}
        return json.dumps(state).encode()

    def from_bytes(self, data: bytes, *, exclude: Iterable[str] = ()) -> "Projector":
        state = json.loads(data)
        if state["version"] > STATE_VERSION:
            raise CodecError("This pipeline was saved by a newer spacy-codec. Upgrade spacy-codec.")
        if state["weights"] == self.settings.weights:  # Otherwise the setting was overridden.
            self._ranker = state["ranker"]
            self.__dict__.pop("method", None)
        return self

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        Path(path).mkdir(parents=True, exist_ok=True)
        (Path(path) / "state.json").write_bytes(self.to_bytes())

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> "Projector":
        return self.from_bytes((Path(path) / "state.json").read_bytes())

    def __getstate__(self) -> dict[str, Any]:
        """A worker process loads its own model."""
        return {key: value for key, value in self.__dict__.items() if key != "method"}


def _target(doc: Doc) -> Doc:
    target = build_target(doc)
    assert target is not None
    target._context = doc._context  # How `as_tuples` finds each Doc's context.
    return target
