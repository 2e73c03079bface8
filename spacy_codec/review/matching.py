"""Which of a corpus's records an export's are, although people may have changed their words."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from rapidfuzz import fuzz, process

ALIKE, CLEARLY = 60, 10  # The least likeness, of 100, and the least lead over the next record.
RIVALS = 20


class Known(NamedTuple):
    """A record of the corpus."""

    number: int
    id: str | None
    texts: tuple[str, str]  # Without white space: as it is written now, and before any review.


def match(
    texts: Sequence[str], ids: Sequence[str | None], known: list[Known]
) -> list[Known | None]:
    """By text, then by id or position, and last by likeness. A repeated record is found again."""
    by_text: dict[str, list[Known]] = defaultdict(list)
    for record in known:
        for text in filter(None, set(record.texts)):
            by_text[text].append(record)
    named = _named(texts, ids, known, by_text)
    found = [
        each if each and text in each.texts else None
        for each, text in zip(named, texts, strict=True)
    ]
    taken = {each.number for each in found if each}

    def take(n: int, candidates: Sequence[Known | None]) -> None:
        free = (each for each in candidates if each and each.number not in taken)
        if not found[n] and (record := next(free, None)):
            found[n] = record
            taken.add(record.number)

    for n, text in enumerate(texts):
        take(n, by_text.get(text, ()))
    for n, guess in enumerate(named):
        take(n, [guess])
    for n, text in enumerate(texts):
        if not found[n] and by_text:
            found[n] = by_text[text][-1] if text in by_text else _likeliest(text, by_text, taken)
    return found


def _named(
    texts: Sequence[str],
    ids: Sequence[str | None],
    known: list[Known],
    by_text: dict[str, list[Known]],
) -> list[Known | None]:
    """Tools renumber and reorder, so ids or positions count only if the unchanged texts agree."""
    uses = Counter(record.id for record in known)
    by_id = {record.id: record for record in known if uses[record.id] == 1 and any(record.texts)}
    guesses: list[list[Known | None]] = [[by_id.get(id) if id else None for id in ids]]
    guesses += [[record for record in known if record.texts[version]] for version in (0, 1)]
    for guess in (each for each in guesses if len(each) == len(texts)):
        pairs = zip(guess, texts, strict=True)
        checks = [
            bool(record and text in record.texts) for record, text in pairs if text in by_text
        ]
        if 2 * sum(checks) > len(checks):
            return guess
    return [None] * len(texts)


def _likeliest(text: str, by_text: dict[str, list[Known]], taken: set[int]) -> Known | None:
    """A record that the export has already is no rival to one that it lacks."""
    scores: dict[Known, float] = {}
    for other, score, _ in process.extract(text, list(by_text), scorer=fuzz.ratio, limit=RIVALS):
        for record in sorted(by_text[other], key=lambda each: each.number in taken):
            scores.setdefault(record, score)
    (best, score), *others = scores.items()
    rivals = [x for record, x in others if record.number not in taken or best.number in taken]
    return best if score >= max(ALIKE, max(rivals, default=0) + CLEARLY) else None
