"""Teacher-forced scoring of many continuations at once, in a tree of prefixes for each source.

`grow` adds any number of branches in one decoder call, where each node attends to its ancestors.
Nodes keep their keys, values and hidden states, so `read` scores any next token by a dot product.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..errors import CodecError
from .network import Network

Ids = Sequence[int]
_EMPTY = np.zeros(0, np.int64)


class Path(NamedTuple):
    """A target prefix: its tree's index, its tokens, and the slots that hold their nodes."""

    tree: int
    tokens: np.ndarray = _EMPTY
    slots: np.ndarray = _EMPTY

    def cut(self, length: int) -> "Path":
        return Path(self.tree, self.tokens[:length], self.slots[:length])


class Query(NamedTuple):
    """Asks for the score of `tokens[i]` as the next token after position `after[i]` of a path."""

    path: Path
    after: Any
    tokens: Any


def along(path: Path, start: int, following: Ids = ()) -> Query:
    """Return a query for a path's own tokens from index `start`, and then for `following`."""
    tokens = np.concatenate([path.tokens[start:], np.array(following, np.int64)])
    return Query(path, np.arange(start - 1, start - 1 + len(tokens)), tokens)


class Packing:
    """Converts between packed rows, [tokens, heads * size], and [trees, heads, longest, size]."""

    def __init__(self, trees: np.ndarray, count: int, device: torch.device, block: int = 1) -> None:
        sizes = np.bincount(trees, minlength=count)
        columns = np.empty_like(trees)
        order = np.argsort(trees, kind="stable")
        columns[order] = np.arange(len(trees)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        self.shape = (count, _round_up(int(sizes.max()), block))
        self.columns = columns
        flat = trees * self.shape[1] + columns
        origins = np.zeros(count * self.shape[1], np.int64)  # Padding repeats the first row.
        origins[flat] = np.arange(len(flat))
        self._flat, self.origins = (torch.from_numpy(x).to(device) for x in (flat, origins))

    def pad(self, packed: Tensor, heads: int) -> Tensor:
        return packed.index_select(0, self.origins).view(*self.shape, heads, -1).transpose(1, 2)

    def pack(self, padded: Tensor) -> Tensor:
        return padded.transpose(1, 2).reshape(len(self.origins), -1).index_select(0, self._flat)


class Encoding:
    """The encoder's states for a batch of sequences."""

    def __init__(self, network: Network, sequences: Sequence[Ids], block: int = 1) -> None:
        stack, device = network.encoder, network.device
        self.lengths = [len(ids) for ids in sequences]
        rows = np.repeat(np.arange(len(sequences)), self.lengths)
        self.packing = packing = Packing(rows, len(sequences), device, block)
        longest = packing.shape[1]
        visible = torch.arange(longest) < torch.tensor(self.lengths)[:, None]
        self.mask = _additive(visible.to(device))[:, None, None]
        mask = self.mask + stack.bias(longest, longest) if stack.bias else self.mask

        def attend(_: int, qkv: Tensor) -> Tensor:
            query, key, value = packing.pad(qkv, 3 * stack.heads).chunk(3, 1)
            return packing.pack(_attention(query, key, value, mask, stack.scale))

        ids, at = (torch.from_numpy(x).to(device) for x in (np.hstack(sequences), packing.columns))
        self.states = stack.run(stack.embed(ids, at), attend)


class PrefixTreeDecoder:
    """The decoder's state for a batch of sources.

    work: Counts decoder calls and positions, for benchmarks.
    block: Attention's keys are padded to a multiple of this.
    """

    def __init__(
        self, network: Network, sources: Sequence[Ids], work: Counter[str], block: int = 1
    ) -> None:
        self.network, self.work, self._block = network, work, block
        self.encoding = Encoding(network, sources, block)
        heads, pad = network.decoder.heads, self.encoding.packing.pad
        self._source = [
            pad(layer.cross[1](self.encoding.states), 2 * heads).chunk(2, 1)
            for layer in network.decoder.layers
            if layer.cross
        ]
        # Nodes, all [trees, slots, ...]. A slot's normaliser is computed when it is first read.
        count, like = len(sources), self._source[0][0]
        self._cache = [like.new_zeros(count, 0, 2 * heads * like.shape[-1]) for _ in self._source]
        self._hidden = self.encoding.states.new_zeros(count, 0, self.encoding.states.shape[-1])
        self._normaliser = self._hidden.new_zeros(count, 0)
        self._depth = np.zeros((count, 0), np.int64)
        self._used, self._normalised = np.zeros((count, 0), bool), np.zeros((count, 0), bool)
        self.attention: list[np.ndarray] = []

    def grow(
        self, branches: Sequence[tuple[Path, Ids]], head_weights: Tensor | None = None
    ) -> list[Path]:
        """Extend each path by its tokens, in one decoder call.

        head_weights: [maps, layers, heads]. If given, `attention` is set to each branch's weighted
            sums of the heads' cross-attention, [maps, new tokens, source tokens].
        """
        sizes = [len(tokens) for _, tokens in branches]
        if not sum(sizes):
            return [path for path, _ in branches]
        trees = np.repeat([path.tree for path, _ in branches], sizes)
        slots = self._allocate(trees)
        ends = np.cumsum(sizes)
        paths, width = [], _round_up(np.flatnonzero(self._used.any(0))[-1] + 1, self._block)
        visible = np.zeros((len(trees), width), bool)
        for (path, tokens), size, end in zip(branches, sizes, ends, strict=True):
            new, rows = slots[end - size : end], visible[end - size : end]
            rows[:, path.slots], rows[:, new] = True, np.tri(size, dtype=bool)
            self._depth[path.tree, new] = len(path.slots) + np.arange(size)
            whole = np.concatenate([path.tokens, np.array(tokens, np.int64)])
            paths.append(Path(path.tree, whole, np.concatenate([path.slots, new])))
        ids = np.concatenate([np.array(tokens, np.int64) for _, tokens in branches])
        maps = self._decode(ids, trees, slots, visible, head_weights)
        if maps is not None:
            self.attention = [
                maps[:, end - size : end, : self.encoding.lengths[path.tree]]
                for path, size, end in zip(paths, sizes, ends, strict=True)
            ]
        self.work.update(calls=1, positions=len(ids))
        return paths

    def read(self, queries: Sequence[Query], normalise: bool = True) -> list[np.ndarray]:
        """Return each query's log-probabilities, or else its raw logits, which cost far less."""
        if not queries:
            return []
        sizes = [len(query.after) for query in queries]
        trees = np.repeat([query.path.tree for query in queries], sizes)
        slots = np.concatenate([query.path.slots[query.after] for query in queries])
        tokens = np.concatenate([np.broadcast_to(q.tokens, len(q.after)) for q in queries])
        at = self._tensors(trees, slots)
        scores = self.network.logits(self._hidden[at], *self._tensors(tokens.astype(np.int64)))
        if normalise:
            missing = np.zeros_like(self._used)
            missing[trees, slots] = ~self._normalised[trees, slots]
            if missing.any():
                new = self._tensors(*missing.nonzero())
                self._normaliser[new] = self.network.normalisers(self._hidden[new])
                self._normalised |= missing
                self.work.update(normalisers=int(missing.sum()))
            scores = scores - self._normaliser[at]
        flat = scores.cpu().numpy()
        if not np.isfinite(flat).all():
            raise CodecError("The model gave scores that are not finite. Use precision 'float32'.")
        return np.split(flat, np.cumsum(sizes)[:-1])

    def following(self, paths: Sequence[Path]) -> Tensor:
        """Return the logits of the next token after each path, [paths, vocabulary]."""
        trees, slots = np.array([(path.tree, path.slots[-1]) for path in paths]).T
        return self.network.all_logits(self._hidden[self._tensors(trees, slots)])

    def retain(self, paths: Iterable[Path]) -> None:
        """Free every node that is on none of `paths`."""
        self._used[:] = False
        for path in paths:
            self._used[path.tree, path.slots] = True

    def states(self) -> Sequence[Tensor]:
        """Return the encoder's states for each source, [tokens, width]."""
        return self.encoding.states.split(self.encoding.lengths)

    def _allocate(self, trees: np.ndarray) -> np.ndarray:
        """Return a free slot for each new node of the given trees, growing storage if needed."""
        needed = np.bincount(trees, minlength=len(self._used))
        shortfall = int((needed - (~self._used).sum(1)).max())
        if shortfall > 0:
            more = _round_up(shortfall + (shortfall + self._used.shape[1]) // 2, self._block)
            for number, layer in enumerate(self._cache):  # One by one, so as not to hold two.
                self._cache[number] = functional.pad(layer, (0, 0, 0, more))
            self._hidden = functional.pad(self._hidden, (0, 0, 0, more))
            self._normaliser = functional.pad(self._normaliser, (0, more))
            self._depth, self._used, self._normalised = (
                np.pad(x, ((0, 0), (0, more))) for x in (self._depth, self._used, self._normalised)
            )
        taken = ~self._used & (np.cumsum(~self._used, 1) <= needed[:, None])
        self._used |= taken
        self._normalised &= ~taken
        slots = np.empty_like(trees)
        slots[np.argsort(trees, kind="stable")] = taken.nonzero()[1]
        return slots

    def _decode(
        self,
        ids: np.ndarray,
        trees: np.ndarray,
        slots: np.ndarray,
        visible: np.ndarray,
        head_weights: Tensor | None,
    ) -> np.ndarray | None:
        """Run the decoder on new nodes and store their states. `visible` is [nodes, slots]."""
        stack, width = self.network.decoder, visible.shape[1]
        # Once many trees have stopped growing, it is faster to gather only those that still do.
        growing, rows = np.unique(trees, return_inverse=True)
        if len(growing) > 0.7 * len(self._used):
            growing, rows = np.arange(len(self._used)), trees
        active = self._tensors(growing)[0] if len(growing) < len(self._used) else slice(None)
        packing = Packing(rows, len(growing), self.network.device)
        source_mask = self.encoding.mask[active]
        at, heads = self._tensors(trees, slots), stack.heads
        tokens, depth, is_visible = self._tensors(ids, self._depth[trees, slots], visible)
        mask = packing.pad(_additive(is_visible), 1)
        if stack.bias:
            deepest = int(self._depth.max()) + 1
            (key_depth,) = self._tensors(self._depth[growing, None, :width])
            distance = (depth[packing.origins].view(*packing.shape, 1) - key_depth).clamp_(min=0)
            by_distance = stack.bias(deepest, 1)[0, :, :, 0]
            mask = by_distance[:, distance].transpose(0, 1) + mask
        maps: list[Tensor] = []

        def attend(number: int, qkv: Tensor) -> Tensor:
            cache, size = self._cache[number], qkv.shape[1] // 3
            cache[at] = qkv[:, size:]
            nodes = cache[active, :width].unflatten(2, (2 * heads, -1))
            key, value = nodes.transpose(1, 2).chunk(2, 1)
            query = packing.pad(qkv[:, :size], heads)
            return packing.pack(_attention(query, key, value, mask, stack.scale))

        def attend_source(number: int, packed: Tensor) -> Tensor:
            query = packing.pad(packed, heads)
            key, value = (each[active] for each in self._source[number])
            if head_weights is not None and head_weights[:, number].any():
                logits = (query @ key.mT).float() * (stack.scale or key.shape[-1] ** -0.5)
                weights = (logits + source_mask).softmax(-1)
                mixed = torch.einsum("mh,bhqk->bmqk", head_weights[:, number].to(weights), weights)
                maps.append(maps.pop() + mixed if maps else mixed)
            return packing.pack(_attention(query, key, value, source_mask, stack.scale))

        self._hidden[at] = stack.run(stack.embed(tokens, depth), attend, attend_source)
        if head_weights is None:
            return None
        return (
            packing.pack(maps[0])
            .view(len(ids), len(head_weights), -1)
            .transpose(0, 1)
            .cpu()
            .numpy()
        )

    def _tensors(self, *arrays: np.ndarray) -> tuple[Tensor, ...]:
        return tuple(torch.from_numpy(array).to(self.network.device) for array in arrays)


def _round_up(size: int, block: int) -> int:
    return -(-size // block) * block


def _additive(visible: Tensor) -> Tensor:
    return torch.where(visible, 0.0, -torch.inf)


def _attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor, scale: Any) -> Tensor:
    mask = mask.to(query.dtype)
    return functional.scaled_dot_product_attention(query, key, value, mask, scale=scale)
