"""A part of a file, to spend a budget of translation on or to measure a model with."""

import random
from dataclasses import replace
from pathlib import Path

from .. import formats
from ..errors import CodecError
from ..files.writing import replacing
from ..learn.active_learning import most_varied
from ..learn.examples import Example
from ..text.words import squeezed
from .data import labelled_example


def write_sample(
    source: Path,
    output: Path,
    lang: str,
    count: int,
    seed: int | None,
    reading: formats.Options,
    output_format: str | None = None,
) -> tuple[int, int]:
    """Write `count` distinct records of a file, unchanged and in their order.

    seed: Draws them at random. With None, the most varied are taken.
    RETURNS: The numbers of records written and read.
    """
    writing = replace(reading, format=output_format)
    writing = replace(writing, format=formats.guess(output, writing, writing=True))
    distinct: dict[tuple[str, ...], tuple[int, Example]] = {}
    total = 0
    for total, doc in enumerate(formats.read(source, lang, reading), 1):
        if doc.text.strip():
            texts = doc.text, *(doc._.codec_fields or {}).values()
            distinct.setdefault(tuple(map(squeezed, texts)), (total, labelled_example(doc, lang)))
    if not distinct:
        raise CodecError(f"{source} has no text. Check the file and its --format.")
    numbers, examples = zip(*distinct.values(), strict=True)
    if seed is None:
        chosen = {numbers[index] for index in most_varied(examples, count)}
    else:
        chosen = set(random.Random(seed).sample(numbers, min(count, len(numbers))))
    numbered = enumerate(formats.read(source, lang, reading), 1)
    with replacing(output, "sample", source, *formats.companions(source, reading)) as draft:
        docs = (doc for number, doc in numbered if number in chosen)
        unwritable = formats.write(docs, draft, writing)
    return len(chosen) - unwritable, total
