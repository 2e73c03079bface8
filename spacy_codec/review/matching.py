"""Matching an export's records with the corpus's, although people may have changed their words."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from rapidfuzz import fuzz, process

MIN_SIMILARITY = 60  # Of 100.
MIN_MARGIN = 10  # The lead in similarity that a match needs over the next best record.
MAX_CANDIDATES = 20


class CorpusRecord(NamedTuple):
    """A record of the corpus."""

    number: int
    id: str | None
    texts: tuple[str, str]  # Its `comparable` text as it is now, and before any review.


def match(
    texts: Sequence[str], ids: Sequence[str | None], known: list[CorpusRecord]
) -> list[CorpusRecord | None]:
    """Match by text, then by id or position, and last by similarity. A record can match twice."""
    by_text: dict[str, list[CorpusRecord]] = defaultdict(list)
    for record in known:
        for text in filter(None, set(record.texts)):
            by_text[text].append(record)
    guessed = _by_id_or_position(texts, ids, known, by_text)
    found = [
        guess if guess and text in guess.texts else None
        for guess, text in zip(guessed, texts, strict=True)
    ]
    taken = {each.number for each in found if each}

    def take(n: int, candidates: Sequence[CorpusRecord | None]) -> None:
        free = (each for each in candidates if each and each.number not in taken)
        if not found[n] and (record := next(free, None)):
            found[n] = record
            taken.add(record.number)

    for n, text in enumerate(texts):
        take(n, by_text.get(text, ()))
    for n, guess in enumerate(guessed):
        take(n, [guess])
    for index, text in enumerate(texts):
        if not found[index] and by_text:
            found[index] = (
                by_text[text][-1] if text in by_text else _most_similar(text, by_text, taken)
            )
    return found


def _by_id_or_position(
    texts: Sequence[str],
    ids: Sequence[str | None],
    known: list[CorpusRecord],
    by_text: dict[str, list[CorpusRecord]],
) -> list[CorpusRecord | None]:
    """Match by id or by position, but only if that is right for most of the unchanged texts."""
    uses = Counter(record.id for record in known)
    by_id = {record.id: record for record in known if uses[record.id] == 1 and any(record.texts)}
    guesses: list[list[CorpusRecord | None]] = [[by_id.get(id) if id else None for id in ids]]
    guesses += [[record for record in known if record.texts[version]] for version in (0, 1)]
    for guess in (each for each in guesses if len(each) == len(texts)):
        pairs = zip(guess, texts, strict=True)
        checks = [
            bool(record and text in record.texts) for record, text in pairs if text in by_text
        ]
        if 2 * sum(checks) > len(checks):
            return guess
    return [None] * len(texts)


def _most_similar(
    text: str, by_text: dict[str, list[CorpusRecord]], taken: set[int]
) -> CorpusRecord | None:
    """Return the clearly most similar record. Matched records do not compete with free ones."""
    scores: dict[CorpusRecord, float] = {}
    for other, score, _ in process.extract(
        text, list(by_text), scorer=fuzz.ratio, limit=MAX_CANDIDATES
    ):
        for record in sorted(by_text[other], key=lambda each: each.number in taken):
            scores.setdefault(record, score)
    (best, score), *others = scores.items()
    rivals = [x for record, x in others if record.number not in taken or best.number in taken]
    return best if score >= max(MIN_SIMILARITY, max(rivals, default=0) + MIN_MARGIN) else None
