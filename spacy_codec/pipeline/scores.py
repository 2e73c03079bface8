"""spaCy's usual scores, for a component's `score` method."""

from collections.abc import Iterable, Sequence
from typing import Any

from spacy.scorer import Scorer, get_ner_prf
from spacy.training import Example


def span_scores(examples: Sequence[Example], groups: Iterable[str]) -> dict[str, Any]:
    """Return spaCy's usual scores for the entities, and for each of these span groups."""
    scores = get_ner_prf(examples)
    for key in groups:
        scores |= Scorer.score_spans(
            examples,
            f"spans_{key}",
            getter=lambda doc, attr: doc.spans.get(attr.removeprefix("spans_"), []),
            allow_overlap=True,
        )
    return scores
