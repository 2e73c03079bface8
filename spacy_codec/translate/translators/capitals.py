"""Restoring a capital that a vocabulary lacks: t5-small writes `Österreich` as `<unk>sterreich`."""

import unicodedata
from itertools import takewhile

import torch

from ...models.model import Direction
from ...models.prefix_tree import Path, along

MIN_MARGIN = 1.0  # The best letter's least lead over the second best, in log-probability.
LOOKAHEAD = 3  # The number of tokens after the unknown one that are scored with it.


def fill_capitals(direction: Direction, source: str, ids: list[int]) -> str | None:
    """Decode a translation, with the likeliest missing capital in place of each unknown token.

    Return None unless each unknown token starts a word, and one letter clearly fits best there.
    """
    vocabulary, ids = direction.model.vocabulary, list(ids)
    # Each letter costs a branch, so only those of the translation's scripts are tried.
    scripts = set(map(_script, vocabulary.decode(ids)))
    known = vocabulary.without_capitals
    letters = [letter for letter in known if _script(vocabulary.decode([letter])) in scripts]
    capitals = []
    for at in (at for at, token in enumerate(ids) if token == vocabulary.unk):
        starts_word = at and vocabulary.tokenizer.convert_ids_to_tokens(ids[at - 1]) == "▁"
        if not starts_word or len(letters) < 2:
            return None
        variants = ([*ids[:at], letter, *ids[at + 1 : at + 1 + LOOKAHEAD]] for letter in letters)
        scores = _log_probabilities(direction, source, list(map(vocabulary.decode, variants)))
        (best, ids[at]), (second, _), *_ = sorted(zip(scores, letters, strict=True), reverse=True)
        if best - second < MIN_MARGIN:
            return None
        capitals.append(len(vocabulary.decode(ids[: at + 1])) - 1)
    text = vocabulary.decode(ids)
    return "".join(letter.upper() if at in capitals else letter for at, letter in enumerate(text))


def _script(text: str) -> str:
    """Return the first word of the Unicode name of a text's first character, such as `LATIN`."""
    return unicodedata.name(text[:1] or " ", "").partition(" ")[0]


@torch.inference_mode()
def _log_probabilities(direction: Direction, source: str, texts: list[str]) -> list[float]:
    """Score each text as a translation of `source`, leaving out the prefix that they all share."""
    vocabulary, prefix = direction.model.vocabulary, direction.prefixes.target
    targets = [prefix + vocabulary.encode(text, target=True).ids for text in texts]
    shared = len(list(takewhile(lambda ids: len(set(ids)) == 1, zip(*targets, strict=False))))
    decoder = direction.model.tree_decoder([direction.source(vocabulary.encode(source).ids)])
    [trunk] = decoder.grow([(Path(0), targets[0][:shared])])
    branches = decoder.grow([(trunk, ids[shared:]) for ids in targets])
    scores = decoder.read([along(branch, shared, [vocabulary.eos]) for branch in branches])
    return [float(token_scores.sum()) for token_scores in scores]
