"""Words as an encoder's subwords. A long text is read in windows, each with context around it."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain
from typing import Any, NamedTuple

import torch
from torch import Tensor

WIDTH, CONTEXT = 192, 32  # A window's most subwords, and those at each side that are only read.
LONGEST_WORD = 16  # In subwords. The rest of a word is not read.


class Window(NamedTuple):
    text: int  # Which of the texts it is in,
    words: slice  # and which of that one's words it tags.
    ids: list[int]
    edges: list[int]  # Where in the ids each of those words starts, and the last one ends.


class PaddedWindows(NamedTuple):
    """Windows side by side. The last three have a value for each subword of a tagged word."""

    inputs: dict[str, Tensor]
    places: Tensor  # In the flattened inputs.
    owners: Tensor  # Its word, counted through the batch.
    is_first: Tensor


def windows_of(texts: Sequence[Sequence[str]], tokenizer: Any) -> Iterator[Window]:
    """Each distinct word is cut into subwords once."""
    distinct = list(dict.fromkeys(chain(["a"], *texts)))
    cut = tokenizer.backend_tokenizer.encode_batch
    tokenizer.backend_tokenizer.no_padding()
    tokenizer.backend_tokenizer.no_truncation()
    found = cut([[word] for word in distinct], is_pretokenized=True, add_special_tokens=False)
    unknown = [tokenizer.unk_token_id or 0]
    ids = {word: x.ids[:LONGEST_WORD] or unknown for word, x in zip(distinct, found, strict=True)}
    [framed] = cut([["a"]], is_pretokenized=True)
    first = framed.word_ids.index(0)
    opening, closing = framed.ids[:first], framed.ids[first + framed.word_ids.count(0) :]
    width = min(WIDTH, tokenizer.model_max_length - len(opening + closing))
    context = width * CONTEXT // WIDTH
    for number, words in enumerate(texts):
        subwords = [subword for word in words for subword in ids[word]]
        edges = [0, *accumulate(len(ids[word]) for word in words)]
        start = 0
        while start < len(words):
            left = edges[bisect_left(edges, edges[start] - context)]
            right = min(left + width, len(subwords))
            last = right if right == len(subwords) else right - context
            end = max(start + 1, bisect_right(edges, last) - 1)
            own = [edge - left + len(opening) for edge in edges[start : end + 1]]
            yield Window(number, slice(start, end), opening + subwords[left:right] + closing, own)
            start = end


def collate(windows: Sequence[Window], padding: int, device: torch.device) -> PaddedWindows:
    sizes = torch.tensor([len(window.ids) for window in windows])
    width = int(sizes.max())
    ids = torch.tensor([x.ids + [padding] * (width - len(x.ids)) for x in windows])
    mask = (torch.arange(width) < sizes[:, None]).long()
    starts = torch.tensor([n * width + at for n, x in enumerate(windows) for at in x.edges[:-1]])
    ends = torch.tensor([n * width + at for n, x in enumerate(windows) for at in x.edges[1:]])
    lengths = ends - starts
    owners = torch.repeat_interleave(lengths)
    within = torch.arange(len(owners)) - (lengths.cumsum(0) - lengths)[owners]
    inputs = {"input_ids": ids.to(device), "attention_mask": mask.to(device)}
    return PaddedWindows(
        inputs, *(x.to(device) for x in (starts[owners] + within, owners, within == 0))
    )
