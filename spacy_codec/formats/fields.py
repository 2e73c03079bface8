"""Choosing which of a record's fields hold text to translate."""

from collections.abc import Collection, Sequence

from ..errors import CodecError

_USUAL_FIELDS = (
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


def find(names: Collection[str], requested: Sequence[str] | None) -> list[str] | None:
    """Return the requested text fields, or else the usual ones, as `names` spells them."""
    spelled = {name.strip().lower(): name for name in names} | {name: name for name in names}
    for choice in [requested] if requested else _USUAL_FIELDS:
        found = [spelled.get(name, spelled.get(name.lower())) for name in choice]
        if None not in found:
            return list(dict.fromkeys(map(str, found)))
    return None


def choose(names: Collection[str], requested: Sequence[str] | None) -> list[str]:
    """Return the text fields as `find` does, but raise an error if there are none."""
    if found := find(names, requested):
        return found
    listed = ", ".join(repr(name[:30]) for name in list(names)[:25]) or "nothing"
    problem = f"Not all of {', '.join(requested)} are" if requested else "No usual text field is"
    raise CodecError(
        f"{problem} among {listed}. Name the text fields with --fields, or number them from 1 "
        "in a table with no header. If the text lies deeper, or has labels, give a --layout: "
        "see docs/layouts.md."
    )
