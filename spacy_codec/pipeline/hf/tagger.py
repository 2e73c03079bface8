"""`codec_hf_ner`: entities from a transformers token classifier, on the Doc's own tokens."""

import re
from math import prod
from typing import NamedTuple

from spacy.language import Language
from spacy.tokens import Doc, Span

from ...text.tags import decode
from ..extensions import SCORES
from . import HubComponent

MODEL = "dslim/bert-base-NER"
# Taggers are overconfident on new text. This temperature fits MODEL's errors on four English sets.
TEMPERATURE = 2


class _Prediction(NamedTuple):
    """A word's tag, from the window in which it has the most context."""

    margin: int  # The distance in subwords to the nearer end of that window.
    tag: str
    probability: float


@Language.factory("codec_hf_ner", default_config={"model": MODEL}, assigns=["doc.ents"])
class Tagger(HubComponent):
    """Sets `doc.ents`. Each word takes the tag of its first subword."""

    head = "ForTokenClassification"

    def annotate(self, docs: list[Doc]) -> None:
        for doc, predictions in zip(docs, self._predict(docs), strict=True):
            blocked = [doc[t.i : t.i + 1] for t in doc if t.ent_iob_ == "B" and not t.ent_type]
            found = _entities(doc, {word: each.tag for word, each in predictions.items()})
            allowed = [
                span for span in found if not any(span.start <= b.start < span.end for b in blocked)
            ]
            doc.set_ents(allowed, blocked=blocked)
            doc.user_data[SCORES] = [_scored(span, predictions) for span in doc.ents]

    def _predict(self, docs: list[Doc]) -> list[dict[int, _Prediction]]:
        """Return each Doc's predictions by token index. White space tokens have none."""
        tags = self.load()[1].config.id2label
        windows = self.windows(list(map(_words, docs)), is_split_into_words=True, truncation=True)
        rows = [{"input_ids": ids} for ids in windows.input_ids]
        by_doc: list[dict[int, _Prediction]] = [{} for _ in docs]
        for row, logits in enumerate(self.run(rows, lambda output: output.logits)):
            best = (logits / TEMPERATURE).softmax(-1).max(-1)
            probabilities, tag_ids = best.values.tolist(), best.indices.tolist()
            words = windows.word_ids(row)
            predictions = by_doc[windows.overflow_to_sample_mapping[row]]
            for at, word in enumerate(words):
                is_first_subword = word is not None and (at == 0 or word != words[at - 1])
                margin = min(at, len(words) - at)
                if is_first_subword and (
                    word not in predictions or margin > predictions[word].margin
                ):
                    predictions[word] = _Prediction(margin, tags[tag_ids[at]], probabilities[at])
        return by_doc


def _words(doc: Doc) -> list[str]:
    """Return the tokens, each after the space by which byte-level tokenizers know a word."""
    words = (token.text.strip() for token in doc)
    return [f" {word}" if word else "" for word in words] or [""]


def _scored(span: Span, predictions: dict[int, _Prediction]) -> tuple[int, int, str, float]:
    """Return an entity with its confidence: that its words' and its neighbours' tags are right."""
    words = (word for word in range(span.start - 1, span.end + 1) if word in predictions)
    confidence = prod(predictions[word].probability for word in words)
    return span.start_char, span.end_char, span.label_, round(confidence, 4)


def _entities(doc: Doc, tags: dict[int, str]) -> list[Span]:
    """Read IOB, BIOES, BILUO or bare tags. White space has none, and does not end an entity."""
    words = [word for word in sorted(tags) if not _is_inner_hyphen(doc, tags, word)]
    prefixed = [tags[n] if re.match("O$|.[-_]", tags[n]) else f"I-{tags[n]}" for n in words]
    return [Span(doc, words[m.start], words[m.end - 1] + 1, m.label) for m in decode(prefixed)]


def _is_inner_hyphen(doc: Doc, tags: dict[int, str], word: int) -> bool:
    """Return whether a token is a hyphen inside a name, as in `Akufo-Addo`.

    Most training corpora have such a name as one token, so the hyphen's own tag means nothing.
    """
    before, after = tags.get(word - 1, "O"), tags.get(word + 1, "O")
    continues = after[:2] in ("I-", "E-", "L-") and before[2:] == after[2:]
    return continues and doc[word].text_with_ws == "-" and not doc[word - 1].whitespace_
