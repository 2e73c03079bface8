"""The stages of training, and the checkpoint from which they go on."""

import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import torch

from .. import progress
from ..errors import CodecError, say
from ..files.writing import publish
from ..models.hardware import out_of_memory
from ..models.loading import quiet
from . import names
from .examples import Example, Mark, labels_of, score
from .fitting import Fitting, Pacing, freeze, trained
from .gazetteer import Gazetteer, has_capital
from .layers import layers_of
from .network import Tagged, TagNetwork

FROZEN = 1 / 3  # Of the encoder's layers.
CORPUS = Pacing(epochs=1, least=100, most=300, rate=1e-4)
TEXT = Pacing(epochs=1, least=20, most=120, rate=5e-5)
GOLD = Pacing(epochs=4, least=40, most=500, rate=7e-5)
FEW_LABELS = 4  # With more, the corpus is given longer: by the root of how many times as many.
TAUGHT, READ = 2500, 10_000  # The most records of the own text to learn from, and to read.
SAVING = 120  # Seconds between checkpoints.
# Dropout takes a sixth of a CPU's time, and so short a training does not need it.
_DROPOUTS = ("attention_probs_dropout_prob", "hidden_dropout_prob")


@dataclass(frozen=True)
class Material:
    corpus: Sequence[Example]  # Translated,
    source: Sequence[Example] = ()  # and as it was before.
    text: Sequence[tuple[str, ...]] = ()
    gold: Sequence[Example] = ()
    dev: Sequence[Example] = ()


class Stage(NamedTuple):
    title: str
    examples: Callable[[TagNetwork, random.Random], Sequence[Example]]
    pacing: Pacing


@dataclass
class State:
    """All that a stopped training needs, beside the weights and the optimizer."""

    stage: int = 0
    step: int = 0
    examples: Sequence[Example] = ()
    best_score: float = -1
    best: dict[str, torch.Tensor] = field(default_factory=dict)


def stages_for(material: Material) -> list[Stage]:
    corpus, text, gold = material.corpus, material.text, material.gold

    def own_text(network: TagNetwork, chance: random.Random) -> list[Example]:
        sample = chance.sample(text, min(len(text), TAUGHT))
        tagged = read_text(reader := network.snapshot(), sample)
        reader.gazetteer = Gazetteer.learn(sample, [each.scores[0] for each in tagged])
        mended = list(map(reader.decode, sample, (each.scores for each in tagged)))
        labelled = names.self_labelled(sample, mended)
        return [*labelled, *names.with_mined(corpus, labelled, chance)]

    local = [Stage("Own text", own_text, TEXT)] if text else []
    golden = [Stage("Gold", lambda *_: gold, GOLD)] if gold else []
    times = min(max(len(labels_of(corpus)) / FEW_LABELS, 1) ** 0.5, 4)
    longer = replace(CORPUS, epochs=CORPUS.epochs * times, most=round(CORPUS.most * times))
    return [Stage("Corpus", lambda *_: [*corpus, *material.source], longer), *local, *golden]


def gazetteer_of(network: TagNetwork, text: Sequence[tuple[str, ...]]) -> Gazetteer:
    """For a trained network that has none yet."""
    sample = [words for words in text if any(map(has_capital, words))][:READ]
    return Gazetteer.learn(
        sample, [each.scores[0] for each in read_text(network.snapshot(), sample)]
    )


def read_text(reader: TagNetwork, texts: Sequence[tuple[str, ...]]) -> list[Tagged]:
    with progress.bar("Reading the text", len(texts), delay=5):
        return reader.tag(texts)


def new_network(material: Material, encoder: str, device: str, seed: int) -> TagNetwork:
    torch.manual_seed(seed)
    layers = layers_of([*material.corpus, *material.source, *material.gold])
    network = TagNetwork(encoder, layers, device, **dict.fromkeys(_DROPOUTS, 0.0))
    if network.device.type == "cpu":  # Where the fused kernel is slow to go backwards.
        with quiet():
            network.model.set_attn_implementation("eager")
    freeze(network.model, FROZEN)
    return network


class Training:
    """`effort` multiplies each stage's steps. With `dev`, the best weights on it are kept."""

    def __init__(
        self,
        network: TagNetwork,
        stages: Sequence[Stage],
        dev: Sequence[Example] = (),
        seed: int = 0,
        effort: float = 1,
        checkpoint: Path | None = None,
    ) -> None:
        self.network, self.stages, self.dev = network, stages, dev
        self.seed, self.effort, self.checkpoint = seed, effort, checkpoint
        self.state = State()

    def run(self) -> TagNetwork:
        state, optimizer = self._resume()
        try:
            while state.stage < len(self.stages):
                self._fit(self.stages[state.stage], optimizer)
                state.stage, state.step, state.examples, optimizer = state.stage + 1, 0, (), None
                self._save(None)
        except (RuntimeError, MemoryError) as error:
            if not out_of_memory(error):
                raise
            raise CodecError(
                f"Training ran out of memory on {self.network.device}. Stop other programs that "
                "use it, or choose a smaller --encoder or another --device."
            ) from None
        self.network.load_state_dict(state.best, strict=False)
        return self.network

    def _fit(self, stage: Stage, optimizer: dict[str, Any] | None) -> None:
        state, seed = self.state, self.seed * 100 + self.state.stage
        state.examples = state.examples or stage.examples(self.network, random.Random(seed))
        fitting = Fitting(self.network, state.examples, stage.pacing, seed, self.effort)
        if optimizer:
            fitting.optimizer.load_state_dict(optimizer)
        title, saved = f"{state.stage + 1}/{len(self.stages)} {stage.title}", time.monotonic()
        # The rate falls to nothing, so the weights of a stage's first half are seldom the best.
        scored = {fitting.steps * quarters // 4 for quarters in (2, 3, 4)} if self.dev else ()
        with progress.bar(title, fitting.steps, state.step, unit="steps"):
            for done in fitting.run(state.step):
                state.step = done
                progress.advance(1)
                if done in scored:
                    self._score()
                if time.monotonic() - saved > SAVING:
                    self._save(fitting.optimizer.state_dict())
                    saved = time.monotonic()
        if self.dev:
            say(f"The best F1 on --dev so far is {100 * state.best_score:.1f}.")

    def _score(self) -> None:
        if (found := evaluate(self.network, self.dev)["f"]) >= self.state.best_score:
            weights = {name: x.detach().cpu().clone() for name, x in trained(self.network).items()}
            self.state.best_score, self.state.best = found, weights

    def _save(self, optimizer: dict[str, Any] | None) -> None:
        if self.checkpoint:
            self.checkpoint.parent.mkdir(parents=True, exist_ok=True)
            draft = self.checkpoint.with_suffix(".new")
            torch.save((vars(self.state), trained(self.network), optimizer), draft)
            publish(draft, self.checkpoint)

    def _resume(self) -> tuple[State, dict[str, Any] | None]:
        if not (self.checkpoint and self.checkpoint.exists()):
            return self.state, None
        with torch.serialization.safe_globals([Example, Mark]):
            state, weights, optimizer = torch.load(self.checkpoint, "cpu", weights_only=True)
        self.state = State(**state)
        self.network.load_state_dict(weights, strict=False)
        say(f"Resuming, after {self.state.stage} of {len(self.stages)} stages.")
        return self.state, optimizer


def evaluate(network: TagNetwork, gold: Sequence[Example]) -> dict[str, float]:
    with progress.reporting(lambda _: None):
        tagged = network.snapshot().tag([example.words for example in gold])
    return score([each.marks for each in tagged], gold)
