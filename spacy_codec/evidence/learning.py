"""Learning a lexicon from unlabelled sentence pairs, by expectation and maximisation.

The two directions are trained to agree, as in Liang, Taskar and Klein (2006).
"""

import hashlib
import heapq
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from scipy import sparse

from .lexicon import Batch, Lexicon, Parts, Worded, batched, worded
from .order import UNLINKED, USUAL

ROOM = 20_000_000  # Pairs of words to learn from: about 40,000 sentences of news.
ROUNDS, UNORDERED = 6, 2  # The first rounds ignore word order.
WEAKEST = 0.1  # Two words with fewer links than this in a batch are not counted,
LEAST = 0.3  # and two parts with a lower ratio than this are not kept.


def learn(texts: Iterable[tuple[str, str]], route: tuple[str, str]) -> Lexicon:
    """From sentences and their translations. Their order and repeats make no difference."""
    pairs = _sample(texts)
    target, source = (Parts.of(w for pair in pairs for w in pair[side]) for side in (0, 1))
    batches = [Batch(members, (target, source)) for members in batched(pairs)]
    empty = sparse.csr_array((len(target.names), len(source.names)))
    lexicon = Lexicon(route, len(pairs), (target, source), empty, np.stack([USUAL, USUAL]))
    for number in range(ROUNDS if pairs else 0):
        lexicon = _improved(lexicon, batches, ordered=number >= UNORDERED)
    return lexicon


def _improved(lexicon: Lexicon, batches: list[Batch], ordered: bool) -> Lexicon:
    """One round: link every pair's words, then count the links."""
    jumps = 20 * np.stack([USUAL, USUAL])
    counts = sparse.csr_array(lexicon.table.shape, dtype=complex)
    for batch in batches:
        ratios = batch.ratios(lexicon.table)
        if ordered:
            forward, back = batch.walks(ratios, lexicon.jumps)
            counts += _count(np.sqrt(forward.links * back.links), batch)
            jumps += [forward.jumps, back.jumps]
        else:
            rows, columns = batch.sizes.T[..., None, None] * UNLINKED
            by_column = ratios.sum(1, keepdims=True) + rows
            by_row = ratios.sum(2, keepdims=True) + columns
            counts += _count(ratios / np.sqrt(by_column * by_row), batch)
    table = _ratios(counts.tocoo(), *lexicon.parts)
    return replace(lexicon, table=table, jumps=jumps / jumps.sum(1, keepdims=True))


def _count(agreed: np.ndarray, batch: Batch) -> sparse.csr_array:
    """[target parts, source parts]: the links' sum, and as the imaginary part, their squares'."""
    pair, row, column = np.nonzero(agreed > 0.01)
    links, words = agreed[pair, row, column], (batch.ids[0][pair, row], batch.ids[1][pair, column])
    by_word = sparse.csr_array((links + 1j * links**2, words), [s.shape[0] for s in batch.says])
    by_word.data[by_word.data.real < WEAKEST] = 0
    by_word.eliminate_zeros()
    return batch.says[0].sign().T @ by_word @ batch.says[1].sign()


def _ratios(counts: sparse.coo_array, target: Parts, source: Parts) -> sparse.csr_array:
    """One typical link is taken off each count, so that no pair is its own evidence."""
    seen = counts.data.real - counts.data.imag / counts.data.real
    chance = (target.counts[counts.row] + 1) * (source.counts[counts.col] + 1)
    ratios = (seen * np.sqrt(target.total * source.total) / chance).astype(np.float32)
    kept = ratios > LEAST
    return sparse.csr_array((ratios[kept], (counts.row[kept], counts.col[kept])), counts.shape)


def _sample(texts: Iterable[tuple[str, str]]) -> list[Worded]:
    """The distinct pairs; or as many as there is room for, chosen by their checksums."""
    heap: list[tuple[bytes, Worded]] = []
    held, used, least = set(), 0, b""
    for source, target in texts:
        key = hashlib.blake2s(ascii((source, target)).encode(), digest_size=8).digest()
        if key > least and key not in held and 0 < _size(pair := worded(source, target)) < 300**2:
            heapq.heappush(heap, (key, pair))
            held.add(key)
            used += _size(pair)
        while used > ROOM:
            least, pair = heapq.heappop(heap)
            held.remove(least)
            used -= _size(pair)
    return sorted({pair for _, pair in heap})


def _size(pair: Worded) -> int:
    return len(pair[0]) * len(pair[1])
