"""Converting between tag sequences, such as IOB2, and spans. Offsets count words."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

from ..errors import CodecError
from ..records.record import CharSpan

UNKNOWN = "-"  # spaCy's tag for an unannotated token.
TAG = re.compile(r"O|[BIESLUM]-\S.*")
_PREFIXED = re.compile(r"(?P<edge>[BIESLUbieslu])[-_](?P<label>\S.*)")
_SUFFIXED = re.compile(r"(?P<label>\S.*)[-_](?P<edge>[BIESLU])")
# The prefixes of a span's first, inner, last and only word.
SCHEMES = {
    "iob2": "BIIB",
    "iob1": "IIII",
    "bioes": "BIES",
    "biluo": "BILU",
    "bmes": "BMES",
    "io": "",
}


@lru_cache(10_000)
def normal(tag: str) -> str:
    """Normalise `o`, `b-PER`, `B_PER` and `PER-B` to `O` and `B-PER`. Other text is unchanged."""
    tag = tag.strip()
    if tag == "o":
        return "O"
    found = _PREFIXED.fullmatch(tag) or _SUFFIXED.fullmatch(tag)
    return f"{found['edge'].upper()}-{found['label']}" if found else tag


def is_tag(cell: object) -> bool:
    """Return whether a value is exactly one tag, in any spelling."""
    return (
        isinstance(cell, str)
        and bool(TAG.fullmatch(normal(cell)))
        and not are_tags(cell.split()[1:])
    )


def are_tags(cells: Sequence[object]) -> bool:
    """Return whether the values are all tags or `-`, with at least one tag."""
    known = [cell for cell in cells if cell != UNKNOWN]
    return bool(known) and all(isinstance(x, str) and TAG.fullmatch(normal(x)) for x in known)


def check(tag: str) -> str:
    if tag != UNKNOWN and not TAG.fullmatch(tag):
        raise CodecError(f"{tag[:40]!r} is not a tag. Use O, or a prefix and label as in B-PER.")
    return tag


def prefixed(tag: str, scheme: str) -> str:
    """Give the bare labels of the `io` scheme the prefix that they imply."""
    tag = tag.strip() if scheme == "io" and tag != "o" else normal(tag)
    return f"I-{tag}" if scheme == "io" and tag != UNKNOWN and not TAG.fullmatch(tag) else tag


def decode(tags: Sequence[str]) -> list[CharSpan]:
    """Read any scheme. As in conlleval, an inner tag with nothing to continue starts a span."""
    spans: list[CharSpan] = []
    is_open = False
    for index, tag in enumerate(tags):
        prefix, label = tag[0], tag[2:]
        if is_open and prefix in "IMEL" and label == spans[-1].label:
            spans[-1] = spans[-1]._replace(end=index + 1)
        elif label:
            spans.append(CharSpan(index, index + 1, label))
        is_open = prefix in "BIM"
    return spans


def encode(
    spans: Iterable[CharSpan], length: int, scheme: str, unknown: Iterable[CharSpan] = ()
) -> list[str]:
    """Tag `length` words with sorted spans that do not overlap. `unknown` ranges get `-`."""
    tags = ["O"] * length
    for span in unknown:
        tags[span.start : span.end] = [UNKNOWN] * (span.end - span.start)
    previous = None
    for start, end, label, *_ in spans:
        first, inner, last, only = [f"{prefix}-" for prefix in SCHEMES[scheme]] or [""] * 4
        if scheme in ("iob1", "io") and previous == (start, label):
            first = only = "B-"
        prefixes = [only] if end - start == 1 else [first, *[inner] * (end - start - 2), last]
        tags[start:end] = [prefix + label for prefix in prefixes]
        previous = (end, label)
    return tags


def guess_scheme(tags: Sequence[str]) -> str:
    prefixes = {tag[0] for tag in tags if TAG.fullmatch(tag)}
    if prefixes & set("LU"):
        return "biluo"
    if prefixes & set("ES"):
        return "bmes" if "M" in prefixes else "bioes"
    firsts = [tag[:2] for before, tag in pairwise(["O", *tags]) if tag[2:] != before[2:]]
    return "iob1" if firsts.count("I-") > firsts.count("B-") else "iob2"
