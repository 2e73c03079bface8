"""`codec_hf_ner`: entities from a transformers token classifier, on the Doc's own tokens."""

import re
from math import prod

from spacy.language import Language
from spacy.tokens import Doc, Span

from ...text.tags import decode
from ..extensions import SCORES
from . import Wrapper

MODEL = "dslim/bert-base-NER"
TEMPERATURE = 2  # Taggers are too sure on new text. This fits MODEL's errors on four English sets.


@Language.factory("codec_hf_ner", default_config={"model": MODEL}, assigns=["doc.ents"])
class Tagger(Wrapper):
    head, halves = "ForTokenClassification", False

    def label(self, docs: list[Doc]) -> None:
        """Tag words by their first subwords. A long Doc is read in windows that overlap."""
        tokenizer, model = self.load()
        windows = tokenizer(
            [_words(doc) for doc in docs],
            is_split_into_words=True,
            truncation=True,
            stride=tokenizer.model_max_length // 4,
            return_overflowing_tokens=True,
        )
        rows = [{"input_ids": ids} for ids in windows.input_ids]
        best: list[dict[int, tuple[int, str, float]]] = [{} for _ in docs]
        for row, logits in enumerate(self.run(rows, lambda output: output.logits)):
            chances, labels = (x.tolist() for x in (logits / TEMPERATURE).softmax(-1).max(-1))
            words, tags = windows.word_ids(row), best[windows.overflow_to_sample_mapping[row]]
            for at, word in enumerate(words):
                margin = min(at, len(words) - at)  # The window with the most context wins.
                first = word is not None and (at == 0 or word != words[at - 1])
                if first and margin > tags.get(word, (-1,))[0]:
                    tags[word] = (margin, model.config.id2label[labels[at]], chances[at])
        for doc, tags in zip(docs, best, strict=True):
            blocked = [doc[x.i : x.i + 1] for x in doc if x.ent_iob_ == "B" and not x.ent_type]
            found = _entities(doc, {word: tag for word, (_, tag, _) in tags.items()})
            free = [x for x in found if not any(x.start <= y.start < x.end for y in blocked)]
            doc.set_ents(free, blocked=blocked)
            doc.user_data[SCORES] = [_scored(span, tags) for span in doc.ents]


def _words(doc: Doc) -> list[str]:
    """Return the tokens, each after the space by which byte-level tokenizers know a word."""
    words = (token.text.strip() for token in doc)
    return [f" {word}" if word else "" for word in words] or [""]


def _scored(span: Span, tags: dict[int, tuple[int, str, float]]) -> tuple[int, int, str, float]:
    """An entity is right if its words' tags are, and those of the words beside it."""
    chances = (tags[word][2] for word in range(span.start - 1, span.end + 1) if word in tags)
    return span.start_char, span.end_char, span.label_, round(prod(chances), 4)


def _entities(doc: Doc, tags: dict[int, str]) -> list[Span]:
    """Read IOB, BIOES, BILUO or bare tags. White space has none, and does not end an entity."""
    words = [word for word in sorted(tags) if not _joins(doc, tags, word)]
    prefixed = [tags[n] if re.match("O$|.[-_]", tags[n]) else f"I-{tags[n]}" for n in words]
    return [Span(doc, words[m.start], words[m.end - 1] + 1, m.label) for m in decode(prefixed)]


def _joins(doc: Doc, tags: dict[int, str], word: int) -> bool:
    """Whether a hyphen is inside a name that the model goes on with, as in `Akufo-Addo`.

    Models mostly learn from corpora in which that is one word, so its hyphen's tag means nothing.
    """
    before, after = tags.get(word - 1, "O"), tags.get(word + 1, "O")
    goes_on = after[:2] in ("I-", "E-", "L-") and before[2:] == after[2:]
    return goes_on and doc[word].text_with_ws == "-" and not doc[word - 1].whitespace_
