"""Links from a multilingual encoder: subwords that mean the same in context have like states."""

from collections.abc import Sequence

import numpy as np

from ..models.encoder import Encoder, States
from ..segment.texts import Pair
from . import NO_LINKS, Links
from .order import walk

HEAT = 0.055  # A gain of this much in likeness makes a link e times likelier.
TYPICAL = 0.55  # The likeness of two words that translate each other.


class EncoderEvidence:
    """Its kinds of link are `context` and, from the source's side, `context_back`."""

    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder

    def links(self, pairs: Sequence[Pair]) -> list[Links]:
        states = self.encoder([text for pair in pairs for text in (pair.source, pair.target)])
        return list(map(self._link, states[::2], states[1::2]))

    def _link(self, source: States, target: States) -> Links:
        if not (source.ranges and target.ranges):
            return NO_LINKS
        likeness = self.encoder.likeness(target.vectors @ source.vectors.T)
        odds = np.exp((likeness - likeness.max()) / HEAT) + 1e-30
        # A subword that is like everything says little about anything.
        ratios = odds / np.sqrt(odds.mean(0) * odds.mean(1, keepdims=True))
        forward, back = (walk(x[None], np.array([x.shape])).links[0] for x in (ratios, ratios.T))
        strength = np.clip(likeness, 0.02, 1) / TYPICAL
        weights = {"context": forward * strength, "context_back": back.T * strength}
        return Links(source.ranges, target.ranges, weights)
