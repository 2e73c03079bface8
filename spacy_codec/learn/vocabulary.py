"""Cutting a multilingual encoder's vocabulary down to some languages, without revealing any text.

Subwords are ranked by their script, by their frequency in the encoder's own training text, and by
how much their embeddings resemble those of the subwords that are common in the user's text. A
subword that few records have is ranked as if none had it.
"""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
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
FEWEST_COMMON = 100  # With fewer common subwords in a script, resemblance is not estimated.
FOREIGN_LATIN = 0.25  # The share that Latin subwords get, for names, beside another script's.
SAMPLE = 20_000  # Embeddings on which their covariance is estimated.

Profile = dict[str, list[float]]  # By a language's scripts: see `language_profile`.

_BYTE = regex.compile(r"<0x[0-9A-F]{2}>")  # What some tokenizers spell an unknown character in.


def pieces_of(subwords: Subwords) -> list[str]:
    """Return each id's subword."""
    tokenizer = subwords.tokenizer
    return [tokenizer.id_to_token(id) or "" for id in range(tokenizer.get_vocab_size())]


def common_subwords(subwords: Subwords, texts: Sequence[Example]) -> list[int]:
    """Return the ids that at least `COMMON` different texts have."""
    subwords.prefetch(distinct := {example.words for example in texts})
    counts = Counter(chain.from_iterable({*chain(*subwords.of(words))} for words in distinct))
    return sorted(id for id, count in counts.items() if count >= COMMON)


def language_profile(
    subwords: Subwords, embeddings: Tensor, langs: Sequence[str], common: Sequence[int]
) -> Profile:
    """Return the mean embedding of the `common` subwords in each script that has enough of them."""
    pieces, profile = [_bare(subwords.tokenizer.id_to_token(id) or "") for id in common], {}
    for scripts in map(_scripts, langs):
        if len(own := np.array(common, int)[_is_in(scripts, pieces)]) >= FEWEST_COMMON:
            profile[scripts] = functional.normalize(embeddings[own]).mean(0).tolist()
    return profile


def choose_subwords(
    subwords: Subwords,
    embeddings: Tensor,
    langs: Sequence[str],
    common: Sequence[int],
    profile: Profile,
    most: int,
) -> np.ndarray:
    """Return the ids to keep, the most useful first: at most `most`, unless more are needed.

    Every character is kept, so that any word can still be spelled.
    """
    pieces = pieces_of(subwords)
    kind = type(subwords.tokenizer.model).__name__
    if kind not in ("WordPiece", "Unigram"):
        return np.arange(len(pieces))
    bare = list(map(_bare, pieces))
    is_capitalised = np.array([piece.removeprefix("▁")[:1].isupper() for piece in pieces])
    # A vocabulary lists its subwords by frequency, but for the characters, which may come first.
    ranks = np.cumsum([len(piece) > 1 for piece in bare]) + 1000
    priors = CAPITALISED * is_capitalised - np.log(ranks)
    is_usable = np.array([not subwords.lowercase or piece == piece.lower() for piece in bare])

    shares = {"Latn": FOREIGN_LATIN} | dict.fromkeys(map(_scripts, langs), 1.0)
    turns = np.full(len(pieces), np.inf)  # The scripts take turns at choosing their best subword.
    for scripts, share in shares.items():
        ids = np.flatnonzero(_is_in(scripts, bare) & is_usable)
        scores = priors[ids]
        if scripts in profile:
            scores += RESEMBLANCE * _resemblance(embeddings, ids, torch.tensor(profile[scripts]))
        ids = ids[np.argsort(-scores, kind="stable")]
        turns[ids] = np.minimum(turns[ids], np.arange(len(ids)) / share)
    special = _special_ids(subwords)
    turns[[*special, *common]] = -1
    is_kept = np.zeros(len(pieces), bool)
    is_kept[[*special, *common, *_character_ids(subwords, pieces)]] = True
    order = np.argsort(turns, kind="stable")
    optional = order[np.isfinite(turns[order]) & ~is_kept[order]]
    is_kept[optional[: max(most - int(is_kept.sum()), 0)]] = True
    return order[is_kept[order]]


