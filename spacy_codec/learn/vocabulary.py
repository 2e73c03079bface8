"""Cutting a multilingual encoder's vocabulary down to some languages, without revealing any text.

Subwords are ranked by their script, by their frequency in the encoder's own training text, and by
how much their embeddings resemble those of the subwords that are common in the user's text. A
subword that few records have is ranked as if none had it.
"""

import json
from collections import Counter
from collections.abc import Sequence
from itertools import chain

import numpy as np
import regex
import torch
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional

from .. import languages
from .examples import Example
from .windows import Subwords

COMMON = 5  # A subword is common in a text if at least so many of its records have it.
# A subword's rank falls with the logarithm of its id. It rises by `RESEMBLANCE` for each standard
# deviation of its resemblance to the common subwords, and by `CAPITALISED` if it may start a name.
RESEMBLANCE, CAPITALISED = 2.0, 1.5
FEWEST_COMMON = 20  # With fewer common subwords in a script, resemblance is not estimated.
FOREIGN_LATIN = 0.25  # The share that Latin subwords get, for names, beside another script's.
SAMPLE = 20_000  # Embeddings on which their covariance is estimated.

_BYTE = regex.compile(r"<0x[0-9A-F]{2}>")  # What some tokenizers spell an unknown character in.


def pieces_of(subwords: Subwords) -> list[str]:
    """Return each id's subword."""
    tokenizer = subwords.tokenizer
    return [tokenizer.id_to_token(id) or "" for id in range(tokenizer.get_vocab_size())]


def common_subwords(subwords: Subwords, texts: Sequence[Example]) -> list[int]:
    """Return the ids that at least `COMMON` of the texts have. The texts must be distinct."""
    subwords.prefetch(example.words for example in texts)
    counts = Counter(chain.from_iterable({*chain(*subwords.of(x.words))} for x in texts))
    return sorted(id for id, count in counts.items() if count >= COMMON)


def choose_subwords(
    subwords: Subwords, embeddings: Tensor, langs: Sequence[str], common: Sequence[int], most: int
) -> np.ndarray:
    """Return the sorted ids of the subwords to keep, which are `most` unless more are needed.

    Every character is kept, so that any word can still be spelled.
    """
    tokenizer = subwords.tokenizer
    pieces = pieces_of(subwords)
    if len(pieces) <= most or type(tokenizer.model).__name__ not in ("WordPiece", "Unigram"):
        return np.arange(len(pieces))
    bare = [piece.removeprefix("##").removeprefix("▁") for piece in pieces]
    is_capitalised = np.array([piece.removeprefix("▁")[:1].isupper() for piece in pieces])
    # A vocabulary lists its subwords by frequency, but for the characters, which may come first.
    ranks = np.cumsum([len(piece) > 1 for piece in bare]) + 1000
    priors = CAPITALISED * is_capitalised - np.log(ranks)
    is_usable = np.array([not subwords.lowercase or piece == piece.lower() for piece in bare])

    shares = {("Latn",): FOREIGN_LATIN} | {tuple(languages.scripts(lang)): 1.0 for lang in langs}
    turns = np.full(len(pieces), np.inf)  # The scripts take turns at choosing their best subword.
    for scripts, share in shares.items():
        names = "".join(rf"\p{{Script={name}}}" for name in (*scripts, "Common", "Inherited"))
        is_in_script = np.array(list(map(regex.compile(f"[{names}]*").fullmatch, bare)), bool)
        ids = np.flatnonzero(is_in_script & is_usable)
        scores = priors[ids] + RESEMBLANCE * _resemblance(embeddings, ids, common)
        ids = ids[np.argsort(-scores, kind="stable")]
        turns[ids] = np.minimum(turns[ids], np.arange(len(ids)) / share)
    needed = list({*_needed(subwords, pieces, bare), *common})
    turns[needed] = -1
    best = np.argsort(turns, kind="stable")[: max(most, len(needed))]
    return np.sort(best[np.isfinite(turns[best])])


def _resemblance(embeddings: Tensor, ids: np.ndarray, common: Sequence[int]) -> np.ndarray:
    """Return a linear discriminant of the common subwords among `ids`, in standard deviations."""
    if len(own := np.intersect1d(ids, common)) < FEWEST_COMMON:
        return np.zeros(len(ids))

    def vectors(chosen: np.ndarray) -> Tensor:
        return functional.normalize(embeddings[chosen])

    sample = vectors(ids[:: len(ids) // SAMPLE + 1])
    covariance = sample.T.cov() + 1e-5 * torch.eye(sample.shape[1])
    direction = torch.linalg.solve(covariance, vectors(own).mean(0) - sample.mean(0))
    parts = np.array_split(ids, len(ids) // 1000 + 1)
    scores = torch.cat([vectors(part) @ direction for part in parts]).numpy()
    return (scores - scores.mean()) / (scores.std() + 1e-9)


def _needed(subwords: Subwords, pieces: Sequence[str], bare: Sequence[str]) -> set[int]:
    """Return the ids of special tokens and characters, and all ids below those that frame a text.

    The last keep their numbers, so the tokenizer's template and the padding id stay right.
    """
    tokenizer = subwords.tokenizer
    added = tokenizer.get_added_tokens_decoder().keys()
    framing = tokenizer.encode("", "").ids
    leading = next(id for id in range(max(framing, default=0), len(pieces) + 1) if id not in added)

    def can_occur(id: int) -> bool:  # BERT splits Han characters apart, so none continues a word.
        normalizer = tokenizer.normalizer
        is_split = normalizer and " " in normalizer.normalize_str(bare[id])
        return not (pieces[id].startswith("##") and is_split)

    characters = (id for id, piece in enumerate(bare) if len(piece) <= 1 and can_occur(id))
    spellings = (id for id, piece in enumerate(bare) if piece[:1] == "<" and _BYTE.match(piece))
    return {*range(leading), *added, *characters, *spellings}


def trimmed(subwords: Subwords, ids: np.ndarray) -> Subwords:
    """Return a tokenizer with only these subwords, numbered in the same order."""
    saved = json.loads(subwords.tokenizer.to_str())
    numbers = {id: number for number, id in enumerate(ids.tolist())}
    model, vocab = saved["model"], saved["model"]["vocab"]
    if isinstance(vocab, dict):
        model["vocab"] = {piece: numbers[id] for piece, id in vocab.items() if id in numbers}
    else:  # A unigram model's list of subwords and their scores.
        model["vocab"] = [entry for id, entry in enumerate(vocab) if id in numbers]
        model["unk_id"] = numbers.get(model["unk_id"])
    for token in saved["added_tokens"]:
        token["id"] = numbers[token["id"]]
    return Subwords(Tokenizer.from_str(json.dumps(saved)), subwords.limit, subwords.lowercase)
