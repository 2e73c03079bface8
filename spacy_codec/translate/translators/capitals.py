"""Filling in a capital that a model lacks: t5-small writes `Österreich` as `<unk>sterreich`."""

from ...models.model import Direction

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
        scores = direction.likelihoods([(source, vocabulary.decode(each)) for each in tries])
        (best, ids[at]), (second, _), *_ = sorted(zip(scores, letters, strict=True), reverse=True)
        if best - second < CLEAR:
            return None
        capitals.append(len(vocabulary.decode(ids[: at + 1])) - 1)
    text = vocabulary.decode(ids)
    return "".join(letter.upper() if at in capitals else letter for at, letter in enumerate(text))
