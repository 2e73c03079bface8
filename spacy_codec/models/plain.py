"""The slow fallback for a model that the fast scorer cannot reproduce."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .prefix_tree import Ids, Path, Query


class PlainDecoder:
    """The interface of `PrefixTreeDecoder`, with a whole transformers pass for every path."""

    def __init__(self, module: Any, sources: Sequence[Ids], work: Counter[str]) -> None:
        self.module, self.sources, self.work = module, sources, work
        self.attention: list[np.ndarray] = []

    def grow(
        self, branches: Sequence[tuple[Path, Ids]], head_weights: Tensor | None = None
    ) -> list[Path]:
        paths = [Path(p.tree, np.array([*p.tokens, *tokens], np.int64)) for p, tokens in branches]
        if head_weights is not None:
            self.module.get_decoder().set_attn_implementation("eager")  # Only it gives weights.
            self.attention = []
            for path, (parent, _) in zip(paths, branches, strict=True):
                heads = torch.cat(self._run(path, output_attentions=True).cross_attentions).cpu()
                maps = torch.einsum("mlh,lhqk->mqk", head_weights, heads)
                self.attention.append(maps[:, len(parent.tokens) :].numpy())
        return paths

    def read(self, queries: Sequence[Query], normalise: bool = True) -> list[np.ndarray]:
        answers = []
        for path, after, tokens in queries:
            logits = self._run(path).logits[0]
            scores = logits.log_softmax(-1) if normalise else logits
            answers.append(scores.cpu().numpy()[after, tokens])
        return answers

    def following(self, paths: Sequence[Path]) -> Tensor:
        return torch.stack([self._run(path).logits[0, -1] for path in paths])

    def retain(self, paths: Iterable[Path]) -> None:
        """Do nothing, as no node is stored."""

    def states(self) -> Sequence[Tensor]:
        encoder = self.module.get_encoder()
        return [encoder(input_ids=self._row(ids)).last_hidden_state[0] for ids in self.sources]

    def _run(self, path: Path, **options: bool) -> Any:
        self.work.update(calls=1, positions=len(path.tokens))
        source, target = self._row(self.sources[path.tree]), self._row(path.tokens.tolist())
        return self.module(input_ids=source, decoder_input_ids=target, use_cache=False, **options)

    def _row(self, ids: Ids) -> Tensor:
        return torch.tensor([ids], device=self.module.device)
