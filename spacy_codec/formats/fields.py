"""Choosing which of a record's fields are text."""

from collections.abc import Collection, Sequence

from ..errors import CodecError

_USUAL = (
    ("sentence1", "sentence2"),
    ("premise", "hypothesis"),
    ("premise", "hypo"),
    ("question1", "question2"),
    ("text_a", "text_b"),
    ("context", "question"),
    ("question", "sentence"),
    ("text",),
    ("sentence",),
    ("data",),
    ("utterance",),
    ("utt",),
)


def find(names: Collection[str], wanted: Sequence[str] | None) -> list[str] | None:
    """The `wanted` names, or else the usual ones, spelled as they are among `names`."""
    spelled = {name.strip().lower(): name for name in names} | {name: name for name in names}
    for choice in [wanted] if wanted else _USUAL:
        found = [spelled.get(name, spelled.get(name.lower())) for name in choice]
        if None not in found:
            return list(dict.fromkeys(map(str, found)))
    return None


def choose(names: Collection[str], wanted: Sequence[str] | None) -> list[str]:
    if found := find(names, wanted):
        return found
    listed = ", ".join(repr(name[:30]) for name in list(names)[:25]) or "nothing"
    problem = f"Not all of {', '.join(wanted)} are" if wanted else "No usual text field is"
    raise CodecError(
        f"{problem} among {listed}. Name the text fields with --fields, or number them from 1 "
        "in a table with no header. If the text lies deeper, or has labels, give a --layout: "
        "see docs/layouts.md."
    )