def covers(profile: Profile, langs: Sequence[str]) -> bool:
    """Return whether a profile tells these languages from others that are written like them."""
    return profile.keys() >= set(map(_scripts, langs))


def _scripts(lang: str) -> str:
    return " ".join(languages.scripts(lang))


def _bare(piece: str) -> str:
    """Return a subword without the mark of its place in a word."""
    return piece.removeprefix("##").removeprefix("▁")


def _is_in(scripts: str, texts: Sequence[str]) -> np.ndarray:
    """Return which texts have only characters of these scripts, or ones that all scripts share."""
    names = "".join(rf"\p{{Script={name}}}" for name in (*scripts.split(), "Common", "Inherited"))
    return np.array(list(map(regex.compile(f"[{names}]*").fullmatch, texts)), bool)


def _resemblance(embeddings: Tensor, ids: np.ndarray, centre: Tensor) -> np.ndarray:
    """Return the subwords' nearness to `centre`: a linear discriminant, in standard units."""

    def vectors(chosen: np.ndarray) -> Tensor:
        return functional.normalize(embeddings[chosen])

    sample = vectors(ids[:: len(ids) // SAMPLE + 1])
    covariance = sample.T.cov() + 1e-5 * torch.eye(sample.shape[1])
    direction = torch.linalg.solve(covariance, centre - sample.mean(0))
    parts = np.array_split(ids, len(ids) // 1000 + 1)
    scores = torch.cat([vectors(part) @ direction for part in parts]).numpy()
    return (scores - scores.mean()) / (scores.std() + 1e-9)


def _special_ids(subwords: Subwords) -> set[int]:
    """Return the ids of special tokens, and all ids below those that frame a text.

    The latter then keep their numbers, so the tokenizer's template and the padding id stay right.
    """
    added = subwords.tokenizer.get_added_tokens_decoder()
    framing = subwords.tokenizer.encode("", "").ids
    return {*range(max(framing, default=0) + 1), *added}


def _character_ids(subwords: Subwords, pieces: Sequence[str]) -> Iterator[int]:
    """Yield the ids of the characters and bytes that a word can be spelled in."""
    normalizer = subwords.tokenizer.normalizer
    for id, piece in enumerate(pieces):
        if len(character := _bare(piece)) <= 1:
            # BERT puts spaces around a Han character, which so never continues a word.
            is_split_off = normalizer and " " in normalizer.normalize_str(character)
            if not (piece.startswith("##") and is_split_off):
                yield id
        elif piece[0] == "<" and _BYTE.fullmatch(piece):
            yield id


def trimmed(subwords: Subwords, ids: np.ndarray) -> Subwords:
    """Return a tokenizer with only these subwords, numbered in the order of their old ids.

    It composes accents, as the pipeline does, so that it gives the same ids when used by itself.
    """
    saved = json.loads(subwords.tokenizer.to_str())
    numbers = {id: number for number, id in enumerate(sorted(ids.tolist()))}
    model, vocab = saved["model"], saved["model"]["vocab"]
    if isinstance(vocab, dict):
        model["vocab"] = {piece: numbers[id] for piece, id in vocab.items() if id in numbers}
    else:  # A unigram model's list of subwords and their scores.
        model["vocab"] = [entry for id, entry in enumerate(vocab) if id in numbers]
        model["unk_id"] = numbers.get(model["unk_id"])
    for token in saved["added_tokens"]:
        token["id"] = numbers[token["id"]]
    normalizers = [{"type": "NFC"}, *filter(None, [saved["normalizer"]])]
    saved["normalizer"] = {"type": "Sequence", "normalizers": normalizers}
    return Subwords(Tokenizer.from_str(json.dumps(saved)), subwords.limit, subwords.lowercase)
