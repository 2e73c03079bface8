"""Cutting a stream of Docs or records into batches."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from spacy.tokens import Doc

BATCH_CHARACTERS = 200_000

Item = TypeVar("Item")


def batched(
    items: Iterable[Item], limit: int, length: Callable[[Item], int]
) -> Iterator[list[Item]]:
    """Yield batches of at most `limit` items. A batch ends early once it has a lot of text."""
    batch, characters = [], 0
    for item in items:
        batch.append(item)
        characters += length(item)
        if len(batch) == limit or characters > BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


def text_length(doc: Doc) -> int:
    """Return a Doc's length in characters, without building its text."""
    return doc[:].end_char if len(doc) else 0
