"""What a model predicts, and how that is stored beside its weights."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

from ..errors import CodecError
from .examples import ENDS, ENTS, Example, LabelSet
from .heads.answers import AnswerHead
from .heads.classes import ClassHead
from .heads.probabilities import Calibration
from .heads.relations import RelationHead
from .heads.spans import SpanHead, TagLayer

FILE, VERSION = "layers.json", 2  # The version is that of the whole saved model.
LOWERCASE = 0.98  # A model lower-cases its input if this share of its training texts is lower case.


@dataclass(frozen=True)
class Schema:
    """A model's four heads with their labels, and whether it lower-cases its input."""

    spans: SpanHead = field(default_factory=SpanHead)
    classes: ClassHead = field(default_factory=ClassHead)
    relations: RelationHead = field(default_factory=RelationHead)
    answers: AnswerHead = field(default_factory=AnswerHead)
    lowercase: bool = False

    def extended(self, examples: Sequence[Example]) -> "Schema":
        """Return a copy with the examples' new labels and tasks. Old labels keep their indexes."""
        texts = ["".join(example.words) for example in examples]
        cased = [text.islower() for text in texts if text.lower() != text.upper()]
        is_lower = len(cased) >= 100 and sum(cased) >= LOWERCASE * len(cased)
        return replace(
            self,
            spans=self.spans.extended(examples),
            classes=self.classes.extended(examples),
            relations=self.relations.extended(examples),
            answers=self.answers.extended(examples),
            lowercase=self.lowercase if self.tasks else is_lower,
        )

    @property
    def tasks(self) -> dict[str, list[str]]:
        """The labels of each task that it has learned."""
        spans = {label for layer in self.spans.layers for label in layer.labels}
        labels = {
            "spans": sorted(spans),
            "classes": sorted(self.classes.labels),
            "relations": sorted({label for _, label in self.relations.labels}),
            "answers": ["ANSWER"] if self.answers.is_learned else [],
        }
        return {task: own for task, own in labels.items() if own}

    @property
    def label_set(self) -> LabelSet:
        spans = ((layer.group, label) for layer in self.spans.layers for label in layer.labels)
        classes, relations = frozenset(self.classes.labels), frozenset(self.relations.labels)
        return LabelSet(frozenset(spans), classes, relations)

    @cached_property
    def span_groups(self) -> list[str]:
        """The span groups that it predicts or relates, other than the entities."""
        related = (group for _, *groups in self.relations.groups for group in groups)
        ends = [ENDS] if self.relations.labels else []
        names = (*(layer.group for layer in self.spans.layers), *related, *ends)
        return [name for name in dict.fromkeys(names) if name != ENTS]

    def to_bytes(self) -> bytes:
        return json.dumps({"version": VERSION, **asdict(self)}).encode()

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Schema":
        """Return the schema that `to_bytes` stored as JSON. An older one must be migrated first."""
        if saved["version"] > VERSION:
            raise CodecError("This tagger was saved by a newer spacy-codec. Upgrade spacy-codec.")
        heads = {}
        for name in ("spans", "classes", "relations", "answers"):
            heads[name] = {key: _frozen(value) for key, value in saved[name].items()}
            heads[name]["calibration"] = Calibration(*saved[name]["calibration"])
        heads["spans"]["layers"] = tuple(map(TagLayer._make, heads["spans"]["layers"]))
        return cls(
            SpanHead(**heads["spans"]),
            ClassHead(**heads["classes"]),
            RelationHead(**heads["relations"]),
            AnswerHead(**heads["answers"]),
            saved["lowercase"],
        )


def _frozen(value: Any) -> Any:
    """Return a JSON value with tuples in place of its lists."""
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
