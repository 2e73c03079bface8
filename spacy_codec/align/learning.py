"""Training the statistical aligner on unlabelled sentence pairs, by expectation-maximisation.

The two directions are trained to agree, as in Liang, Taskar and Klein (2006).
"""

import hashlib
import heapq
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

import numpy as np
from scipy import sparse

from .hmm import NULL_PROBABILITY, PRIOR_JUMPS, both_ways
from .lexicon import Batch, Lexicon, WordFeatures, WordPair, batched, word_pair

MAX_WORD_PAIRS = 20_000_000  # The most word pairs to train on: about 40,000 sentences of news.
ROUNDS, MODEL_1_ROUNDS = 6, 2  # The first rounds use IBM Model 1, which ignores word order.
MIN_COUNT = 0.1  # A word pair with a lower expected count in a batch is not counted.
MIN_RATIO = 0.3  # A feature pair with a lower likelihood ratio is not stored.
MIN_LINK = 0.01  # A single link with a lower probability is not even added up.
PRIOR_JUMP_COUNT = 20  # The prior over jumps weighs as much as this many observed ones.
# A pair with more word pairs than this is not a sentence, and is skipped.
MAX_SENTENCE_SIZE = 300**2


def learn(texts: Iterable[tuple[str, str]], lang_pair: tuple[str, str]) -> Lexicon:
    """Train on sentences and their translations. Their order and any repeats do not matter."""
    pairs = _sample(texts)
    target, source = (
        WordFeatures.of(chain.from_iterable(pair[side] for pair in pairs)) for side in (0, 1)
    )
    batches = [Batch(members, (target, source)) for members in batched(pairs)]
    empty = sparse.csr_array((len(target.names), len(source.names)), dtype=np.float32)
    lexicon = Lexicon(
        lang_pair, len(pairs), (target, source), empty, np.stack([PRIOR_JUMPS, PRIOR_JUMPS])
    )
    for number in range(ROUNDS if pairs else 0):
        lexicon = _em_step(lexicon, batches, use_hmm=number >= MODEL_1_ROUNDS)
    return lexicon


def _em_step(lexicon: Lexicon, batches: list[Batch], use_hmm: bool) -> Lexicon:
    """Align every sentence pair, and re-estimate the lexicon from the expected counts."""
    jumps = PRIOR_JUMP_COUNT * np.stack([PRIOR_JUMPS, PRIOR_JUMPS])
    word_counts = []
    for batch in batches:
        ratios = batch.ratios(lexicon.table)
        if use_hmm:
            forward, back = both_ways(ratios, batch.sizes, lexicon.jumps)
            agreed = np.sqrt(forward.links * back.links)
            jumps += [forward.jumps, back.jumps]
        else:
            agreed = _model_1_links(ratios, batch.sizes)
        word_counts.append(_expected_counts(agreed, batch))
    table = _ratios(_feature_counts(word_counts, batches), *lexicon.parts)
    return replace(lexicon, table=table, jumps=jumps / jumps.sum(1, keepdims=True))


def _model_1_links(ratios: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the geometric mean of IBM Model 1's posteriors in the two directions."""
    unlinked_rows, unlinked_columns = sizes.T[..., None, None] * NULL_PROBABILITY
    column_totals = ratios.sum(1, keepdims=True) + unlinked_rows
    row_totals = ratios.sum(2, keepdims=True) + unlinked_columns
    return ratios / np.sqrt(column_totals * row_totals)


def _expected_counts(agreed: np.ndarray, batch: Batch) -> sparse.csr_array:
    """Return the sum of the links and of their squares, as [target words, source words].

    The squares are the imaginary part, so that one sparse product carries both.
    """
    pair, row, column = np.nonzero(agreed > MIN_LINK)
    links = agreed[pair, row, column]
    words = batch.ids[0][pair, row], batch.ids[1][pair, column]
    shape = batch.features[0].shape[0], batch.features[1].shape[0]
    counts = sparse.csr_array((links + 1j * links**2, words), shape)
    counts.data[counts.data.real < MIN_COUNT] = 0
    counts.eliminate_zeros()
    return counts


def _feature_counts(word_counts: list[sparse.csr_array], batches: list[Batch]) -> sparse.coo_array:
    """Add up the batches' `_expected_counts`, as [target features, source features]."""
    # Each is [the words of all the batches, features].
    target_features, source_features = (
        sparse.vstack([batch.features[side] for batch in batches]).sign() for side in (0, 1)
    )
    by_word = sparse.block_diag(word_counts, "csr")
    return (target_features.T.tocsr() @ by_word @ source_features).tocoo()


def _ratios(
    counts: sparse.coo_array, target: WordFeatures, source: WordFeatures
) -> sparse.csr_array:
    """Turn counts into likelihood ratios, leaving out one link so no pair supports itself."""
    sums, squares = counts.data.real, counts.data.imag
    typical_link = squares / sums
    occurrences = (target.counts[counts.row] + 1) * (source.counts[counts.col] + 1)
    by_chance = occurrences / np.sqrt(target.total * source.total)
    ratios = ((sums - typical_link) / by_chance).astype(np.float32)
    is_strong = ratios > MIN_RATIO
    coordinates = counts.row[is_strong].astype(np.int32), counts.col[is_strong].astype(np.int32)
    return sparse.csr_array((ratios[is_strong], coordinates), counts.shape)


def _sample(texts: Iterable[tuple[str, str]]) -> list[WordPair]:
    """Return the distinct pairs, or as many as fit, chosen by hash so order does not matter."""
    heap: list[tuple[bytes, WordPair]] = []
    keys, used, last_evicted = set(), 0, b""
    for source, target in texts:
        key = hashlib.blake2s(ascii((source, target)).encode(), digest_size=8).digest()
        is_new = key > last_evicted and key not in keys
        if is_new and 0 < _size(pair := word_pair(source, target)) < MAX_SENTENCE_SIZE:
            heapq.heappush(heap, (key, pair))
            keys.add(key)
            used += _size(pair)
        while used > MAX_WORD_PAIRS:
            last_evicted, pair = heapq.heappop(heap)
            keys.remove(last_evicted)
            used -= _size(pair)
    return sorted({pair for _, pair in heap})


def _size(pair: WordPair) -> int:
    return len(pair[0]) * len(pair[1])
