"""A tagger that trains in seconds on one core: two layers of a BERT encoder, and a linear head.

The lower layers are frozen, so each sentence goes through them once, whatever the number of runs.
"""

import random
from copy import deepcopy

import torch
import transformers
from spacy.tokens import Doc
from spacy.training import biluo_tags_to_spans, iob_to_biluo
from torch.nn.utils.rnn import pad_sequence

from spacy_codec.models.batches import Budget, map_batches
from spacy_codec.models.hardware import has_bfloat16

from .steps import ENCODER, LABELS

FROZEN, TRAINED = 4, 2  # Layers. Those above are left out.
BATCH, RATE = 16, 1e-3
IGNORED = -100

Words = tuple[str, ...]


class QuickTagger:
    def __init__(self, encoder: str = ENCODER, halves: bool = False) -> None:
        """With `halves`, it trains in bfloat16 where the hardware has that."""
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(encoder)
        self.lower = transformers.AutoModel.from_pretrained(
            encoder, attn_implementation="eager", dtype=torch.float32
        )
        layers = self.lower.encoder.layer
        self.lower.encoder.layer, self.upper = layers[:FROZEN], layers[FROZEN : FROZEN + TRAINED]
        self.cache: dict[Words, tuple[torch.Tensor, list[int]]] = {}
        self.budget = Budget(self.lower.device, 1, 512)
        self.halves = halves and has_bfloat16(self.lower.device)

    def fit(self, docs: list[Doc], steps: int, seed: int, labels: list[str] = LABELS) -> None:
        """Start afresh and keep the last step's weights: no development set chooses them."""
        torch.manual_seed(seed)
        self.tags = ["O", *(f"{prefix}-{label}" for label in labels for prefix in "BI")]
        self.layers = deepcopy(self.upper).train()
        self.head = torch.nn.Linear(self.lower.config.hidden_size, len(self.tags))
        weights = [*self.layers.parameters(), *self.head.parameters()]
        groups = [{"params": self.layers.parameters()}, {"params": self.head.parameters()}]
        groups[1]["lr"] = 10 * RATE
        optimizer = torch.optim.AdamW(groups, RATE, fused=True)
        rates = transformers.get_linear_schedule_with_warmup(optimizer, steps // 10, steps)
        self._encode(docs)
        shuffler, batches = random.Random(seed), []
        while len(batches) < steps:  # Sentences of similar length go together, to save padding.
            order = sorted(docs, key=lambda doc: len(doc) + shuffler.uniform(0, 5))
            epoch = [order[at : at + BATCH] for at in range(0, len(order), BATCH)]
            batches += shuffler.sample(epoch, len(epoch))
        for batch in batches[:steps]:
            gold = torch.tensor([tag for doc in batch for tag in _tags(doc, self.tags)])
            with torch.autocast("cpu", torch.bfloat16, self.halves):
                loss = torch.nn.functional.cross_entropy(torch.cat(self._logits(batch)), gold)
            loss.backward()
            torch.nn.utils.clip_grad_norm_(weights, 1.0)
            optimizer.step()
            optimizer.zero_grad()
            rates.step()

    @torch.no_grad()
    def tag(self, docs: list[Doc]) -> list[Doc]:
        self.layers.eval()
        self._encode(docs)
        for doc, logits in zip(
            docs, map_batches(self._logits, docs, len, self.budget), strict=True
        ):
            tags = iob_to_biluo([self.tags[index] for index in logits.argmax(-1)])
            doc.set_ents(biluo_tags_to_spans(doc, tags))
        return docs

    def _logits(self, docs: list[Doc]) -> list[torch.Tensor]:
        """For each Doc, (words, tags), read at each word's first subword."""
        rows, firsts = zip(*(self.cache[_words(doc)] for doc in docs), strict=True)
        states = pad_sequence(list(rows), True)
        mask = pad_sequence([torch.zeros(len(row)) for row in rows], True, -1e9)[:, None, None]
        for layer in self.layers:
            states = layer(states, mask)
        return [row[first] for row, first in zip(self.head(states), firsts, strict=True)]

    @torch.no_grad()
    def _encode(self, docs: list[Doc]) -> None:
        def encode(batch: list[Words]) -> list[tuple[torch.Tensor, list[int]]]:
            given = self.tokenizer(
                list(map(list, batch)), is_split_into_words=True, padding=True, return_tensors="pt"
            )
            states = self.lower(**given).last_hidden_state
            return [
                (row[mask > 0], [(e.word_to_tokens(n) or [0])[0] for n in range(len(words))])
                for words, row, mask, e in zip(
                    batch, states, given.attention_mask, given.encodings, strict=True
                )
            ]

        new = sorted(set(map(_words, docs)) - set(self.cache))
        self.cache.update(zip(new, map_batches(encode, new, len, self.budget), strict=True))


def _words(doc: Doc) -> Words:
    return tuple(token.text for token in doc)


def _tags(doc: Doc, known: list[str]) -> list[int]:
    """Tokens that a lost span left unannotated teach nothing."""
    tags = (f"{token.ent_iob_}-{token.ent_type_}".strip("-") for token in doc)
    return [known.index(tag) if tag else IGNORED for tag in tags]
