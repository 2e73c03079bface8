"""`codec_tagger`: the trainable component that `spacy-codec train` writes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Self

import srsly
from spacy import training
from spacy.language import Language
from spacy.tokens import Doc

from ..errors import CodecError
from ..learn import scoring
from ..learn.examples import Example, WordSpan, with_label_set
from ..learn.schema import Schema
from ..settings import LABSE, Settings
from .component import Component
from .examples import example_of
from .inference import ASSIGNS, SCORE_WEIGHTS, Tagger

if TYPE_CHECKING:  # Every `spacy.blank` imports this module, so torch loads on first use.
    from thinc.api import Optimizer

    from ..learn.network import Network
    from ..learn.predictor import Predictor
    from ..learn.updating import Updater


@Language.factory(
    "codec_tagger",
    default_config={"encoder": LABSE, "device": "auto", "precision": "auto", "batch_size": 256},
    assigns=ASSIGNS,
    default_score_weights=SCORE_WEIGHTS
    | {"relations_f": 1.0, "arguments_f": 1.0, "answers_f": 1.0},
)
class TrainedTagger(Component, Tagger):
    """One encoder that predicts spans, classes, relations and answers, as far as it learned them.

    encoder: The pretrained model that `initialize` starts from.
    """

    is_trainable = True

    def __init__(
        self, nlp: Language, name: str, encoder: str, device: str, precision: str, batch_size: int
    ) -> None:
        super().__init__(batch_size, device)
        self.name, self.encoder = name, encoder
        self.precision = Settings(precision=precision).precision  # type: ignore[arg-type]
        self.model: Network | None = None
        self.schema = Schema()

    @property
    def network(self) -> "Network":
        if self.model is None:
            raise CodecError(
                "This codec_tagger is untrained. Run `spacy-codec train` and open its output with "
                "spacy.load, or call nlp.initialize and train it with nlp.update."
            )
        return self.model

    def use(self, network: "Network") -> None:
        """Set the network, and drop what was derived from the old one or from its old labels."""
        self.model, self.schema = network, network.schema
        for derived in ("predictor", "_updater"):
            vars(self).pop(derived, None)

    @cached_property
    def predictor(self) -> "Predictor":
        return self.network.predictor(self.device, self.precision)

    def pipe(self, docs: Iterable[Doc], *, batch_size: int | None = None) -> Iterator[Doc]:
        for batch in self.batches(docs, batch_size):
            yield from self.annotated(batch)

    def score(self, examples: Iterable[training.Example], **_: Any) -> dict[str, Any]:
        """Return spaCy's usual scores, and the F1 of relations, event arguments and answers."""
        from ..learn.training import evaluate

        examples, schema = list(examples), self.schema
        scores = super().score(examples)
        if schema.relations.labels or schema.answers.is_learned or schema.classes.reads_pairs:
            # spaCy made its predictions from the text alone, without questions or second texts.
            found = scoring.main_scores(evaluate(self.predictor, _gold(examples)))
            names = {task: f"{task}_f" for task in ("relations", "arguments", "answers")}
            names |= {"classes": "cats_score"} if schema.classes.reads_pairs else {}
            scores |= {name: found[task] / 100 for task, name in names.items() if task in found}
        return scores

    def initialize(
        self, get_examples: Callable[[], Iterable[training.Example]], *, nlp: Language | None = None
    ) -> None:
        """Start from the `encoder`, with the labels that were added and those of the examples."""
        from ..learn.network import open_network

        network = open_network(self.encoder)
        network.extend(self.schema if not network.schema.tasks else network.schema)
        self.use(network)
        self._extend(_gold(get_examples()))

    def add_label(self, label: str, task: str | None = None) -> int:
        """Add a label of `spans` or of `classes`. Returns 1, or 0 if the model had it."""
        learned = self.schema.tasks
        task = task or ("classes" if learned.keys() == {"classes"} else "spans")
        if task not in ("spans", "classes") or not (label and isinstance(label, str)):
            raise CodecError(
                f"Cannot add {label!r} to {task!r}. Give a name, for spans or classes."
            )
        spans, classes = ((WordSpan(0, 1, label),), {}) if task == "spans" else ((), {label: 1.0})
        self._extend([Example(("",), spans, classes=classes)])
        return int(label not in learned.get(task, ()))

    def _extend(self, examples: Sequence[Example]) -> None:
        """Add the examples' new labels to the schema, and to the network if there is one."""
        before, self.schema = self.schema, self.schema.extended(examples)
        if self.model is not None and self.schema != before:
            self.model.extend(self.schema)
            self.use(self.model)

    @cached_property
    def _updater(self) -> "Updater":
        from ..learn.updating import Updater

        return Updater(self.network, self.device)

    def update(
        self,
        examples: Iterable[training.Example],
        *,
        drop: float = 0.0,
        sgd: "Optimizer | None" = None,
        losses: dict[str, float] | None = None,
    ) -> dict[str, float]:
        """Add the examples' gradients, and apply them if `sgd` is given. `drop` is not used."""
        losses, gold = {} if losses is None else losses, _gold(examples)
        self._extend(gold)
        losses[self.name] = losses.get(self.name, 0.0) + self._updater.backward(gold)
        if sgd:
            self.finish_update(sgd)
        return losses

    def finish_update(self, sgd: "Optimizer") -> None:
        """Apply the gradients at the optimizer's learning rate, capped at the encoder's own."""
        self._updater.apply(sgd.learn_rate)
        vars(self).pop("predictor", None)

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        if self.model is not None:
            self.model.save(Path(path))

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        from ..learn.network import Network

        if Path(path).is_dir():
            self.use(Network(str(path)))
        return self

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        with TemporaryDirectory() as folder:
            self.to_disk(folder)
            return srsly.msgpack_dumps({x.name: x.read_bytes() for x in Path(folder).iterdir()})

    def from_bytes(self, data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        if files := srsly.msgpack_loads(data):
            self._unpacked = TemporaryDirectory()  # The weights are mapped from there.
            for name, content in files.items():
                Path(self._unpacked.name, Path(name).name).write_bytes(content)
            self.from_disk(self._unpacked.name)
        return self

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"model": self.to_bytes(), "_unpacked": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, model=None)
        self.from_bytes(state["model"])


def _gold(examples: Iterable[training.Example]) -> list[Example]:
    return with_label_set(example_of(example.reference) for example in examples)
