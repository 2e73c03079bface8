"""Learning a lexicon from unlabelled sentence pairs, by expectation and maximisation.

The two directions are trained to agree, as in Liang, Taskar and Klein (2006).
"""

import hashlib
import heapq
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from scipy import sparse

from .hmm import UNLINKED, USUAL, both_ways
from .lexicon import Batch, Lexicon, Parts, Worded, batched, worded

ROOM = 20_000_000  # Pairs of words to learn from: about 40,000 sentences of news.
ROUNDS, UNORDERED = 6, 2  # The first rounds ignore word order.
WEAKEST = 0.1  # Two words with fewer links than this in a batch are not counted,
LEAST = 0.3  # and two parts with a lower ratio than this are not kept.
FAINT = 0.01  # A weaker link is not even added up.
USUAL_JUMPS = 20  # The usual jumps count for as much as so many observed ones.
LONGEST = 300**2  # A pair with more pairs of words is no sentence.


def learn(texts: Iterable[tuple[str, str]], lang_pair: tuple[str, str]) -> Lexicon:
    """From sentences and their translations. Their order and repeats make no difference."""
    pairs = _sample(texts)
    target, source = (Parts.of(w for pair in pairs for w in pair[side]) for side in (0, 1))
    batches = [Batch(members, (target, source)) for members in batched(pairs)]
    empty = sparse.csr_array((len(target.names), len(source.names)))
    lexicon = Lexicon(lang_pair, len(pairs), (target, source), empty, np.stack([USUAL, USUAL]))
    for number in range(ROUNDS if pairs else 0):
        lexicon = _improved(lexicon, batches, ordered=number >= UNORDERED)
    return lexicon


def _improved(lexicon: Lexicon, batches: list[Batch], ordered: bool) -> Lexicon:
    """One round: link every pair's words, then count the links."""
    jumps = USUAL_JUMPS * np.stack([USUAL, USUAL])
    counts = sparse.csr_array(lexicon.table.shape, dtype=complex)
    for batch in batches:
        ratios = batch.ratios(lexicon.table)
        if ordered:
            forward, back = both_ways(ratios, batch.sizes, lexicon.jumps)
            agreed = np.sqrt(forward.links * back.links)
            jumps += [forward.jumps, back.jumps]
        else:
            agreed = _unordered_links(ratios, batch.sizes)
        counts += _count(agreed, batch)
    table = _ratios(counts.tocoo(), *lexicon.parts)
    return replace(lexicon, table=table, jumps=jumps / jumps.sum(1, keepdims=True))


def _unordered_links(ratios: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """IBM Model 1 in both directions: the geometric mean of the two posteriors."""
    unlinked_rows, unlinked_columns = sizes.T[..., None, None] * UNLINKED
    column_totals = ratios.sum(1, keepdims=True) + unlinked_rows
    row_totals = ratios.sum(2, keepdims=True) + unlinked_columns
    return ratios / np.sqrt(column_totals * row_totals)


def _count(agreed: np.ndarray, batch: Batch) -> sparse.csr_array:
    """[target parts, source parts]: the links' sum, and the sum of their squares.

    The squares are the imaginary part, so that one sparse product carries both.
    """
    pair, row, column = np.nonzero(agreed > FAINT)
    links = agreed[pair, row, column]
    words = batch.ids[0][pair, row], batch.ids[1][pair, column]
    target_parts, source_parts = (says.sign() for says in batch.says)  # [words, parts]
    shape = target_parts.shape[0], source_parts.shape[0]
    by_word = sparse.csr_array((links + 1j * links**2, words), shape)
    by_word.data[by_word.data.real < WEAKEST] = 0
    by_word.eliminate_zeros()
    return target_parts.T @ by_word @ source_parts


def _ratios(counts: sparse.coo_array, target: Parts, source: Parts) -> sparse.csr_array:
    """One typical link is taken off each count, so that no pair is its own evidence."""
    sums, squares = counts.data.real, counts.data.imag
    typical_link = squares / sums
    occurrences = (target.counts[counts.row] + 1) * (source.counts[counts.col] + 1)
    by_chance = occurrences / np.sqrt(target.total * source.total)
    ratios = ((sums - typical_link) / by_chance).astype(np.float32)
    is_strong = ratios > LEAST
    places = counts.row[is_strong], counts.col[is_strong]
    return sparse.csr_array((ratios[is_strong], places), counts.shape)


def _sample(texts: Iterable[tuple[str, str]]) -> list[Worded]:
    """The distinct pairs; or as many as there is room for, chosen by their checksums."""
    heap: list[tuple[bytes, Worded]] = []
    held, used, last_evicted = set(), 0, b""
    for source, target in texts:
        key = hashlib.blake2s(ascii((source, target)).encode(), digest_size=8).digest()
        is_new = key > last_evicted and key not in held
        if is_new and 0 < _size(pair := worded(source, target)) < LONGEST:
            heapq.heappush(heap, (key, pair))
            held.add(key)
            used += _size(pair)
        while used > ROOM:
            last_evicted, pair = heapq.heappop(heap)
            held.remove(last_evicted)
            used -= _size(pair)
    return sorted({pair for _, pair in heap})


def _size(pair: Worded) -> int:
    return len(pair[0]) * len(pair[1])
