"""Sampling translations, so that a sentence's draw depends on the seed and on nothing around it."""

import hashlib
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional
from transformers import NoRepeatNGramLogitsProcessor

from .network import Network, Stack

TOP = 64  # Tokens are drawn from this many of the most probable.
# Attention's keys are padded to a multiple of this. Its sums are then taken in one order on a CPU,
# whatever the batch; int8 rounding would turn the least difference into another word.
BLOCK = 16


class Sampler:
    """Draws each sentence's tokens from its own seeded stream."""

    def __init__(self, sources: Sequence[list[int]], temperature: float, seed: int) -> None:
        digests = [hashlib.sha1(repr((seed, ids)).encode()).digest() for ids in sources]
        streams = [torch.Generator().manual_seed(int.from_bytes(d[:7])) for d in digests]
        draws = torch.stack([torch.rand(512, generator=stream) for stream in streams])
        self._draws, self._temperature = iter(draws.T), temperature

    def draw(self, scores: Tensor, rows: Tensor | slice) -> Tensor:
        """The next token of the sentences at `rows`, from their scores, [rows, vocabulary]."""
        top, tokens = scores.float().topk(min(TOP, scores.shape[1]))
        cumulative = (top / self._temperature).softmax(-1).cumsum(-1)
        points = next(self._draws).to(top.device)[rows, None] * cumulative[:, -1:]
        return tokens.gather(1, (cumulative < points).sum(1, keepdim=True))

    def __call__(self, _: Tensor, scores: Tensor) -> Tensor:
        """As a transformers logits processor: only the drawn token is left."""
        return torch.full_like(scores, -torch.inf).scatter_(1, self.draw(scores, slice(None)), 0)


@torch.inference_mode()
def sample(
    network: Network,
    sources: list[list[int]],
    prefix: list[int],
    limits: list[int],
    eos: int,
    no_repeat: int,
    sampler: Sampler,
) -> list[list[int]]:
    """Each source's translation, without prefix or end token; as many ids as its limit if cut."""
    decoder, outputs = _Decoder(network, sources), [list[int]() for _ in sources]
    rows, running = list(range(len(sources))), set(range(len(sources)))
    ids = torch.tensor([prefix] * len(rows), device=network.device)
    for column in ids.T[:-1]:
        decoder.step(column)
    while running:
        scores = network.all_logits(decoder.step(ids[:, -1]))
        if no_repeat:
            scores = NoRepeatNGramLogitsProcessor(no_repeat)(ids, scores)
        ids = torch.cat([ids, sampler.draw(scores, torch.tensor(rows))], 1)
        for row, token in zip(rows, ids[:, -1].tolist(), strict=True):
            if row in running and token != eos:
                outputs[row].append(token)
            if token == eos or len(outputs[row]) == limits[row]:
                running.discard(row)
        if 0 < len(running) < 0.85 * len(rows):  # Dropping rows copies the cache, so it waits.
            kept = [at for at, row in enumerate(rows) if row in running]
            decoder.keep(kept)
            ids, rows = ids[kept], [rows[at] for at in kept]
    return outputs


class _Decoder:
    """A batch, decoded a token at a time. Keys and values are [rows, 2 * heads, tokens, size]."""

    def __init__(self, network: Network, sources: list[list[int]]) -> None:
        self.stack, self.depth, device = network.decoder, 0, network.device
        lengths = torch.tensor([len(ids) for ids in sources], device=device)
        width = -(-int(lengths.max()) // BLOCK) * BLOCK
        real = torch.arange(width, device=device) < lengths[:, None]
        self.mask = torch.where(real, 0.0, -torch.inf)[:, None, None]
        encoder = network.encoder
        mask = self.mask + encoder.bias(width, width) if encoder.bias else self.mask

        def pad(packed: Tensor, heads: int) -> Tensor:
            padded = packed.new_zeros(*real.shape, packed.shape[1])
            padded[real] = packed
            return padded.unflatten(2, (heads, -1)).transpose(1, 2)

        def attend(_: int, qkv: Tensor) -> Tensor:
            query, pairs = pad(qkv, 3 * encoder.heads).tensor_split([encoder.heads], 1)
            return _attend(encoder, query, pairs, mask)[real]

        tokens = torch.tensor([token for ids in sources for token in ids], device=device)
        states = encoder.run(encoder.embed(tokens, real.nonzero()[:, 1]), attend)
        crosses = [layer.cross[1] for layer in self.stack.layers if layer.cross]
        self.source = [pad(cross(states), 2 * self.stack.heads).contiguous() for cross in crosses]
        self.target = [layer[:, :, :0] for layer in self.source]

    def step(self, tokens: Tensor) -> Tensor:
        """Read one more token a row, and return the hidden states."""
        stack, depth = self.stack, self.depth
        if depth % BLOCK == 0:
            self.target = [functional.pad(layer, (0, 0, 0, BLOCK)) for layer in self.target]
        width = self.target[0].shape[2]
        mask = torch.where(torch.arange(width, device=tokens.device) <= depth, 0.0, -torch.inf)
        mask = mask + stack.bias(depth + 1, width)[:, :, -1:] if stack.bias else mask[None]

        def attend(number: int, qkv: Tensor) -> Tensor:
            query, new = qkv.unflatten(1, (3 * stack.heads, -1)).tensor_split([stack.heads], 1)
            self.target[number][:, :, depth] = new
            return _attend(stack, query[:, :, None], self.target[number], mask)[:, 0]

        def attend_source(number: int, packed: Tensor) -> Tensor:
            query = packed.unflatten(1, (stack.heads, 1, -1))
            return _attend(stack, query, self.source[number], self.mask)[:, 0]

        self.depth += 1
        hidden = stack.embed(tokens, torch.full_like(tokens, depth))
        return stack.run(hidden, attend, attend_source)

    def keep(self, rows: list[int]) -> None:
        self.mask = self.mask[rows]
        self.source = [layer[rows] for layer in self.source]
        self.target = [layer[rows] for layer in self.target]


def _attend(stack: Stack, query: Tensor, pairs: Tensor, mask: Tensor) -> Tensor:
    """[rows, heads, queries, size] to [rows, queries, heads * size]."""
    keys, values = pairs.chunk(2, 1)
    attended = functional.scaled_dot_product_attention(
        query, keys, values, mask.to(query.dtype), scale=stack.scale
    )
    return attended.transpose(1, 2).flatten(2)
