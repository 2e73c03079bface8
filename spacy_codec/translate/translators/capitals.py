"""Filling in a capital that a model lacks: t5-small writes `Österreich` as `<unk>sterreich`."""

from itertools import takewhile

import torch

from ...models.model import Direction
from ...models.prefix_tree import Path, along

CLEAR = 1.0  # How far ahead the best letter must be, in log-probability.
AHEAD = 3  # Tokens after the gap that help to tell.


def filled(direction: Direction, source: str, ids: list[int]) -> str | None:
    """The text, if each unknown token starts a word, and one small letter clearly fits there."""
    vocabulary, ids = direction.model.vocabulary, list(ids)
    letters, capitals = vocabulary.without_capitals, []
    for at in (at for at, token in enumerate(ids) if token == vocabulary.unk):
        starts_word = at and vocabulary.tokenizer.convert_ids_to_tokens(ids[at - 1]) == "▁"
        if not starts_word or len(letters) < 2:
            return None
        tries = ([*ids[:at], letter, *ids[at + 1 : at + 1 + AHEAD]] for letter in letters)
        scores = _log_probabilities(direction, source, list(map(vocabulary.decode, tries)))
        (best, ids[at]), (second, _), *_ = sorted(zip(scores, letters, strict=True), reverse=True)
        if best - second < CLEAR:
            return None
        capitals.append(len(vocabulary.decode(ids[: at + 1])) - 1)
    text = vocabulary.decode(ids)
    return "".join(letter.upper() if at in capitals else letter for at, letter in enumerate(text))


@torch.inference_mode()
def _log_probabilities(direction: Direction, source: str, texts: list[str]) -> list[float]:
    """Of each text as a translation, but for the start that they share, which is read once."""
    vocabulary, prefix = direction.model.vocabulary, direction.prefixes.target
    targets = [prefix + vocabulary.encode(text, target=True).ids for text in texts]
    shared = len(list(takewhile(lambda ids: len(set(ids)) == 1, zip(*targets, strict=False))))
    forest = direction.model.forest([direction.source(vocabulary.encode(source).ids)])
    [trunk] = forest.grow([(Path(0), targets[0][:shared])])
    branches = forest.grow([(trunk, ids[shared:]) for ids in targets])
    scores = forest.read([along(branch, shared, [vocabulary.eos]) for branch in branches])
    return [float(each.sum()) for each in scores]
