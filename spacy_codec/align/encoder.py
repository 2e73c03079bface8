"""An aligner on a multilingual encoder, whose vectors are similar for subwords of one meaning."""

from collections.abc import MutableMapping, Sequence

import numpy as np
from torch.nn.utils.rnn import pad_sequence

from ..memory import memoize_batch
from ..models.batches import map_by_shape
from ..models.encoder import Encoder, States
from ..text.texts import SentencePair
from . import NO_LINKS, Links
from .hmm import both_ways

TEMPERATURE = 0.055  # A gain of this much in similarity makes a link e times likelier.
TYPICAL_SIMILARITY = 0.55  # The similarity of two words that translate each other.


class EncoderAligner:
    """Gives two kinds of link: `kind`, from the target's side, and `kind_back`, from the source's.

    kind: "encoder" runs the encoder. "embedding" uses only its embeddings, at almost no cost.
    states: A cache for each text's vectors, so that no text is encoded twice.
    """

    def __init__(
        self,
        encoder: Encoder,
        kind: str = "encoder",
        states: MutableMapping[str, States] | None = None,
    ) -> None:
        self.kind, self.states = kind, states
        self.read = encoder.embeddings if kind == "embedding" else encoder.states
        self.similarity = encoder.similarity(self.read)

    def links(self, pairs: Sequence[SentencePair]) -> list[Links]:
        texts = [text for pair in pairs for text in (pair.target, pair.source)]
        states = memoize_batch({} if self.states is None else self.states, texts, self.read)
        sides = list(zip(states[::2], states[1::2], strict=True))
        return map_by_shape(self._link, sides, lambda pair: [len(x.ranges) for x in pair])

    def _link(self, batch: list[tuple[States, States]]) -> list[Links]:
        sizes = np.array([[len(side.ranges) for side in pair] for pair in batch])
        if not sizes.max(0).all():
            return [NO_LINKS] * len(batch)
        sides = zip(*batch, strict=True)
        vectors = (pad_sequence([each.vectors for each in side], True) for side in sides)
        similarity = self.similarity(*vectors)
        rows, columns = np.maximum(sizes, 1).T[..., None, None]
        odds = np.exp(similarity / TEMPERATURE)
        odds *= np.arange(odds.shape[1])[:, None] < rows
        odds *= np.arange(odds.shape[2]) < columns
        # Normalise by the row and column means, as a subword that resembles all others is no clue.
        means = odds.sum(1, keepdims=True) / rows * odds.sum(2, keepdims=True) / columns
        forward, back = both_ways(odds / np.sqrt(means + 1e-300), np.maximum(sizes, 1))
        strength = np.clip(similarity, 0.02, 1) / TYPICAL_SIMILARITY
        kinds = {self.kind: forward.links * strength, f"{self.kind}_back": back.links * strength}
        found = []
        for row, ((target, source), (height, width)) in enumerate(zip(batch, sizes, strict=True)):
            unpadded = row, slice(height), slice(width)
            weights = {kind: links[unpadded].astype(np.float32) for kind, links in kinds.items()}
            pair_similarity = similarity[unpadded].astype(np.float32)
            links = Links(source.ranges, target.ranges, weights, similarity=pair_similarity)
            found.append(links if height and width else NO_LINKS)
        return found
